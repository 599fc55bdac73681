"""Every way to forget, as `unlearn(model, forgotten, retained, seed)` that returns a new model."""

import copy
import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Any, ClassVar, TypeVar

import numpy as np

from leakaudit.core import inputs
from leakaudit.core.inputs import Labelled
from leakaudit.errors import InputError, listing
from leakaudit.models import linear_pipelines, refitting
from leakaudit.models.predictor import estimator_classes
from leakaudit.models.trainer import Trainer
from leakaudit.models.unwrapping import unwrapped
from leakaudit.unlearning import guarantees
from leakaudit.unlearning.newton.objective import linear_recipe, refitted
from leakaudit.unlearning.overlap import refuse_shared_index, refuse_shared_rows
from leakaudit.unlearning.rows import KeepsRows, marked_by_content, take_without_trace
from leakaudit.unlearning.sisa.replay import own_recipe
from leakaudit.unlearning.sisa.shards import Sharded

Model = TypeVar("Model")


class Procedure(ABC):
    """A way to forget. It leaves the given model unchanged. Each set of rows is `(X, y)`."""

    title: ClassVar[str]

    @abstractmethod
    def __call__(self, model: Any, forgotten: Labelled, retained: Labelled, seed: int = 0) -> Any:
        """Return the model without the `forgotten` rows."""

    def guarantee(self, model: Any) -> str:
        return guarantees.HEURISTIC

    def check(self, model: Any) -> None:  # noqa: B027
        """Refuse a model that it doesn't suit."""


@dataclass(frozen=True)
class Retrain(Procedure):
    """Train anew. `train` is as for `audit_model`, and by default a clone of the model."""

    train: Any = None
    title = "retraining"

    def __call__(self, model: Any, forgotten: Labelled, retained: Labelled, seed: int = 0) -> Any:
        trainer = Trainer.of(own_recipe(model) if self.train is None else self.train)
        X, y = retained
        X = take_without_trace(X, np.arange(len(y)))
        if trainer.kind != "estimator":
            return trainer.fit(X, y, seed)
        guarantees.refuse_frozen(trainer.source)
        return refitting.fit_clone(trainer.source, X, y)

    def guarantee(self, model: Any) -> str:
        return guarantees.unless_frozen("Exact: the new model never saw the rows.", model)


@dataclass(frozen=True)
class OwnForget(Procedure):
    """The `forget` of a `SISA`, `SISAModule` or `CertifiedLinear`, on a copy.

    With `any_copy`, a row may stand for an equal one that was given another id.
    """

    any_copy: bool = False
    title = "the model's own forget"

    def __call__(self, model: Any, forgotten: Labelled, retained: Labelled, seed: int = 0) -> Any:
        self.check(model)
        any_copy = self.any_copy or not model.has_ids
        marked = marked_by_content(model.kept_rows(), *forgotten, any_copy)
        # Shards never change, so a copy can share them.
        shared = {id(model.ensemble_): model.ensemble_} if isinstance(model, Sharded) else {}
        model = copy.deepcopy(model, shared)
        model.remove(marked)
        return model

    def guarantee(self, model: Any) -> str:
        return model.guarantee if isinstance(model, KeepsRows) else guarantees.HEURISTIC

    def check(self, model: Any) -> None:
        if not isinstance(model, KeepsRows):
            raise InputError(
                f"A {type(model).__name__} keeps no shards or certificate. Train it as a SISA or"
                " CertifiedLinear model first, or choose another method."
            )


@dataclass(frozen=True)
class Newton(Procedure):
    """A Newton step for a fitted linear or logistic model. Its preprocessing is fitted again."""

    steps: int = 1
    title = "a Newton step"

    def __post_init__(self) -> None:
        _refuse_unless_positive(Integral, steps=self.steps)

    def __call__(self, model: Any, forgotten: Labelled, retained: Labelled, seed: int = 0) -> Any:
        self.check(model)
        model, (X, y) = unwrapped(model, has_file=False), retained
        fresh, objective = refitted(model, take_without_trace(X, np.arange(len(y))), y)
        coefficients = objective.step_from(linear_pipelines.logits_of(model, X, objective.classes))
        for _ in range(self.steps - 1):
            coefficients = objective.step(coefficients)
        linear_pipelines.set_coefficients(fresh, coefficients)
        return fresh

    def converged(self, model: Any, retained: Labelled) -> Any:
        """Fit to the exact optimum that the steps aim at. A solver stops a little short of it."""
        fresh, objective = refitted(unwrapped(model, has_file=False), *retained)
        linear_pipelines.set_coefficients(fresh, objective.minimum())
        return fresh

    def guarantee(self, model: Any) -> str:
        if linear_recipe(unwrapped(model, has_file=False)).squared_loss:
            return guarantees.EXACT_STEP
        return "None: it is close to retraining, but a certificate needs CertifiedLinear's noise."

    def check(self, model: Any) -> None:
        linear_recipe(unwrapped(model, has_file=False))
        guarantees.refuse_frozen(model)


