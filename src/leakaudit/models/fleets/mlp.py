"""scikit-learn's MLPClassifier, trained by the compiled float32 network."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from leakaudit.models.outputs import is_exactly, log_softmax
from leakaudit.numerics.network import Adam, Network, as_input


def reproduces(model: Any) -> bool:
    return (
        is_exactly(model, "MLPClassifier")
        and model.solver == "adam"
        and not model.early_stopping
        and not model.warm_start
    )


prepare = as_input


def train(model: Any, X: Any, y: NDArray[np.intp], queries: Any, seed: int) -> NDArray[np.float64]:
    """Return log-probabilities for `queries`, with scikit-learn's initial weights and batches."""
    classes, rng = int(y.max()) + 1, np.random.RandomState(seed)
    sizes = [X.shape[1], *np.atleast_1d(model.hidden_layer_sizes), classes if classes > 2 else 1]
    network = Network(sizes, model.activation, rng)
    adam = Adam(model.learning_rate_init, model.beta_1, model.beta_2, model.epsilon, model.alpha)
    batch = min(len(y), 200 if model.batch_size == "auto" else int(model.batch_size))
    order, best, stalled = np.arange(len(y)), np.inf, 0
    for _ in range(model.max_iter):
        if model.shuffle:
            order = order[rng.permutation(len(y))]
        loss = network.epoch(X, y, order, batch, adam)
        stalled = stalled + 1 if loss > best - model.tol else 0
        best = min(best, loss)
        if stalled > model.n_iter_no_change:
            break
    return log_softmax(network.logits(queries))
