"""Next-token distributions, reduced a slice of the vocabulary at a time to bound memory."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Tokens = NDArray[np.int64]
Floats = NDArray[np.float64]
NO_TOKENS: Tokens = np.zeros(0, np.int64)


@dataclass(frozen=True)
class Reduced:
    """Log-probabilities. `picked` has one per pick, and the others a row per context.

    `mean` and `deviation` are those of a token drawn from the model. `top` is descending.
    """

    picked: Floats
    mean: Floats
    deviation: Floats
    top: Floats
    top_tokens: Tokens


class Predictions(ABC):
    """What a model expects after each of several contexts. The logits stay on its device."""

    arrays: Any = np  # or torch: only names that they share are used

    @abstractmethod
    def tiles(self, wide: bool = False) -> Iterator[Any]:
        """Logits for successive slices of the vocabulary. The caller may overwrite them.

        Finding the largest has a fixed cost for each tile, so that asks for `wide` ones.
        """

    def largest(self, logits: Any, count: int) -> Any:
        """Return the values and columns of the largest in each row, in any order."""
        columns = np.argpartition(logits, -count, axis=1)[:, -count:]
        return np.take_along_axis(logits, columns, 1), columns

    def fetched(self, array: Any) -> NDArray[Any]:
        return np.asarray(array)

    def reduce(
        self,
        rows: Tokens = NO_TOKENS,
        tokens: Tokens = NO_TOKENS,
        *,
        moments: bool = False,
        top: int = 0,
    ) -> Reduced:
        """`rows` and `tokens` pick the log-probabilities wanted, in pairs."""
        xp, offset = self.arrays, 0
        picked = np.empty(len(tokens))
        sums, best, best_tokens = [], [], []
        for logits in self.tiles(wide=top > 0):
            here = np.flatnonzero((tokens >= offset) & (tokens < offset + logits.shape[1]))
            picked[here] = self.fetched(logits[rows[here], tokens[here] - offset])
            if top:
                values, columns = self.largest(logits, min(top, logits.shape[1]))
                best.append(self.fetched(values))
                best_tokens.append(self.fetched(columns) + offset)
            peak = xp.amax(logits, 1)
            logits -= peak[:, None]
            weights = xp.exp(logits, out=None if moments else logits)
            powers = [peak, weights.sum(1)]
            for _ in range(2 * moments):
                weights *= logits
                powers.append(weights.sum(1))
            sums.append(xp.stack(powers))
            offset += logits.shape[1]
        if tokens.max(initial=0) >= offset:
            raise IndexError("The tokenizer gave a token that the model doesn't have.")
        norm, mean, deviation = _merged(self.fetched(xp.stack(sums)).astype(np.float64))
        values, columns = np.zeros((len(norm), 0)), np.zeros((len(norm), 0), np.int64)
        if top:
            values, columns = np.hstack(best) - norm[:, None], np.hstack(best_tokens)
            order = np.argsort(-values, axis=1, kind="stable")[:, :top]
            values, columns = (np.take_along_axis(part, order, 1) for part in (values, columns))
        return Reduced(picked - norm[rows], mean, deviation, values, columns)


def _merged(sums: Floats) -> tuple[Floats, Floats, Floats]:
    """Merge the tiles' peaks and their sums of exp(z) * z**k, where z is a logit less its peak."""
    peaks, mass, *powers = sums.transpose(1, 0, 2)
    highest = peaks.max(axis=0)
    shift = peaks - highest
    scale = np.exp(shift)
    total = (scale * mass).sum(axis=0)
    norm = highest + np.log(total)
    if not np.isfinite(norm).all():
        raise FloatingPointError("The model's outputs are not finite.")
    if not powers:
        return norm, norm[:0], norm[:0]
    first, second = powers
    mean = (scale * (first + shift * mass)).sum(axis=0) / total
    square = (scale * (second + 2 * shift * first + shift**2 * mass)).sum(axis=0) / total
    return norm, mean - np.log(total), np.sqrt(np.maximum(square - mean**2, 0))