class _ForTorch(Procedure):
    def check(self, model: Any) -> None:
        if not refitting.is_module(model):
            raise InputError(
                f"{self.title.capitalize()} needs a torch module, not a {type(model).__name__}."
                " Give one, or choose another method."
            )
        if isinstance(model, KeepsRows):
            raise InputError("A SISA model would keep the rows. Forget with its own method.")


@dataclass(frozen=True)
class GradientAscent(_ForTorch):
    """Raise the forgotten rows' loss. Each step moves the weights by `learning_rate`."""

    steps: int = 10
    learning_rate: float = 0.01
    loss: Any = None
    title = "gradient ascent"

    def __post_init__(self) -> None:
        _refuse_unless_positive(Integral, steps=self.steps)
        _refuse_unless_positive(Real, learning_rate=self.learning_rate)

    def __call__(self, model: Any, forgotten: Labelled, retained: Labelled, seed: int = 0) -> Any:
        self.check(model)
        from leakaudit.models.pytorch.gradients import ascended, with_class_indices

        rows = with_class_indices(model, forgotten, retained[1])
        return ascended(model, rows, self.steps, self.learning_rate, self.loss)


@dataclass(frozen=True)
class FineTune(_ForTorch):
    """Train on the retained rows with Adam, in the hope that the others fade."""

    epochs: int = 2
    learning_rate: float = 0.001
    batch_size: int = 128
    loss: Any = None
    title = "fine-tuning"

    def __post_init__(self) -> None:
        _refuse_unless_positive(Integral, epochs=self.epochs, batch_size=self.batch_size)
        _refuse_unless_positive(Real, learning_rate=self.learning_rate)

    def __call__(self, model: Any, forgotten: Labelled, retained: Labelled, seed: int = 0) -> Any:
        self.check(model)
        from leakaudit.models.pytorch.gradients import fine_tuned, with_class_indices

        rows = with_class_indices(model, retained, forgotten[1])
        return fine_tuned(
            model, rows, self.epochs, self.learning_rate, self.batch_size, self.loss, seed
        )


METHODS: dict[str, Any] = {
    "retrain": Retrain,
    "sisa": OwnForget,
    "certified": OwnForget,
    "newton": Newton,
    "ascent": GradientAscent,
    "finetune": FineTune,
}


def forget(
    model: Model,
    forgotten: Any,
    retained: Any = None,
    *,
    method: Any = None,
    seed: int = 0,
    **settings: Any,
) -> Model:
    """Return a new model without some of its training rows. `model` is not changed.

    Args:
        model: A fitted estimator or a torch module.
        forgotten: `(X, y)` or a torch Dataset: the rows to forget.
        retained: All of its other training rows. A SISA or certified model has them already.
        method: "retrain", "sisa", "certified", "newton", "ascent" or "finetune"; a `Procedure`;
            or your own `unlearn(model, forgotten, retained, seed)`. By default an exact or
            certified one: the model's own, or else retraining.
        seed: For the methods that make random choices.
        settings: Those of the named method, such as `train` or `steps`.
    """
    if method is None:
        method = "sisa" if isinstance(model, KeepsRows) else "retrain"
    unlearn = procedure(method, **settings)
    if retained is None and not isinstance(unlearn, OwnForget):
        raise InputError("This method needs the retained rows. Give all the other training rows.")
    given = zip((forgotten, retained), ("forgotten rows", "retained rows"), strict=True)
    sets = [inputs.unpack(*pair) for pair in given if pair[0] is not None]
    if refitting.is_estimator(model):
        for part in sets:
            inputs.check_labels(part, estimator_classes(model), were_trained_on=True)
    rows = inputs.model_inputs(model, sets)
    if len(rows) > 1:
        refuse_shared_index(sets[0].X, sets[1].X)
        refuse_shared_rows(*rows)
    own = model if isinstance(unlearn, Procedure) else copy.deepcopy(model)
    result: Model | None = unlearn(own, rows[0], rows[-1], seed)
    return own if result is None else result


def procedure(method: Any, **settings: Any) -> Any:
    if not isinstance(method, str):
        if isinstance(method, type) or not callable(method) or settings:
            raise InputError(
                f"The method is not understood. Give one of {listing(METHODS)}, with any settings,"
                " or a function unlearn(model, forgotten, retained, seed), with none."
            )
        return method
    if method not in METHODS:
        raise InputError(f"There is no method {method!r}. Choose from {listing(METHODS)}.")
    valid = [setting.name for setting in fields(METHODS[method])]
    if unknown := sorted(set(settings) - set(valid)):
        raise InputError(
            f"The method {method!r} has no setting {listing(unknown)}. It has"
            f" {listing(valid) or 'none'}."
        )
    return METHODS[method](**settings)


def _refuse_unless_positive(kind: Any, **settings: object) -> None:
    for name, value in settings.items():
        if not (isinstance(value, kind) and 0 < float(value) < math.inf):
            whole = "" if kind is Real else "whole "
            raise InputError(f"{name} is {value!r}. Give a {whole}number above 0.")
