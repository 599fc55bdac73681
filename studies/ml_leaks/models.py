"""Training the study's models. Only their outputs are kept, one file each, so a run can resume."""

import os
import warnings
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from scipy import sparse
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression

from leakaudit import StackedClassifier, ml_leaks
from studies.ml_leaks import data as data_sets
from studies.ml_leaks import networks

TARGET = -1
TREES = 200


@dataclass(frozen=True)
class Design:
    """`kind` is network, stacked, forest or logistic. `dropout` is the input and hidden rate."""

    kind: str = "network"
    dropout: tuple[float, float] | None = None
    epochs: int = networks.EPOCHS
    hidden: int = 128
    share: float = 1.0

    def __str__(self):
        dropout = "_".join(map(str, self.dropout or ()))
        return f"{self.kind}-{dropout}-{self.epochs}-{self.hidden}-{self.share}"


PLAIN, DROPOUT, STACKED = Design(), Design(dropout=(0.5, 0.5)), Design("stacked")


@dataclass(frozen=True)
class Outputs(ml_leaks.Practice):
    """`random` are the probabilities for made-up inputs."""

    random: np.ndarray

    def accuracy(self, inside):
        return float((self.posteriors.argmax(axis=1) == self.labels)[self.inside == inside].mean())


@dataclass(frozen=True)
class Bench:
    """`quick` cuts the data and the training, to test the study itself."""

    folder: Path
    quick: bool = False

    def data(self, name):
        data = data_sets.load(name)
        return data.sample(160 if data.image else 600) if self.quick else data

    def learner(self, data, X, design):
        """A recipe or an unfitted estimator."""
        epochs = max(1, design.epochs // (25 if data.image else 5)) if self.quick else design.epochs
        network = networks.recipe(data, X, epochs, design.dropout, design.hidden)
        forest = RandomForestClassifier(10 if self.quick else TREES)
        return {
            "network": network,
            "forest": forest,
            "logistic": LogisticRegression(max_iter=200),
            "stacked": StackedClassifier(network, forest),
        }[design.kind]

    def outputs(self, name, seed, number=TARGET, design=PLAIN):
        """Of the target on its half of the data, or of a shadow on the other half."""
        file = self.folder / "outputs" / f"{name}-{seed}-{number}-{design}.npz"
        if not file.exists():
            file.parent.mkdir(parents=True, exist_ok=True)
            partial = file.with_suffix(f".{os.getpid()}.npz")
            np.savez(partial, **vars(self._trained(self.data(name), seed, number, design)))
            partial.replace(file)
        with np.load(file) as saved:
            return Outputs(**saved)

    def shadows(self, name, seed, count=1, design=PLAIN):
        return [self.outputs(name, seed, number, design) for number in range(count)]

    def _trained(self, data, seed, number, design):
        rows = data.halves(seed)[number != TARGET]
        if number > 0:
            rows = np.random.default_rng([seed, number]).permutation(rows)
        X, y = data.take(rows[: int(len(rows) * design.share) // 2 * 2])
        inside = np.arange(len(y)) < len(y) // 2
        learner = self.learner(data, X[inside], design)
        model = fitted(learner, X[inside], y[inside], 100 * seed + number + 1)
        posteriors = predict(model, X, data.classes)
        outputs = Outputs(posteriors, y, inside, posteriors[:0])
        if number != TARGET:
            return outputs
        synthetic = ml_leaks.random_inputs(X, posteriors.argmax(axis=1), seed=seed)
        return replace(outputs, random=predict(model, synthetic, data.classes))


def fitted(learner, X, y, seed):
    if not hasattr(learner, "get_params"):
        return learner(X, y, seed)
    with warnings.catch_warnings(action="ignore"):
        return learner.set_params(random_state=seed).fit(X, y)


def predict(model, X, classes):
    if hasattr(model, "predict_proba"):
        posteriors = np.zeros((X.shape[0], classes))
        posteriors[:, model.classes_] = model.predict_proba(X)
        return posteriors
    batches = (X[at : at + 200] for at in range(0, X.shape[0], 200))
    dense = (batch.toarray() if sparse.issparse(batch) else batch for batch in batches)
    with torch.no_grad():
        logits = torch.cat([model(torch.tensor(batch, dtype=torch.float32)) for batch in dense])
    return logits.double().softmax(1).numpy()
