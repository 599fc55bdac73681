"""Modified prediction entropy (Song and Mittal 2021)."""

import numpy as np

from leakaudit.membership.attacks import loss
from leakaudit.membership.attacks.base import Attack, Need, Scores
from leakaudit.shadows.signals import Trial


def score(trial: Trial) -> Scores:
    """Return the negative entropy. If only the true class was kept, the others count as one."""
    signals, log_p = trial.signals, loss.score(trial)
    own = -np.expm1(log_p) * log_p
    whole = signals.all_log_p[trial.rows] if signals.log_p or not signals.rounds else []
    if not whole or not whole[0].size:
        return np.asarray(2 * own)
    others = np.minimum(np.exp(whole, dtype=np.float64), 1 - 1e-16)
    others[:, np.arange(len(signals.labels)), signals.labels] = 0
    return np.asarray(own + (others * np.log1p(-others)).sum(axis=2))


ATTACK = Attack(
    "Entropy",
    "Ranks by how much of the whole output is on the true label.",
    lambda _: score,
    rounds=0,
    needs=(Need.SCORES, Need.CLASSES),
    runs="without shadows",
)
