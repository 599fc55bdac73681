"""Walking through the estimators nested in a fitted model."""

from collections.abc import Iterator
from typing import Any

import numpy as np

TREE_MODULES = (
    "sklearn.tree",
    "sklearn.ensemble._hist_gradient_boosting",
    "lightgbm",
    "xgboost",
    "catboost",
)


def parts(model: Any) -> Iterator[Any]:
    """Every object that `model` holds, at any depth, and the model itself, each once."""
    waiting, seen = [model], set()
    while waiting:
        part = waiting.pop()
        if isinstance(part, str | bytes | int | float | np.generic) or id(part) in seen:
            continue
        seen.add(id(part))
        yield part
        if isinstance(part, np.ndarray):
            waiting.extend(part.flat if part.dtype == object else ())
        elif isinstance(part, list | tuple | set):
            waiting.extend(part)
        elif not isinstance(part, type):
            waiting.extend(part.values() if isinstance(part, dict) else ())
            waiting.extend(getattr(part, "__dict__", {}).values())


def family_of(model: Any) -> str:
    """Name the kind of model, as far as advice on overfitting differs between kinds."""
    names = " ".join(type(part).__module__ + type(part).__name__ for part in parts(model)).lower()
    families = {
        "boosting": ("boost", "lightgbm"),
        "trees": ("sklearn.tree",),
        "network": ("torch", "neural_network"),
        "linear": ("sklearn.linear_model",),
    }
    return next(
        (name for name, words in families.items() if any(w in names for w in words)), "other"
    )


def is_made_of_trees(model: Any) -> bool:
    return any(type(part).__module__.startswith(TREE_MODULES) for part in parts(model))
