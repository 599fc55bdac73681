"""Every way to forget, as `unlearn(model, forgotten, retained, seed)` that returns a new model."""

import copy
import math
import sys
from abc import ABC, abstractmethod
from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
from sklearn.base import clone

from leakaudit.core import inputs
from leakaudit.core.inputs import Labelled
from leakaudit.errors import InputError, listing
from leakaudit.models import records
from leakaudit.models.outputs import is_a, steps_of
from leakaudit.models.predictor import estimator_classes
from leakaudit.models.trainer import fit_like
from leakaudit.models.unwrapping import unwrapped
from leakaudit.unlearning.newton import pipelines
from leakaudit.unlearning.newton.objective import linear_recipe
from leakaudit.unlearning.rows import content_hashes, marked_by_content, only
from leakaudit.unlearning.sisa.replay import ensemble_of

NO_GUARANTEE = "None: this is a heuristic, and the rows may still be recoverable. Audit the result."


class Procedure(ABC):
    """The model that it is given is not changed. Each set of rows is `(X, y)`."""

    title: ClassVar[str]

    @abstractmethod
    def __call__(self, model: Any, forgotten: Labelled, retained: Labelled, seed: int = 0) -> Any:
        """The model without the `forgotten` rows."""

    def guarantee(self, model: Any) -> str:
        return NO_GUARANTEE

    def check(self, model: Any) -> None:  # noqa: B027
        """Refuse a model that it doesn't suit."""


@dataclass(frozen=True)
class Retrain(Procedure):
    """The reference. `train` is as for `audit_model`; by default, a clone of the model."""

    train: Any = None
    title = "retraining"

    def __call__(self, model: Any, forgotten: Labelled, retained: Labelled, seed: int = 0) -> Any:
        train, (X, y) = own_training(model) if self.train is None else self.train, retained
        X = only(X, np.arange(len(y)))
        if not hasattr(train, "get_params"):
            return train(X, y, seed)
        if is_a(steps_of(train)[-1], "FrozenEstimator"):
            raise InputError("The model is frozen, so a clone would keep the rows. Give train.")
        return fit_like(clone(train), X, y, like=train)

    def guarantee(self, model: Any) -> str:
        return "Exact: the new model never saw the rows."


@dataclass(frozen=True)
class OwnForget(Procedure):
    """The `forget` of a `SISA`, `SISAModule` or `CertifiedLinear`, on a copy.

    With `any_copy`, a row may stand for an equal one that was given another id.
    """

    any_copy: bool = False
    title = "the model's own forget"

    def __call__(self, model: Any, forgotten: Labelled, retained: Labelled, seed: int = 0) -> Any:
        self.check(model)
        marked = marked_by_content(
            model.kept_rows(), *forgotten, self.any_copy or not model.has_ids
        )
        # Shards never change, so a copy can share them.
        shards = ensemble_of(model)
        model = copy.deepcopy(model, {} if shards is None else {id(shards): shards})
        model.remove(marked)
        return model

    def guarantee(self, model: Any) -> str:
        return str(getattr(model, "guarantee", NO_GUARANTEE))

    def check(self, model: Any) -> None:
        if not can_forget(model):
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
        _refuse_unless_positive(self, "steps")

    def __call__(self, model: Any, forgotten: Labelled, retained: Labelled, seed: int = 0) -> Any:
        self.check(model)
        model, (X, y) = unwrapped(model, has_file=False), retained
        fresh, objective = pipelines.refitted(model, only(X, np.arange(len(y))), y)
        coefficients = objective.step_from(pipelines.logits_of(model, X, objective.classes))
        for _ in range(self.steps - 1):
            coefficients = objective.step(coefficients)
        pipelines.set_coefficients(fresh, coefficients)
        return fresh

    def converged(self, model: Any, retained: Labelled) -> Any:
        """The optimum that the steps aim at, of which a solver's fit stops a little short."""
        fresh, objective = pipelines.refitted(unwrapped(model, has_file=False), *retained)
        pipelines.set_coefficients(fresh, objective.minimum())
        return fresh

    def guarantee(self, model: Any) -> str:
        if linear_recipe(steps_of(unwrapped(model, has_file=False))[-1], None).squared_loss:
            return "Exact: with a squared loss, the Newton step equals retraining."
        return "None: it is close to retraining, but a certificate needs CertifiedLinear's noise."

    def check(self, model: Any) -> None:
        linear_recipe(steps_of(unwrapped(model, has_file=False))[-1], None)


class _ForTorch(Procedure):
    def check(self, model: Any) -> None:
        if not ("torch" in sys.modules and isinstance(model, sys.modules["torch"].nn.Module)):
            raise InputError(
                f"{self.title.capitalize()} needs a torch module, not a {type(model).__name__}."
                " Give one, or choose another method."
            )
        if can_forget(model):
            raise InputError("A SISA model would keep the rows. Forget with its own method.")


