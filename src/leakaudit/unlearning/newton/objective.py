"""What a linear or logistic model minimizes on its rows, and Newton's method for it."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, sparse, special
from scipy.sparse.linalg import LinearOperator, cg
from sklearn.base import is_classifier

from leakaudit.errors import InputError
from leakaudit.models import linear_pipelines
from leakaudit.models.linear import LinearRecipe
from leakaudit.models.linear_pipelines import Floats
from leakaudit.models.outputs import steps_of
from leakaudit.models.records import as_dense
from leakaudit.numerics.network import is_mostly_zero

# With more coefficients, the Hessian is not formed, and conjugate gradients find the step.
MOST_FACTORED = 2048
# A row's term in the Hessian is renewed once its curvature may be off by this share.
DRIFT = 0.01
MOST_STEPS = 200


def linear_recipe(model: Any, classes: NDArray[Any] | None = None) -> LinearRecipe:
    learner = steps_of(model)[-1]
    recipe = LinearRecipe.of(learner, np.empty(0) if classes is None else classes)
    if recipe is None:
        raise InputError(
            f"A Newton step needs a smooth convex loss, which this {type(learner).__name__} isn't"
            " known to have. Give LogisticRegression with an L2 penalty, Ridge, RidgeClassifier or"
            " LinearRegression; or retrain, or use SISA."
        )
    return recipe


def refitted(
    model: Any, X: Any, y: NDArray[Any], penalize_intercept: bool = False
) -> tuple[Any, "Objective"]:
    """Fit a clone on these rows in all but its coefficients, and give the objective for those."""
    model, X = linear_pipelines.refit_preprocessing(model, X, y)
    objective = Objective(learner := steps_of(model)[-1], X, y, penalize_intercept)
    linear_pipelines.fit_placeholder(learner, X, y, objective.labels)
    return model, objective


class Objective:
    """The rows' weighted losses, the penalty, and `noise` times the coefficients.

    Coefficients have a row per feature, then one for any intercept, and a column per output.
    `basis` maps them to coefficients of `design`, so that features can be rescaled, and rows
    removed, without building it again.
    """

    def __init__(self, learner: Any, X: Any, y: NDArray[Any], penalize_intercept: bool) -> None:
        self.classes = np.unique(y) if is_classifier(learner) else None
        self.recipe = recipe = linear_recipe(learner, self.classes)
        self.design = _with_ones(X)
        if self.classes is None:
            self.labels, self._goal = np.zeros(len(y), np.intp), y.astype(np.float64)[:, None]
        else:
            if len(self.classes) < 2:
                raise InputError("The rows have one class. A classifier needs two or more.")
            self.labels = np.searchsorted(self.classes, y)
            goal = np.eye(len(self.classes))[self.labels][:, int(len(self.classes) == 2) :]
            self._goal = 2 * goal - 1 if recipe.squared_loss else goal
        width = X.shape[1] + recipe.intercept
        self.basis: Any = sparse.eye_array(X.shape[1] + 1, width, format="csr")
        self._penalty = np.full((width, 1), recipe.penalty)
        if recipe.intercept:
            self._penalty[-1] *= linear_pipelines.intercept_penalty(learner) or penalize_intercept
        self.noise: Floats = np.zeros((width, self._goal.shape[1]))
        # A softmax ties its outputs together. Otherwise they all have one Hessian.
        self._coupled = 1 if recipe.squared_loss else self._goal.shape[1]
        self._summed: tuple[Floats, Floats, Floats] | None = None
        self.keep(np.ones(len(y), bool))

    def keep(self, alive: NDArray[np.bool_]) -> None:
        self.alive = alive
        self._weights = (
            alive.astype(np.float64)
            if self.classes is None
            else self.recipe.weights(self.labels, alive[None])[0]
        )

    def rows(self, at: NDArray[np.intp]) -> Any:
        """Return rows of the design matrix, as a dense array if they are few."""
        part = self.design[at]
        return part.toarray() if sparse.issparse(part) and math.prod(part.shape) < 2**17 else part

    def erase(self, rows: NDArray[np.intp]) -> None:
        """Overwrite rows that are no longer kept, once a step has taken them out of the Hessian."""
        self._goal[rows], self.labels[rows] = 0, 0
        if self._summed is not None:
            self._summed[1][rows] = 0
        if not sparse.issparse(self.design):
            self.design[rows] = 0
            return
        for start, stop in zip(self.design.indptr[rows], self.design.indptr[rows + 1], strict=True):
            self.design.data[start:stop], self.design.indices[start:stop] = 0, 0

    def step(self, coefficients: Floats) -> Floats:
        """Add H^-1 g. At the old optimum, g is the gradient of the rows that were removed."""
        if self.recipe.squared_loss:
            # The step is exact from anywhere, and from zero it inherits nothing.
            coefficients = np.zeros_like(coefficients)
        logits = self.logits(coefficients)
        return coefficients - self._solve(logits, self._gradient(coefficients, logits))

    def step_from(self, logits: Floats) -> Floats:
        """Take the step from a model's logits, for a model whose preprocessing was different."""
        self._summed = None
        pulled = self._weights[:, None] * (self._curved(logits, logits) - self._errors(logits))
        return self._solve(logits, self._back(pulled) - self.noise)

    def minimum(self) -> Floats:
        point = self.step(np.zeros_like(self.noise)) if self.recipe.squared_loss else 0 * self.noise
        for _ in range(0 if self.recipe.squared_loss else MOST_STEPS):
            logits = self.logits(point)
            value, gradient = self._value(point, logits), self._gradient(point, logits)
            change = self._solve(logits, gradient)
            if (gain := float(np.vdot(change, gradient))) < 1e-11 * (1 + abs(value)):
                self._summed = None
                logits = self.logits(point := point - change)
                return point - self._solve(logits, self._gradient(point, logits))
            along, size = self.logits(change), 1.0
            while (
                self._value(point - size * change, logits - size * along) > value - size * gain / 4
            ):
                size /= 2
            point = point - size * change
        return point

    def residual(self, coefficients: Floats) -> float:
        """Return the norm of the gradient, which is zero for a retrained model."""
        return float(np.linalg.norm(self._gradient(coefficients, self.logits(coefficients))))

    def logits(self, coefficients: Floats) -> Floats:
        return np.asarray(self.design @ (self.basis @ coefficients))

    def _back(self, per_row: Floats) -> Floats:
        return np.asarray(self.basis.T @ (self.design.T @ per_row))

    def _probabilities(self, logits: Floats) -> Floats:
        is_binary = logits.shape[1] == 1
        return np.asarray(special.expit(logits) if is_binary else special.softmax(logits, axis=1))

    def _errors(self, logits: Floats) -> Floats:
        return (logits if self.recipe.squared_loss else self._probabilities(logits)) - self._goal

    def _curved(self, logits: Floats, along: Floats) -> Floats:
        """Multiply `along` by each row's second derivative in its logits."""
        if self.recipe.squared_loss:
            return along
        p = self._probabilities(logits)
        shared = p * along if p.shape[1] == 1 else (p * along).sum(axis=1, keepdims=True)
        return p * (along - shared)

    def _value(self, coefficients: Floats, logits: Floats) -> float:
        is_binary = logits.shape[1] == 1
        total = np.logaddexp(0, logits[:, 0]) if is_binary else special.logsumexp(logits, axis=1)
        loss = self._weights @ (total - (self._goal * logits).sum(axis=1))
        return float(loss + np.vdot(self._penalty * coefficients / 2 + self.noise, coefficients))

    def _gradient(self, coefficients: Floats, logits: Floats) -> Floats:
        of_rows = self._back(self._weights[:, None] * self._errors(logits))
        return of_rows + self._penalty * coefficients + self.noise

    def _solve(self, logits: Floats, gradient: Floats) -> Floats:
        outputs, width = self._coupled, len(gradient)
        if outputs * width > MOST_FACTORED:
            return self._solve_by_products(logits, gradient)
        basis = (self.basis if outputs == 1 else sparse.block_diag([self.basis] * outputs)).T
        hessian = basis @ (basis @ self._rows_hessian(logits)).T
        hessian[np.diag_indices_from(hessian)] += np.tile(self._penalty[:, 0], outputs)
        if outputs > 1 and not self._penalty[-1, 0]:
            # Raising every class's intercept changes nothing, so that direction is pinned.
            hessian[width - 1 :: width, width - 1 :: width] += 1
        columns = gradient if outputs == 1 else gradient.T.ravel()
        if self.recipe.penalty:
            solved = linalg.cho_solve(linalg.cho_factor(hessian), columns)
        else:
            unit = 1 / np.sqrt(np.where(hessian.diagonal() > 1e-12, hessian.diagonal(), np.inf))
            inverse = linalg.pinvh(hessian * np.outer(unit, unit), rtol=1e-12)
            solved = (unit[:, None] * inverse * unit) @ columns
        if outputs == 1:
            return np.asarray(solved)
        solved = solved.reshape(outputs, width).T
        # With no penalty to settle it, scikit-learn's coefficients sum to zero over the classes.
        return np.asarray(solved if self.recipe.penalty else solved - solved.mean(axis=1)[:, None])

    def _solve_by_products(self, logits: Floats, gradient: Floats) -> Floats:
        def product(flat: Floats) -> Floats:
            along = flat.reshape(gradient.shape)
            curved = self._weights[:, None] * self._curved(logits, self.logits(along))
            return (self._back(curved) + self._penalty * along).ravel()

        hessian = LinearOperator((gradient.size,) * 2, product, dtype=np.float64)
        return np.asarray(cg(hessian, gradient.ravel(), rtol=1e-10)[0].reshape(gradient.shape))

    def _rows_hessian(self, logits: Floats) -> Floats:
        """The sum is kept between steps, so that a removal costs one pass over the rows."""
        weights = self._weights
        if self._summed is not None:
            hessian, old_logits, old_weights = self._summed
            if self.recipe.squared_loss:
                stale = weights != old_weights
            else:
                stale = np.abs(weights - old_weights) > DRIFT * old_weights
                stale |= (np.abs(logits - old_logits).max(axis=1) > DRIFT) & self.alive
            if 2 * len(rows := np.flatnonzero(stale)) < len(stale):
                part = self.rows(rows)
                hessian += self._sum_of_terms(part, logits[rows], weights[rows])
                hessian -= self._sum_of_terms(part, old_logits[rows], old_weights[rows])
                old_logits[rows], old_weights[rows] = logits[rows], weights[rows]
                return hessian
        hessian = self._sum_of_terms(self.design, logits, weights)
        self._summed = hessian, logits.copy(), weights.copy()
        return hessian

    def _sum_of_terms(self, design: Any, logits: Floats, weights: Floats) -> Floats:
        outputs, width = self._coupled, design.shape[1]
        p = None if self.recipe.squared_loss else self._probabilities(logits)
        blocks = np.empty((outputs, width, outputs, width))
        for a, b in zip(*np.triu_indices(outputs), strict=True):
            curvature = weights if p is None else weights * p[:, a] * ((a == b) - p[:, b])
            block = design.T @ (design * curvature[:, None])
            blocks[a, :, b] = blocks[b, :, a] = block.toarray() if sparse.issparse(block) else block
        return blocks.reshape(outputs * width, -1)


def _with_ones(X: Any) -> Any:
    X = X if sparse.issparse(X) else as_dense(X).astype(np.float64, copy=False)
    if not np.isfinite(X.data if sparse.issparse(X) else X).all():
        raise InputError("The features have NaN or infinite values. Impute them in the Pipeline.")
    ones = np.ones((X.shape[0], 1))
    if sparse.issparse(X) or is_mostly_zero(X):
        return sparse.hstack([sparse.csr_array(X), sparse.csr_array(ones)], "csr", np.float64)
    return np.hstack([X, ones])
