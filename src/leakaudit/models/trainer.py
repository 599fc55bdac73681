"""How to train a model like the target, whatever form the user gave that in."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from leakaudit.errors import InputError
from leakaudit.models import records
from leakaudit.models.boosters import fit_options
from leakaudit.models.cloning import blank_copy, seeded
from leakaudit.models.hardening.editor import Hardening
from leakaudit.models.hardening.rewriting import hardening_of
from leakaudit.models.outputs import final_step
from leakaudit.models.predictor import Predictor


@dataclass(frozen=True)
class Trainer:
    """`source` is an estimator to clone, a `TorchRecipe`, or a function `train(X, y, seed)`.

    `epsilon` is the differential privacy that it claims. An estimator's own `epsilon` is a
    setting of its loss or solver, and no such claim. Shadows get the target's `hardening`.
    """

    source: Any
    kind: Literal["estimator", "torch", "function"]
    epsilon: float | None = None
    hardening: Hardening | None = None

    @classmethod
    def of(cls, train: Any, name: str = "train") -> "Trainer":
        """Recognize what `train` is. Error messages refer to it as `name`."""
        if isinstance(train, Trainer):
            return train
        is_estimator = hasattr(train, "get_params")
        if is_estimator and not isinstance(train, type):
            return cls(train, "estimator")
        if is_estimator or not callable(train) or hasattr(train, "state_dict"):
            raise InputError(
                f"{name} is not a function. Give train(X, y, seed) that returns a fitted model, a"
                " TorchRecipe, or an estimator to clone."
            )
        kind: Any = "torch" if hasattr(train, "train_many") else "function"
        return cls(train, kind, getattr(train, "epsilon", None))

    @classmethod
    def for_model(cls, train: Any, target: Predictor) -> "Trainer | None":
        """Use `train` if it was given, and otherwise the model's own recipe if it has one."""
        if train is None:
            train = target.model if target.is_estimator else target.model.train
        if train is None:
            return None
        return replace(cls.of(train), hardening=hardening_of(target.model))

    def fit(
        self, X: Any, y: NDArray[Any], seed: int | None, weights: Any = None, tensors: bool = False
    ) -> Any:
        """Train a new model. `tensors` is whether a function expects its records as tensors."""
        options = {} if weights is None else {"sample_weight": weights}
        if self.kind == "estimator":
            blank = seeded(blank_copy(self.source), seed or 0)
            return fit_like(blank, X, y, like=self.source, **options)
        data = map(records.as_tensor, (X, y)) if tensors else (X, y)
        return self.source(*data, seed, **options)

    def fit_many(
        self,
        X: Any,
        y: NDArray[Any],
        rows: Sequence[NDArray[np.intp]],
        seeds: Sequence[int],
        tensors: bool = False,
    ) -> list[Any]:
        """Train a model for each set of rows, all at once where the recipe allows."""
        if self.kind == "torch":
            return list(self.source.train_many(X, y, rows, seeds))
        pairs = zip(rows, seeds, strict=True)
        return [self.fit(records.take(X, own), y[own], seed, None, tensors) for own, seed in pairs]


def trainer_problems(name: str, train: Any) -> Iterator[str]:
    try:
        if train is not None:
            Trainer.of(train, name)
    except InputError as problem:
        yield str(problem)


def fit_like(model: Any, X: Any, y: Any, like: Any, **options: Any) -> Any:
    """Fit with the same `fit` options as the fitted model `like`, which a clone doesn't keep."""
    options |= fit_options(final_step(like))
    step, prefix = model, ""
    while hasattr(step, "steps"):
        name, step = step.steps[-1]
        prefix += f"{name}__"
    return model.fit(X, y, **{prefix + name: value for name, value in options.items()})
