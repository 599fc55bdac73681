"""Forests and bagging: thin shadows, and trees grown without a forest's per-tree checks."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from leakaudit.models.outputs import is_exactly, safe_log

FORESTS = ("RandomForestClassifier", "ExtraTreesClassifier")
THIN_TREES = 8


def can_thin(model: Any) -> bool:
    return is_exactly(model, *FORESTS, "BaggingClassifier") and model.n_estimators >= 4 * THIN_TREES


def make_thin(model: Any) -> None:
    model.set_params(n_estimators=max(THIN_TREES, model.n_estimators // 25), oob_score=False)


def reproduces(model: Any) -> bool:
    return (
        is_exactly(model, *FORESTS)
        and model.class_weight is None
        and model.max_samples is None
        and model.monotonic_cst is None
        and not model.ccp_alpha
    )


def prepare(X: Any) -> Any:
    if sparse.issparse(X):
        X = sparse.csr_matrix(X, dtype=np.float32)
        X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
        return X
    return np.asarray(X, dtype=np.float32)


def train(model: Any, X: Any, y: NDArray[np.intp], queries: Any, seed: int) -> NDArray[np.float64]:
    rng = np.random.RandomState(seed)
    tree = type(model.estimator)(**{name: getattr(model, name) for name in model.estimator_params})
    tree.random_state = rng
    X = X.tocsc() if sparse.issparse(X) else np.asfortranarray(X)
    has_nan = not sparse.issparse(X) and np.isnan(X).any()
    votes = np.zeros((queries.shape[0], y.max() + 1))
    for _ in range(model.n_estimators):
        draws = rng.randint(len(y), size=len(y)) if model.bootstrap else np.arange(len(y))
        tree.fit(X, y, np.bincount(draws, minlength=len(y)).astype(float), check_input=has_nan)
        votes += tree.tree_.predict(queries)
    return safe_log(votes / model.n_estimators)
