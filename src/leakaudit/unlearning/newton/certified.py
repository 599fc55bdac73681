"""Certified removal: noise in the objective hides what a Newton step leaves behind."""

import copy
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import Any, Self

import msgspec
import numpy as np
from numpy.typing import NDArray
from scipy import special
from sklearn.base import clone, is_classifier
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from leakaudit.errors import InputError
from leakaudit.models import linear_pipelines as pipelines
from leakaudit.models.files import load_model
from leakaudit.models.linear_pipelines import ColumnSums, Floats
from leakaudit.unlearning import folder as saving
from leakaudit.unlearning import guarantees
from leakaudit.unlearning import rows as kept
from leakaudit.unlearning.estimators import ForgettingEstimator, Schema, classes_in
from leakaudit.unlearning.newton.objective import Objective, linear_recipe, refitted
from leakaudit.unlearning.rows import Rows

# Rows are kept in blocks, so that a removal copies, and a save rewrites, only a few.
BLOCK = 4096


@dataclass(frozen=True)
class Saved:
    schema: Schema
    noise: float
    epsilon: float
    delta: float
    has_ids: bool
    rows: list[saving.Token]


def _has(method: str) -> Any:
    return available_if(lambda model: hasattr(model.estimator, method))


class CertifiedLinear(ForgettingEstimator):
    """A linear or logistic model that forgets by a Newton step, with a certificate.

    After any removals, it is (epsilon, delta)-indistinguishable from one fitted without those
    rows. Each step spends its gradient residual from `budget_`. A removal that would overspend
    retrains instead, with new noise. With a squared loss the step is exact, and needs no noise.

    It keeps its training rows and its noise, and the certificate fails if either is known. Pass
    on `released()`, a plain scikit-learn model.

    Args:
        estimator: LogisticRegression with an L2 penalty, Ridge, RidgeClassifier or
            LinearRegression, or a Pipeline that ends in one.
        noise: The deviation of the random linear term in the summed loss. More allows more
            removals between retrainings, and costs accuracy.
        epsilon: With `delta`, how far the two may differ, as in differential privacy.
        delta: The probability with which that bound may fail.
        random_state: For tests. Whoever knows it knows the noise.

    Attributes:
        budget_: The gradient residual that the noise hides.
        spent_: The residuals since the last retraining, summed.
        retrainings_: How many removals have retrained the model.
    """

    def __init__(
        self,
        estimator: Any,
        *,
        noise: float = 1.0,
        epsilon: float = 1.0,
        delta: float = 1e-4,
        random_state: Any = None,
    ) -> None:
        self.estimator, self.noise, self.epsilon, self.delta = estimator, noise, epsilon, delta
        self.random_state = random_state

    @property
    def guarantee(self) -> str:
        certified = f"Certified removal, with epsilon {self.epsilon:g} and delta {self.delta:g}."
        return guarantees.unless_frozen(
            guarantees.EXACT_STEP if self._is_exact() else certified, self.estimator
        )

    def _is_exact(self) -> bool:
        return linear_recipe(self.estimator).squared_loss

    def fit(self, X: Any, y: Any, ids: Any = None) -> Self:
        """`ids` name the rows for `forget`. By default, a pandas frame's index, or positions."""
        rows = self._rows(X, y, ids)
        self._prepare()
        self.retrainings_, self._history, self._has_ids = 0, [saving.new_token()], ids is not None
        self._retrain(
            [
                rows.take(at)
                for at in np.array_split(np.arange(len(rows)), math.ceil(len(rows) / BLOCK))
            ]
        )
        return self

    def _prepare(self) -> None:
        for name, most in (("noise", math.inf), ("epsilon", math.inf), ("delta", 1)):
            if not (isinstance(value := getattr(self, name), Real) and 0 < float(value) < most):
                limit = "" if math.isinf(most) else " and below 1"
                raise InputError(f"{name} is {value!r}. Give a number above 0{limit}.")
        if not (self._is_exact() or linear_recipe(self.estimator).penalty):
            raise InputError("The certificate needs an L2 penalty. Give the model a finite C.")
        self.budget_ = self.noise * _hidden_shift(self.epsilon, self.delta)
        self._generator = np.random.default_rng(self.random_state)

    def _rebuilt(self, blocks: list[Rows]) -> tuple[Any, Objective, Rows]:
        rows = Rows.joined(blocks)
        # The proof needs strong convexity, so the intercept is penalized too.
        return *refitted(self.estimator, rows.X, rows.y, not self._is_exact()), rows

    def _retrain(self, blocks: list[Rows]) -> None:
        model, objective, _ = self._rebuilt(blocks)
        if not self._is_exact():
            objective.noise = self.noise * self._generator.standard_normal(objective.noise.shape)
        coefficients = objective.minimum()
        spent = 0.0 if self._is_exact() else objective.residual(coefficients)
        if spent > self.budget_:
            raise InputError(
                "The fit can't be made precise enough for the certificate. Scale the features, or"
                " give more noise."
            )
        self._adopt(model, objective, ColumnSums.of(model, objective.design), coefficients, blocks)
        self.spent_ = spent

    def _adopt(
        self,
        model: Any,
        objective: Objective,
        totals: ColumnSums | None,
        coefficients: Floats,
        blocks: list[Rows],
    ) -> None:
        pipelines.set_coefficients(model, coefficients)
        if totals:
            pipelines.set_coefficients(totals.original, np.zeros_like(coefficients))
        self.estimator_, self._objective, self._totals = model, objective, totals
        self._blocks = blocks
        if objective.classes is not None:
            self.classes_ = objective.classes

    @property
    def has_ids(self) -> bool:
        return self._has_ids

    def kept_rows(self) -> Sequence[Rows]:
        if not self._blocks:
            raise InputError(kept.NO_ROWS)
        return self._blocks

    def remove(self, marked: NDArray[np.bool_]) -> None:
        kept.refuse_emptying(marked)
        blocks = [
            rows.take(np.flatnonzero(~gone)) if gone.any() else rows
            for rows, gone in zip(self._blocks, kept.by_part(self._blocks, marked), strict=True)
            if not gone.all()
        ]
        same_classes = not is_classifier(self) or len(classes_in(blocks)) == len(self.classes_)
        if not (same_classes and self._stepped(marked, blocks)):
            self._retrain(blocks)
            self.retrainings_ += 1
        self._history = [*self._history, saving.new_token()]

    def _stepped(self, marked: NDArray[np.bool_], blocks: list[Rows]) -> bool:
        """Take the Newton step, unless the budget doesn't cover it."""
        objective = copy.copy(self._objective)
        gone = np.flatnonzero(objective.alive)[marked]
        totals = self._totals and self._totals.without(objective.rows(gone))
        if update := totals and totals.updated():
            model, objective.basis = update
            alive = objective.alive.copy()
            alive[gone] = False
            objective.keep(alive)
            coefficients = objective.step(pipelines.coefficients_of(self.estimator_))
        else:
            model, objective, rows = self._rebuilt(blocks)
            if not self._is_exact():
                if objective.noise.shape != self._objective.noise.shape:
                    return False
                objective.noise = self._objective.noise
            logits = pipelines.logits_of(self.estimator_, rows.X, objective.classes)
            coefficients = objective.step_from(logits)
            totals, gone = ColumnSums.of(model, objective.design), gone[:0]
        spent = 0.0 if self._is_exact() else self.spent_ + objective.residual(coefficients)
        if not spent <= self.budget_:
            return False
        objective.erase(gone)
        self._adopt(model, objective, totals, coefficients, blocks)
        self.spent_ = spent
        return True

    def predict(self, X: Any) -> NDArray[Any]:
        X = self._features(X)
        return np.asarray(self.estimator_.predict(X))

    @_has("predict_proba")  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> NDArray[Any]:
        X = self._features(X)
        return np.asarray(self.estimator_.predict_proba(X))

    @_has("decision_function")  # type: ignore[untyped-decorator]
    def decision_function(self, X: Any) -> NDArray[Any]:
        X = self._features(X)
        return np.asarray(self.estimator_.decision_function(X))

    def released(self) -> Any:
        """Return the plain scikit-learn model, without the rows and the noise."""
        check_is_fitted(self)
        return copy.deepcopy(self.estimator_)

    def save(self, folder: str | PathLike[str]) -> None:
        """Write a folder, and delete from it whatever has been forgotten since the last save."""
        check_is_fitted(self)
        token, blocks = self._history[-1], self.kept_rows()
        secret = {"noise": self._objective.noise, "account": [self.spent_, self.retrainings_]}
        files: saving.Files = {name: file for rows in blocks for name, file in rows.files().items()}
        files[f"{token}.skops"] = partial(saving.write_model, self.estimator_)
        files[f"private/{token}.npz"] = lambda file: np.savez(file, **secret)  # type: ignore[arg-type]
        tokens = [rows.token for rows in blocks]
        settings = float(self.noise), float(self.epsilon), float(self.delta)
        saved = Saved(self._schema(), *settings, self._has_ids, tokens)
        saving.write(Path(folder), "certified", self._history, saved, files)

    @classmethod
    def load(cls, folder: str | PathLike[str], *, trust: bool = False) -> Self:
        """`trust` allows types that skops doesn't know to be harmless."""
        with saving.opened(folder := Path(folder)) as manifest:
            saved, token = msgspec.convert(manifest.layout, Saved), manifest.history[-1]
            fitted = load_model(folder / f"{token}.skops", trust=trust)
            model = cls(clone(fitted), noise=saved.noise, epsilon=saved.epsilon, delta=saved.delta)
            model._restore(saved.schema)
            model._prepare()
            model._has_ids = saved.has_ids
            model.estimator_, model._history, model._blocks = fitted, manifest.history, []
            if saving.has_private(folder):
                blocks = [Rows.read(folder, token) for token in saved.rows]
                fresh, objective, _ = model._rebuilt(blocks)
                with np.load(folder / f"private/{token}.npz") as secret:
                    objective.noise, (spent, retrainings) = secret["noise"], secret["account"]
                totals = ColumnSums.of(fresh, objective.design)
                model._adopt(fresh, objective, totals, pipelines.coefficients_of(fitted), blocks)
                model.spent_, model.retrainings_ = float(spent), int(retrainings)
            return model


def _hidden_shift(epsilon: float, delta: float) -> float:
    """Return the gradient residual that the noise hides, in deviations of the noise.

    Guo et al.'s bound is too large for a large epsilon, so it is capped at the shift whose
    log-likelihood ratio exceeds epsilon with probability delta.
    """
    z = -float(special.ndtri(delta))
    return min(epsilon / math.sqrt(2 * math.log(1.5 / delta)), math.sqrt(z**2 + 2 * epsilon) - z)
