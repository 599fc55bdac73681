"""How to train a model like the target: rows and a seed in, outputs out."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leakaudit.models import records
from leakaudit.models.outputs import safe_log
from leakaudit.shadows.candidates import Candidates
from leakaudit.shadows.observation import Observation

Train = Callable[[Any, NDArray[Any], int], Any]


@dataclass(frozen=True)
class Shadow:
    """One model to train. A thin one is a cheaper, noisier version of the recipe."""

    number: int
    mask: NDArray[np.bool_]
    seed: int
    thin: bool = False


class Recipe(ABC):
    """`batch` shadows are trained at a time, in threads if that is safe and uses the cores."""

    description: str
    batch = 1
    threaded = False
    can_thin = False

    def __init__(self, candidates: Candidates) -> None:
        self.candidates = candidates

    @abstractmethod
    def identity(self) -> object:
        """Whatever decides a shadow's outputs, besides its rows and seed."""

    @abstractmethod
    def train_one(self, shadow: Shadow, rows: NDArray[np.intp]) -> NDArray[np.float64]:
        """The shadow's log-probabilities for all candidates."""

    def prepare(self) -> None:  # noqa: B027
        """Work that all shadows share. Not called if every one is cached."""

    def train(self, shadows: Sequence[Shadow]) -> list[Observation]:
        return [Observation.of(self.outputs(shadow), self.candidates.labels) for shadow in shadows]

    def outputs(self, shadow: Shadow) -> NDArray[np.float64]:
        rows = self.rows(shadow)
        seen = np.bincount(self.candidates.labels[rows], minlength=len(self.candidates.classes)) > 0
        if seen.sum() == 1:
            # Most learners refuse a single class, and the rest predict it.
            return np.tile(safe_log(seen), (len(shadow.mask), 1))
        return self.train_one(shadow, rows)

    @staticmethod
    def rows(shadow: Shadow) -> NDArray[np.intp]:
        # Shuffled, so that a learner that is sensitive to order doesn't see one order always.
        return np.random.default_rng(shadow.seed).permutation(np.flatnonzero(shadow.mask))


class FunctionRecipe(Recipe):
    """The user's own `train(X, y, seed)`."""

    description = "your train function, one by one"

    def __init__(self, candidates: Candidates, train: Train, target: Observation) -> None:
        super().__init__(candidates)
        self.function, self._target = train, target.phi

    def identity(self) -> object:
        # The function may read settings from a file. If those changed, so has the target.
        return self.function, self._target

    def train_one(self, shadow: Shadow, rows: NDArray[np.intp]) -> NDArray[np.float64]:
        model = self.function(
            records.take(self.candidates.X, rows), self.candidates.y[rows], shadow.seed
        )
        if not hasattr(model, "classes_"):
            raise TypeError(f"train must return a fitted classifier, not {type(model).__name__}.")
        return self.candidates.query(model)
