"""How to train a model like the target: rows and a seed in, a model out."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leakaudit.errors import InputError
from leakaudit.models import records
from leakaudit.models.adapters import Adapter, Function
from leakaudit.models.hardening.editor import Hardening
from leakaudit.models.hardening.rewriting import hardened
from leakaudit.models.predictor import Predictor, adapted
from leakaudit.models.trainer import Trainer
from leakaudit.shadows.candidates import Candidates
from leakaudit.shadows.observation import Observation

STACK = 16


@dataclass(frozen=True)
class Shadow:
    """One model to train. A thin one is a cheaper, noisier version, such as a smaller forest."""

    number: int
    mask: NDArray[np.bool_]
    seed: int
    thin: bool = False

    @property
    def rows(self) -> NDArray[np.intp]:
        # The rows are shuffled, because some learners are sensitive to their order.
        return np.random.default_rng(self.seed).permutation(np.flatnonzero(self.mask))


class Recipe(ABC):
    """Trains `batch` shadows at a time, and several batches in threads if it is `threaded`.

    `stays_here` keeps it in this process, as for a recipe that fills an accelerator by itself.
    """

    description: str
    batch = 1
    threaded = False
    stays_here = False
    can_thin = False

    def __init__(self, candidates: Candidates) -> None:
        self.candidates = candidates

    @abstractmethod
    def identity(self) -> object:
        """Return whatever decides a shadow's outputs besides its rows and seed, for the cache."""

    @abstractmethod
    def fit(self, shadow: Shadow) -> Predictor: ...

    def prepare(self) -> None:  # noqa: B027
        """Do the work that all shadows share. It is skipped if every shadow is cached."""

    def train(self, shadows: Sequence[Shadow]) -> list[Observation]:
        return [self.candidates.observe(self.model(shadow)) for shadow in shadows]

    def model(self, shadow: Shadow) -> Predictor:
        if self.sees_one_class(shadow):
            # Most learners refuse a single class, and the rest predict it.
            label = self.candidates.y[shadow.mask][:1]
            return Predictor(Function(partial(_always, label), tensors=False), label, "labels")
        return self.fit(shadow)

    def sees_one_class(self, shadow: Shadow) -> bool:
        return not self.candidates.regression and not np.ptp(self.candidates.labels[shadow.mask])

    def weights(self, rows: NDArray[np.intp]) -> NDArray[np.float64] | None:
        return None if self.candidates.weights is None else self.candidates.weights[rows]


def _always(label: NDArray[Any], X: Any) -> NDArray[Any]:
    return np.repeat(label, X.shape[0])


class HardenedRecipe(Recipe):
    """Each shadow is hardened as the target was, with noise of its own."""

    def __init__(self, plain: Recipe, hardening: Hardening) -> None:
        super().__init__(plain.candidates)
        self._plain, self._hardening, self.threaded = plain, hardening, plain.threaded
        self.description = f"{plain.description}, each hardened"

    def identity(self) -> object:
        return self._plain.identity(), self._hardening.stamp

    def fit(self, shadow: Shadow) -> Predictor:
        plain, X = self._plain.fit(shadow), records.take(self.candidates.X, shadow.rows)
        model = hardened(plain.model, X, self._hardening, np.random.default_rng([shadow.seed, 1]))
        return replace(plain, model=adapted(model))


class FunctionRecipe(Recipe):
    """Calls the user's `train(X, y, seed)`. `target` holds the target model's outputs."""

    description = "your train function, one by one"

    def __init__(
        self,
        candidates: Candidates,
        trainer: Trainer,
        classes: NDArray[Any] | None,
        target: Any = None,
    ) -> None:
        super().__init__(candidates)
        self.trainer, self._classes, self._target = trainer, classes, target

    def identity(self) -> object:
        # The function may read settings from a file. If those changed, so has the target.
        return self.trainer.source, self._target

    def fit(self, shadow: Shadow) -> Predictor:
        rows, candidates = shadow.rows, self.candidates
        X, y = records.take(candidates.X, rows), candidates.y[rows]
        model = self.trainer.fit(X, y, shadow.seed, self.weights(rows), candidates.tensors)
        return self.read(model, rows)

    def read(self, model: Any, rows: NDArray[np.intp]) -> Predictor:
        """Wrap a model that was trained on `rows`."""
        if model is None:
            raise TypeError("train must return the fitted model, not None.")
        model = adapted(model, self.candidates.tensors)
        is_adapter = isinstance(model, Adapter)
        kind: Any = "values" if is_adapter and self.candidates.regression else None
        return Predictor.of(model, self.candidates.X, self.candidates.y[rows], kind, self._classes)


class TorchFleet(FunctionRecipe):
    """Trains a `TorchRecipe`, several shadows at a time if their weights can be stacked."""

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
        stacks = fleets and recipe.stacks(records.take(candidates.X, np.arange(2)))
        self.batch = STACK if stacks else 1
        self.description = "your torch recipe, " + ("as a fleet" if stacks else "one by one")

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
