"""Numbers as people write them. Each function takes stripped text, with no missing cells."""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute

from leakaudit.io.unclear import UnclearCell
from leakaudit.spellings import NUMBER

FIRST_GROUP = r"[+-]?[1-9]\d{0,2}"
# Money, percentages and units count as numbers here so that they get a message.
NUMBER_LIKE = r"\W*\d[\d.,' ]*([eE][+-]?\d+)?\W*( ?(kg|g|lbs?|cm|mm|m|mg|ml|y|yrs?|years?))?"


def uses_decimal_commas(cells: "pd.Series[str]") -> bool:
    """Whether a column of numbers has a comma that can't be a thousands separator."""
    text = cells[cells.str.contains(",", regex=False).fillna(False)]
    if text.empty:
        return False
    text = _plain(text.str.strip())
    numbers = text.str.fullmatch(rf"{NUMBER}|{FIRST_GROUP}([. ']\d{{3}})+,\d+")
    return bool(numbers.all() and not text.str.fullmatch(FIRST_GROUP + r",\d{3}").all())


def read_numbers(text: "pd.Series[str]", decimal_commas: bool) -> "pd.Series[float] | None":
    """Parse the cells, or return None unless most of them look like numbers."""
    if not decimal_commas:
        with suppress(ValueError):
            return exact_floats(text)
    plain = _plain(text)
    if 2 * plain.str.fullmatch(NUMBER_LIKE).sum() < len(plain):
        return None
    spaced = plain.str.fullmatch(FIRST_GROUP + r"([ ']\d{3})+([.,]\d+)?")
    plain = plain.mask(spaced, plain.str.replace("[ ']", "", regex=True))
    group, point = (r"\.", ",") if decimal_commas else (",", r"\.")
    grouped = plain.str.fullmatch(rf"{FIRST_GROUP}({group}\d{{3}})+({point}\d+)?")
    # 1,234 alone could be either. 1,234.5 or 1,234,567 shows how the column is written.
    if (grouped & ~plain.str.fullmatch(rf"{FIRST_GROUP}{group}\d{{3}}")).any():
        plain = plain.mask(grouped, plain.str.replace(group, "", regex=True))
        grouped &= False
    unclear = grouped | ~plain.str.fullmatch(NUMBER)
    if not decimal_commas:
        unclear |= plain.str.contains(",", regex=False)
    if unclear.any():
        raise UnclearCell(
            text,
            unclear,
            "numeric",
            "not every cell is a plain number",
            "Write numbers as 1234.5, without units or thousands separators, or leave the cell"
            " empty.",
        )
    return exact_floats(plain.str.replace(",", "."))


def exact_floats(text: "pd.Series[str]") -> "pd.Series[float]":
    # Arrow rounds correctly; pandas' own parser can be off in the last digit.
    numbers = compute.cast(pa.array(text, pa.large_string()), pa.float64())
    return pd.Series(np.asarray(numbers), text.index, name=text.name)


def whole_if_all_are(numbers: "pd.Series[float]") -> "pd.Series[Any]":
    whole = ((numbers % 1 == 0) & (numbers.abs() < 2**53)).all()
    return numbers.astype(np.int64) if whole else numbers


def normalized(text: "pd.Series[str]", form: str) -> "pd.Series[str]":
    """Put the text in a Unicode normal form, which ASCII text already has."""
    if compute.all(compute.string_is_ascii(pa.array(text, pa.large_string()))).as_py():
        return text
    return text.str.normalize(form)  # type: ignore[arg-type]


def _plain(text: "pd.Series[str]") -> "pd.Series[str]":
    """Replace wide digits, special spaces and the typographic minus with plain ones."""
    return normalized(text, "NFKC").str.replace("\N{MINUS SIGN}", "-")
