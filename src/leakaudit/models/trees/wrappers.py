"""The tree models inside a wrapper, each with the records and labels as it receives them."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leakaudit.models import records
from leakaudit.models.boosters import LightGbmBooster, XgboostBooster, library_of
from leakaudit.models.onnx_graph import OnnxModel
from leakaudit.models.outputs import is_a
from leakaudit.models.trees.onnx_reader import ensemble_node

BAGGED = "BaseForest", "BaseDecisionTree"


@dataclass(frozen=True)
class Learner:
    """It was fitted on `share` of the members. `is_alone` is whether the file has no other model.

    `y` is each record's class number, or its value. With `X` as None, nothing is transformed.
    """

    model: Any
    X: Any = None
    y: NDArray[Any] = field(default_factory=lambda: np.empty(0))
    share: float = 1.0
    is_alone: bool = True


def tree_learners(outer: Learner) -> Iterator[Learner]:
    model = outer.model
    if _is_made_of_trees(model):
        yield outer
    elif is_a(model, "Pipeline"):
        X = outer.X
        for _, step in model.steps[:-1]:
            if is_a(step, "SelectFromModel") and hasattr(step, "estimator_"):
                yield from tree_learners(replace(outer, model=step.estimator_, X=X, is_alone=False))
            # A sampler has no `transform`, and leaves the records alone when predicting.
            if X is not None and hasattr(step, "transform"):
                X = step.transform(records.copied(X))
        yield from tree_learners(replace(outer, model=model.steps[-1][1], X=X))
    else:
        for inner in _wrapped(outer):
            yield from tree_learners(inner)


def _is_made_of_trees(model: Any) -> bool:
    return (
        isinstance(model, LightGbmBooster | XgboostBooster)
        or library_of(model) in ("lightgbm", "xgboost", "catboost")
        or is_a(model, *BAGGED, "BaseGradientBoosting", "BaseHistGradientBoosting")
        or (isinstance(model, OnnxModel) and ensemble_node(model.graph) is not None)
    )


def _wrapped(outer: Learner) -> list[Learner]:
    model, y, several = outer.model, outer.y, replace(outer, is_alone=False)
    if is_a(model, "FrozenEstimator"):
        return [replace(outer, model=model.estimator)]
    if is_a(model, "BaseSearchCV") and hasattr(model, "best_estimator_"):
        return [replace(outer, model=model.best_estimator_)]
    if is_a(model, "BaseThresholdClassifier"):
        return [replace(outer, model=getattr(model, "estimator_", model.estimator))]
    if is_a(model, "TransformedTargetRegressor"):
        y = model.transformer_.transform(y[:, None]).ravel() if len(y) else y
        return [replace(outer, model=model.regressor_, y=y)]
    if is_a(model, "CalibratedClassifierCV"):
        folds = [one.estimator for one in model.calibrated_classifiers_]
        share = outer.share * (1 - 1 / len(folds) if len(folds) > 1 else 1)
        return [replace(several, model=one, share=share) for one in folds]
    if is_a(model, "_BaseVoting", "_BaseStacking"):
        return [replace(several, model=one) for one in model.estimators_]
    if is_a(model, "OneVsRestClassifier"):
        first = int(len(model.estimators_) == 1)
        numbered = enumerate(model.estimators_, first)
        return [replace(several, model=one, y=(y == at).astype(np.intp)) for at, one in numbered]
    return []
