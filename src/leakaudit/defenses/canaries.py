"""One training run with canaries, which bounds epsilon (Steinke, Nasr and Jagielski 2023)."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from leakaudit.core.pool import candidates_of
from leakaudit.findings import ALPHA, Estimate
from leakaudit.membership.outsiders.synthetic import random_inputs
from leakaudit.models import records
from leakaudit.models.predictor import Predictor, adapted
from leakaudit.models.trainer import Trainer
from leakaudit.stats.epsilon import one_run_bound

CANARIES, CONTROL_ROWS = 500, 200


@dataclass(frozen=True)
class Canaries:
    """Synthetic records with random labels, each planted by a coin, and the model's scores.

    `ignored` is true if a model of other rows scores them the same, so that none was trained on.
    """

    hashes: NDArray[np.uint64]
    planted: NDArray[np.bool_]
    scores: NDArray[Any]
    ignored: bool

    @classmethod
    def trained_on(
        cls, trainer: Trainer, X: Any, y: Any, tensors: bool, seed: int, count: int = CANARIES
    ) -> "Canaries":
        rng = np.random.default_rng([seed, 7])
        canaries = random_inputs(X, np.zeros(len(y), np.intp), count=count, seed=seed)
        labels, planted = rng.choice(np.unique(y), count), rng.random(count) < 0.5
        X = records.stack(X, records.take(canaries, np.flatnonzero(planted)))
        y, order = np.r_[y, labels[planted]], rng.permutation(X.shape[0])

        def scores_after(rows: NDArray[np.intp]) -> NDArray[Any]:
            model = trainer.fit(records.take(X, rows), y[rows], seed, tensors=tensors)
            predictor = Predictor.of(adapted(model, tensors), X, y)
            if predictor.classes is None:
                return np.asarray(-np.abs(predictor.outputs(canaries) - labels))
            asked = candidates_of(canaries, labels, predictor.classes)
            return asked.observe(predictor, dtype=np.float64).phi

        scores, ignored = scores_after(order), False
        if not np.isfinite(scores).all():
            raise FloatingPointError("Some canaries' scores are not finite.")
        # Training that fails on so few rows does at least depend on them.
        with suppress(Exception):
            ignored = np.array_equal(scores, scores_after(order[::2][:CONTROL_ROWS]))
        hashes = records.row_hashes(canaries) ^ pd.util.hash_array(pd.factorize(labels)[0])
        return cls(hashes, planted, scores, ignored)

    def bound(self, share: float = 1) -> Estimate:
        """Bound epsilon from below, spending this `share` of the error budget."""
        bound, count = one_run_bound(self.scores, self.planted, share * ALPHA), len(self.scores)
        method = "one-run lower bound"
        return Estimate(bound, bound, np.inf, count, method, unit="number", of_people=False)

    def largest_possible_bound(self) -> float:
        """Return what the best guesses would show. No guess can tell equal canaries apart."""
        best = pd.Series(self.planted).groupby(self.hashes).transform("mean")
        return one_run_bound(best.to_numpy(float), self.planted)
