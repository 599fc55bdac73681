"""Features from a record's own outputs."""

from collections.abc import Callable

import numpy as np

from leakaudit.membership.attacks import lira, rmia
from leakaudit.membership.attacks.base import Scores
from leakaudit.shadows.moments import InOutStatistics
from leakaudit.shadows.signals import Signals, Trial


def squash(values: Scores) -> Scores:
    """Apply a signed logarithm, which is linear near 0."""
    values = values.astype(np.float32)
    return np.asarray(np.copysign(np.log(1 + np.abs(values)), values))


def against_shadows(values: Scores, statistics: InOutStatistics) -> list[Scores]:
    """Describe where values fall between the IN and OUT shadows, and how far apart those are."""
    deviation = np.sqrt(statistics.variance)
    floor = 0.02 * statistics.variance.mean()
    return [
        (values - statistics.middle) / deviation,
        squash(statistics.log_likelihood_ratio(values)),
        squash((statistics.mean_in - statistics.mean_out) / deviation),
        np.log(statistics.squares_in / statistics.count_in + floor, dtype=np.float32),
        np.log(statistics.squares_out / statistics.count_out + floor, dtype=np.float32),
    ]


def _other_variances(trial: Trial) -> list[Scores]:
    """Compute LiRA's terms with separate IN and OUT variances, and with a global variance."""
    statistics, typical = trial.phi_statistics, trial.phi_statistics.variance.mean()
    z_in = (trial.phi - statistics.mean_in) / np.sqrt(statistics.variance_in)
    z_out = lira.offline(trial)
    return [
        z_in,
        z_out,
        (z_out**2 - z_in**2 + np.log(statistics.variance_out / statistics.variance_in)) / 2,
        (trial.phi - statistics.mean_out) / np.sqrt(typical),
        lira.online(trial) * statistics.variance / typical,
    ]


def features(trial: Trial) -> list[Scores]:
    phi, p = trial.phi_statistics, trial.p_statistics
    return [
        *map(squash, (trial.phi, phi.mean_in, phi.mean_out, 3 * np.log(rmia.ratio(trial)))),
        *(trial.p, p.mean_in, p.mean_out),
        *against_shadows(trial.phi, phi),
        *map(squash, _other_variances(trial)),
    ]


def prepare(_: Signals) -> Callable[[Trial], list[Scores]]:
    return features
