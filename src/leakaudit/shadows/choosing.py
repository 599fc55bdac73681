"""The fastest way to turn a trainer into shadows."""

from dataclasses import replace
from typing import Any

from numpy.typing import NDArray

from leakaudit.models.trainer import Trainer
from leakaudit.shadows.candidates import Candidates
from leakaudit.shadows.clones import clone_recipe
from leakaudit.shadows.recipes import FunctionRecipe, HardenedRecipe, Recipe, TorchFleet


def recipe_for(
    candidates: Candidates,
    trainer: Trainer,
    classes: NDArray[Any] | None,
    fleets: bool,
    outputs: Any = None,
) -> Recipe:
    """Choose how to train the shadows. `classes` and `outputs` are those of the target."""
    if trainer.hardening:
        plain = recipe_for(candidates, replace(trainer, hardening=None), classes, False, outputs)
        return HardenedRecipe(plain, trainer.hardening)
    if trainer.kind == "estimator":
        return clone_recipe(candidates, trainer.source, fleets=fleets)
    if trainer.kind == "torch":
        return TorchFleet(candidates, trainer, classes, outputs, fleets)
    return FunctionRecipe(candidates, trainer, classes, outputs)
