"""One pass of a model over texts: in batches of like length, and in windows where they are long."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from leakaudit.models.language.base import LanguageModel
from leakaudit.models.language.predictions import Floats, Reduced, Tokens

GROUP_CHARACTERS = 2**20
# From a batch's predictions and the true tokens, a row per measure and a column per token.
Measure = Callable[[Reduced, Tokens], Sequence[Floats]]


@dataclass(frozen=True)
class _Window:
    """Tokens `begin` to `end` of a sequence are read, and those from `first` are scored."""

    sequence: int
    begin: int
    first: int
    end: int


def read(
    model: LanguageModel,
    sequences: Sequence[Sequence[int]],
    firsts: Sequence[int],
    measure: Measure = lambda reduced, _: [reduced.picked],
    *,
    moments: bool = False,
    top: int = 0,
    advance: Callable[[int], None] = lambda _: None,
) -> list[Floats]:
    """For each sequence, the measures of its tokens from its first on. `advance` counts them."""
    parts: list[dict[int, Floats]] = [{} for _ in sequences]
    for batch in _batches(model, sequences, firsts):
        pieces = [sequences[w.sequence][w.begin : w.end] for w in batch]
        offsets = [w.first - w.begin for w in batch]
        targets = np.concatenate([piece[at:] for piece, at in zip(pieces, offsets, strict=True)])
        reduced = model.predict(pieces, offsets).reduce(
            np.arange(len(targets)), targets, moments=moments, top=top
        )
        measures, used = np.stack(measure(reduced, targets)), 0
        for window in batch:
            count = window.end - window.first
            parts[window.sequence][window.first] = measures[:, used : used + count]
            used += count
        advance(sum(w.end == len(sequences[w.sequence]) for w in batch))
    return [np.concatenate([part[at] for at in sorted(part)], axis=1) for part in parts]


def read_texts_with(
    model: LanguageModel,
    texts: Sequence[str],
    measure: Measure = lambda reduced, _: [reduced.picked],
    *,
    moments: bool = False,
    advance: Callable[[int], None] = lambda _: None,
) -> Iterator[Floats]:
    """As `read`, for every token that has a context. Only a group of texts is held at a time."""
    ends = np.cumsum(list(map(len, texts))) // GROUP_CHARACTERS
    for group in np.split(np.arange(len(texts)), np.flatnonzero(np.diff(ends)) + 1):
        encoded = model.encode([texts[row] for row in group.tolist()])
        sequences = [model.opened(tokens or [model.start], least=2) for tokens in encoded]
        firsts = [max(1, len(model.lead))] * len(sequences)
        yield from read(model, sequences, firsts, measure, moments=moments, advance=advance)


def log_likelihoods(
    model: LanguageModel, texts: Sequence[str], advance: Callable[[int], None] = lambda _: None
) -> tuple[Floats, Floats]:
    """Return each text's log-probability, which is 0 if it is empty, and its number of tokens."""
    passes = read_texts_with(model, texts, advance=advance)
    totals, tokens = np.array([(logs.sum(), logs.size) for logs in passes]).T
    return totals * list(map(bool, texts)), tokens


def _batches(
    model: LanguageModel, sequences: Sequence[Sequence[int]], firsts: Sequence[int]
) -> Iterator[list[_Window]]:
    windows = []
    for number, (tokens, first) in enumerate(zip(sequences, firsts, strict=True)):
        while first < len(tokens):
            begin = max(0, first - model.window // 2) if len(tokens) > model.window else 0
            windows.append(_Window(number, begin, first, min(len(tokens), begin + model.window)))
            first = windows[-1].end
    batch: list[_Window] = []
    for window in sorted(windows, key=lambda window: window.begin - window.end):
        if batch and (len(batch) + 1) * (batch[0].end - batch[0].begin) > model.batch_tokens:
            yield batch
            batch = []
        batch.append(window)
    if batch:
        yield batch
