"""Shadows from a declared torch recipe, several at a time where their weights can be stacked."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leakaudit.errors import InputError
from leakaudit.models import records
from leakaudit.models.predictor import Predictor
from leakaudit.models.trainer import Trainer
from leakaudit.shadows.candidates import Candidates
from leakaudit.shadows.observation import Observation
from leakaudit.shadows.recipes import FunctionRecipe, Shadow

STACK = 16


class TorchFleet(FunctionRecipe):
    def __init__(
        self,
        candidates: Candidates,
        trainer: Trainer,
        classes: NDArray[Any] | None,
        target: Any,
        fleets: bool,
    ) -> None:
        if candidates.weights is not None:
            raise InputError("A TorchRecipe takes no sample weights. Give your own train function.")
        super().__init__(candidates, trainer, classes, target)
        recipe = trainer.source
        self.stays_here = recipe.place.type != "cpu"
        self.batch = (
            STACK if fleets and recipe.stacks(records.take(candidates.X, np.arange(2))) else 1
        )
        self.description = "your torch recipe, " + (
            "as a fleet" if self.batch > 1 else "one by one"
        )

    def identity(self) -> object:
        return super().identity(), self.batch, self.trainer.source.place.type

    def fit(self, shadow: Shadow) -> Predictor:
        return self._fit_all([shadow])[0]

    def train(self, shadows: Sequence[Shadow]) -> list[Observation]:
        return [self.candidates.observe(model) for model in self._fit_all(shadows)]

    def _fit_all(self, shadows: Sequence[Shadow]) -> list[Predictor]:
        candidates = self.candidates
        y = candidates.y if self._classes is None else candidates.labels
        # The module has no output for a label that only non-members have.
        learnable = np.ones(len(y), bool) if self._classes is None else y < len(self._classes)
        rows = [shadow.rows[learnable[shadow.rows]] for shadow in shadows]
        seeds = [shadow.seed for shadow in shadows]
        modules = self.trainer.fit_many(candidates.X, np.where(learnable, y, 0), rows, seeds)
        return [self.read(module, own) for module, own in zip(modules, rows, strict=True)]
