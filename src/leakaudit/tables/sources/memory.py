"""A table that fits in memory."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from leakaudit.errors import InputError
from leakaudit.io.batches import Cells
from leakaudit.io.cells import Column
from leakaudit.io.header import Layout
from leakaudit.io.parquet import is_parquet, read_parquet
from leakaudit.io.tables import find_columns, open_cells, parquet_names, reading, refuse_garbled
from leakaudit.io.values import matching
from leakaudit.tables.coding import Coded, Reading, code
from leakaudit.tables.sources.base import (
    PERSON,
    SAMPLE_ROWS,
    Columns,
    Encoded,
    Result,
    Source,
    has_decimal_commas,
    missing_person,
    name_unnamed,
)

NUMBERED = r"^(0|[1-9]\d{0,14})(\.0)?$"


@dataclass(frozen=True)
class OnePart:
    frame: pd.DataFrame

    def each(self, keys: list[str], function: Callable[[pd.DataFrame], Result]) -> list[Result]:
        return [function(self.frame)]

    def then(self, keys: list[str], function: Callable[[pd.DataFrame], pd.DataFrame]) -> "OnePart":
        return OnePart(function(self.frame))


class Loaded(Source):
    """`columns` also names those that were not read. `is_text` is for CSV and Excel files."""

    engine = "memory"

    def __init__(self, frame: pd.DataFrame, columns: list[str], *, is_text: bool = False) -> None:
        self.frame, self.columns, self.is_text = frame, columns, is_text
        self.sample = frame.iloc[:: -(-len(frame) // SAMPLE_ROWS)]
        self.decimal_commas = is_text and has_decimal_commas(self.sample)

    def coded(self, name: str, *, folded: bool = False) -> Coded:
        return code(self.frame[name], self.reading(folded=folded))

    def people(self, person: str) -> Coded:
        coded = code(self.frame[person], Reading(typed=False))
        if coded.domain.has_missing:
            raise missing_person(person)
        # Numbered people come in one order, from a frame or from a file.
        domain = coded.domain
        if domain.kind == "text" and matching(pa.array(domain.texts), NUMBERED) == domain.size:
            numbered = code(domain.texts.rename(None), Reading())
            return Coded(replace(numbered.domain, name=person), numbered.codes[coded.codes])
        return coded

    def encode(self, columns: Columns, person: str | None) -> Encoded:
        coded = {key: code(self.frame[name], how) for key, (name, how) in columns.items()}
        codes = {key: column.codes for key, column in coded.items()}
        if person:
            codes[PERSON] = self.people(person).codes
        return Encoded(
            {key: column.domain for key, column in coded.items()},
            {key: column.counts for key, column in coded.items()},
            OnePart(pd.DataFrame(codes, copy=False)),
        )


def load(
    table: Any, wanted: Sequence[str], names: Sequence[str] | None = None, *, others: bool = False
) -> Loaded:
    """Load the `wanted` columns of a frame or file, and with `others` the rest too."""
    if not isinstance(table, str | PathLike):
        frame = _as_pandas(table)
        if not len(frame):
            raise InputError("The table has no rows. Give one record per row.")
        present = name_unnamed(list(map(str, frame.columns)))
        kept = find_columns(present, wanted, others)
        return Loaded(_renamed(frame.iloc[:, list(kept)], kept), _all(present, kept))
    path = Path(table)
    read = _load_parquet if is_parquet(path) else _load_text
    loaded = read(path, Layout(wanted, names), others)
    loaded.path = path
    return loaded


def from_arrow(table: pa.Table) -> pd.DataFrame:
    """Convert to pandas without turning integers into floats or copying text."""
    frame: pd.DataFrame = table.to_pandas(
        types_mapper=lambda kind: None if pa.types.is_dictionary(kind) else pd.ArrowDtype(kind),
        ignore_metadata=True,
    )
    return frame


def checked_batches(cells: Cells, kept: dict[int, str]) -> Iterator[pd.DataFrame]:
    """Yield the `kept` columns of each batch, unless their text is garbled."""
    as_text = dict.fromkeys(kept.values(), Column(free_text=True))
    for batch in (whole.iloc[:, list(kept)] for whole in cells.batches):
        if not cells.is_unicode:
            refuse_garbled(batch.set_axis(list(as_text), axis="columns"), as_text)
        yield batch


def _load_parquet(path: Path, layout: Layout, others: bool) -> Loaded:
    with reading(path):
        stored, named = parquet_names(path)
        kept = find_columns(present := name_unnamed(named), layout.wanted, others)
        table = read_parquet(path, [stored[at] for at in kept], packed=True)
    return Loaded(_renamed(from_arrow(table), kept), _all(present, kept))


def _load_text(path: Path, layout: Layout, others: bool) -> Loaded:
    with open_cells(path, layout) as cells:
        present = name_unnamed(cells.names)
        kept = find_columns(present, layout.wanted, others)
        frame = _renamed(pd.concat(checked_batches(cells, kept)), kept)
        # Separators at the ends of lines make columns with neither a name nor a value.
        unnamed = [name for at, name in enumerate(present) if not cells.names[at]]
        empty = [n for n in unnamed if n not in frame or not np.any(frame[n].str.strip() != "")]
        columns = [name for name in _all(present, kept) if name not in empty]
        loaded = Loaded(frame.drop(columns=empty, errors="ignore"), columns, is_text=True)
    loaded.other_sheets = cells.other_sheets
    return loaded


def _as_pandas(table: Any) -> pd.DataFrame:
    if isinstance(table, pd.DataFrame):
        # A named index is written with the table, so it is part of what gets released.
        named = [name for name in table.index.names if name is not None and name not in table]
        return table.reset_index(named) if named else table
    if isinstance(table, pa.Table):
        return from_arrow(table)
    import narwhals

    frame = narwhals.from_native(table, pass_through=True)
    if isinstance(frame, narwhals.LazyFrame) and not frame.implementation.is_spark_like():
        frame = frame.collect()
    if not isinstance(frame, narwhals.DataFrame):
        raise InputError(
            f"The table is a {type(table).__name__}. Give a pandas, Polars, Arrow or Dask frame,"
            " or the path of a CSV, Excel or Parquet file."
        )
    return _as_pandas(frame.to_native() if frame.implementation.is_pandas() else frame.to_arrow())


def _renamed(frame: pd.DataFrame, kept: dict[int, str]) -> pd.DataFrame:
    return frame.set_axis(list(kept.values()), axis="columns").reset_index(drop=True)


def _all(present: list[str], kept: dict[int, str]) -> list[str]:
    return [kept.get(at, name) for at, name in enumerate(present)]
