"""The parts of ML-Leaks and of Shokri et al.'s attack, for experiments of your own.

Each attack takes probabilities and gives a score per record; above 0 means member.
"""

from leakaudit.membership.attacks.ml_leaks import largest, shadow_attack, threshold_attack
from leakaudit.membership.attacks.shokri import per_class_attack
from leakaudit.membership.outsiders.scoring import measure
from leakaudit.membership.outsiders.synthetic import random_inputs, synthesize
from leakaudit.shadows.outside import Practice

__all__ = [
    "Practice",
    "largest",
    "measure",
    "per_class_attack",
    "random_inputs",
    "shadow_attack",
    "synthesize",
    "threshold_attack",
]
