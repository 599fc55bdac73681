"""What an attack is."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from leakaudit.shadows.signals import Signals, Trial

Scores = NDArray[np.floating]
Scorer = Callable[[Trial], Scores]


class Need(Enum):
    """What an attack can't do without. The values finish the sentence "It needs ..."."""

    SCORES = "the model's scores, and not only its labels"
    CLASSES = "a classifier"
    FEATURES = "the records' features"
    QUERIES = "a model that can be queried"
    WEIGHTS = "the file of a linear model or a torch module"
    TREES = "the file of a decision tree, a forest or a boosted model"


@dataclass(frozen=True)
class Attack:
    """A pure function from signals to scores, in two steps.

    `prepare` does what all trials share, and returns the function that gives a trial's
    scores: one row per model, higher meaning member. `rounds` is how many rounds of
    shadows it needs, and `cross_validates` whether a shadow can play its target. `runs` is when an
    audit includes it unasked. An outsider's attack calls member whatever scores above 0.
    """

    title: str
    description: str
    prepare: Callable[[Signals], Scorer]
    rounds: int = 1
    needs: tuple[Need, ...] = (Need.SCORES,)
    cross_validates: bool = True
    runs: Literal["always", "without shadows", "on labels", "for outsiders"] = "always"

    @property
    def uses_shadows(self) -> bool:
        """Some can do without, but are stronger with them."""
        return bool(self.rounds) or self.runs == "on labels" or Need.WEIGHTS in self.needs
