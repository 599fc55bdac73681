"""Libraries that only some audits need."""

from importlib import import_module
from typing import Any

from leakaudit.errors import InputError


def require(module: str, extra: str) -> Any:
    """The module, or an error that says how to install it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as problem:
        raise InputError(
            f"This needs {problem.name}, which is not installed. Install leakaudit[{extra}]: in"
            f" a clone, pip install '.[{extra}]'"
        ) from None
