"""What a linear model minimizes, read from its settings."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leakaudit.models.outputs import is_exactly


@dataclass(frozen=True)
class LinearRecipe:
    """The weighted sum of the rows' losses, plus `penalty` / 2 times the squared coefficients.

    The solver stops once no entry of the mean gradient exceeds `tolerance`.
    """

    penalty: float
    squared_loss: bool
    intercept: bool
    tolerance: float
    class_weights: tuple[float, ...] | None  # None means balanced

    @classmethod
    def of(cls, model: Any, classes: NDArray[Any]) -> "LinearRecipe | None":
        """Read the objective, or return None for an unsupported model or penalty."""
        if is_exactly(model, "LogisticRegression"):
            kind = getattr(model, "penalty", "deprecated")
            if kind not in ("l2", None) and (kind != "deprecated" or model.l1_ratio):
                return None
            # scikit-learn 1.10 replaces C with its inverse, alpha.
            strength = model.alpha if model.C == "deprecated" else 1 / model.C
            penalty = 0.0 if kind is None else strength
        elif (
            is_exactly(model, "RidgeClassifier", "Ridge", "LinearRegression") and not model.positive
        ):
            penalty = float(np.ravel(getattr(model, "alpha", 0.0))[0])
        else:
            return None
        given, weights = getattr(model, "class_weight", None) or {}, None
        if given != "balanced":
            weights = tuple(given.get(label, 1.0) for label in classes.tolist())
        squared_loss = not is_exactly(model, "LogisticRegression")
        return cls(penalty, squared_loss, model.fit_intercept, model.tol, weights)

    def weights(self, labels: NDArray[np.intp], masks: NDArray[np.bool_]) -> NDArray[np.float64]:
        """Return each row's weight in a fit on each of `masks`."""
        if self.class_weights is not None:
            return np.array(self.class_weights, dtype=np.float64)[labels] * masks
        counts = np.array([np.bincount(labels, mask) for mask in masks])
        size = counts.sum(axis=1, keepdims=True) / np.count_nonzero(counts, axis=1, keepdims=True)
        return np.asarray((size / np.maximum(counts, 1))[:, labels] * masks)
