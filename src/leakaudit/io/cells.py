"""From a text file's cells to the values that a model was fitted on."""

import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import pandas as pd

from leakaudit.io.dates import ISO, date_texts, read_dates
from leakaudit.io.numerals import exact_floats, read_numbers, whole_if_all_are
from leakaudit.spellings import MISSING, match_categories


@dataclass(frozen=True)
class Column:
    """What a model expects of a column. By default, its type is inferred from the cells."""

    categories: tuple[Any, ...] = ()
    free_text: bool = False
    categorical_dtype: bool = False


def convert(cells: "pd.Series[str]", column: Column, decimal_commas: bool) -> "pd.Series[Any]":
    """Give the cells their type. Their index is the row number, which errors quote."""
    if column.free_text:
        return cells
    if column.categories:
        values = match_categories(_with_iso_dates(cells, column.categories), column.categories)
        return values.astype("category") if column.categorical_dtype else values
    text = cells.str.strip()
    if not decimal_commas:
        with suppress(ValueError):
            return whole_if_all_are(exact_floats(text))
    lower = text.str.lower()
    present = ~lower.isin(MISSING)
    if present.any() and lower[present].isin(("true", "false")).all():
        return lower == "true" if present.all() else (lower == "true").astype(float).where(present)
    if (dated := _as_iso_dates(text[present])) is not None:
        return dated.astype(object).reindex(text.index)
    if (numbers := read_numbers(text[present], decimal_commas)) is not None:
        return whole_if_all_are(numbers.reindex(text.index))
    return text.astype(object).where(present)


def _as_iso_dates(text: "pd.Series[str]") -> "pd.Series[str] | None":
    """Rewrite dates as 2024-01-31. Return None if they already are, or aren't dates."""
    if text.str.match(ISO).all() or (dates := read_dates(text)) is None:
        return None
    return pd.Series(date_texts(dates), text.index, text.dtype, text.name)


def _with_iso_dates(cells: "pd.Series[str]", categories: tuple[Any, ...]) -> "pd.Series[str]":
    """Rewrite the cells' dates as 2024-01-31 if the categories are dates in that form."""
    if not all(re.match(ISO, str(category)) for category in categories if not pd.isna(category)):
        return cells
    text = cells.str.strip()
    dated = _as_iso_dates(text[~text.str.lower().isin(MISSING)])
    return cells if dated is None else dated.reindex(cells.index).fillna(cells)
