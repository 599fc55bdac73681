"""Features from the equations that a fitted logistic or ridge model obeys.

At the optimum, the members' gradients sum to the penalty times the coefficients. The outputs
give away both the coefficients and every record's gradient, so this is a linear system whose
unknowns are the memberships, each 0 or 1. Approximate message passing solves it.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, sparse
from scipy.ndimage import uniform_filter1d
from scipy.special import expit
from sklearn.utils.extmath import randomized_svd

from leakaudit.membership.attacks.base import Scores
from leakaudit.membership.attacks.learned.own import squash
from leakaudit.models.features import without_empty_columns
from leakaudit.models.linear import LinearRecipe
from leakaudit.models.outputs import LOG_ZERO
from leakaudit.shadows.signals import Signals, Trial

Floats = NDArray[np.float32]
EXACT_UP_TO = 4096
MOST_BASIS_ENTRIES = 2**26
ITERATIONS = 150
DAMPING = 0.6
# Message passing stops once PATIENCE steps have removed less than PROGRESS of the variance.
PATIENCE, PROGRESS = 8, 0.002


def prepare(signals: Signals) -> Callable[[Trial], list[Scores]] | None:
    linear = signals.linear
    if linear is None or not (signals.log_p or signals.labels.max() == 1):
        return None
    recipe, X = linear
    basis, values = _main_directions(X, recipe.intercept)
    return _System(signals, recipe, basis, values).features if basis.size else None


def _main_directions(X: Any, centred: bool) -> tuple[Floats, NDArray[np.float64]]:
    """Return an orthonormal basis of the columns' span, and the squared singular values."""
    X = without_empty_columns(X) if sparse.issparse(X) else X
    records, columns = X.shape
    most = max(1, MOST_BASIS_ENTRIES // records)
    mean = np.asarray(X.mean(axis=0, dtype=float)) * centred
    if min(X.shape) > EXACT_UP_TO:
        # Any subset of the equations is still true.
        rank = min(1024, MOST_BASIS_ENTRIES // max(X.shape))
        directions = randomized_svd(X, rank, n_iter=2, random_state=0)[2]
        return _main_directions(X @ directions.T, centred)
    X = X.astype(np.float64, copy=False)
    gram = X.T @ X if columns <= records else X @ X.T
    gram = gram.toarray() if sparse.issparse(gram) else gram
    if columns <= records:
        gram -= records * np.outer(mean, mean)
    else:
        gram -= np.add.outer(X @ mean, X @ mean) - mean @ mean
    values, vectors = linalg.eigh(gram, driver="evd", check_finite=False)
    kept = np.flatnonzero(values > 1e-13 * values[-1] + 1e-12)[-most:]
    values, vectors = values[kept], vectors[:, kept]
    if columns > records:
        return vectors.astype(np.float32), values
    vectors /= np.sqrt(values)
    basis = np.empty((records, len(kept)), np.float32)
    for at in range(0, records, 2**14):
        basis[at : at + 2**14] = X[at : at + 2**14] @ vectors - mean @ vectors
    return basis, values


class _System:
    def __init__(
        self, signals: Signals, recipe: LinearRecipe, basis: Floats, values: NDArray[np.float64]
    ) -> None:
        self._signals, self._recipe, self._basis = signals, recipe, basis
        self._squares = self._basis**2
        self._gain = (recipe.penalty / values).astype(np.float32)[:, None, None]
        self._share = float(signals.masks[:, 0].mean())
        self._weights = np.ones(len(signals.labels), np.float32)
        if signals.values is None:
            self._weights *= recipe.weights(signals.labels, self._weights[None] > 0)[0]
        if signals.weights is not None:
            self._weights *= signals.weights
        # The noise comes from the solver's tolerance and from the shadows' residuals.
        tolerance = 0.1 * recipe.tolerance * self._share * len(signals.labels)
        gradients, sums = self._equations(signals.trial(0))
        residual = sums - self._project(gradients * signals.masks[signals.rows(0)].T[..., None])
        squared = np.mean(residual**2, axis=(1, 2), dtype=float)
        observed = uniform_filter1d(squared, len(residual) // 8 + 1)
        noise = tolerance**2 / values + np.abs(observed) + 1e-10
        self._noise = noise.astype(np.float32)[:, None, None]

    def features(self, trial: Trial) -> list[Scores]:
        gradients, sums = self._equations(trial)
        squares, classes = gradients**2, gradients.shape[2]
        # The classes' equations sum to zero, so one of them is redundant.
        overcount = classes / max(1, classes - 1)
        prior = np.float32(np.log(self._share / (1 - self._share)))
        belief = np.full(gradients.shape[:2], self._share, np.float32)
        message, first, history = np.zeros_like(sums), None, []
        for _ in range(ITERATIONS):
            variance = belief * (1 - belief)
            history.append(variance.mean())
            if len(history) > PATIENCE and history[-1] > (1 - PROGRESS) * history[-1 - PATIENCE]:
                break
            spread = overcount * _product(self._squares.T, variance[..., None] * squares)
            # The last term is the Onsager correction.
            residual = sums - self._project(belief[..., None] * gradients) + spread * message
            weight = 1 / (spread + self._noise)
            # If the residuals are too large, the model doesn't obey the equations well.
            weight /= np.maximum(1, np.mean(residual**2 * weight, axis=(0, 2), keepdims=True))
            message += (residual * weight - message) * (1 if first is None else DAMPING)
            precision = np.einsum("nmc,nmc->nm", _product(self._squares, weight), squares)
            evidence = np.einsum("nmc,nmc->nm", _product(self._basis, message), gradients)
            evidence += precision * (belief - 0.5)
            first = evidence if first is None else first
            belief += (0.5 + np.tanh((evidence + prior) / 2) / 2 - belief) * DAMPING
        assert first is not None
        return [squash(first.T), squash(evidence.T), np.tanh(evidence.T / 2)]

    def _equations(self, trial: Trial) -> tuple[Floats, Floats]:
        """Return the gradients (records by models by classes), and their sum over the members."""
        signals, labels = self._signals, self._signals.labels
        if signals.log_p:
            logits = np.stack(signals.all_log_p[trial.rows], axis=1)
            one_hot = np.eye(logits.shape[2], dtype=np.float32)[labels, None]
            p = np.exp(logits)
            seen = logits > LOG_ZERO
            logits = (logits - logits.mean(axis=2, keepdims=True, where=seen)) * seen
        else:
            one_hot = labels.astype(np.float32)[:, None, None]
            logits = np.ascontiguousarray(trial.phi.T, np.float32)[..., None] * (2 * one_hot - 1)
            p = expit(logits)
        if signals.values is not None:
            predictions = logits + signals.values.astype(np.float32)[:, None, None]
            return -logits * self._weights[:, None, None], self._project(predictions) * self._gain
        gradients = 2 * one_hot - 1 - logits if self._recipe.squared_loss else one_hot - p
        if self._recipe.squared_loss and signals.log_p:
            gradients -= gradients.mean(axis=2, keepdims=True)
        gradients[np.abs(gradients) < 1e-9] = 0
        return gradients * self._weights[:, None, None], self._project(logits) * self._gain

    def _project(self, values: Floats) -> Floats:
        return _product(self._basis.T, values)


def _product(matrix: Floats, values: Floats) -> Floats:
    return (matrix @ values.reshape(len(values), -1)).reshape(-1, *values.shape[1:])
