"""A threshold lies halfway between two values in the bag, and often only one pair fits it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from leakaudit.numerics.compiled import compiled

# How many distinct values on each side of a threshold are tried.
NEAREST = 10
# More records than this with one value say next to nothing about any of them.
MOST_SHARING = 8


def midpoint_sets(
    tree: Any, X: NDArray[np.float32], possible: NDArray[np.bool_]
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Return records and their sets. Each set has at least one record in the bag.

    Records that lie between such a pair were not in the bag, and are cleared from `possible`.
    """
    paths = tree.decision_path(X).tocsc()
    found = _pairs(paths.indptr, paths.indices, tree.feature, tree.threshold, X, possible)
    return found[:, 0], np.unique(found[:, 1], return_inverse=True)[1]


@compiled
def _pairs(
    bounds: NDArray[np.int32],
    visitors: NDArray[np.int32],
    features: NDArray[np.intp],
    thresholds: NDArray[np.float64],
    X: NDArray[np.float32],
    possible: NDArray[np.bool_],
) -> NDArray[np.intp]:
    found, count = np.empty((len(features) * MOST_SHARING, 2), np.intp), 0
    gaps, sizes = np.empty((2, NEAREST + 1)), np.zeros(2, np.intp)
    for node in range(len(features)):
        column, threshold, rows = (
            features[node],
            thresholds[node],
            visitors[bounds[node] : bounds[node + 1]],
        )
        if column < 0:
            continue
        sizes[:] = 0
        for row in rows:
            gap = X[row, column] - threshold
            if possible[row] and gap == gap:
                sizes[int(gap > 0)] = _insert(gaps[int(gap > 0)], sizes[int(gap > 0)], abs(gap))
        matches, half = 0, 0.0
        for below in gaps[0, : sizes[0]]:
            for above in gaps[1, : sizes[1]]:
                if below == above:
                    matches, half = matches + 1, below
        if matches != 1:
            continue
        for side in range(2):
            start = count
            for row in rows:
                gap = (X[row, column] - threshold) * (2 * side - 1)
                if 0 < gap < half:
                    possible[row] = False
                elif gap == half and possible[row]:
                    if count - start == MOST_SHARING:
                        count = start
                        break
                    found[count, 0], found[count, 1] = row, 2 * node + side
                    count += 1
    return found[:count]


@compiled
def _insert(ascending: NDArray[np.float64], size: int, value: float) -> int:
    """Keep the smallest distinct values, and return how many there are."""
    at = size
    while at and ascending[at - 1] > value:
        at -= 1
    if at == NEAREST or (at and ascending[at - 1] == value):
        return size
    for later in range(size, at, -1):
        ascending[later] = ascending[later - 1]
    ascending[at] = value
    return min(size + 1, NEAREST)
