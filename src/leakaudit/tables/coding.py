"""Columns as small integers: the form in which everything here counts them."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import compute

from leakaudit.errors import InputError
from leakaudit.io.batches import TEXT
from leakaudit.io.dates import date_texts
from leakaudit.io.numerals import normalized
from leakaudit.io.unclear import UnclearCell
from leakaudit.io.values import tidied, typed, words_of
from leakaudit.spellings import MISSING
from leakaudit.tables.groups import Integers as Integers
from leakaudit.tables.groups import group

Floats = NDArray[np.float64]
Kind = Literal["number", "date", "text"]
POSTCODE_NAME = re.compile(r"\b(zip|zipcode|postcode|post code|postal|plz)\d?\b")
# "None" and "-" can be answers, such as a negative test.
BLANK_WORDS = [word for word in MISSING if word not in ("none", "-")]


@dataclass(frozen=True)
class Domain:
    """A column's distinct values, in order. A code is a position in them; missing comes last.

    `unclear` is why a column that looks like numbers or dates was left as text.
    """

    name: str
    values: "pd.Index[Any]"
    has_missing: bool
    unclear: UnclearCell | None = None
    has_given_order: bool = False

    @property
    def size(self) -> int:
        return len(self.values) + self.has_missing

    @property
    def kind(self) -> Kind:
        letter = self.values.dtype.kind
        return "date" if letter == "M" else "number" if letter in "iuf" else "text"

    @cached_property
    def is_postcode(self) -> bool:
        named = bool(POSTCODE_NAME.search(words_of(self.name)))
        return named and self.kind != "date" and bool(self.texts.str.fullmatch(r"\w[\w -]*").all())

    @cached_property
    def texts(self) -> "pd.Series[str]":
        if self.kind == "date":
            return pd.Series(date_texts(self.values), dtype=TEXT)
        return texts_of(self.values)

    @cached_property
    def has_variants(self) -> bool:
        """Whether some values differ only in case, width, padding or a final full stop."""
        return self.kind == "text" and not fold_spelling(self.texts).is_unique

    def decode(self, codes: Integers) -> "pd.Series[Any]":
        values = pd.Series(self.values, name=self.name)
        if self.has_missing:
            nullable = {"i": "Int64", "u": "UInt64", "b": "boolean"}.get(values.dtype.kind)
            values = values.astype(nullable or values.dtype).reindex(range(self.size))  # type: ignore[arg-type]
        return pd.Series(values.array.take(codes), name=self.name)


@dataclass(frozen=True)
class Coded:
    domain: Domain
    codes: NDArray[np.int32]

    @cached_property
    def counts(self) -> NDArray[np.intp]:
        return np.bincount(self.codes, minlength=self.domain.size)

    def refuse_unclear(self, remedy: str = "") -> None:
        if unclear := self.domain.unclear:
            code = int(np.argmax(self.domain.texts == unclear.cell))
            raise InputError(
                f"{unclear.at_row(np.argmax(self.codes == code) + 1)} {remedy}".strip()
            )


@dataclass(frozen=True)
class Reading:
    """How text is read: `typed` as numbers or dates where it is, `folded` to merge spellings."""

    typed: bool = True
    folded: bool = False
    decimal_commas: bool = False


def code(column: "pd.Series[Any]", reading: Reading | None) -> Coded:
    """Encode a column. Without a `reading`, text stays exactly as it is."""
    if column.dtype.kind in "iM" and len(column) and not column.hasnans:
        # Times can all differ, and sorting them is several times as fast as hashing.
        values = _plain(column, as_stored=True).to_numpy()
        numbers = values.astype(np.int64)
        if int(numbers.max()) - int(numbers.min()) < 2**62:
            groups = group([numbers - numbers.min()])
            domain = Domain(str(column.name), pd.Index(values[groups.example]), False)
            return Coded(domain, groups.of.astype(np.int32, copy=False))
    positions, cells = distinct(column)
    domain, codes = domain_of(cells, bool(positions.min(initial=0) < 0), reading)
    return Coded(domain, codes[positions])


def distinct(column: "pd.Series[Any]") -> tuple[NDArray[np.intp], "pd.Series[Any]"]:
    """Return each row's position in the distinct cells (-1 if missing), and those cells."""
    try:
        positions, cells = pd.factorize(column)
    except (TypeError, pa.ArrowException):
        raise InputError(
            f"The column {column.name!r} holds lists or other nested values. Give one value in each"
            " cell."
        ) from None
    return positions, pd.Series(cells, name=column.name)


