"""From the names on a command line to models and functions."""

import pkgutil
import re
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from leakaudit.core.inputs import Labelled
from leakaudit.errors import InputError
from leakaudit.models import records
from leakaudit.models.files import load_model


def holds_only_weights(name: str) -> bool:
    return name.lower().endswith(".safetensors")


def as_flags(options: Iterable[str]) -> str:
    return ", ".join(f"--{option.replace('_', '-')}" for option in options)


def named_model(name: str, trust: bool, **endpoint: Any) -> Any:
    """Load a file, a URL or module:function. `endpoint` holds options for `Endpoint`."""
    given = {option: value for option, value in endpoint.items() if value is not None}
    if "://" in name:
        from leakaudit.models.remote.endpoint import Endpoint

        return Endpoint(name, **given)
    if name.lower().endswith(".onnx") and Path(name).is_file():
        from leakaudit.models.onnx_graph import OnnxModel

        model: Any = OnnxModel(name, given.pop("output", None))
    elif re.fullmatch(r"[\w.]{2,}:[\w.]+", name) and not Path(name).exists():
        model = imported(name)
    elif Path(name).is_dir():
        from leakaudit.unlearning.loading import load

        model = load(name, trust=trust)
    else:
        model = load_model(Path(name), trust=trust)
    if given:
        raise InputError(f"Only an endpoint takes {as_flags(given)}. Give its URL as the model.")
    return model


def module_with_weights(name: str, module: str | None, train: Any, members: Labelled) -> Any:
    from leakaudit.models.pytorch.weights import with_weights

    factory = imported(module)
    if not Path(name).is_file():
        raise InputError(f"There is no file {name}. Give the path of the saved weights.")
    factory = factory or getattr(train, "model", None)
    if factory is not None:
        return with_weights(factory(), Path(name))
    if train is None:
        raise InputError(
            "A safetensors file has weights but no architecture. Give --train module:function, or"
            " --module with a function that makes the module."
        )
    # A short run of the user's own training makes a module of the right shape.
    X, y = members
    one_of_each = np.unique(y, return_index=True)[1][:1000]
    rows = np.union1d(one_of_each, np.arange(min(64, len(y))))
    return with_weights(train(records.take(X, rows), y[rows], 0), Path(name))


def imported(name: str | None) -> Any:
    if name is None:
        return None
    if (folder := str(Path.cwd())) not in sys.path:
        sys.path.append(folder)
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as problem:
        raise InputError(
            f"Can't import {name!r}: {problem}. Write it as module:function."
        ) from None
