"""Names and labels that differ only in ways that people don't mean."""

import re
import unicodedata
from typing import Any

import numpy as np
import pandas as pd

NUMBER = r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?"
STRAIGHT_QUOTES = str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"")
MISSING = ("", "?", "-", "na", "n/a", "#n/a", "<na>", "nan", "null", "none")


def spelling(name: object) -> str:
    """Normalize a name's case, padding and separators."""
    return re.sub(r"[\s_-]+", " ", unicodedata.normalize("NFC", str(name))).strip().casefold()


def match_categories(cells: "pd.Series[Any]", categories: tuple[Any, ...]) -> "pd.Series[Any]":
    """Replace each cell with the category that it spells. Other cells stay as they are."""
    named = [category for category in categories if not pd.isna(category)]
    missing = next((category for category in categories if pd.isna(category)), np.nan)
    numeric = not any(isinstance(category, str) for category in named)

    def normalize(text: str) -> object:
        text = unicodedata.normalize("NFKC", text).translate(STRAIGHT_QUOTES).strip().casefold()
        if numeric and text in ("true", "false"):
            return float(text == "true")
        if numeric and re.fullmatch(NUMBER, text):
            return float(text.replace(",", "."))
        return " ".join(text.split()).rstrip(".")

    exact = {str(category): category for category in named}
    loose: dict[object, list[Any]] = {}
    for text, category in exact.items():
        loose.setdefault(normalize(text), []).append(category)

    def category_of(cell: Any) -> Any:
        text = "" if pd.isna(cell) else str(cell)
        if text in exact:
            return exact[text]
        if len(near := loose.get(normalize(text), [])) == 1:
            return near[0]
        if text.strip().casefold() in MISSING:
            return missing
        return normalize(text) if numeric else text.strip()

    codes, distinct = pd.factorize(cells, use_na_sentinel=False)
    values = np.array([category_of(cell) for cell in distinct], dtype=object)[codes]
    result = pd.Series(values, index=cells.index, name=cells.name, dtype=object)
    return result.infer_objects() if numeric else result
