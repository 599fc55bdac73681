"""Which of the records' values a model's file keeps, and in which of its lists."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy import sparse

from leakaudit.models import records
from leakaudit.models.contents import Contents, is_a_number
from leakaudit.models.outputs import is_a

Keys = NDArray[np.int64]
WORD, TOKEN = re.compile(r"\w\w+"), re.compile(r"[\w.@+-]+")
# Numeric columns are searched one by one up to this many cells, and at least this many columns.
MOST_CELLS, FEWEST_COLUMNS = 2**18, 16
# A shorter text turns up inside other bytes by chance.
WINDOW = 8


@dataclass(frozen=True)
class Column:
    """Record `owners[i]` has the value `keys[codes[i]]`. `texts` spell those that are text.

    `learned` has the lists that encoders took from this column. It is empty if their categories
    were declared, and None if no encoder is known to receive the column.
    """

    name: str
    owners: NDArray[np.intp]
    codes: NDArray[np.intp]
    keys: Keys
    texts: list[str]
    learned: list[Keys] | None = None


def columns_of(X: Any, inputs: list[tuple[Any, Any]]) -> Iterator[Column]:
    """The records' columns and their words, and then what encoders and vectorizers make of them."""
    if not sparse.issparse(X) and len(X.shape) <= 2:
        table = records.as_pandas(X)
        for at in _worth_searching(table):
            yield (whole := column_of(table.columns[at], table.iloc[:, at]))
            if any(" " in text for text in whole.texts):
                words = [WORD.findall(text) for text in whole.texts]
                yield _terms(whole.name, whole.owners, [words[code] for code in whole.codes])
    for part, view in inputs:
        # A wrapper may feed its parts something else than it is given.
        with suppress(AttributeError, TypeError, ValueError):
            if is_a(part, "CountVectorizer") and hasattr(part, "vocabulary_") and view.ndim == 1:
                terms = list(map(part.build_analyzer(), view))
                name = getattr(view, "name", 0)
                column = _terms(name, np.arange(len(terms)), terms)
                yield _encoded(column, list(part.vocabulary_), part.vocabulary is None)
            elif is_a(part, "_BaseEncoder") and len(part.categories_) == view.shape[1]:
                table, is_learned = records.as_pandas(view), isinstance(part.categories, str)
                for (name, cells), known in zip(table.items(), part.categories_, strict=True):
                    yield _encoded(column_of(name, cells), known, is_learned)


