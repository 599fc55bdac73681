"""From a text file's cells to the values that a model was fitted on."""

import re
import unicodedata
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from leakaudit.errors import InputError

MISSING = ("", "?", "-", "na", "n/a", "#n/a", "<na>", "nan", "null", "none")
NUMBER = r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?"
GROUPED = r"[+-]?[1-9]\d{0,2}%s\d{3}"


@dataclass(frozen=True)
class Column:
    """What a model says about a column. If nothing, the cells decide its type."""

    categories: tuple[Any, ...] = ()
    free_text: bool = False
    categorical_dtype: bool = False


def spelling(name: object) -> str:
    """A name without the differences that people don't mean: case, padding and separators."""
    return re.sub(r"[\s_-]+", " ", str(name)).strip().casefold()


def convert(cells: "pd.Series[str]", column: Column, decimal_commas: bool) -> "pd.Series[Any]":
    """`cells` is indexed by row number, for messages."""
    if column.free_text:
        return cells
    if column.categories:
        values = match_categories(cells, column.categories)
        return values.astype("category") if column.categorical_dtype else values
    text = cells.str.strip()
    try:
        return _whole_if_all_are(_exact_floats(text)) if not decimal_commas else _parse(text, True)
    except InputError:
        raise
    except ValueError:
        return _parse(text, decimal_commas)


def uses_decimal_commas(cells: "pd.Series[str]") -> bool:
    """Whether a column of numbers has a comma that can't be a thousands separator."""
    text = cells[cells.str.contains(",", regex=False)].str.strip()
    numbers = text.str.fullmatch(NUMBER)
    return bool(numbers.all() and (numbers & ~text.str.fullmatch(GROUPED % ",")).any())


def match_categories(cells: "pd.Series[Any]", categories: tuple[Any, ...]) -> "pd.Series[Any]":
    """Each cell as the category that it spells. Other cells stay as they are."""
    named = [category for category in categories if not pd.isna(category)]
    missing = next((category for category in categories if pd.isna(category)), np.nan)
    numeric = not any(isinstance(category, str) for category in named)

    def loosely(text: str) -> object:
        text = unicodedata.normalize("NFKC", text).strip().casefold()
        if numeric and text in ("true", "false"):
            return float(text == "true")
        if numeric and re.fullmatch(NUMBER, text):
            return float(text.replace(",", "."))
        return " ".join(text.split()).rstrip(".")

    exact = {str(category): category for category in named}
    loose: dict[object, list[Any]] = {}
    for text, category in exact.items():
        loose.setdefault(loosely(text), []).append(category)

    def category_of(cell: Any) -> Any:
        text = "" if pd.isna(cell) else str(cell)
        if text in exact:
            return exact[text]
        if len(near := loose.get(loosely(text), [])) == 1:
            return near[0]
        if text.strip().casefold() in MISSING:
            return missing
        return loosely(text) if numeric else text.strip()

    codes, distinct = pd.factorize(cells, use_na_sentinel=False)
    values = np.array([category_of(cell) for cell in distinct], dtype=object)[codes]
    result = pd.Series(values, index=cells.index, name=cells.name, dtype=object)
    return result.infer_objects() if numeric else result


def _exact_floats(text: "pd.Series[str]") -> "pd.Series[float]":
    # Arrow rounds correctly; pandas' own parser can be off in the last digit.
    return text.astype("string[pyarrow]").astype("float64[pyarrow]").astype(np.float64)


def _whole_if_all_are(numbers: "pd.Series[float]") -> "pd.Series[Any]":
    whole = ((numbers % 1 == 0) & (numbers.abs() < 2**53)).all()
    return numbers.astype(np.int64) if whole else numbers


def _parse(text: "pd.Series[str]", decimal_commas: bool) -> "pd.Series[Any]":
    text = text.str.replace("\N{MINUS SIGN}", "-")
    lower = text.str.lower()
    present = ~lower.isin(MISSING)
    if present.any() and lower[present].isin(("true", "false")).all():
        return lower == "true" if present.all() else (lower == "true").astype(float).where(present)
    # Money, percentages and grouped digits count as numbers here so that they get a message.
    if (
        2 * text[present].str.fullmatch(r"\W*\d[\d.,' \x{a0}\x{202f}]*([eE][+-]?\d+)?\W*").sum()
        < present.sum()
    ):
        return text.astype(object).where(present)
    unclear = ~text.str.fullmatch(NUMBER)
    unclear |= text.str.fullmatch(GROUPED % r"\.") if decimal_commas else text.str.contains(",")
    if (unclear := unclear & present).any():
        row = unclear[unclear].index[0]
        raise InputError(
            f"Row {row} has {text[row]!r} in the numeric column {text.name!r}. Write plain "
            "numbers such as 1234.5, without units or thousands separators, or leave the cell "
            "empty. For dates and other types, use a Parquet file."
        )
    return _whole_if_all_are(_exact_floats(text.str.replace(",", ".").where(present)))
