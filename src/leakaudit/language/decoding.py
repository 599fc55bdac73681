"""Greedy decoding, sampling and beam search, for any model."""

from collections.abc import Callable, Iterator, Sequence
from itertools import takewhile
from operator import eq

import numpy as np

from leakaudit.models.language.base import LanguageModel
from leakaudit.models.language.predictions import Tokens

# The sampler draws from this many likeliest tokens, at temperature 1.
TOP_K = 40
# Whether a sequence may be followed by a token.
Allows = Callable[[Sequence[int], int], bool]


def generate(
    model: LanguageModel,
    prompts: Sequence[Sequence[int]],
    length: int,
    rng: np.random.Generator | None = None,
    allows: Allows | None = None,
    advance: Callable[[int], None] = lambda _: None,
) -> list[list[int]]:
    """Sample continuations, or decode greedily without `rng`. One ends if no token is allowed."""
    outputs: list[list[int]] = [[] for _ in prompts]
    for live, batch in _batches(model, prompts, length, 1):
        contexts, count = model.begin(batch), len(live)
        for step in range(length):
            best = contexts.predictions.reduce(top=TOP_K if rng or allows else 1)
            # Sorted with Gumbel noise, the first allowed token is a sample of the allowed ones.
            noise = rng.gumbel(size=best.top.shape) if rng else 0
            ranked = np.take_along_axis(best.top_tokens, np.argsort(-best.top - noise), 1)
            tokens = ranked[:, 0].copy()
            for row, number in enumerate(live.tolist() if allows else []):
                history = [*prompts[number], *outputs[number]]
                options = (t for t in ranked[row].tolist() if allows and allows(history, t))
                tokens[row] = next(options, model.end)
            going = np.flatnonzero(tokens != model.end)
            live, tokens = live[going], tokens[going]
            for number, token in zip(live.tolist(), tokens.tolist(), strict=True):
                outputs[number].append(token)
            if not len(live) or step == length - 1:
                break
            contexts = contexts.extend(going, tokens)
        advance(count)
    return outputs


def beam_finds(
    model: LanguageModel, prompts: Sequence[Sequence[int]], targets: Tokens, width: int
) -> np.ndarray:
    """Whether beam search's best continuation is the target. It stops once that has dropped out."""
    found = np.zeros(len(prompts), bool)
    length = targets.shape[1]
    for live, batch in _batches(model, prompts, length, width):
        contexts = model.begin(batch)
        totals, on_target = np.zeros((len(live), 1)), np.ones((len(live), 1), bool)
        for step in range(length):
            best = contexts.predictions.reduce(top=width)
            options = (totals.reshape(-1, 1) + best.top).reshape(len(live), -1)
            chosen = np.argsort(-options, axis=1, kind="stable")[:, :width]
            beams = chosen // best.top.shape[1]
            rows = beams + totals.shape[1] * np.arange(len(live))[:, None]
            tokens = np.take_along_axis(best.top_tokens.reshape(len(live), -1), chosen, 1)
            on_target = np.take_along_axis(on_target, beams, 1) & (
                tokens == targets[live, step, None]
            )
            going = on_target.any(axis=1)
            totals = np.take_along_axis(options, chosen, 1)[going]
            live, on_target = live[going], on_target[going]
            if not len(live) or step == length - 1:
                break
            contexts = contexts.extend(rows[going].ravel(), tokens[going].ravel())
        found[live] = on_target[:, 0]
    return found


def shared_length(one: Sequence[int], other: Sequence[int]) -> int:
    """How many items two sequences begin with in common."""
    return sum(takewhile(bool, map(eq, one, other)))


def _batches(
    model: LanguageModel, prompts: Sequence[Sequence[int]], length: int, width: int
) -> Iterator[tuple[Tokens, Tokens]]:
    """The numbers and tokens of prompts of one length, as many as fit."""
    lengths = np.array(list(map(len, prompts)))
    for size in np.unique(lengths).tolist():
        numbers = np.flatnonzero(lengths == size)
        count = max(
            1, min(model.batch_rows(size + length) // width, 4 * model.batch_tokens // size)
        )
        for part in np.array_split(numbers, -(-len(numbers) // count)):
            yield part, np.array([prompts[number] for number in part.tolist()])