def _worth_searching(table: pd.DataFrame) -> NDArray[np.intp]:
    """Every column but the numeric ones past the limit. Ids and codes are whole, and varied."""
    numeric = np.flatnonzero([kind.kind in "biuf" for kind in table.dtypes])
    sample = np.sort(table.iloc[:256, numeric].to_numpy(np.float64, na_value=0), axis=0)
    variety = (sample[1:] != sample[:-1]).sum(axis=0)
    order = np.argsort(-variety * (1 + 9 * (sample == np.rint(sample)).all(axis=0)), kind="stable")
    left_out = numeric[order[max(FEWEST_COLUMNS, MOST_CELLS // len(table)) :]]
    return np.setdiff1d(np.arange(table.shape[1]), left_out)


def _encoded(column: Column, known: Any, is_learned: bool) -> Column:
    return replace(column, learned=[column_of("", pd.Series(known)).keys] if is_learned else [])


def column_of(name: Any, cells: "pd.Series[Any]") -> Column:
    owners = np.flatnonzero(cells.notna())
    cells = cells.iloc[owners]
    try:
        codes, distinct = pd.factorize(cells)
    except TypeError:
        codes, distinct = pd.factorize(cells.astype(str))
    values = np.asarray(distinct)
    texts = [] if values.dtype.kind in "biuf" else [_text(value) for value in values]
    keys, first, merged = np.unique(_keys(values), return_index=True, return_inverse=True)
    texts = [texts[at] for at in first] if texts else []
    return Column(str(name), owners, merged[codes], keys, texts)


def _terms(name: Any, owners: NDArray[np.intp], terms: list[list[str]]) -> Column:
    flat = column_of(name, pd.Series(list(chain.from_iterable(terms)), dtype=object))
    owners = np.repeat(owners, list(map(len, terms)))[flat.owners]
    return Column(flat.name, owners, flat.codes, flat.keys, flat.texts)


def _text(cell: Any) -> str:
    if isinstance(cell, date | np.datetime64):
        with suppress(ValueError):
            cell = pd.Timestamp(cell)
    return str(cell).strip().lower()


def _keys(values: NDArray[Any]) -> Keys:
    """Equal for texts that differ only in case, and for fractions equal in single precision."""
    with np.errstate(all="ignore"):
        if values.dtype.kind in "biuf":
            exact = values.astype(np.float64).ravel()
            rounded = np.where(exact == np.rint(exact), exact, exact.astype(np.float32))
            return (rounded + 0.0).view(np.int64)
    is_number = np.array(list(map(is_a_number, values)))
    keys = np.array([hash(_text(value)) for value in values], dtype=np.int64)
    if is_number.any():
        keys[is_number] = _keys(values[is_number].astype(np.float64))
    return keys


class KeptValues:
    """Every list and array in a file is a store of values, and so is the file as a whole."""

    def __init__(self, contents: Contents, columns: list[Column]) -> None:
        self._index = pd.Index(np.concatenate([column.keys for column in columns])).unique()
        cells = pd.Series(list(chain.from_iterable(contents.lists)), dtype=object)
        lists = np.repeat(np.arange(len(contents.lists)), list(map(len, contents.lists)))
        listed = column_of("", cells.mask(cells == ""))
        lists, count = lists[listed.owners], len(contents.lists)
        distinct = sparse.csr_array(
            (np.ones(len(lists)), (lists, listed.codes)), (count, len(cells))
        )
        self._sizes = np.r_[np.diff(distinct.indptr), np.zeros(len(contents.arrays) + 1, int)]
        # An exporter may write a number as text, and a feature's name may end in its category.
        ends = pd.Series([re.split("[=_]", text)[-1] for text in listed.texts], dtype=object)
        numbers = np.asarray(pd.to_numeric(ends, errors="coerce"), dtype=np.float64)
        spellings = listed.keys, _keys(ends.to_numpy()), _keys(numbers)
        found = [(self._index.get_indexer(k)[listed.codes], lists) for k in spellings if len(k)]
        for store, array in enumerate(contents.arrays, count):
            at = self._index.get_indexer(keys := _keys(array))
            if (at >= 0).any() and (array.dtype.kind != "f" or array.ndim == 1):
                self._sizes[store] = len(pd.unique(keys[array.ravel() == array.ravel()]))
            found.append((at := pd.unique(at), np.full(len(at), store)))
        text = " ".join(
            [*listed.texts, *(b.decode(errors="ignore").lower() for b in contents.blobs)]
        )
        at = self._index.get_indexer(_written(text, columns))
        found.append((at, np.full(len(at), len(self._sizes) - 1)))
        rows, stores = (np.concatenate(side) for side in zip(*found, strict=True))
        rows, stores = rows[rows >= 0], stores[rows >= 0]
        rows, stores = np.r_[rows, rows], np.r_[stores, np.full(len(rows), len(self._sizes))]
        self._sizes = np.r_[self._sizes, 0]
        shape = len(self._index), len(self._sizes)
        self._kept = sparse.csr_array((np.ones(len(rows), bool), (rows, stores)), shape)

    def stores_of(self, keys: Keys) -> Any:
        """A sparse matrix of values by the stores that keep them."""
        return self._kept[self._index.get_indexer(keys)].astype(np.float64)

    def lists_exactly(self, keys: Keys) -> bool:
        counts = self.stores_of(keys).sum(axis=0)
        return bool(((counts == len(keys)) & (self._sizes == len(keys))).any())


def _written(text: str, columns: list[Column]) -> Keys:
    """The values in `text`: as a token, or, for longer ones, by every run of `WINDOW` bytes."""
    keys = {
        value: key
        for column in columns
        if column.texts
        for value, key in zip(column.texts, column.keys, strict=True)
    }
    found = [keys[token] for token in keys.keys() & TOKEN.findall(text if keys else "")]
    if (long := [value for value in keys if len(value) >= WINDOW]) and len(text) >= WINDOW:
        # The start of a long text is enough to tell it from the others.
        spelled = [value[:64].encode(errors="replace") for value in long]
        is_known = pd.Index(_windows(b"".join(spelled))).isin(
            _windows(text.encode(errors="replace"))
        )
        missing, ends = np.r_[0, np.cumsum(~is_known)], np.cumsum(list(map(len, spelled)))
        is_whole = missing[ends - WINDOW + 1] == missing[np.r_[0, ends[:-1]]]
        found += [keys[long[at]] for at in np.flatnonzero(is_whole)]
    return np.array(found, dtype=np.int64)


def _windows(data: bytes) -> Keys:
    return sliding_window_view(np.frombuffer(data, np.uint8), WINDOW).copy().view(np.int64).ravel()
