"""The likelihood ratio attack (Carlini et al. 2022), with a shrunk variance."""

import numpy as np

from leakaudit.membership.attacks.base import Attack, Scores
from leakaudit.shadows.signals import Trial


def online(trial: Trial) -> Scores:
    return trial.phi_statistics.log_likelihood_ratio(trial.phi)


def offline(trial: Trial) -> Scores:
    return (trial.phi - trial.phi_statistics.mean_out) / np.sqrt(trial.phi_statistics.variance_out)


ONLINE = Attack(
    "LiRA", "Compares with shadows trained with and without the record.", lambda _: online
)
OFFLINE = Attack(
    "LiRA, offline", "Compares only with shadows trained without it.", lambda _: offline
)
