"""A random forest's votes, from Gini trees grown as scikit-learn grows them.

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


def forest_votes(
    X: Columns, y: NDArray[np.intp], queries: Columns, trees: int, growth: Growth, seed: int
) -> NDArray[np.float64]:
    """Mean class shares for the queries. `X` and `queries` have one row per feature."""
    low, high = X.min(axis=1, keepdims=True), X.max(axis=1, keepdims=True)
    many_valued = ((low != X) & (high != X)).any(axis=1)
    # The kernel tells the two kinds of column apart by position: the many-valued come first.
    middle = (low.astype(np.float64) / 2 + high / 2)[~many_valued]
    values, asked_values = (np.ascontiguousarray(table[many_valued]) for table in (X, queries))
    bits, asked_bits = (_packed(table[~many_valued] > middle) for table in (X, queries))
    order = np.argsort(values, axis=1)
    steps = np.diff(np.take_along_axis(values, order, axis=1), axis=1) > SAME_VALUE
    ranks = np.zeros(values.shape, np.uint32)
    np.put_along_axis(ranks, order[:, 1:], np.cumsum(steps, axis=1), axis=1)

    rng, labels, top_rank = np.random.default_rng(seed), y.astype(np.uint32), steps.sum(axis=1)
    votes = np.zeros((queries.shape[1], y.max() + 1))
    limits = len(X), growth.features, growth.depth, growth.smallest_split, growth.smallest_leaf
    for _ in range(trees):
        draws = rng.integers(len(y), size=len(y)) if growth.bootstrap else np.arange(len(y))
        weights = np.bincount(draws, minlength=len(y)).astype(np.int32)
        tree_kernels.grow(
            values,
            ranks,
            top_rank,
            bits,
            labels,
            weights,
            np.flatnonzero(weights).astype(np.uint32),
            asked_values,
            asked_bits,
            np.arange(len(votes), dtype=np.uint32),
            votes,
            limits,
            int(rng.integers(2**62)),
        )
    return votes / trees


def _packed(flags: NDArray[np.bool_]) -> NDArray[np.uint8]:
    """One row per record, so that all of its flags share a cache line."""
    return np.ascontiguousarray(np.packbits(flags, axis=0, bitorder="little").T)
