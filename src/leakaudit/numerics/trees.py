"""Random forests of Gini trees, grown as scikit-learn grows them.

Columns are ranked once for the whole forest, two-valued ones are packed into bits, and the
queries are split along with the training rows, so that no tree is ever stored.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from leakaudit.numerics import tree_kernels

Columns = NDArray[np.float32]
# scikit-learn doesn't split between values closer than this.
SAME_VALUE = 1e-7


@dataclass(frozen=True)
class Growth:
    """Limits on a tree. As in scikit-learn, sizes count distinct rows of the bootstrap sample."""

    features: int
    depth: int
    smallest_split: int
    smallest_leaf: int
    bootstrap: bool


class Forest:
    """Trees that are grown on `X` to predict `queries`. Both have one row per feature."""

    def __init__(self, X: Columns, y: NDArray[np.intp], queries: Columns, growth: Growth) -> None:
        low, high = X.min(axis=1, keepdims=True), X.max(axis=1, keepdims=True)
        many_valued = ((low != X) & (high != X)).any(axis=1)
        middle = (low.astype(np.float64) / 2 + high / 2)[~many_valued]
        # The kernel tells the two kinds of column apart by position: the many-valued come first.
        (values, bits), self._queries = (
            (np.ascontiguousarray(table[many_valued]), _packed(table[~many_valued] > middle))
            for table in (X, queries)
        )
        order = np.argsort(values, axis=1)
        steps = np.diff(np.take_along_axis(values, order, axis=1), axis=1) > SAME_VALUE
        ranks = np.zeros(values.shape, np.uint32)
        np.put_along_axis(ranks, order[:, 1:], np.cumsum(steps, axis=1), axis=1)
        self._training = values, ranks, steps.sum(axis=1), bits, y.astype(np.uint32)
        sizes = growth.smallest_split, growth.smallest_leaf
        self._limits = len(X), growth.features, growth.depth, *sizes
        self._bootstrap, self._rows = growth.bootstrap, len(y)
        self._shape = queries.shape[1], y.max() + 1

    def votes(self, trees: int, seed: int) -> NDArray[np.float64]:
        """Return the queries' class shares, averaged over the trees."""
        rng, votes = np.random.default_rng(seed), np.zeros(self._shape)
        for _ in range(trees):
            self._grow(rng, votes)
        return votes / trees

    def leaves(self, seed: int) -> NDArray[np.int32]:
        """Return each query's leaf in one tree. Leaves are numbered from left to right."""
        return self._grow(np.random.default_rng(seed), np.zeros((0, self._shape[1])))

    def _grow(self, rng: np.random.Generator, votes: NDArray[np.float64]) -> NDArray[np.int32]:
        count = self._rows
        draws = rng.integers(count, size=count) if self._bootstrap else np.arange(count)
        weights = np.bincount(draws, minlength=count).astype(np.int32)
        training = *self._training, weights, np.flatnonzero(weights).astype(np.uint32)
        queries = *self._queries, np.arange(self._shape[0], dtype=np.uint32)
        return tree_kernels.grow(*training, *queries, votes, self._limits, int(rng.integers(2**62)))


def _packed(flags: NDArray[np.bool_]) -> NDArray[np.uint8]:
    """Pack the flags with one row per record, so that a record's flags share a cache line."""
    return np.ascontiguousarray(np.packbits(flags, axis=0, bitorder="little").T)
