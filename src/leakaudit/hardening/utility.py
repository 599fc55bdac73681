"""A model's utility as a mean over rows, so that a loss of it has a standard error."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.stats import rankdata

from leakaudit.models import records
from leakaudit.models.predictor import Predictor, adapted

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Utility:
    """How to score copies of the `original` on the rows `X`, for which it `predicts` so.

    `truth` has a column for each class, or one of values. Without `ranks`, the score is R squared,
    which for classes is called the Brier skill score.
    """

    original: Predictor
    X: Any
    predicts: Floats
    truth: Floats
    spread: float
    ranks: bool

    @classmethod
    def of(cls, original: Predictor, X: Any, y: NDArray[Any], are_unseen: bool) -> "Utility":
        """A model overfits its members, so on those a copy is only compared with the original."""
        classes, predicts = original.classes, _predictions(original, X)
        truth = (y[:, None] if classes is None else y[:, None] == classes).astype(float)
        ranks = are_unseen and truth.shape[1] == 2 and truth.sum(axis=0).min() > 0
        spread = float(truth.var(axis=0).sum()) or 1.0
        return cls(original, X, predicts, truth if are_unseen else predicts, spread, bool(ranks))

    @property
    def name(self) -> str:
        if self.original.classes is None:
            return "R squared"
        return "AUC" if self.ranks else "Brier skill score"

    def predictions(self, copy: Any) -> Floats:
        return _predictions(
            Predictor(adapted(copy), self.original.classes, self.original.kind), self.X
        )

    def losses(self, predictions: Floats) -> Floats:
        return self.by_row(self.predicts) - self.by_row(predictions)

    def by_row(self, predictions: Floats) -> Floats:
        if not self.ranks:
            return np.asarray(1 - ((predictions - self.truth) ** 2).sum(axis=1) / self.spread)
        # A row's placement is the share of the other class that it beats (DeLong et al. 1988).
        scores, is_positive = predictions[:, 1], self.truth[:, 1] > 0
        beaten, shares = rankdata(scores), np.empty(len(scores))
        for own in (is_positive, ~is_positive):
            beaten[own] = (beaten[own] - rankdata(scores[own])) / (~own).sum()
            shares[own] = own.mean()
        placements = np.where(is_positive, beaten, 1 - beaten)
        return np.asarray(placements.mean() + (placements - placements.mean()) / shares)


def _predictions(model: Predictor, X: Any) -> Floats:
    outputs = model.outputs(records.copied(X))
    return outputs[:, None] if model.classes is None else np.exp(outputs)
