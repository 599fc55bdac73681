"""A file beyond memory. DuckDB codes its rows and deals them into parts on disk."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from leakaudit.errors import InputError
from leakaudit.io.batches import TEXT
from leakaudit.io.header import Layout
from leakaudit.io.parquet import is_parquet
from leakaudit.io.tables import find_columns, open_cells, parquet_names, reading
from leakaudit.io.values import PADDING
from leakaudit.tables.coding import domain_of
from leakaudit.tables.sources.base import (
    MOST_VALUES,
    PERSON,
    SAMPLE_ROWS,
    Columns,
    Encoded,
    Result,
    Source,
    check_values,
    has_decimal_commas,
    missing_person,
    name_unnamed,
)
from leakaudit.tables.sources.buckets import Buckets
from leakaudit.tables.sources.memory import checked_batches, from_arrow

ROWS_IN_A_PART = 1_000_000
SETTINGS: dict[str, str | bool | int | float | list[str]] = {
    "memory_limit": "500MB",
    "threads": 2,
    "preserve_insertion_order": False,
    "autoinstall_known_extensions": False,
}


@contextmanager
def spilled(path: Path, layout: Layout) -> Iterator["Spilled"]:
    """Only this user can enter the temporary folder, and it is removed afterwards."""
    with tempfile.TemporaryDirectory(prefix="leakaudit-") as folder:
        settings = SETTINGS | {"temp_directory": str(Path(folder, "spill"))}
        with duckdb.connect(config=settings) as database:
            database.execute("SET enable_progress_bar = false")
            try:
                yield Spilled(path, layout, database, Path(folder))
            except (duckdb.Error, OSError) as problem:
                # DuckDB's own message may quote a cell.
                cause = problem.strerror if isinstance(problem, OSError) else type(problem).__name__
                raise InputError(
                    f"Can't read {path}: {cause}. Give a whole file, and room for a copy of it"
                    " in the temporary folder (TMPDIR)."
                ) from None


class Spilled(Source):
    """SQL knows the columns as c0, c1 and so on, so no name or value is ever part of a query."""

    engine = "DuckDB"

    def __init__(
        self, path: Path, layout: Layout, database: duckdb.DuckDBPyConnection, folder: Path
    ) -> None:
        self.path, self._database, self._folder = path, database, folder
        rows = folder / "rows.parquet"
        unnamed = []
        if is_parquet(path):
            with reading(path):
                kept = find_columns(name_unnamed(parquet_names(path)[1]), layout.wanted, True)
            # DuckDB would take brackets and stars in the real name for a pattern.
            rows.symlink_to(path.resolve())
        else:
            with open_cells(path, layout, any_size=True) as cells:
                kept = find_columns(name_unnamed(cells.names), layout.wanted, True)
                _write(checked_batches(cells, kept), rows)
            unnamed = [kept[at] for at, name in enumerate(cells.names) if not name]
        self._column = {name: f"c{at}" for at, name in kept.items()}
        self._rows = parquet.read_metadata(rows).num_rows
        self._table = f"read_parquet({_quoted(rows)}) AS rows({', '.join(self._column.values())})"
        share = min(100, 100 * SAMPLE_ROWS / self._rows)
        sample = self._fetch(f"FROM {self._table} USING SAMPLE {share:.9f}% (bernoulli, 0)")
        self.sample = from_arrow(sample).set_axis(list(self._column), axis="columns")
        if not is_parquet(path):
            self.sample = self.sample.astype(TEXT)
            empty = [name for name in unnamed if (self.sample[name].str.strip() == "").all()]
            self.sample = self.sample.drop(columns=empty)
            self.decimal_commas = has_decimal_commas(self.sample)

    def encode(self, columns: Columns, person: str | None) -> Encoded:
        domains, counts, selected, joins = {}, {}, [], []
        for key, (name, how) in columns.items():
            column = self._column[name]
            found = self._fetch(
                f"SELECT {column} AS cell, count(*) AS n FROM {self._table} GROUP BY ALL"
                f" LIMIT {MOST_VALUES + 1}"
            )
            check_values(name, len(found))
            found = found.sort_by("cell")
            cells = from_arrow(found)["cell"].dropna().rename(name)
            domains[key], codes = domain_of(cells, len(cells) < len(found), how)
            codes = np.append(codes[:-1], codes[-1:].repeat(len(found) - len(cells)))
            counts[key] = np.bincount(codes, found["n"].to_numpy()).astype(np.int64)
            narrow = codes.astype(np.min_scalar_type(-domains[key].size))
            self._database.register(key, pa.table({"cell": found["cell"], "code": narrow}))
            selected.append(f"{key}.code AS {key}")
            joins.append(f"JOIN {key} ON {column} IS NOT DISTINCT FROM {key}.cell")
        if person:
            padding = " || ".join(f"chr({ord(character)})" for character in PADDING)
            who = f"nfc_normalize(trim({self._column[person]}::VARCHAR, {padding}))"
            missing = f"coalesce({who}, '') IN ('', '?', 'nan')"
            if len(self._fetch(f"SELECT 1 FROM {self._table} WHERE {missing} LIMIT 1")):
                raise missing_person(person)
            selected.append(f"md5_number_lower({who}) AS {PERSON}")
        query = f"SELECT {', '.join(selected)} FROM {self._table} {' '.join(joins)}"
        # The file streams past the small tables of codes, whatever the planner estimates.
        self._database.execute("SET disabled_optimizers = 'join_order,build_side_probe_side'")
        return Encoded(domains, counts, DiskParts(self._database, query, self._rows, self._folder))

    def _fetch(self, query: str) -> pa.Table:
        return pa.table(self._database.sql(query))


class DiskParts:
    def __init__(
        self, database: duckdb.DuckDBPyConnection, query: str, rows: int, folder: Path
    ) -> None:
        self._database, self._query, self._rows, self._folder = database, query, rows, folder
        self._sorted: dict[tuple[str, ...], Buckets] = {}

    def each(self, keys: list[str], function: Callable[[pd.DataFrame], Result]) -> list[Result]:
        return [function(part) for part in self._parts(keys)]

    def then(
        self, keys: list[str], function: Callable[[pd.DataFrame], pd.DataFrame]
    ) -> "DiskParts":
        file = Path(tempfile.mkdtemp(dir=self._folder), "results.parquet")
        _write(map(function, self._parts(keys)), file)
        rows = parquet.read_metadata(file).num_rows
        return DiskParts(self._database, f"FROM {_quoted(file)}", rows, self._folder)

    def _parts(self, keys: list[str]) -> Buckets:
        if tuple(keys) not in self._sorted:
            # DuckDB's own partitioned COPY is slow within this little memory.
            part = f"(hash({', '.join(keys)}) % {-(-self._rows // ROWS_IN_A_PART)})::USMALLINT"
            rows = self._database.sql(f"SELECT {part}, * FROM ({self._query})")
            folder = Path(tempfile.mkdtemp(dir=self._folder))
            batches = pa.RecordBatchReader.from_stream(rows)
            self._sorted[tuple(keys)] = Buckets(batches, folder, 2 * ROWS_IN_A_PART)
        return self._sorted[tuple(keys)]


def _write(frames: Iterator[pd.DataFrame], file: Path) -> None:
    tables = (pa.Table.from_pandas(frame, preserve_index=False) for frame in frames)
    first = next(tables)
    with parquet.ParquetWriter(file, first.schema) as writer:
        writer.write_table(first, 2**17)
        for table in tables:
            writer.write_table(table, 2**17)


def _quoted(path: Path) -> str:
    return "'" + str(path).replace("'", "''") + "'"
