"""A hash of an object's content, including any of the user's own code that it refers to.

Pickle names functions and classes without looking inside, so an edited helper would keep
its hash. Here the user's code is hashed by value, and installed code by name and version.
"""

import site
import sys
import sysconfig
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

from joblib.hashing import NumpyHasher

_INSTALLED = (sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages())
_BOOKKEEPING = {"__dict__", "__weakref__", "__doc__", "_abc_impl", "__slotnames__"}


def fingerprint(value: object) -> str:
    return str(_CodeHasher(hash_name="sha256").hash(value))


def _is_users(module_name: str | None) -> bool:
    if str(module_name).partition(".")[0] == "leakaudit":
        return False
    module = sys.modules.get(module_name or "")
    if module is None or module_name == "__main__":
        return True
    file = getattr(module, "__file__", None)
    return bool(file) and not str(file).startswith(_INSTALLED)


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _reached(namespace: dict[str, Any], names: set[str], seen: tuple[str, ...] = ()) -> list[Any]:
    """The values that code using `names` can reach, through the user's own modules too."""
    values = []
    for name in sorted(names & namespace.keys()):
        value = namespace[name]
        if isinstance(value, ModuleType) and _is_users(value.__name__) and name not in seen:
            value = _reached(vars(value), names, (*seen, name))
        values.append((name, value))
    return values


class _CodeHasher(NumpyHasher):  # type: ignore[misc]
    def __init__(self, hash_name: str) -> None:
        super().__init__(hash_name=hash_name)
        self._expanded: set[object] = set()

    def save(self, value: Any) -> None:
        if isinstance(value, CodeType):
            value = ("code", value.co_code, value.co_consts, value.co_names)
        elif isinstance(value, FunctionType | type | ModuleType):
            value = self._describe(value)
        elif isinstance(value, staticmethod | classmethod):
            value = (value.__func__,)
        elif isinstance(value, property):
            value = (value.fget, value.fset)
        elif callable(value) and "__wrapped__" in getattr(value, "__dict__", ()):
            value = (type(value), value.__wrapped__)
        elif isinstance(value, frozenset):
            value = sorted(map(repr, value))
        super().save(value)

    def save_reduce(self, function: Any, arguments: Any, *state: Any, obj: Any = None) -> None:
        # Nothing is unpickled, so classes needn't be importable, as pickle would demand.
        if obj is not None:
            self.memoize(obj)
        rest = [list(part) if isinstance(part, Iterator) else part for part in state]
        self.save((function, arguments, rest))

    def _describe(self, value: FunctionType | type | ModuleType) -> tuple[Any, ...]:
        module = value.__name__ if isinstance(value, ModuleType) else value.__module__
        package = sys.modules.get(str(module).partition(".")[0])
        name = (
            module,
            getattr(value, "__qualname__", ""),
            str(getattr(package, "__version__", "")),
        )
        if isinstance(value, ModuleType) or value in self._expanded:
            return name
        self._expanded.add(value)
        if isinstance(value, type):
            if not _is_users(module):
                return name
            return (
                name,
                value.__bases__,
                {k: v for k, v in vars(value).items() if k not in _BOOKKEEPING},
            )
        # A library's decorator may hold the user's function in its closure.
        cells = [cell.cell_contents for cell in value.__closure__ or ()]
        if not _is_users(value.__globals__.get("__name__")):
            return name, cells
        names = set(_names(value.__code__))
        imported = {name: sys.modules[name] for name in names if name in sys.modules}
        captured = dict(zip(value.__code__.co_freevars, cells, strict=True))
        reached = _reached(imported | value.__globals__ | captured, names | set(captured))
        return value.__code__, value.__defaults__, value.__kwdefaults__, reached