@dataclass(frozen=True)
class GradientAscent(_ForTorch):
    """Raises the forgotten rows' loss. Each step moves the weights by `learning_rate`."""

    steps: int = 10
    learning_rate: float = 0.01
    loss: Any = None
    title = "gradient ascent"

    def __post_init__(self) -> None:
        _refuse_unless_positive(self, "steps", "learning_rate")

    def __call__(self, model: Any, forgotten: Labelled, retained: Labelled, seed: int = 0) -> Any:
        self.check(model)
        from leakaudit.unlearning.gradients import ascended, numbered

        rows = numbered(model, forgotten, retained[1])
        return ascended(model, rows, self.steps, self.learning_rate, self.loss)


@dataclass(frozen=True)
class FineTune(_ForTorch):
    """Trains on the retained rows with Adam, in the hope that the others fade."""

    epochs: int = 2
    learning_rate: float = 0.001
    batch_size: int = 128
    loss: Any = None
    title = "fine-tuning"

    def __post_init__(self) -> None:
        _refuse_unless_positive(self, "epochs", "learning_rate", "batch_size")

    def __call__(self, model: Any, forgotten: Labelled, retained: Labelled, seed: int = 0) -> Any:
        self.check(model)
        from leakaudit.unlearning.gradients import fine_tuned, numbered

        rows, settings = numbered(model, retained, forgotten[1]), (self.batch_size, self.loss, seed)
        return fine_tuned(model, rows, self.epochs, self.learning_rate, *settings)


METHODS: dict[str, Any] = {
    "retrain": Retrain,
    "sisa": OwnForget,
    "certified": OwnForget,
    "newton": Newton,
    "ascent": GradientAscent,
    "finetune": FineTune,
}


def forget(
    model: Any,
    forgotten: Any,
    retained: Any = None,
    *,
    method: Any = None,
    seed: int = 0,
    **settings: Any,
) -> Any:
    """A new model without some of its training rows. `model` is not changed.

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
        method = "sisa" if can_forget(model) else "retrain"
    unlearn = procedure(method, **settings)
    if retained is None and not isinstance(unlearn, OwnForget):
        raise InputError("This method needs the retained rows. Give all the other training rows.")
    given = zip((forgotten, retained), ("forgotten rows", "retained rows"), strict=True)
    sets = [inputs.unpack(*pair) for pair in given if pair[0] is not None]
    if hasattr(model, "get_params"):
        for part in sets:
            inputs.check_labels(part, estimator_classes(model), were_trained_on=True)
    rows = inputs.model_inputs(model, sets)
    if len(rows) > 1:
        _refuse_kept_rows(*rows)
    own = model if isinstance(unlearn, Procedure) else copy.deepcopy(model)
    result = unlearn(own, rows[0], rows[-1], seed)
    return own if result is None else result


def procedure(method: Any, **settings: Any) -> Any:
    if not isinstance(method, str):
        if isinstance(method, type) or not callable(method) or settings:
            raise InputError(
                f"Give one of {listing(METHODS)} with its settings, or else by itself a function"
                " unlearn(model, forgotten, retained, seed) that returns the new model."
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


def can_forget(model: Any) -> bool:
    return hasattr(model, "kept_rows")


def own_training(model: Any) -> Any:
    """An estimator to clone, or a SISA module's recipe."""
    if hasattr(model, "get_params"):
        return model
    if can_forget(model):
        return model.recipe
    raise InputError(
        f"A {type(model).__name__} doesn't say how it was trained. Give train(X, y, seed) or a"
        " TorchRecipe as train, or with --train."
    )


def _refuse_kept_rows(forgotten: Labelled, retained: Labelled) -> None:
    """Different people can have equal rows, but not in a table whose other rows all differ."""
    X, y = records.stack(forgotten[0], retained[0]), np.concatenate([forgotten[1], retained[1]])
    gone, kept = np.split(content_hashes(X, y), [len(forgotten[1])])
    if np.isin(gone, kept).all() and len(np.unique(kept)) > 0.99 * len(kept):
        raise InputError(
            "Every row to forget is also among the retained rows, so the model would keep them."
            " Take them, and any copies, out of the retained rows."
        )


def _refuse_unless_positive(settings: object, *names: str) -> None:
    for name in names:
        value, kind = getattr(settings, name), Real if name == "learning_rate" else Integral
        if not (isinstance(value, kind) and 0 < float(value) < math.inf):
            whole = "" if kind is Real else "whole "
            raise InputError(f"{name} is {value!r}. Give a {whole}number above 0.")
