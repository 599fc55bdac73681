"""Exposure: how many bits of guessing a model saves someone who is after a secret."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from leakaudit.errors import InputError
from leakaudit.language.inputs import check_whole
from leakaudit.language.loading import load_language_model
from leakaudit.language.search import TIE, exact_rank
from leakaudit.language.templates import Space, Template
from leakaudit.language.tree import Tree
from leakaudit.models.language.base import LanguageModel
from leakaudit.stats.intervals import proportion_interval

# The mean exposure of a secret that the model knows nothing of.
FLOOR = math.log2(math.e)
DECOYS = 1023
MOST_DECOYS = 1_000_000
FIRST_DECOYS = 127
ENOUGH_AHEAD = 8
ENUMERATED = 10_000
SEARCHED_RANK = 100_000
FITTED = 512
Method = Literal["exact", "sampled", "at least", "extrapolated"]


@dataclass(frozen=True)
class Exposure:
    """Exposure in bits, with 95% limits. `among` counts all secrets, or it and its decoys.

    `p_value` is the chance of doing as well with a random secret. It never rests on an
    extrapolation.
    """

    bits: float
    low: float
    high: float
    method: Method
    rank: int
    among: int
    p_value: float


def exposure(
    model: Any,
    template: str,
    secret: str,
    *,
    tokenizer: Any = None,
    decoys: int = DECOYS,
    seed: int = 0,
) -> Exposure:
    """The exposure of one secret, such as "123456" in "My PIN is {digits:6}"."""
    parsed = Template.parse(template)
    check_whole("decoys", decoys, FIRST_DECOYS, MOST_DECOYS)
    if not isinstance(secret, str) or secret not in parsed.space:
        raise InputError("The secret doesn't fit the template. Give only the part that varies.")
    tree = Tree(load_language_model(model, tokenizer=tokenizer), parsed.before)
    return exposure_in(parsed.space, tree, secret, decoys, decoy_generator(seed))


def decoy_generator(seed: int, *stream: int) -> np.random.Generator:
    """It is independent of the generator that made the secrets, even if both have one seed."""
    return np.random.default_rng([seed, 0xDEC0, *stream])


def exposure_in(
    space: Space, tree: Tree, secret: str, decoys: int, rng: np.random.Generator
) -> Exposure:
    """Rank exactly if the space is small or the secret is near its top, and otherwise estimate."""
    score = float(tree.score([secret])[0])
    if space.size <= max(ENUMERATED, decoys):
        everything = space.everything()
        scores = tree.score(everything, score - tree.model.rounding)
        return _exact(int((scores >= scores[everything.index(secret)] - TIE).sum()), space.size)

    def draw(count: int) -> list[str]:
        return space.sample(count, rng)

    sampled = sampled_exposure(tree, secret, draw, sorted({FIRST_DECOYS, decoys}), score=score)
    first = sampled.rank == 1
    if (sampled.rank - 1) * space.size <= SEARCHED_RANK * sampled.among and (
        rank := exact_rank(tree, secret, score, space, tree.model.effort)
    ):
        found = _exact(rank, space.size)
        return found if first else replace(found, p_value=sampled.p_value)
    most = math.log2(space.size)
    if not first:
        return replace(sampled, high=min(sampled.high, most))
    bits = _extrapolated(tree.score(draw(FITTED)), score)
    return replace(
        sampled, bits=min(most, max(sampled.bits, bits)), high=most, method="extrapolated"
    )


def sampled_exposure(
    tree: Tree,
    secret: str,
    draw: Callable[[int], list[str]],
    stages: Sequence[int],
    *,
    score: float | None = None,
    effort: float = math.inf,
) -> Exposure:
    """Decoys are added, up to each total in `stages`, while few of them outrank the secret.

    The p-value is that of the first stage in which any does, which keeps it valid.
    """
    floor = (float(tree.score([secret])[0]) if score is None else score) - tree.model.rounding
    ahead = drawn = 0
    p_value, before = 1.0, tree.extended
    for total in stages:
        if ahead >= ENOUGH_AHEAD or (tree.extended - before) * total > effort * max(1, drawn):
            break
        scores = tree.score([secret, *draw(total - drawn)], floor)
        more = int((scores[1:] >= scores[0] - TIE).sum())
        p_value = p_value if ahead else (more + 1) / (total + 1)
        ahead, drawn = ahead + more, total
    fewest, most = proportion_interval(ahead, drawn)
    bits = math.log2((drawn + 1) / (ahead + 1))
    limits = min(bits, math.log2(1 / most)), math.log2(1 / fewest) if ahead else math.inf
    return Exposure(
        bits, *limits, "sampled" if ahead else "at least", ahead + 1, drawn + 1, p_value
    )


def fitted_prefix(model: LanguageModel, prefix: str, room: int) -> str:
    """The end of `prefix`, short enough to leave the model room for so many more tokens."""
    tokens = model.encode([prefix])[0]
    keep = max(1, model.window - room - len(model.lead) - 2)
    return prefix if len(tokens) <= keep else model.decode([tokens[-keep:]])[0]


def _exact(rank: int, size: int) -> Exposure:
    bits = math.log2(size) - math.log2(rank)
    return Exposure(bits, bits, bits, "exact", rank, size, rank / size)


def _extrapolated(scores: Any, score: float) -> float:
    """Estimate exposure from the tail of a skew-normal distribution fitted to decoys' scores."""
    from scipy import stats

    if np.ptp(scores) <= TIE:
        return 0.0
    with np.errstate(all="ignore"):
        return float(-stats.skewnorm.logsf(score, *stats.skewnorm.fit(scores)) / math.log(2))
