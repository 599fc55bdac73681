"""RMIA (Zarifzadeh et al. 2024) at gamma = 1, with the candidates as the population."""

from functools import partial

import numpy as np

from leakaudit.membership.attacks.base import Attack, Scorer, Scores
from leakaudit.shadows.signals import Signals, Trial

SMALLEST_REFERENCE = 1e-12
DEFAULT_A = 0.3
TUNING_RECORDS = 20_000


def ratio(trial: Trial) -> Scores:
    return trial.p / np.maximum(trial.p_statistics.middle, SMALLEST_REFERENCE)


def share_beaten(ratios: Scores) -> Scores:
    """Return, for each record, the share of all records with a smaller ratio."""
    shares = np.empty(ratios.shape)
    for row, share in zip(ratios, shares, strict=True):
        order = np.argsort(row)
        share[order] = np.searchsorted(row[order], row[order]) / len(row)
    return shares


def online(trial: Trial) -> Scores:
    return share_beaten(ratio(trial))


def _offline_ratio(p: Scores, mean_out: Scores, a: float) -> Scores:
    return p / np.maximum(((1 + a) * mean_out + 1 - a) / 2, SMALLEST_REFERENCE)


def _offline(a: float, trial: Trial) -> Scores:
    return share_beaten(_offline_ratio(trial.p, trial.p_statistics.mean_out, a))


def prepare_offline(signals: Signals) -> Scorer:
    """Choose the `a` that puts the most members among the first round's top scores."""
    if not signals.validation_rounds:
        return partial(_offline, DEFAULT_A)
    trial, some = signals.trial(0), slice(TUNING_RECORDS)
    p, mean_out = signals.probability(trial.phi[:, some]), trial.p_statistics.mean_out[some]
    inside = signals.masks[signals.rows(0), some].ravel()

    def members_on_top(a: float) -> int:
        ratios, top = _offline_ratio(p, mean_out, a).ravel(), len(inside) // 20 + 1
        return int(inside[np.argpartition(ratios, -top)[-top:]].sum())

    return partial(_offline, max((0.3, 0.0, 0.6, 0.8, 0.9, 1.0), key=members_on_top))


ONLINE = Attack("RMIA", "Ranks confidence relative to all shadows'.", lambda _: online)
OFFLINE = Attack(
    "RMIA, offline", "The same, from shadows trained without the record.", prepare_offline
)
