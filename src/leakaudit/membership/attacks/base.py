"""What an attack is."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from leakaudit.shadows.signals import Signals, Trial

Scores = NDArray[np.floating]
Scorer = Callable[[Trial], Scores]


@dataclass(frozen=True)
class Attack:
    """A pure function from signals to scores, in two steps.

    `prepare` does what all trials share, and returns the function that gives a trial's
    scores: one row per model, higher meaning member. `rounds` is how many rounds of
    shadows it needs.
    """

    title: str
    description: str
    prepare: Callable[[Signals], Scorer]
    rounds: int = 1
