"""Each record's mean and variance over its IN and OUT shadows, with any round left out."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from leakaudit.numerics.compiled import compiled

Values = NDArray[np.floating]
# The variance over all records counts for this many observations of each record's own.
PRIOR_WEIGHT = 4


@dataclass(frozen=True)
class InOutStatistics:
    """`squares_in` and `squares_out` are summed squared deviations from the two means."""

    mean_in: Values
    mean_out: Values
    squares_in: Values
    squares_out: Values
    count_in: int
    count_out: int

    @cached_property
    def middle(self) -> Values:
        return (self.mean_in + self.mean_out) / 2

    @cached_property
    def variance(self) -> Values:
        """The variance pooled over IN and OUT, and shrunk towards its mean over records."""
        return self._shrunk(self.squares_in + self.squares_out, self.count_in + self.count_out - 2)

    @cached_property
    def variance_in(self) -> Values:
        return self._shrunk(self.squares_in, self.count_in - 1)

    @cached_property
    def variance_out(self) -> Values:
        return self._shrunk(self.squares_out, self.count_out - 1)

    def log_likelihood_ratio(self, values: Values) -> Values:
        """Return log N(IN) - log N(OUT), with one variance for both."""
        return (self.mean_in - self.mean_out) / self.variance * (values - self.middle)

    @staticmethod
    def _shrunk(squares: Values, freedom: int) -> Values:
        typical = max(float(squares.mean()) / freedom, 1e-12) if freedom else 1.0
        return (squares + PRIOR_WEIGHT * typical) / (freedom + PRIOR_WEIGHT)


class Moments:
    """Keeps running sums, so that leaving out a round takes a pass over that round only."""

    def __init__(
        self,
        values: Values,
        masks: NDArray[np.bool_],
        transform: Callable[[Values], Values] = np.asarray,
    ) -> None:
        self._values, self._masks, self._transform = values, masks, transform
        self._sums = np.zeros((4, values.shape[1]))
        self._add(self._sums, slice(None), 1.0)

    def without(self, rows: slice | None) -> InOutStatistics:
        sums, rows = self._sums.copy(), rows or slice(0)
        self._add(sums, rows, -1.0)
        # The plan is balanced, so one record's counts are every record's.
        kept = np.delete(self._masks[:, 0], rows)
        counts = int(kept.sum()), int((~kept).sum())
        means = sums[:2] / np.array(counts)[:, None]
        squares = np.maximum(sums[2:] - means * sums[:2], 0)
        return InOutStatistics(means[0], means[1], squares[0], squares[1], *counts)

    def _add(self, sums: NDArray[np.float64], rows: slice, sign: float) -> None:
        for values, mask in zip(self._values[rows], self._masks[rows], strict=True):
            _accumulate(sums, self._transform(values).astype(np.float64, copy=False), mask, sign)


@compiled
def _accumulate(
    sums: NDArray[np.float64], values: Values, inside: NDArray[np.bool_], sign: float
) -> None:
    for record in range(len(values)):
        side = 0 if inside[record] else 1
        sums[side, record] += sign * values[record]
        sums[2 + side, record] += sign * values[record] ** 2
