"""Neighbours and kriging within blocks of similar rows, so that cost is linear in the rows."""

from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import linalg

from leakaudit.numerics.compiled import compiled

Square = NDArray[np.float32]
# The kernel's inverse length, for rows whose mean squared distance is 1, and its noise term.
SHARPNESS = 1.5
NUGGET = 0.01
SPLIT_SAMPLE = 1024


def similar_blocks(
    X: Any, size: int, rows: NDArray[np.intp] | None = None
) -> list[NDArray[np.intp]]:
    """Halve the rows along their main axis until no part is above `size`."""
    rows = np.arange(X.shape[0]) if rows is None else rows
    if len(rows) <= size:
        return [rows]
    sample = X[rows[:: -(-len(rows) // SPLIT_SAMPLE)]]
    axis = np.random.default_rng(0).standard_normal(X.shape[1], dtype=np.float32)
    for _ in range(5):
        along = sample @ axis
        axis = sample.T @ (along - along.mean())
        axis /= np.linalg.norm(axis) + 1e-30
    # Balanced two-means turns the cut towards a gap, where it parts fewer neighbours.
    for _ in range(5):
        along = sample @ axis
        axis = sample.T @ np.sign(along - np.median(along))
    along = np.concatenate(
        [X[part] @ axis for part in np.array_split(rows, len(rows) // 2**15 + 1)]
    )
    parts = -(-len(rows) // size)
    halves = np.split(rows[np.argsort(along, kind="stable")], [len(rows) * (parts // 2) // parts])
    return [block for half in halves for block in similar_blocks(X, size, np.sort(half))]


def distances_from(products: Square) -> Square:
    """Turn the inner products into Euclidean distances, in place."""
    _products_to_distances(products, products.diagonal().copy())
    return products


@compiled
def _products_to_distances(products: Square, norms: NDArray[np.float32]) -> None:
    for i in range(len(norms)):
        for j in range(len(norms)):
            squared = norms[i] + norms[j] - np.float32(2) * products[i, j]
            products[i, j] = np.sqrt(max(squared, np.float32(0)))


@compiled
def nearest(distances: Square, count: int) -> NDArray[np.int64]:
    """Find each row's `count` nearest other rows, nearest first."""
    found = np.zeros((len(distances), count), np.int64)
    best = np.empty(count, np.float32)
    for i in range(len(distances)):
        for at in range(count):
            best[at] = np.inf
        worst = best[0]
        for j in range(len(distances)):
            if distances[i, j] < worst and j != i:
                at = count - 1
                while at > 0 and best[at - 1] > distances[i, j]:
                    best[at], found[i, at] = best[at - 1], found[i, at - 1]
                    at -= 1
                best[at], found[i, at] = distances[i, j], j
                worst = best[count - 1]
    return found


def kriging_residuals(distances: Square, values: NDArray[np.float32]) -> NDArray[np.float32]:
    """Return the leave-one-out residuals of `values` under a Matern 3/2 kernel."""
    scaled = distances * np.float32(-SHARPNESS)
    kernel = np.exp(np.maximum(scaled, -20, out=scaled))
    kernel *= np.subtract(1, scaled, out=scaled)
    root = np.zeros_like(kernel)
    # Far outliers have inexact distances, which the larger noise terms absorb.
    for nugget in NUGGET * 10.0 ** np.arange(7):
        np.fill_diagonal(kernel, 1 + nugget)
        with suppress(linalg.LinAlgError):
            _invert_cholesky(kernel, root)
            break
    weighted = np.linalg.multi_dot([root.T, root, values])
    return np.asarray(weighted / np.einsum("ij,ij->j", root, root)[:, None])


def _invert_cholesky(matrix: Square, inverse: Square) -> None:
    """Invert the Cholesky factor by blocks. Unlike SciPy's LAPACK, products release the GIL."""
    if len(matrix) <= 96:
        factor = linalg.cholesky(matrix, lower=True, check_finite=False)
        inverse[:] = linalg.lapack.strtri(factor, lower=True)[0]
        return
    top, bottom = slice(len(matrix) // 2), slice(len(matrix) // 2, None)
    _invert_cholesky(matrix[top, top], inverse[top, top])
    below = matrix[bottom, top] @ inverse[top, top].T
    _invert_cholesky(matrix[bottom, bottom] - below @ below.T, inverse[bottom, bottom])
    np.matmul(-inverse[bottom, bottom], below @ inverse[top, top], out=inverse[bottom, top])
