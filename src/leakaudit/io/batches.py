"""A file's cells as text, a batch of rows at a time."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import pandas as pd
import pyarrow as pa

from leakaudit.errors import InputError

TEXT = pd.StringDtype("pyarrow")
CELLS_IN_A_BATCH = 2**20


@dataclass(frozen=True)
class Cells:
    """Each batch has a column per name, in order, and its index counts rows from 1."""

    names: list[str]
    batches: Iterator[pd.DataFrame]
    is_unicode: bool = True
    other_sheets: int = 0


def numbered(table: pa.Table, after: int) -> pd.DataFrame:
    cells: pd.DataFrame = table.to_pandas(types_mapper=lambda _: TEXT)
    cells.index = pd.RangeIndex(after + 1, after + 1 + len(cells))
    return cells


def batches_of(rows: Iterable[Sequence[str]], width: int) -> Iterator[pd.DataFrame]:
    rows, done = filter(None, rows), 0
    while batch := list(islice(rows, max(1, CELLS_IN_A_BATCH // width))):
        for at, row in enumerate(batch):
            if len(row) != width:
                if "".join(row).strip():
                    raise ragged_row_error(done + at + 1, len(row), width)
                batch[at] = [""] * width
        columns = [pa.array(column, pa.string()) for column in zip(*batch, strict=True)]
        yield numbered(pa.table(columns, list(map(str, range(width)))), done)
        done += len(batch)


def ragged_row_error(row: int, cells: int, width: int) -> InputError:
    return InputError(
        f"Row {row} has {cells} cell(s), but the header has {width}. Complete or remove that row,"
        " and quote cells that hold the separator."
    )