def domain_of(
    cells: "pd.Series[Any]", has_missing: bool, reading: Reading | None
) -> tuple[Domain, NDArray[np.int32]]:
    """Return the domain of distinct cells, and their codes followed by that of a missing cell."""
    name, unclear = str(cells.name), None
    given_order = isinstance(cells.dtype, pd.CategoricalDtype) and bool(cells.dtype.ordered)
    values = _plain(cells, as_stored=reading is None)
    given_order &= values.dtype == TEXT
    if reading and values.dtype == TEXT:
        values, is_typed = tidied(values), reading.typed and not given_order
        try:
            values = typed(values, reading.decimal_commas) if is_typed else values
        except UnclearCell as cell:
            unclear = cell
        if reading.folded and values.dtype == TEXT:
            values = _one_spelling(values)
    positions, ordered = pd.factorize(values, sort=True)
    if given_order:
        ordered = pd.Index(values.iloc[cells.cat.codes.argsort()].dropna().unique())
        positions = ordered.get_indexer(pd.Index(values))
    index = pd.Index(ordered.to_numpy(np.int64) if ordered.dtype == "Int64" else ordered)
    positions = np.append(positions, -1)
    has_missing |= bool(positions[:-1].min(initial=0) < 0)
    domain = Domain(name, index, has_missing, unclear, given_order)
    return domain, np.where(positions < 0, len(index), positions).astype(np.int32)


def as_text(column: Coded) -> Coded:
    """Treat a column as categories without an order, and keep its codes."""
    domain = replace(column.domain, values=pd.Index(column.domain.texts), unclear=None)
    return Coded(domain, column.codes)


def texts_of(values: Any, index: "pd.Index[Any] | None" = None) -> "pd.Series[str]":
    return pd.Series(pd.arrays.ArrowStringArray(pa.array(values).cast(pa.large_string())), index)


def fold_spelling(text: "pd.Series[str]") -> "pd.Series[str]":
    """Remove case, width, inner padding, a final full stop and a spreadsheet's apostrophe."""
    cells = compute.utf8_lower(pa.array(normalized(text, "NFKC"), pa.large_string()))
    cells = compute.replace_substring_regex(cells, r"\s+", " ")
    return texts_of(compute.utf8_ltrim(compute.utf8_rtrim(cells, "."), "'"), text.index)


def _one_spelling(text: "pd.Series[str]") -> "pd.Series[str]":
    """Give each value one spelling, and make words such as "NA" missing."""
    loose = fold_spelling(text)
    text = text.mask(loose.isin(BLANK_WORDS))
    if loose.is_unique:
        return text
    first = text.sort_values().groupby(loose).transform("first")
    return first.reindex(text.index)


def _plain(cells: "pd.Series[Any]", as_stored: bool) -> "pd.Series[Any]":
    """Convert cells to NumPy numbers, truth values or dates without a zone, or else to text."""
    if isinstance(cells.dtype, pd.StringDtype):
        return cells.astype(TEXT)
    if isinstance(cells.dtype, pd.CategoricalDtype):
        cells = cells.astype(cells.dtype.categories.dtype)
    if cells.dtype == object or not isinstance(cells.dtype, np.dtype):
        try:
            array = pa.array(cells)
        except (pa.ArrowException, OverflowError, TypeError):
            return cells.map(str).astype(TEXT)
        if pa.types.is_string(array.type) or pa.types.is_large_string(array.type):
            return cells.astype(TEXT)
        if pa.types.is_decimal(array.type) and array.type.precision < 16 and not as_stored:
            array = array.cast(pa.string()).cast(pa.float64())
        cells = pd.Series(array.to_pandas(date_as_object=False), name=cells.name)
    if isinstance(cells.dtype, pd.DatetimeTZDtype):
        return pd.Series(cells.dt.tz_convert(None))
    if isinstance(cells.dtype, np.dtype) and cells.dtype.kind in "biufM":
        return cells
    return cells.map(str).astype(TEXT)
