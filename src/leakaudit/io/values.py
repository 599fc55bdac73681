"""What a column of text holds when no model says: numbers, dates, truth values or words.

Nothing that could be a code is turned into a number, and no word is taken for missing.
"""

import re
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute

from leakaudit.io.batches import TEXT
from leakaudit.io.dates import DATE, read_dates
from leakaudit.io.numerals import (
    NUMBER_LIKE,
    normalized,
    read_numbers,
    uses_decimal_commas,
    whole_if_all_are,
)
from leakaudit.io.unclear import UnclearCell
from leakaudit.spellings import MISSING

PADDING = " \t\r\n\0\N{NO-BREAK SPACE}\N{IDEOGRAPHIC SPACE}"
CODE_NAME = re.compile(r"\b(icd\d*|codes?)\b")
# A code has a leading zero, a telephone number's plus, or more digits than a float holds.
CODE = r"0\d+(\.\d+)?|\+\d{7,}|\d{16,}"
NULLABLE = {pa.int64(): pd.Int64Dtype()}.get
FEW = 1000
DATE_OR_NUMBER = f"{DATE}|^({NUMBER_LIKE})$"
WHOLE = r"^(0|-?[1-9]\d{0,14})$"


def words_of(name: object) -> str:
    """Return a column's name in lower case, with spaces between its words."""
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(name)))).lower()


def tidied(cells: "pd.Series[Any]") -> "pd.Series[str]":
    """Strip padding, normalize Unicode, and mark empty cells and `?` as missing."""
    text = compute.utf8_trim(pa.array(normalized(cells.astype(TEXT), "NFC")), PADDING)
    text = compute.if_else(compute.is_in(text, pa.array(["", "?"])), None, text)
    return pd.Series(pd.arrays.ArrowStringArray(text), cells.index, name=cells.name)


def typed(text: "pd.Series[str]", decimal_commas: bool) -> "pd.Series[Any]":
    """Convert a column's distinct, tidied cells to values, or raise `UnclearCell`."""
    lower = compute.utf8_lower(pa.array(text))
    is_present = compute.invert(compute.is_in(lower, pa.array([*MISSING, None])))
    count, is_code = compute.sum(is_present).as_py(), CODE_NAME.search(words_of(text.name))
    if not count:
        return text
    if 2 * matching(lower, r"\p{Nd}") < count:
        is_truth = matching(lower, "^(true|false)$") == len(lower) - lower.null_count
        return text.str.lower() == "true" if is_truth else text
    if not is_code and matching(lower, WHOLE) == count:
        whole = compute.if_else(is_present, lower, None).cast(pa.int64())
        return pd.Series(whole.to_pandas(types_mapper=NULLABLE).array, text.index, name=text.name)
    # A few words with digits in them, such as 9th, are settled here at a tenth of the cost.
    if count <= FEW and 2 * matching(compute.utf8_normalize(lower, "NFKC"), DATE_OR_NUMBER) < count:
        return text
    present = text[np.asarray(is_present)]
    if (dates := read_dates(present)) is not None:
        return dates.reindex(text.index)
    if is_code or present.str.fullmatch(CODE).any():
        return text
    numbers = read_numbers(present, decimal_commas or uses_decimal_commas(present))
    if numbers is None:
        return text
    spelled = present[present.str.fullmatch(r"\d+\.\d+")].drop_duplicates()
    if (twice := numbers[spelled.index].duplicated()).any():
        raise UnclearCell(
            spelled,
            twice,
            "numeric",
            "a number is written in two ways, as codes such as 250.1 and 250.10 are",
            "Write each number in one way, or put 'code' in the column's name.",
        )
    numbers = whole_if_all_are(numbers)
    return numbers.astype("Int64" if numbers.dtype.kind == "i" else float).reindex(text.index)


def matching(cells: pa.Array, pattern: str) -> int:
    """Count the cells that match the pattern."""
    return compute.sum(compute.match_substring_regex(cells, pattern)).as_py() or 0
