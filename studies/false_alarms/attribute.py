"""Attribute and reconstruction audits of models that saw neither set. The data is synthetic."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from torch import nn

from leakaudit import Report, TorchRecipe, audit_attribute, audit_reconstruction

RECORDS, CLASSES = 400, 4


def attribute(seed: int) -> Report:
    rng = np.random.default_rng(seed)

    def draw():
        X = np.c_[rng.choice(3, RECORDS, p=[0.6, 0.3, 0.1]), rng.normal(size=(RECORDS, 2))]
        return X, X[:, 0] + X[:, 1] + rng.logistic(size=RECORDS) > 1

    return audit_attribute(
        LogisticRegression().fit(*draw()), draw(), draw(), secret=0, seed=seed, n_jobs=1
    )


def reconstruction(seed: int) -> Report:
    rng = np.random.default_rng(seed)
    looks = rng.normal(0, 0.2, (CLASSES, 64))

    def draw():
        y = rng.integers(CLASSES, size=RECORDS)
        return (looks[y] + rng.normal(size=(RECORDS, 64))).astype("f"), y

    recipe = TorchRecipe(
        partial(nn.Linear, 64, CLASSES), partial(torch.optim.Adam, lr=0.01), epochs=5
    )

    def train(X, y, seed):
        """Learn from other pictures than those given, so that the recipe leaks nothing either."""
        return recipe(*draw(), seed)

    model = train(None, None, seed)
    return audit_reconstruction(model, draw(), draw(), train=train, shape=(8, 8), seed=seed)


NULLS: dict[str, Callable[[int], Report]] = {"attribute": attribute, "reconstruct": reconstruction}
