"""What the file of a linear model or a network shows about each record."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from leakaudit.models import records
from leakaudit.models.adapters import Adapter
from leakaudit.models.boosters import library_of
from leakaudit.models.features import as_numbers
from leakaudit.models.outputs import final_step, is_a, steps_of
from leakaudit.models.parts import is_made_of_trees, parts
from leakaudit.models.predictor import Predictor
from leakaudit.models.stored import ROW_STORES

# Their outputs give away what their files hold, or nearly so.
SUMMARIZED = (
    *("BaseMultilayerPerceptron", "_BaseNB", "QuadraticDiscriminantAnalysis"),
    *("_GeneralizedLinearRegressor", "DummyClassifier", "DummyRegressor"),
)


@dataclass(frozen=True)
class WhiteBoxFeatures:
    """The norm of each record's gradient, and what goes into and out of a network's last layer."""

    gradient_norms: NDArray[np.floating]
    hidden: Any = None
    logits: NDArray[np.floating] | None = None


def has_white_box_features(model: Any) -> bool:
    if hasattr(model, "white_box"):
        return True
    return is_a(final_step(model), "LinearClassifierMixin", "LinearModel", "BaseSGDRegressor")


def is_fully_read(model: Any, trees_are_read: bool) -> bool:
    """Whether the model's file is of a kind that gives no more than the attacks here take."""
    if isinstance(model, Adapter):
        return trees_are_read or has_white_box_features(model)
    helpers = [
        part.steps[:-1] if is_a(part, "Pipeline") else getattr(part, "init_", None)
        for part in parts(model)
    ]
    # Nothing is known of what another library's transformer keeps.
    foreign = (
        hasattr(one, "get_params") and library_of(one) != "sklearn" for one in parts(helpers)
    )
    if any(foreign) or is_made_of_trees(helpers):
        return False
    learner = steps_of(model)[-1]
    is_known = has_white_box_features(learner) or is_a(learner, *SUMMARIZED, *ROW_STORES)
    return trees_are_read or (is_known and library_of(learner) == "sklearn")


def white_box_features_of(
    target: Predictor, X: Any, y: NDArray[Any], outputs: NDArray[np.float64]
) -> WhiteBoxFeatures:
    """`y` is each record's column of `outputs`, or its value for a regression."""
    if not target.is_estimator:
        return WhiteBoxFeatures(
            *target.model.white_box(X, y, None if target.classes is None else target.kind)
        )
    for transformer in steps_of(target.model)[:-1]:
        X = transformer.transform(records.copied(X))
    X = as_numbers(X)
    squares = X.power(2).sum(axis=1) if sparse.issparse(X) else np.einsum("nd,nd->n", X, X)
    if target.classes is None:
        return WhiteBoxFeatures(np.abs(outputs - y) * np.sqrt(squares + 1))
    errors = np.where(np.arange(outputs.shape[1]) == y[:, None], np.expm1(outputs), np.exp(outputs))
    return WhiteBoxFeatures(np.linalg.norm(errors, axis=1) * np.sqrt(squares + 1))
