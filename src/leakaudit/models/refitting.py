"""Refitting a model without some of its rows, and finding parts that refitting can't change."""

import copy
import sys
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone, is_classifier
from sklearn.dummy import DummyClassifier
from sklearn.pipeline import make_pipeline

from leakaudit.models import records
from leakaudit.models.outputs import is_a, steps_of
from leakaudit.models.parts import parts
from leakaudit.models.trainer import fit_like


def is_estimator(model: Any) -> bool:
    return hasattr(model, "get_params") and not isinstance(model, type)


def is_module(model: Any) -> bool:
    return "torch" in sys.modules and isinstance(model, sys.modules["torch"].nn.Module)


def is_constant(model: Any) -> bool:
    return is_a(model, "DummyClassifier")


def knows_its_features(model: Any) -> bool:
    return hasattr(model, "n_features_in_")


def takes_texts(model: Any) -> bool:
    return is_a(steps_of(model)[0], "_VectorizerMixin")


def frozen_part(model: Any) -> str | None:
    """Describe a part that training leaves as it is: whatever is still fitted in a clone."""
    if is_module(model):
        return None if all(p.requires_grad for p in model.parameters()) else "frozen weights"
    if not is_estimator(model):
        return None
    is_blank = False
    with suppress(TypeError, RuntimeError):
        model, is_blank = clone(model), True
    for part in parts(model):
        # A FunctionTransformer may hold a fitted estimator's method.
        part = getattr(part, "__self__", part)
        if is_estimator(part) and (_is_prefit(part) or (is_blank and _is_fitted(part))):
            return f"a frozen or prefit part ({type(part).__name__})"
    return None


def _is_prefit(estimator: Any) -> bool:
    settings = vars(estimator)
    is_declared = settings.get("prefit") is True or str(settings.get("cv")) == "prefit"
    return is_declared or is_a(estimator, "FrozenEstimator")


def _is_fitted(estimator: Any) -> bool:
    state = {name for name, value in vars(estimator).items() if value is not None}
    return any(name.endswith("_") for name in state - estimator.get_params(deep=False).keys())


def fit_clone(model: Any, X: Any, y: NDArray[Any]) -> Any:
    return fit_like(clone(model), X, y, like=model)


def fit_any_classes(model: Any, X: Any, y: NDArray[Any]) -> Any:
    """Fit the model, or a constant one if there is a single class, which most would refuse."""
    if is_classifier(model) and (y == y[0]).all():
        return DummyClassifier().fit(np.zeros((len(y), 1)), y)
    return model.fit(X, y)


def can_continue(model: Any) -> bool:
    return hasattr(steps_of(model)[-1], "partial_fit")


def continue_fit(model: Any, X: Any, y: NDArray[Any], seen: int, passes: int, classes: Any) -> Any:
    """Continue training after the first `seen` rows. Only the first call fits preprocessing."""
    *transformers, learner = steps_of(model)
    # A learner that counts, as naive Bayes does, must be shown each row once.
    iterates = "max_iter" in learner.get_params()
    new = np.arange(0 if iterates else seen, len(y))
    X, y = records.take(X, new), y[new]
    for step in transformers:
        X = step.transform(X) if seen else step.fit_transform(X, y)
    for _ in range(passes if iterates else 1):
        learner.partial_fit(X, y, **({} if classes is None else {"classes": classes}))
    return make_pipeline(*transformers, learner) if transformers else learner


def probabilities_or_votes(model: Any, X: Any) -> Any:
    if hasattr(model, "predict_proba"):
        return model.predict_proba(X)
    return model.predict(X)[:, None] == model.classes_


def preprocessed(model: Any, X: Any) -> Any:
    """Return `X` as the last step of the fitted model sees it."""
    for step in steps_of(model)[:-1]:
        X = step.transform(records.copied(X))
    return X


def accepting_unknown_categories(model: Any) -> Any:
    """Return a model that can still answer for a row whose category it has forgotten."""
    if not any(map(_is_strict, parts(model))):
        return model
    model = copy.deepcopy(model)
    for encoder in list(filter(_is_strict, parts(model))):
        encoder.handle_unknown = "ignore"
    return model


def _is_strict(part: Any) -> bool:
    return is_a(part, "OneHotEncoder") and part.handle_unknown == "error"
