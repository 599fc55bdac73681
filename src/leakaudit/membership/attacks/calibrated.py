"""Difficulty calibration (Watson et al. 2022)."""

from leakaudit.membership.attacks import loss
from leakaudit.membership.attacks.base import Attack, Scores
from leakaudit.shadows.signals import Trial


def score(trial: Trial) -> Scores:
    return loss.score(trial) - trial.signals.log_p_moments.without(trial.held_out).mean_out


ATTACK = Attack(
    "Calibrated loss", "Confidence, less what it would be without the record.", lambda _: score
)
