"""Whether any column's mean differs between two sets of rows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse


def column_shift_p_value(X: Any, is_member: NDArray[np.bool_]) -> float:
    """Use Bernstein's inequality, which unlike a z-test holds for rare or heavy-tailed values."""
    smaller = is_member if is_member.mean() <= 0.5 else ~is_member
    n, count = X.shape[0], int(smaller.sum())
    mean = np.asarray(X.mean(axis=0, dtype=np.float64))
    if sparse.issparse(X):
        squares, largest = X.power(2).sum(axis=0), abs(X).max(axis=0).toarray().ravel()
    else:
        squares = np.einsum("nd,nd->d", X, X, dtype=np.float64)
        largest = np.maximum(X.max(axis=0), -X.min(axis=0))
    excess = np.abs(smaller.astype(np.float32) @ X - count * mean)
    variance = count * (1 - count / n) * np.maximum(squares / n - mean**2, 0)
    exponent = excess**2 / (2 * variance + 2 / 3 * (largest + np.abs(mean)) * excess + 1e-9)
    return float(min(1.0, 2 * X.shape[1] * np.exp(-exponent.max())))
