"""Quantile regression (Bertran et al. 2023): a threshold per record, with no shadows.

The paper fits known non-members. Here the other candidates include members too, so
a low quantile stands for the non-members and a high one for the members.
"""

from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from leakaudit.membership.attacks.base import Attack, Need, Scorer, Scores
from leakaudit.numerics.threads import in_threads
from leakaudit.shadows.signals import Signals, Trial

FOLDS, WIDEST, MOST_FITTED = 4, 128, 2**15
LOW, HIGH = 0.25, 0.75


def prepare(signals: Signals) -> Scorer:
    from sklearn.utils.extmath import randomized_svd

    X = signals.features
    if X.shape[1] > WIDEST:
        X = X @ randomized_svd(X[:MOST_FITTED], 32, n_iter=2, random_state=0)[2].T
    X = X.toarray() if sparse.issparse(X) else X
    truth = signals.labels if signals.values is None else signals.values
    return partial(_score, np.column_stack([X, truth]))


def _score(X: NDArray[np.floating], trial: Trial) -> Scores:
    from sklearn.ensemble import HistGradientBoostingRegressor

    signals = trial.signals
    phi = trial.phi[0] if signals.values is None else signals.log_probability(trial.phi[0])
    # Records are sorted by a hash, so these folds are random.
    fold = np.arange(len(X)) * FOLDS // len(X)

    def bounds(held_out: int) -> list[Scores]:
        rows = np.flatnonzero(fold != held_out)[:MOST_FITTED]
        fit = partial(
            HistGradientBoostingRegressor,
            "quantile",
            learning_rate=0.3,
            max_iter=30,
            max_leaf_nodes=15,
            max_bins=63,
            early_stopping=False,
        )
        models = (fit(quantile=level).fit(X[rows], phi[rows]) for level in (LOW, HIGH))
        return [model.predict(X[fold == held_out]) for model in models]

    low, high = np.hstack(list(in_threads(bounds, range(FOLDS), signals.workers)))
    spread = np.abs(high - low)
    return np.asarray((phi - (low + high) / 2) / (spread + 4 * spread.mean() + 1e-12))[None]


ATTACK = Attack(
    "Quantile regression",
    "Confidence, against what similar records get.",
    prepare,
    rounds=0,
    needs=(Need.SCORES, Need.FEATURES),
    cross_validates=False,
    runs="without shadows",
)
