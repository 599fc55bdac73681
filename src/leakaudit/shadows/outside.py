"""What an outside attacker can gather without training on the audited records."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Practice:
    """An attack training set: a shadow's probabilities for records of known membership."""

    posteriors: NDArray[np.floating]
    labels: NDArray[np.intp]
    inside: NDArray[np.bool_]


@dataclass(frozen=True)
class Outside:
    """The inputs and settings of the attacks of ML-Leaks and Shokri et al.

    `target` and `random` are the target's probabilities for the candidates and for random inputs.
    The shadows are `single` for adversary 1, `transfer` for adversary 2 and `many` for Shokri.
    """

    target: NDArray[np.floating]
    single: Sequence[Practice]
    many: Sequence[Practice]
    transfer: Sequence[Practice]
    random: NDArray[np.floating]
    top: int
    statistic: str
    fpr: float
    seed: int
