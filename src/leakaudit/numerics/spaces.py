"""Two measures of similarity between rows. In each, the mean squared distance is about 1."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from leakaudit.numerics.compiled import compiled
from leakaudit.numerics.threads import in_threads
from leakaudit.numerics.trees import Forest, Growth

Floats = NDArray[np.float32]
TREES, SMALLEST_LEAF = 96, 5


def spread(X: Any) -> float:
    """Return the root mean squared distance between two rows, or 1 if they are all equal."""
    squares = X.power(2).sum() if sparse.issparse(X) else np.einsum("nd,nd->", X, X, dtype=float)
    variance = squares / X.shape[0] - np.square(X.mean(axis=0, dtype=float)).sum()
    return float(np.sqrt(2 * variance)) if variance > 1e-12 else 1.0


class InputSpace:
    """Rows are alike if their values are. `coordinates` is good for cutting them into blocks."""

    def __init__(self, X: Any) -> None:
        self.coordinates, self._spread = X, spread(X)

    def products(self, rows: NDArray[np.intp]) -> Floats:
        """Return the inner products of these rows."""
        X = self.coordinates[rows] / np.float32(self._spread)
        if sparse.issparse(X):
            return np.asarray((X @ X.T).toarray())
        X -= X.mean(axis=0)
        return np.asarray(X @ X.T)


class LeafSpace:
    """Rows are alike if a forest often puts them in one leaf, and the more so if it is small."""

    def __init__(self, X: Any, y: NDArray[np.intp], workers: int) -> None:
        columns = np.ascontiguousarray(X.T.toarray() if sparse.issparse(X) else X.T)
        growth = Growth(math.isqrt(len(columns)), len(y), 2, SMALLEST_LEAF, bootstrap=True)
        forest = Forest(columns, y, columns, growth)
        leaves = list(in_threads(forest.leaves, range(TREES), workers))
        self._sizes = [np.bincount(tree).astype(np.float32) for tree in leaves]
        # Nearby numbers are nearby leaves, so they serve as rough coordinates.
        self.coordinates = np.array(leaves, np.float32).T.copy()

    def products(self, rows: NDArray[np.intp]) -> Floats:
        leaves = self.coordinates[rows].T.astype(np.int32, order="C")
        weights = np.array(
            [1 / sizes[tree] for sizes, tree in zip(self._sizes, leaves, strict=True)]
        )
        return _shared_leaves(leaves, weights, np.asarray(1 / np.sqrt(2 * weights.sum(axis=0))))


@compiled
def _shared_leaves(leaves: NDArray[np.int32], weights: Floats, scale: Floats) -> Floats:
    shared = np.zeros((len(scale), len(scale)), np.float32)
    for i in range(len(scale)):
        for tree in range(len(leaves)):
            leaf, weight = leaves[tree, i], weights[tree, i]
            for j in range(len(scale)):
                shared[i, j] += weight if leaves[tree, j] == leaf else np.float32(0)
        for j in range(len(scale)):
            shared[i, j] *= scale[i] * scale[j]
    return shared
