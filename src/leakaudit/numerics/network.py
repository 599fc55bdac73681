"""A multilayer perceptron trained with Adam, in float32, as scikit-learn's is in float64.

An epoch is one compiled call that releases the GIL. The weights of one network stay in
the processor's cache, and a mostly-zero input costs only its non-zero entries.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from leakaudit.numerics import network_kernels as kernels

ACTIVATIONS = ("identity", "relu", "tanh", "logistic")
SPARSE_BELOW = 0.2


@dataclass(frozen=True)
class Adam:
    rate: float = 1e-3
    beta_1: float = 0.9
    beta_2: float = 0.999
    epsilon: float = 1e-8
    l2: float = 1e-4


def is_mostly_zero(X: Any) -> bool:
    filled = X.nnz if sparse.issparse(X) else np.count_nonzero(X)
    return bool(filled < SPARSE_BELOW * X.shape[0] * X.shape[1])


def as_input(X: Any) -> Any:
    """Convert `X` to float32, in whichever of the dense and sparse layouts trains faster."""
    if is_mostly_zero(X):
        return sparse.csr_array(X, dtype=np.float32)
    return np.ascontiguousarray(X.toarray() if sparse.issparse(X) else X, dtype=np.float32)


class Network:
    """Layers of the given `sizes`. One output is a binary logit; more feed a softmax."""

    def __init__(self, sizes: Sequence[int], activation: str, rng: np.random.RandomState) -> None:
        self.sizes = np.array(sizes, dtype=np.int64)
        self.activation = ACTIVATIONS.index(activation)
        spread = 2.0 if activation == "logistic" else 6.0
        # Each layer is a matrix whose last row is the bias, drawn as scikit-learn draws it.
        layers = [
            rng.uniform(-1, 1, (inputs + 1) * outputs) * np.sqrt(spread / (inputs + outputs))
            for inputs, outputs in pairwise(sizes)
        ]
        self.weights = np.concatenate(layers).astype(np.float32)
        self._moments = np.zeros((2, len(self.weights)), dtype=np.float32)
        self._steps = 0

    def epoch(
        self, X: Any, y: NDArray[np.intp], order: NDArray[np.intp], batch: int, adam: Adam
    ) -> float:
        """Train on the rows in `order` once. Return the mean loss, penalty included."""
        settings = np.array([adam.rate, adam.beta_1, adam.beta_2, adam.epsilon, adam.l2])
        data = *_as_csr(X), y, order, batch
        state = self.sizes, self.activation, self.weights, self._moments, self._steps
        loss = kernels.epoch(*data, *state, settings)
        self._steps += -(-len(order) // batch)
        return float(loss)

    def logits(self, X: Any) -> NDArray[np.float32]:
        return kernels.logits(*_as_csr(X), X.shape[0], self.sizes, self.activation, self.weights)


def _as_csr(X: Any) -> tuple[NDArray[np.float32], NDArray[np.int32], NDArray[np.int64]]:
    """Return the CSR values, column numbers and row starts. A dense matrix has only values."""
    if sparse.issparse(X):
        return X.data, X.indices.astype(np.int32, copy=False), X.indptr.astype(np.int64, copy=False)
    return X.ravel(), np.empty(0, np.int32), np.empty(0, np.int64)
