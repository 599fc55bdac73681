"""A linear model's Pipeline: its preprocessing without the forgotten rows, and new coefficients."""

import copy
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import clone

from leakaudit.models import records
from leakaudit.models.fleets.preprocessing import ROW_WISE
from leakaudit.models.outputs import is_a, is_exactly, steps_of

Floats = NDArray[np.float64]
# Below this variance, in the old scale, an update would lose too much precision.
SMALLEST_VARIANCE = 1e-6


def refit_preprocessing(model: Any, X: Any, y: NDArray[Any]) -> tuple[Any, Any]:
    """Return a clone that is fitted in all but its coefficients, and its learner's features."""
    model, X = clone(model), records.copied(X)
    for step in steps_of(model)[:-1]:
        X = step.fit_transform(X, y)
    return model, X


def fit_placeholder(learner: Any, X: Any, y: NDArray[Any], labels: NDArray[np.intp]) -> None:
    """Fit on a row of each class, which sets the attributes other than the coefficients."""
    few = np.unique(labels, return_index=True)[1].repeat(2)
    with warnings.catch_warnings(action="ignore"):
        learner.fit(records.take(records.as_table(X), few), y[few])


def intercept_penalty(learner: Any) -> float | None:
    """Return the intercept's penalty as a share of the others', if the solver has one."""
    if getattr(learner, "solver", None) != "liblinear":
        return None
    return 1.0 if learner.intercept_scaling == "deprecated" else learner.intercept_scaling**-2.0


def set_coefficients(model: Any, coefficients: Floats) -> None:
    learner = steps_of(model)[-1]
    width = learner.n_features_in_
    learner.coef_ = coefficients[:width].T.reshape(learner.coef_.shape).copy()
    if learner.fit_intercept:
        learner.intercept_ = coefficients[width].reshape(np.shape(learner.intercept_)).copy()[()]
    # In a LinearRegression, these describe the rows of the placeholder fit.
    for name in ("rank_", "singular_"):
        vars(learner).pop(name, None)


def coefficients_of(model: Any) -> Floats:
    learner = steps_of(model)[-1]
    intercept = [np.ravel(learner.intercept_)] if learner.fit_intercept else []
    return np.vstack([np.atleast_2d(learner.coef_).T, *intercept])


def logits_of(model: Any, X: Any, classes: NDArray[Any] | None) -> Floats:
    """Return the logits of `classes`, which may be fewer than the model has."""
    X = records.copied(X)
    if classes is None:
        return np.reshape(model.predict(X), (-1, 1))
    logits = np.reshape(model.decision_function(X), (X.shape[0], -1))
    if len(classes) < len(model.classes_):
        logits = logits[:, np.searchsorted(model.classes_, classes)]
        return np.diff(logits) if len(classes) == 2 else logits
    return logits


@dataclass(frozen=True)
class ColumnSums:
    """The sums over the kept rows of each column of the design matrix, and of its squares.

    They update standard scalers, and one-hot encoders that lose no category, exactly and without
    a pass over the rows. `original` is the model that made the design matrix.
    """

    original: Any
    sums: Floats
    squares: Floats

    @classmethod
    def of(cls, model: Any, design: Any) -> "ColumnSums | None":
        """Return None if the preprocessing has to be fitted again after a removal."""
        if not all(_can_update(step) for step, _ in _learning_steps(model)):
            return None
        return cls(copy.deepcopy(model), *_totals(design))

    def without(self, removed: Any) -> "ColumnSums":
        sums, squares = _totals(removed)
        return ColumnSums(self.original, self.sums - sums, self.squares - squares)

    def updated(self) -> tuple[Any, Any] | None:
        """Return the model with updated preprocessing, and the matching change of basis."""
        model, count = copy.deepcopy(self.original), self.sums[-1]
        means, deviations = np.zeros(len(self.sums)), np.ones(len(self.sums))
        for step, columns in _learning_steps(model):
            if is_a(step, "OneHotEncoder"):
                if (self.sums[:-1][columns] < 0.5).any():
                    return None
                continue
            mean = self.sums[:-1][columns] / count
            variance = self.squares[:-1][columns] / count - mean**2
            is_constant = self.squares[:-1][columns] == 0
            if (variance[~is_constant | (step.var_ > 0)] < SMALLEST_VARIANCE).any():
                return None
            deviation = np.sqrt(np.where(is_constant, 1, variance))
            means[:-1][columns], deviations[:-1][columns] = mean, deviation
            step.mean_, step.scale_ = step.mean_ + mean * step.scale_, step.scale_ * deviation
            step.var_ = step.var_ * variance
            step.n_samples_seen_ = type(step.n_samples_seen_)(count)
        size, shifted = len(means), np.flatnonzero(means)
        rows, columns = np.r_[:size, np.full(len(shifted), size - 1)], np.r_[:size, shifted]
        entries = np.r_[1 / deviations, -(means / deviations)[shifted]]
        basis = sparse.csr_array((entries, (rows, columns)))
        return model, basis if steps_of(model)[-1].fit_intercept else basis[:, :-1]


def _totals(design: Any) -> tuple[Floats, Floats]:
    return np.asarray(design.sum(axis=0)), np.asarray((design * design).sum(axis=0))


def _learning_steps(model: Any) -> Iterator[tuple[Any, slice]]:
    """Yield the steps that learn from the rows, with their columns in the design matrix.

    A step that others follow has no columns there, so None is yielded in its place.
    """
    transformers = steps_of(model)[:-1]
    for step in transformers:
        if step is transformers[-1] and is_exactly(step, "ColumnTransformer"):
            for name, inner, _ in step.transformers_:
                columns = step.output_indices_[name]
                if columns.stop > columns.start and not _learns_nothing(inner):
                    yield None if step.transformer_weights else inner, columns
        elif not _learns_nothing(step):
            yield step if step is transformers[-1] else None, slice(None)


def _learns_nothing(step: Any) -> bool:
    return is_exactly(step, *ROW_WISE, "FunctionTransformer")


def _can_update(step: Any) -> bool:
    if is_exactly(step, "OneHotEncoder"):
        return step.drop is None and step.min_frequency is None and step.max_categories is None
    return is_exactly(step, "StandardScaler") and step.with_mean and step.with_std
