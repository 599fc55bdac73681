"""Tables from frames and files, in memory or beyond it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

from leakaudit.io.delimited import UNPACKERS
from leakaudit.io.header import Layout
from leakaudit.io.parquet import is_parquet, parquet_shape
from leakaudit.io.tables import WORKBOOKS, reading
from leakaudit.tables.sources.base import Source
from leakaudit.tables.sources.memory import load

MOST_CELLS_IN_MEMORY = 10**8
MOST_BYTES_IN_MEMORY = 2**28
NARROWEST = 8
USUAL_PACKING = 10


@contextmanager
def open_source(
    table: Any, wanted: Sequence[str], names: Sequence[str] | None, out_of_core: bool | None
) -> Iterator[Source]:
    """Open all of a table's columns, and give the `wanted` ones those exact names."""
    if isinstance(table, str | PathLike) and _spills(Path(table), out_of_core):
        from leakaudit.tables.sources.spilled import spilled

        with spilled(Path(table), Layout(wanted, names)) as source:
            yield source
    elif type(table).__module__.startswith("dask"):
        from leakaudit.tables.sources.distributed import DaskTable

        yield DaskTable(table, wanted)
    else:
        yield load(table, wanted, names, others=True)


def _spills(path: Path, out_of_core: bool | None) -> bool:
    if path.suffix.lower() in WORKBOOKS or out_of_core is not None:
        return bool(out_of_core) and path.suffix.lower() not in WORKBOOKS
    with reading(path):
        if is_parquet(path):
            rows, columns = parquet_shape(path)
            # Counting takes memory for each row, however few columns it has.
            return rows * max(len(columns), NARROWEST) > MOST_CELLS_IN_MEMORY
        packing = USUAL_PACKING if path.suffix.lower() in UNPACKERS else 1
        return path.stat().st_size * packing > MOST_BYTES_IN_MEMORY
