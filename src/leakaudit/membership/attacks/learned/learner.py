"""The classifier behind the learned attack."""

import numpy as np
from numpy.typing import NDArray

from leakaudit.membership.attacks.base import Scores
from leakaudit.numerics.network import Adam, Network

# An effort is the hidden layers' sizes and the number of training steps.
Effort = tuple[tuple[int, ...], int]
QUICK: Effort = (32,), 600
THOROUGH: Effort = (64, 32), 2500
BATCH = 256
RATE = 0.01
LARGEST_INPUT = 8


class Learner:
    """A small network that maps features to the log-odds of membership.

    A likelihood ratio is smooth, and a network follows it into the tails where trees go flat.
    """

    def __init__(self, table: Scores, is_member: NDArray[np.bool_], effort: Effort) -> None:
        hidden, steps = effort
        self._mean = table.mean(axis=(1, 2), keepdims=True)
        self._scale = 1 / np.maximum(table.std(axis=(1, 2), keepdims=True), 1e-4)
        X, y = self._inputs(table), is_member.ravel().astype(np.intp)
        rng = np.random.RandomState(0)
        self._network = Network([X.shape[1], *hidden, 1], "relu", rng)
        epochs = int(np.clip(steps * BATCH / len(y), 3, 30))
        for epoch in range(epochs):
            # A penalty on the sum of the losses: the fewer the examples, the smoother the fit.
            adam = Adam(RATE * (1 - epoch / epochs) ** 2, l2=5 * BATCH / len(y))
            self._network.epoch(X, y, rng.permutation(len(y)), BATCH, adam)

    def score(self, table: Scores) -> Scores:
        return self._network.logits(self._inputs(table)).reshape(table.shape[1:])

    def _inputs(self, table: Scores) -> NDArray[np.float32]:
        scaled = table - self._mean
        scaled *= self._scale
        np.clip(scaled, -LARGEST_INPUT, LARGEST_INPUT, out=scaled)
        return np.ascontiguousarray(scaled.reshape(len(table), -1).T)
