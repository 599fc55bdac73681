"""Forests and bagging: compiled trees for random forests, and thin shadows."""

import math
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from leakaudit.models.outputs import is_exactly, safe_log
from leakaudit.numerics.trees import Forest, Growth

THIN_TREES = 25
# Beyond these, scikit-learn's sparse trees are faster or leaner than dense ones.
WIDEST_SPARSE, MOST_SPARSE_CELLS = 1000, 2**27


def can_thin(model: Any) -> bool:
    """Whether fewer trees would save enough time to justify a slightly weaker attack."""
    kinds = "RandomForestClassifier", "ExtraTreesClassifier", "BaggingClassifier"
    fewest = 8 * THIN_TREES if reproduces(model) else 3 * THIN_TREES
    return is_exactly(model, *kinds) and model.n_estimators >= fewest


def make_thin(model: Any) -> None:
    model.set_params(n_estimators=max(THIN_TREES, model.n_estimators // 10), oob_score=False)


def reproduces(model: Any) -> bool:
    unsupported = (
        "class_weight",
        "max_samples",
        "max_leaf_nodes",
        "ccp_alpha",
        "min_impurity_decrease",
        "min_weight_fraction_leaf",
    )
    return (
        is_exactly(model, "RandomForestClassifier")
        and model.criterion == "gini"
        and model.monotonic_cst is None
        and not any(getattr(model, name) for name in unsupported)
    )


def prepare(X: Any) -> NDArray[np.float32] | None:
    """Return dense float32, or None for missing values or wide sparse input, which it can't use."""
    if sparse.issparse(X):
        if X.shape[1] > WIDEST_SPARSE or math.prod(X.shape) > MOST_SPARSE_CELLS:
            return None
        X = X.astype(np.float32).toarray(order="F")
    X = np.asfortranarray(X, dtype=np.float32)
    return X if np.isfinite(X).all() else None


def train(model: Any, X: Any, y: NDArray[np.intp], queries: Any, seed: int) -> NDArray[np.float64]:
    rows, width = X.shape
    named = {"sqrt": math.sqrt(width), "log2": math.log2(width), None: width}
    tried = model.max_features
    features = named[tried] if tried in named else _count(tried, width, int)
    growth = Growth(
        features=max(1, int(features)),
        depth=int(model.max_depth or rows),
        smallest_split=_count(model.min_samples_split, rows, math.ceil),
        smallest_leaf=_count(model.min_samples_leaf, rows, math.ceil),
        bootstrap=model.bootstrap,
    )
    forest = Forest(np.ascontiguousarray(X.T), y, queries.T, growth)
    return safe_log(forest.votes(model.n_estimators, seed))


def _count(setting: Any, whole: int, rounding: Any) -> int:
    """Resolve a setting that is either a count or a fraction of `whole`."""
    return int(setting if isinstance(setting, Integral) else rounding(setting * whole))
