"""Logistic and ridge classifiers: many shadows in one solve.

The shadows share matrix products and a preconditioner, and start from the fit on all rows.
"""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from leakaudit.models.linear import LinearRecipe
from leakaudit.models.outputs import is_exactly, log_softmax
from leakaudit.numerics.lbfgs import Batch, minimize
from leakaudit.numerics.network import is_mostly_zero

FULL_PRECONDITIONER_UP_TO = 1024


def reproduces(model: Any) -> bool:
    """Whether the fleet has the same objective. liblinear also penalizes the intercept."""
    return bool(model.solver != "liblinear")


def ignores_zeros(model: Any) -> bool:
    """Whether its solver takes the same steps on a sparse copy of its input."""
    return is_exactly(model, "LogisticRegression") and model.solver in ("lbfgs", "auto")


class LinearFleet:
    def __init__(self, recipe: LinearRecipe, X: Any, labels: NDArray[np.intp]) -> None:
        self.recipe, self.labels = recipe, labels
        ones = np.ones((len(labels), int(recipe.intercept)))
        if sparse.issparse(X) or is_mostly_zero(X):
            self.X = sparse.hstack([sparse.csr_array(X), ones], format="csr", dtype=np.float64)
        else:
            self.X = np.hstack([X, ones])
        self.penalty = np.r_[np.full(X.shape[1], recipe.penalty), np.zeros(ones.shape[1])]
        self.classes = int(labels.max()) + 1
        self.one_hot = np.eye(self.classes)[labels][:, int(self.classes == 2) :]

        everyone = recipe.weights(labels, np.ones((1, len(labels)), dtype=bool)) / 2
        self.start = np.zeros((1, self.X.shape[1] * self.one_hot.shape[1]))
        for tolerance in (3e-3, 1e-4):
            self._set_preconditioner(everyone[0])
            self.start = self._solve(everyone, tolerance)
        self._set_preconditioner(everyone[0])

    def train(self, masks: NDArray[np.bool_]) -> list[NDArray[np.float64]]:
        """Fit a shadow on each of `masks`, and return its log-probabilities for every row."""
        solution = self._solve(self.recipe.weights(self.labels, masks), self.recipe.tolerance)
        return [log_softmax(logits) for logits in self._logits(solution).swapaxes(0, 1)]

    def _solve(self, weights: Batch, tolerance: float) -> Batch:
        start = np.repeat(self.start, len(weights), axis=0)
        objective = partial(self._objective, np.ascontiguousarray(weights.T))
        return minimize(objective, start, self._precondition, tolerance * weights[0].sum())

    def _logits(self, points: Batch) -> Batch:
        """Return an array of rows by shadows by outputs."""
        coefficients = points.reshape(-1, self.X.shape[1])
        return np.asarray(self.X @ coefficients.T).reshape(len(self.labels), len(points), -1)

    def _loss(self, logits: Batch) -> tuple[Batch, Batch]:
        """Return each row's loss in each shadow, and its gradient with respect to the logits."""
        one_hot = self.one_hot[:, None, :]
        if self.recipe.squared_loss:
            error = logits - (2 * one_hot - 1)
            return np.vecdot(error, error) / 2, error
        if self.classes == 2:
            wrong_way = logits * (1 - 2 * one_hot)
            small = np.exp(-np.abs(wrong_way))
            loss = np.maximum(wrong_way, 0) + np.log(1 + small)
            return loss[..., 0], np.where(wrong_way > 0, 1, small) / (1 + small) * (1 - 2 * one_hot)
        logits = logits - logits.max(axis=2, keepdims=True)
        error = np.exp(logits)
        total = error @ np.ones(self.classes)
        error /= total[..., None]
        error -= one_hot
        return np.log(total) - logits[np.arange(len(logits)), :, self.labels], error

    def _objective(self, weights: Batch, points: Batch) -> tuple[Batch, Batch]:
        loss, error = self._loss(self._logits(points))
        error *= weights[..., None]
        decay = (points.reshape(-1, len(self.penalty)) * self.penalty).reshape(points.shape)
        gradient = (self.X.T @ error.reshape(len(error), -1)).T.reshape(points.shape)
        values = np.einsum("ns,ns->s", loss, weights) + np.vecdot(decay, points) / 2
        return values, gradient + decay

    def _set_preconditioner(self, weights: Batch) -> None:
        """Invert the Hessian at `start`, with each row's curvature averaged over the outputs."""
        if not self.recipe.squared_loss:
            p = self._loss(self._logits(self.start))[1][:, 0] + self.one_hot
            weights = weights * (p * (1 - p)).mean(axis=1)
        weighted = sparse.diags_array(weights) @ self.X
        if self.X.shape[1] <= FULL_PRECONDITIONER_UP_TO:
            self._inverse = np.linalg.inv(self.X.T @ weighted + np.diag(self.penalty + 1e-9))
        else:
            self._inverse = sparse.diags_array(1 / ((self.X * weighted).sum(axis=0) + self.penalty))

    def _precondition(self, gradients: Batch) -> Batch:
        rows = gradients.reshape(-1, len(self.penalty))
        return np.asarray(rows @ self._inverse).reshape(gradients.shape)
