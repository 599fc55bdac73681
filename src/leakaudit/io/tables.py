"""The one reader of tables: CSV, Excel and Parquet."""

import csv
import errno
import lzma
import re
import zlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute

from leakaudit.errors import InputError, listing
from leakaudit.io.batches import TEXT, Cells
from leakaudit.io.cells import Column, convert
from leakaudit.io.delimited import open_delimited
from leakaudit.io.header import Layout
from leakaudit.io.numerals import uses_decimal_commas
from leakaudit.io.parquet import is_parquet, parquet_shape, read_parquet
from leakaudit.io.workbook import open_workbook
from leakaudit.spellings import spelling

WORKBOOKS = (".xlsx", ".xlsm")
UNSUPPORTED = (".xls", ".xlsb", ".ods", ".zip", ".sav", ".dta", ".sas7bdat", ".json", ".feather")
TOTALS = re.compile(r"(grand |sub)?totals?:?|sum|summe|gesamt", re.IGNORECASE)
NO_ROWS = "It has a header but no rows. Give a file with one record per row."


def read_table(
    path: Path,
    columns: Mapping[str, Column],
    *,
    others: bool = False,
    names: Sequence[str] | None = None,
) -> pd.DataFrame:
    """Read the named columns with the types described, and with `others` the rest as they are.

    `names` are all the columns of a file that has no header. The index is each record's row
    number, counted from 1 below the header.
    """
    if is_parquet(path):
        return _read_parquet_table(path, columns, others)
    with open_cells(path, Layout(columns, names)) as cells:
        kept = find_columns(cells.names, columns, others)
        text = pd.concat([batch.iloc[:, list(kept)] for batch in cells.batches])
        text = text.set_axis(list(kept.values()), axis="columns")
        described = {name: columns.get(name, Column(free_text=True)) for name in text.columns}
        plain = [name for name, column in described.items() if column == Column()]
        decimal_commas = any(uses_decimal_commas(text[name]) for name in plain)
        table = pd.DataFrame(
            {name: convert(text[name], described[name], decimal_commas) for name in text.columns}
        )
        if not cells.is_unicode:
            refuse_garbled(table, described)
        return table


@contextmanager
def open_cells(path: Path, layout: Layout, *, any_size: bool = False) -> Iterator[Cells]:
    """Open a CSV or Excel file's records as text. Errors in the block name the file."""
    suffix = path.suffix.lower()
    with reading(path):
        if suffix in UNSUPPORTED:
            raise InputError(f"{suffix} files are not read. Save it as CSV, .xlsx or .parquet.")
        with (
            nullcontext(open_workbook(path, layout))
            if suffix in WORKBOOKS
            else open_delimited(path, layout, any_size=any_size)
        ) as cells:
            yield replace(cells, batches=_records(cells, layout.bare))


@contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError as problem:
        raise InputError(f"{path}: {problem}") from None
    except UnicodeError:
        raise InputError(f"{path}: Its encoding changes part way. Save it as UTF-8.") from None
    except (OSError, EOFError, zlib.error, lzma.LZMAError, csv.Error, pa.ArrowException) as problem:
        # A caller may write as it reads, and a full disk is not this file's fault.
        if getattr(problem, "errno", None) == errno.ENOSPC:
            raise
        cause = getattr(problem, "strerror", None) or problem
        raise InputError(
            f"Can't read {path}: {cause}. Give a whole CSV, Excel or Parquet file."
        ) from None


def find_columns(present: Sequence[str], wanted: Collection[str], others: bool) -> dict[int, str]:
    """Map each wanted column's position to its name. `others` adds every named column."""
    kept = {position: name for position, name in enumerate(present) if name and others}
    exact: dict[str, list[int]] = {}
    loose: dict[str, list[int]] = {}
    for position, name in enumerate(present):
        exact.setdefault(name, []).append(position)
        if name not in wanted:
            loose.setdefault(spelling(name), []).append(position)
    missing = []
    for name in wanted:
        found = exact.get(name) or loose.get(spelling(name), [])
        if len(found) > 1:
            raise InputError(f"The column {name!r} is there {len(found)} times. Keep one.")
        if found:
            kept[found[0]] = name
        else:
            missing.append(name)
    if missing:
        raise InputError(
            f"The column(s) {listing(missing)} are missing. It has {listing(present, 30)}. "
            "Add them, or correct the names."
        )
    if len(set(kept.values())) < len(kept) or not set(wanted) <= set(kept.values()):
        raise InputError("Two columns have the same name. Rename or remove one.")
    return dict(sorted(kept.items()))


def refuse_garbled(table: pd.DataFrame, columns: Mapping[str, Column]) -> None:
    """Refuse text in another script that was garbled by being read as Windows-1252."""
    for name, column in columns.items():
        noise = r"[^\x00-~]{4}" if column.free_text else r"[^\x00-~]"
        found = table[name][table[name].astype(TEXT).str.contains(noise, na=False)]
        if column != Column() and len(found := found[~found.isin(column.categories)]):
            raise InputError(
                f"Row {found.index[0]} has what may be garbled text in the column {name!r}, and"
                " the file's encoding is uncertain. Save it as UTF-8."
            )


def parquet_names(path: Path) -> tuple[list[str], list[str]]:
    """Return the columns' stored names, and the same with pandas' unnamed index left blank."""
    rows, stored = parquet_shape(path)
    if not rows:
        raise InputError(NO_ROWS)
    return stored, ["" if name.startswith("__index_level_") else name for name in stored]


def _read_parquet_table(path: Path, columns: Collection[str], others: bool) -> pd.DataFrame:
    with reading(path):
        present, named = parquet_names(path)
        kept = find_columns(named, columns, others)
        stored = [present[at] for at in kept]
        table: pd.DataFrame = read_parquet(path, stored).to_pandas()
    if others:
        index = set(table.index.names) - set(columns)
        kept = {at: name for at, name in kept.items() if name not in index}
    table = table.reset_index(drop=not set(stored) & set(table.index.names)).rename(columns=str)
    table = table[[present[at] for at in kept]].set_axis(list(kept.values()), axis="columns")
    return table.set_axis(pd.RangeIndex(1, len(table) + 1))


def _records(cells: Cells, bare: bool) -> Iterator[pd.DataFrame]:
    """Drop blank rows, and the repeated headers that joining files leaves in the middle."""
    last = None
    for batch in cells.batches:
        batch = _drop_copies_of(batch, [""] * len(cells.names))
        if len(cells.names) > 1 and not bare:
            batch = _drop_copies_of(batch, cells.names)
        if len(batch):
            yield (last := batch)
    if last is None:
        raise InputError(NO_ROWS)
    label = last.iloc[-1, 0]
    if not bare and TOTALS.fullmatch(str(label).strip()) and (last.iloc[:, 0] == label).sum() == 1:
        raise InputError(f"Row {last.index[-1]} starts like a row of totals. Remove that row.")


def _drop_copies_of(batch: pd.DataFrame, row: Sequence[str]) -> pd.DataFrame:
    alike = batch
    for at, cell in enumerate(row):
        same = compute.equal(compute.utf8_trim_whitespace(pa.array(alike.iloc[:, at])), cell)
        if not compute.any(same).as_py():
            return batch
        alike = alike[np.asarray(same)]
    return batch.drop(index=alike.index)
