"""The shadow-model attack of Shokri et al. (2017)."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from leakaudit.membership.attacks.base import Scores
from leakaudit.membership.attacks.ml_leaks import Posteriors, attack_model, outsider_attack
from leakaudit.shadows.outside import Practice

BATCH = 100


def per_class_attack(
    shadows: Sequence[Practice], target: Posteriors, labels: NDArray[np.intp], seed: int = 0
) -> Scores:
    """Train an attack model per class on all the posteriors. A score above 0 means member."""
    examples = np.concatenate([shadow.posteriors for shadow in shadows])
    their_labels = np.concatenate([shadow.labels for shadow in shadows])
    inside = np.concatenate([shadow.inside for shadow in shadows])
    scores = np.zeros(len(labels))
    for label in np.intersect1d(labels, their_labels):
        rows, theirs = labels == label, their_labels == label
        scores[rows] = attack_model(examples[theirs], inside[theirs], target[rows], seed, BATCH)
    return scores


ATTACK = outsider_attack(
    "Shokri et al.",
    "Learns each class's outputs for members from ten shadows on other records.",
    lambda seen, signals: per_class_attack(seen.many, seen.target, signals.labels, seen.seed),
)
