"""The label-only attack (Choquette-Choo et al. 2021), calibrated per record.

How many noisy copies keep the true label stands in for confidence.
"""

from collections.abc import Callable

import numpy as np

from leakaudit.membership.attacks import learned, lira
from leakaudit.membership.attacks.base import Attack, Need, Scorer, Scores
from leakaudit.membership.attacks.learned import context, own
from leakaudit.shadows.moments import Moments
from leakaudit.shadows.signals import Signals, Trial


def prepare(signals: Signals) -> Scorer:
    seen = signals.by_labels
    assert seen is not None
    score: Scorer = lira.online if seen.rounds else lambda trial: trial.phi
    if seen.rounds >= learned.ATTACK.rounds:
        score = learned.prepare(seen, (own.prepare, context.prepare, _own_label))
    return lambda trial: score(Trial(seen, trial.held_out))


def _own_label(signals: Signals) -> Callable[[Trial], list[Scores]]:
    """Add features from the record's own label, since a tree may be right only at that point."""
    moments = Moments(signals.correct.astype(np.float32), signals.masks)

    def features(trial: Trial) -> list[Scores]:
        correct, statistics = trial.correct.astype(np.float32), moments.without(trial.held_out)
        compared = own.against_shadows(correct, statistics)[:3]
        return [correct, statistics.mean_in, statistics.mean_out, *compared]

    return features


ATTACK = Attack(
    "Label-only",
    "Asks for the labels of noisy copies, and compares with shadows.",
    prepare,
    rounds=0,
    needs=(Need.CLASSES, Need.QUERIES),
    runs="on labels",
)
