"""Nested bands of numbers, dates and postcodes: a label for every value, finest level first."""

import math
from collections.abc import Sequence
from decimal import Decimal
from itertools import pairwise

import numpy as np
import pandas as pd

from leakaudit.errors import InputError
from leakaudit.tables.coding import Domain, texts_of
from leakaudit.tables.labels import ANY, intervals

MOST_LEVELS = 7
MONTHS_IN_BANDS = (1, 3, 12, 60, 120, 240)


def of_numbers(domain: Domain, widths: Sequence[float] | None = None) -> list["pd.Series[str]"]:
    if domain.kind != "number":
        raise InputError(f"Bands need numbers, and {domain.name!r} isn't. Give a hierarchy file.")
    values = domain.values.to_numpy(np.float64)
    is_whole = bool((values % 1 == 0).all())
    steps = _usual_widths(values, is_whole) if widths is None else _checked(domain.name, widths)
    levels = []
    for step in steps:
        width, digits = float(step), max(0, -int(step.as_tuple().exponent))
        band = np.round(values / width)
        # Division can land on either side of an edge, so compare with the edge as it is written.
        band -= values < (band * width).round(digits)
        used, of = np.unique(band, return_inverse=True)
        low, high = ((edge * width).round(digits) + 0.0 for edge in (used, used + 1))
        if is_whole and not digits:
            first, last = (texts_of([f"{v:.0f}" for v in edge]) for edge in (low, high - 1))
            names = intervals(first, last)
        else:
            names = intervals(texts_of(low), texts_of(high), ")")
        levels.append(names.take(of).reset_index(drop=True))
    return levels


def of_dates(domain: Domain) -> list["pd.Series[str]"]:
    days = domain.values.to_numpy().astype("M8[D]")
    levels = [texts_of(days)]
    months = days.astype("M8[M]").astype(np.int64) + 1970 * 12
    for width in MONTHS_IN_BANDS:
        used, of = np.unique(months // width * width - 1970 * 12, return_inverse=True)
        first, after = ((used + shift).astype("M8[M]").astype("M8[D]") for shift in (0, width))
        names = intervals(texts_of(first), texts_of(after - np.timedelta64(1, "D")))
        levels.append(names.take(of).reset_index(drop=True))
    return levels


def of_prefixes(domain: Domain) -> list["pd.Series[str]"]:
    texts = domain.texts
    longest = int(texts.str.len().max())
    # Postcodes stored as numbers have lost their leading zeros.
    texts = texts.str.pad(longest, "left", "0") if domain.kind == "number" else texts
    lengths = range(min(longest - 1, MOST_LEVELS), 0, -1)
    return [texts.str.slice(0, length).str.pad(longest, "right", ANY) for length in lengths]


def _usual_widths(values: np.ndarray, is_whole: bool) -> list[Decimal]:
    """Choose widths of 1, 5, 10, 50 and so on, and then double them: 5, 10, 20, 40 for ages."""
    # A few far-out values shouldn't set the scale.
    low, high = np.quantile(values, [0.02, 0.98])
    if high <= low:
        return []
    top = Decimal(10) ** math.floor(math.log10((high - low) / 2))
    finer = [top / 10**power * factor for power in range(MOST_LEVELS, 0, -1) for factor in (1, 5)]
    widths = [*finer, *(top * 2**power for power in range(5))]
    usable = [w.normalize() for w in widths if w < high - low and (w > 1 or not is_whole)]
    return usable[-MOST_LEVELS:]


def _checked(name: str, widths: Sequence[float]) -> list[Decimal]:
    steps = [Decimal(str(width)).normalize() for width in sorted(widths)]
    is_positive = all(step.is_finite() and step > 0 for step in steps)
    if not is_positive or any((coarser / finer) % 1 for finer, coarser in pairwise(steps)):
        raise InputError(
            f"The bands of {name!r} must nest. Give positive widths, each a multiple of the one"
            " before, such as 5, 10, 20."
        )
    return steps
