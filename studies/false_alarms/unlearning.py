"""Audits of exact retraining, on synthetic records."""

from collections.abc import Callable
from functools import partial

import numpy as np
from sklearn.tree import ExtraTreeClassifier

from leakaudit import Report, audit_unlearning


def retraining(seed: int, unusual: bool = False) -> Report:
    """With `unusual`, those who ask for erasure are the people whom models predict worst."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(400, 6))
    y = (X[:, 0] + rng.normal(size=400) > 0).astype(int)
    if unusual:
        order = np.r_[np.argsort(X[:200, 0] * (2 * y[:200] - 1)), 200:400]
        X, y = X[order], y[order]
    before = ExtraTreeClassifier(random_state=2 * seed).fit(X[:200], y[:200])
    after = ExtraTreeClassifier(random_state=2 * seed + 1).fit(X[40:200], y[40:200])
    cuts = {"forgotten": slice(40), "retained": slice(40, 200), "unseen": slice(200, None)}
    sets = {name: (X[rows], y[rows]) for name, rows in cuts.items()}
    return audit_unlearning(
        before, after, **sets, unlearn="retrain", shadows=8, seed=seed, n_jobs=1, progress=False
    )


NULLS: dict[str, Callable[[int], Report]] = {
    "unlearning": retraining,
    "unlearning, unusual requests": partial(retraining, unusual=True),
}
