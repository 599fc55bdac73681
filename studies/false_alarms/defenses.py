"""Comparisons and tests of epsilon on synthetic records, in which nothing leaks."""

from collections.abc import Callable

import numpy as np
from sklearn.linear_model import LogisticRegression

from leakaudit import Report, audit_epsilon, compare_defenses

EPSILON = 1.0


def _records(count, rng):
    X = rng.normal(size=(count, 3))
    return X, (X[:, 0] + rng.logistic(size=count) > 0).astype(int)


def comparison(seed):
    """The model was trained on neither of the two sets."""
    rng = np.random.default_rng(seed)
    members, nonmembers, others = (_records(300, rng) for _ in range(3))
    options = {"defenses": "data", "shadows": 8, "max_tpr": 0.3, "at_fpr": 0.1, "n_jobs": 1}
    model = LogisticRegression().fit(*others)
    return compare_defenses(model, members, nonmembers, seed=seed, progress=False, **options)


def _randomized_response(X, y, seed):
    """Say of any record whether it was trained on, and lie as seldom as EPSILON allows."""
    labels, rng = dict(zip(map(bytes, X), y, strict=True)), np.random.default_rng([seed, 1])

    def predict(asked):
        own = np.array([labels.get(bytes(row), -1) for row in asked])
        lies = rng.random((len(asked), 2)) < 1 / (1 + np.exp(EPSILON))
        return ((own[:, None] == [0, 1]) ^ lies) * 3.0 - 1

    return predict


def epsilon(seed):
    """The claim is true, and leaves no room."""
    rows = _records(300, np.random.default_rng(seed))
    return audit_epsilon(_randomized_response, rows, claimed_epsilon=EPSILON, seed=seed)


NULLS: dict[str, Callable[[int], Report]] = {"defenses": comparison, "epsilon": epsilon}
