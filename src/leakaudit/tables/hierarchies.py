"""Ever coarser labels for a column's values: read from ARX's format, or built."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from leakaudit.errors import InputError
from leakaudit.io.batches import TEXT
from leakaudit.io.header import Layout
from leakaudit.io.tables import open_cells
from leakaudit.io.values import tidied
from leakaudit.tables import bands
from leakaudit.tables.coding import Domain, Integers, Reading, code
from leakaudit.tables.labels import ANY
from leakaudit.tables.relation import equal_codes

PREFIX, CATEGORIES = "prefix", "categories"


@dataclass(frozen=True)
class Level:
    """`of` maps a value's code to its code in `labels`. The values themselves have none."""

    of: Integers
    labels: Domain | None

    @property
    def size(self) -> int:
        return int(self.of.max()) + 1


def hierarchy(domain: Domain, given: Any) -> list[Level]:
    """Return the levels, finest first. `given` is a file, a frame, band widths or a keyword."""
    levels = [Level(np.arange(domain.size), None)]
    if is_table(given):
        levels += _given_levels(domain, read_hierarchy(domain.name, given))
    else:
        for texts in [*_built_labels(domain, given), pd.Series([ANY] * domain.size, dtype=TEXT)]:
            codes, names = pd.factorize(texts.reindex(range(domain.size)), sort=True)
            # A built level that merges nothing would only blur the labels.
            if (level := _level(codes, names)).size < levels[-1].size:
                levels.append(level)
    for height, (finer, coarser) in enumerate(pairwise(levels)):
        parent = np.zeros(finer.size, np.intp)
        parent[finer.of] = coarser.of
        if (parent[finer.of] != coarser.of).any():
            raise InputError(
                f"In the hierarchy of {domain.name!r}, a label of level {height} has two labels"
                " above it. Give each label one parent."
            )
    return levels


def is_keyword(given: Any, keyword: str) -> bool:
    return isinstance(given, str) and given == keyword


def is_table(given: Any) -> bool:
    if isinstance(given, str):
        return given not in (PREFIX, CATEGORIES)
    return given is not None and not _is_widths(given)


def read_hierarchy(name: str, given: Any) -> pd.DataFrame:
    """Read a table with a row for each value, a column for each level and no header."""
    if isinstance(given, str | PathLike):
        with open_cells(Path(given), Layout(bare=True)) as cells:
            table = pd.concat(cells.batches, ignore_index=True)
    else:
        try:
            table = given.to_pandas() if hasattr(given, "to_pandas") else pd.DataFrame(given)
        except (TypeError, ValueError):
            table = pd.DataFrame()
    if table.shape[1] > 2 and not any(str(cell).strip() for cell in table.iloc[:, -1].tolist()):
        table = table.iloc[:, :-1]
    if table.shape[1] < 2 or table.empty:
        raise InputError(
            f"The hierarchy of {name!r} needs a row for each value, as in '39;35-39;30-39;*'. Or"
            f" give widths of bands, {PREFIX!r} or {CATEGORIES!r}."
        )
    return table.set_axis([name, *range(1, table.shape[1])], axis="columns")


def rows_for(domain: Domain, table: pd.DataFrame) -> Integers:
    """Return the hierarchy's row for each code, or -1 if it has none."""
    written = {cell: row for row, cell in enumerate(table.iloc[:, 0].tolist())}
    rows = np.array([written.get(text, -1) for text in domain.texts.tolist()])
    if len(written) == len(table) and not domain.has_missing and rows.min() >= 0:
        return rows
    leaves = code(table.iloc[:, 0], Reading())
    rows = np.full(leaves.domain.size + 1, -1)
    rows[leaves.codes] = np.arange(len(table))
    if leaves.domain.size < len(table) and _disagree(table, rows[leaves.codes]):
        raise InputError(
            f"The hierarchy of {domain.name!r} has two different rows for one value. Keep one."
        )
    return rows[equal_codes(domain, leaves.domain)]


def _disagree(table: pd.DataFrame, others: Integers) -> bool:
    labels = table.iloc[:, 1:].to_numpy(str)
    return bool((labels != labels[others]).any())


def _given_levels(domain: Domain, table: pd.DataFrame) -> list[Level]:
    rows = rows_for(domain, table)
    if (absent := rows[: len(domain.values)] < 0).any():
        raise InputError(
            f"The hierarchy of {domain.name!r} lacks {absent.sum():,} of the column's"
            f" {len(absent):,} values. Give a row for each value, without a header."
        )
    cells = pd.Series(table.to_numpy(object)[:, 1:].ravel("F"))
    coded, names = pd.factorize(tidied(cells), sort=True)
    by_level = [np.append(codes, -1)[rows] for codes in coded.reshape(-1, len(table))]
    for codes in by_level:
        # Missing values that have no row stay missing until everything has one label.
        used = np.unique(codes[codes >= 0])
        if len(used) == 1 and (codes is by_level[-1] or names[used[0]] == ANY):
            codes[:] = used
    return [_level(codes, names) for codes in by_level]


def _level(codes: Integers, names: "pd.Index[str]") -> Level:
    """`codes` are positions in the sorted `names`, or -1 for missing."""
    used, of = np.unique(np.where(codes < 0, len(names), codes), return_inverse=True)
    return Level(of, Domain("", names[used[used < len(names)]], bool(used[-1] == len(names))))


def _built_labels(domain: Domain, given: Any) -> list["pd.Series[str]"]:
    if not len(domain.values):
        return []
    if _is_widths(given):
        return bands.of_numbers(domain, given)
    if given == PREFIX or (given is None and domain.is_postcode):
        return bands.of_prefixes(domain)
    if given == CATEGORIES or domain.kind == "text":
        return []
    return bands.of_dates(domain) if domain.kind == "date" else bands.of_numbers(domain)


def _is_widths(given: Any) -> bool:
    return isinstance(given, Sequence) and bool(given) and all(isinstance(w, Real) for w in given)
