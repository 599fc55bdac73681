from functools import partial

import numpy as np
import skops.io
import torch
from safetensors.torch import save_model
from sklearn.linear_model import LogisticRegression
from torch import nn

from leakaudit import TorchRecipe
from leakaudit.attribute import attacks, likeness
from tests.earned.scenarios import Scenarios
from tests.synthetic import forest, halves, records

FILES = "--members in.npz --nonmembers out.npz --label y --fail-on-leak"


def training_rows(sets, refitted, swapped):
    """Save the two sets, and return the rows to train on."""
    for name, (X, y) in zip(("in", "out"), sets[:: -1 if swapped else 1], strict=True):
        np.savez(name, X=X, y=y)
    return map(np.concatenate, zip(*sets, strict=True)) if refitted else sets[0]


def attribute(monkeypatch, learner, count=1200, refitted=False, swapped=False, secret="0"):
    X, y = records(count, features=3)
    X[:, 0] = np.digitize(X[:, 0], [-0.5, 0.5])
    rows = training_rows(halves(X, y), refitted, swapped)
    skops.io.dump(learner().fit(*rows), "model.skops")
    return f"attribute model.skops {FILES} --secret {secret}"


def linear():
    return nn.Sequential(nn.Flatten(), nn.Linear(192, 4))


class Templates(nn.Module):
    """A classifier that knows the classes' true looks, whatever it is trained on."""

    def __init__(self):
        super().__init__()
        self.looks = nn.Parameter(torch.tensor(LOOKS, dtype=torch.float32).flatten(1))

    def forward(self, X):
        return X.flatten(1) @ self.looks.T


LOOKS = np.random.default_rng(9).normal(0, 0.2, (4, 3, 8, 8))
LEARNS = TorchRecipe(linear, partial(torch.optim.Adam, lr=0.01), epochs=5)
KNOWS = TorchRecipe(Templates, partial(torch.optim.SGD, lr=0), epochs=1)


def pictures(count, seed=0, contrast=1):
    y = np.arange(count) % 4
    X = LOOKS[y] + np.random.default_rng(seed).normal(size=(count, 3, 8, 8))
    return (contrast * X).astype("f"), y


def reconstruct(monkeypatch, recipe, count=400, refitted=False, swapped=False, contrast=1):
    rows = training_rows([pictures(count), pictures(count, 1, contrast)], refitted, swapped)
    save_model(globals()[recipe](*rows), "model.safetensors")
    return f"reconstruct model.safetensors {FILES} --train {__name__}:{recipe}"


def without(module, name, scenario):
    def broken(monkeypatch):
        monkeypatch.setattr(module, name, None)
        return scenario(monkeypatch)

    return broken


smooth, overfit = (partial(attribute, learner=one) for one in (LogisticRegression, forest))
knows, learns = (partial(reconstruct, recipe=one) for one in ("KNOWS", "LEARNS"))
KINDS = {
    "attribute": Scenarios(
        overfit,
        smooth,
        {
            "failed step": without(attacks, "learned", smooth),
            "swapped sets": partial(overfit, swapped=True),
            "too few records": partial(smooth, count=120),
            "refitted on all": partial(overfit, refitted=True),
            "no guess is near enough": partial(overfit, secret="1 --tolerance 1e-6"),
            "every guess is near enough": partial(overfit, secret="1 --tolerance 100"),
        },
    ),
    "reconstruct": Scenarios(
        learns,
        knows,
        {
            "failed step": without(likeness, "recipe_for", knows),
            "swapped sets": partial(learns, swapped=True),
            "too few records": partial(knows, count=60),
            "a handful of records": partial(knows, count=8),
            "refitted on all": partial(learns, refitted=True),
            "lower contrast": partial(knows, contrast=0.7),
        },
    ),
}
