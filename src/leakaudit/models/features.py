"""Records as numbers: the space in which attacks look for a record's neighbours."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from leakaudit.models.cloning import blank_copy, seeded
from leakaudit.models.outputs import steps_of
from leakaudit.models.records import as_pandas, copied

MOST_CATEGORIES = 48


def learners_view(model: Any, X: Any, y: NDArray[Any]) -> Any:
    """Return `X` as the model's last step sees it, with preprocessing refitted on all of `X`."""
    transformers = steps_of(model)[:-1]
    X = copied(X) if transformers else X
    for transformer in transformers:
        X = seeded(blank_copy(transformer), 0).fit_transform(X, y)
    return X


def is_numeric(X: Any) -> bool:
    if sparse.issparse(X):
        return True
    kinds = {X.dtype.kind} if isinstance(X, np.ndarray) else {t.kind for t in as_pandas(X).dtypes}
    return kinds <= set("biuf")


def as_numbers(X: Any) -> Any:
    """Convert to a dense or CSR matrix. Text columns become indicators of their common values."""
    if sparse.issparse(X):
        return sparse.csr_array(X)
    if isinstance(X, np.ndarray) and X.dtype.kind in "biuf":
        return X.reshape(len(X), -1) if X.dtype.kind == "f" else X.reshape(len(X), -1).astype(float)
    return np.column_stack([_encoded(column) for _, column in as_pandas(X).items()])


def _encoded(column: "pd.Series[Any]") -> NDArray[np.floating]:
    if column.dtype.kind in "biuf":
        return column.to_numpy(np.float64, na_value=np.nan)
    if column.dtype.kind in "mM":
        return np.asarray((column - column.min()).dt.total_seconds())
    codes, _ = pd.factorize(column.astype(str), use_na_sentinel=False)
    commonest = np.argsort(-np.bincount(codes), kind="stable")[:MOST_CATEGORIES]
    return np.asarray(codes[:, None] == commonest, dtype=np.float32)


def without_empty_columns(X: Any) -> Any:
    """Drop a sparse matrix's empty columns, but always keep the first."""
    return X[:, np.unique(np.r_[0, X.indices])]


def comparable(X: Any) -> Any:
    """Return a finite float32 copy, scaled so that no column dominates because of its unit."""
    if sparse.issparse(X):
        X = without_empty_columns(X).astype(np.float32)
        np.nan_to_num(X.data, copy=False, posinf=0, neginf=0)
        X.data /= np.maximum(1, abs(X).max(axis=0).toarray().ravel() / 8)[X.indices]
        return X
    finite = np.isfinite(X)
    centre = np.sum(X, axis=0, where=finite, dtype=np.float64) / np.maximum(finite.sum(axis=0), 1)
    centred = np.zeros(X.shape, np.float32)
    np.subtract(X, centre, out=centred, where=finite, casting="same_kind")
    deviation = np.sqrt(np.einsum("nd,nd->d", centred, centred, dtype=np.float64) / len(X))
    # The range keeps a rarely used pixel or count from being blown up.
    centred /= np.maximum(1, np.maximum(deviation, np.ptp(centred, axis=0) / 8)).astype(np.float32)
    return centred
