"""The settings of the outside attackers."""

from dataclasses import dataclass
from typing import Any

from leakaudit.errors import InputError, listing
from leakaudit.membership.attacks.ml_leaks import STATISTICS
from leakaudit.models.trainer import Trainer

COMBINING = "combining"
RANDOM_INPUTS = ("auto", "uniform", "mixed")


@dataclass(frozen=True)
class Outsider:
    """What the attackers of ML-Leaks and of Shokri et al. have.

    Attributes:
        data: `(X, y)`, other records from the same source, for the shadows. By default they
            are synthesized by querying the model.
        train: The shadows' recipe, if it isn't the model's: `train(X, y, seed)`, an estimator,
            or "combining" for an MLP, a forest and a logistic regression together.
        transfer: `(X, y)`, an unrelated data set for adversary 2. By default, a synthetic one.
        posteriors: How many of the largest probabilities adversaries 1 and 2 use.
        statistic: What adversary 3 thresholds: "max", "std" or "entropy".
        fpr: The false-positive rate that adversary 3 aims its threshold at.
        random_inputs: "uniform" over each column's range, as in the paper, or "mixed" from the
            suspects' values. "auto" is uniform for pixels and binary features.
        shadows: How many shadows Shokri et al.'s attack trains.
    """

    data: tuple[Any, Any] | None = None
    train: Any = None
    transfer: tuple[Any, Any] | None = None
    posteriors: int = 3
    statistic: str = "max"
    fpr: float = 0.1
    random_inputs: str = "auto"
    shadows: int = 10

    def __post_init__(self) -> None:
        for name, choices in (("statistic", STATISTICS), ("random_inputs", RANDOM_INPUTS)):
            if (given := getattr(self, name)) not in choices:
                raise InputError(f"{name} is {given!r}. Choose from {listing(choices)}.")
        if self.train not in (None, COMBINING):
            Trainer.of(self.train, "The outsider's train")
        if self.posteriors < 1 or self.shadows < 1 or not 0 < self.fpr < 1:
            raise InputError("posteriors and shadows must be 1 or more, and fpr between 0 and 1.")
