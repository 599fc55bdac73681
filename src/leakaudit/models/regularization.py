"""Ways to make each family of model fit individuals less closely."""

import copy
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from sklearn.base import clone
from sklearn.pipeline import Pipeline

from leakaudit.models.boosters import library_of
from leakaudit.models.outputs import final_step, is_a
from leakaudit.models.trainer import Trainer


def variants_of(trainer: Trainer) -> dict[str, Any]:
    """Return more regularized versions of an estimator or torch recipe, by changed setting."""
    vary = _recipe_variants if trainer.kind == "torch" else _estimator_variants
    return dict(vary(trainer.source))


def _times(*factors: float, unset: float = 0) -> Callable[[Any], list[Any]]:
    def values(now: Any) -> list[Any]:
        now = now or unset
        scaled = [now * factor for factor in factors] if 0 < now < 1e9 else []
        return [max(1, round(v)) if isinstance(now, int) else float(f"{v:.3g}") for v in scaled]

    return values


def _above(*limits: float) -> Callable[[Any], list[Any]]:
    return lambda now: [limit for limit in limits if limit > (now or 0)]


def _below(*limits: int) -> Callable[[Any], list[Any]]:
    return lambda now: [limit for limit in limits if now in (None, 0, -1) or limit < now]


def _settings(learner: Any) -> dict[str, Callable[[Any], list[Any]]]:
    """Map each setting to a function from its present value to the values to try."""
    library, fewer = library_of(learner), _times(0.3, unset=100)
    if library == "lightgbm":
        leaves = _times(4, 12, unset=20)
        return {"min_child_samples": leaves, "max_depth": _below(4, 2), "n_estimators": fewer}
    if library == "xgboost":
        leaves = _above(5, 20)
        return {"min_child_weight": leaves, "max_depth": _below(4, 2), "n_estimators": fewer}
    if library == "catboost":
        depth = "max_depth" if "max_depth" in learner.get_params() else "depth"
        return {depth: _below(4, 2), "iterations": fewer}
    if is_a(learner, "BaseHistGradientBoosting"):
        return {"min_samples_leaf": _times(4, 12), "max_depth": _below(4, 2), "max_iter": fewer}
    if is_a(learner, "BaseGradientBoosting"):
        return {"min_samples_leaf": _above(30), "max_depth": _below(2), "n_estimators": fewer}
    if is_a(learner, "BaseForest", "BaseDecisionTree"):
        return {"min_samples_leaf": _above(3, 6, 12, 25, 75), "max_depth": _below(8)}
    if is_a(learner, "BaseMultilayerPerceptron"):
        return {"alpha": _above(0.1, 1.0, 5.0), "early_stopping": lambda now: [True] * (not now)}
    usual = {"C": _times(0.1, 0.01, 0.001), "alpha": _times(10, 100), "n_neighbors": _times(3, 10)}
    numbers = {k for k, v in learner.get_params(deep=False).items() if isinstance(v, int | float)}
    # A logistic model refuses alpha once C is set.
    numbers -= {"alpha"} if "C" in numbers else set()
    return {name: values for name, values in usual.items() if name in numbers}


def with_final_step(model: Any, step: Any) -> Any:
    if not isinstance(model, Pipeline):
        return step
    (name, last), changed = model.steps[-1], copy.copy(model)
    changed.steps = [*model.steps[:-1], (name, with_final_step(last, step))]
    return changed


def _estimator_variants(model: Any) -> Iterator[tuple[str, Any]]:
    learner = final_step(model)
    for name, values in _settings(learner).items():
        now = learner.get_params().get(name)
        for value in values(float(now) if name in ("C", "alpha") else now):
            changed = clone(learner).set_params(**{name: value})
            yield f"{name}={value}", with_final_step(model, changed)


def _recipe_variants(recipe: Any) -> Iterator[tuple[str, Any]]:
    for decay in (0.001, 0.01):
        optimizer = partial(_with_decay, recipe.optimizer, decay)
        yield f"weight_decay={decay}", replace(recipe, optimizer=optimizer)
    for epochs in sorted({recipe.epochs // 3, recipe.epochs // 10} - {0}, reverse=True):
        yield f"epochs={epochs}", replace(recipe, epochs=epochs)


def _with_decay(make: Callable[..., Any], decay: float, parameters: Any) -> Any:
    optimizer = make(parameters)
    for group in optimizer.param_groups:
        group["weight_decay"] = max(decay, group.get("weight_decay", 0))
    return optimizer
