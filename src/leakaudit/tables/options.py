"""Checks on what a caller passes, shared by the audits of tables."""

import math
from collections.abc import Collection, Iterable, Mapping
from numbers import Real
from typing import Any

from leakaudit.errors import InputError, listing
from leakaudit.spellings import spelling

Names = str | Iterable[str] | None


def name_list(names: Names) -> list[str]:
    if names is None:
        return []
    several = isinstance(names, Iterable) and not isinstance(names, str)
    return list(dict.fromkeys(map(str, names if several else [names])))


def refuse_overlap(**roles: Collection[str]) -> None:
    seen: dict[str, str] = {}
    for role, names in roles.items():
        for name in names:
            if seen.setdefault(name, role) != role:
                raise InputError(
                    f"The column {name!r} is named under both {seen[name]} and {role}. Give it one"
                    " role."
                )


def by_column(
    option: str, given: Mapping[str, Any] | None, columns: Collection[str]
) -> dict[str, Any]:
    """Check a mapping from columns to settings, and spell its keys as `columns` does."""
    if given is not None and not isinstance(given, Mapping):
        raise InputError(f"{option} maps columns to their settings. Give a dict.")
    known = {spelling(name): name for name in columns}
    keyed = {
        name if name in columns else known.get(spelling(name), name): value
        for name, value in (given or {}).items()
    }
    if unknown := [name for name in keyed if name not in columns]:
        raise InputError(f"{option} names {listing(unknown)}. It can name {listing(columns)}.")
    return keyed


def number(option: str, value: Any, low: float, high: float = math.inf) -> float:
    is_number = isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)
    if not (is_number and low <= value <= high):
        span = f"of at least {low:g}" if high == math.inf else f"from {low:g} to {high:g}"
        rate = " Rates are fractions: 1% is 0.01." if (low, high) == (0, 1) else ""
        raise InputError(f"{option} is {value!r}. Give a number {span}.{rate}")
    return float(value)


def whole_number(option: str, value: Any, low: int, high: float = math.inf) -> int:
    if number(option, value, low, high) % 1:
        raise InputError(f"{option} is {value!r}. Give a whole number.")
    return int(value)


def choice(option: str, value: Any, valid: Collection[str]) -> str:
    found = [name for name in valid if spelling(name) == spelling(value)]
    if not found:
        raise InputError(f"{option} is {value!r}. The choices are {listing(valid)}.")
    return found[0]
