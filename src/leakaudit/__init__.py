"""Find out what a model or table reveals about the people in it."""

import lazy_loader as _lazy

from leakaudit.extras import require as _require

# The names in __init__.pyi load on first use, so `leakaudit --help` doesn't wait for scikit-learn.
_load, __dir__, _names = _lazy.attach_stub(__name__, __file__)
_NEED_TORCH = {"PrivateRecipe", "SISARecipe", "TorchRecipe", "audit_reconstruction", "with_dropout"}
__all__ = [name for name in _names if name not in _NEED_TORCH]


def __getattr__(name: str) -> object:
    if name in _NEED_TORCH:
        _require("torch", "torch")
    return _load(name)
