"""The one reader of CSV and Parquet tables."""

import csv
import gzip
import io
import re
import zlib
from collections.abc import Mapping
from itertools import islice
from pathlib import Path

import pandas as pd
import pyarrow as pa
from bs4 import UnicodeDammit
from pyarrow import csv as arrow_csv

from leakaudit.errors import InputError, listing
from leakaudit.io.cells import Column, convert, spelling, uses_decimal_commas

SEPARATORS = ",;\t|"
HEADER_WITHIN = 50
MAX_TEXT_BYTES = 2**30


def read_table(path: Path, columns: Mapping[str, Column], *, others: bool = False) -> pd.DataFrame:
    """The named columns, typed as described, and with `others` the rest as they are.

    The index is each record's row number, counted from 1 below the header.
    """
    try:
        if path.suffix.lower() in (".parquet", ".pq"):
            table = pd.read_parquet(path)
            table.index = pd.RangeIndex(1, len(table) + 1)
            table = _keep(table, columns, others)
        else:
            table = _read_csv(path, columns, others)
        if table.empty:
            raise InputError("It has a header but no rows. Give a file with one record per row.")
    except InputError as problem:
        raise InputError(f"{path}: {problem}") from None
    except (OSError, EOFError, zlib.error, pa.ArrowException) as problem:
        cause = getattr(problem, "strerror", None) or problem
        raise InputError(f"Can't read {path}: {cause}. Give a whole CSV or Parquet file.") from None
    return table


def _read_csv(path: Path, columns: Mapping[str, Column], others: bool) -> pd.DataFrame:
    with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
        data = file.read(MAX_TEXT_BYTES + 1)
    if len(data) > MAX_TEXT_BYTES:
        raise InputError("It holds more than 1 GiB of text. Save it as Parquet.")
    decoded = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"])
    if decoded.unicode_markup is None or "\0" in decoded.unicode_markup[:200]:
        raise InputError("It is not a text file. Save it as CSV in UTF-8, or as .parquet.")
    text = io.StringIO(decoded.unicode_markup, newline=None)
    separator, header = _find_header(text, columns)
    cells = _keep(_split(text.read(), separator, header), columns, others)

    described = {name: columns.get(name, Column(free_text=True)) for name in cells.columns}
    plain = [name for name, column in described.items() if column == Column()]
    decimal_commas = any(uses_decimal_commas(cells[name]) for name in plain)
    table = pd.DataFrame(
        {name: convert(cells[name], described[name], decimal_commas) for name in cells.columns}
    )
    if not str(decoded.original_encoding).startswith("utf"):
        _refuse_garbled(table, described)
    return table


def _find_header(text: io.StringIO, columns: Mapping[str, Column]) -> tuple[str, list[str]]:
    """The line and separator that spell most of the wanted names. Leaves `text` after it."""
    lines = list(islice(text, HEADER_WITHIN))
    if not any(line.strip() for line in lines):
        raise InputError("It is empty. Give a file with a header and one record per row.")
    wanted = set(map(spelling, columns))
    candidates = [
        (
            number,
            separator,
            next(csv.reader([line[:100_000]], delimiter=separator, skipinitialspace=True), []),
        )
        for number, line in enumerate(lines)
        for separator in SEPARATORS
    ]
    number, separator, header = max(
        candidates, key=lambda c: (len(wanted.intersection(map(spelling, c[2]))), len(c[2]))
    )
    if not wanted.intersection(map(spelling, header)):
        raise InputError(
            f"No line names the column(s) {listing(columns)}; the widest reads {listing(header)}. "
            "Check the names, or add a header line."
        )
    text.seek(sum(map(len, lines[: number + 1])))
    return separator, header


def _split(body: str, separator: str, header: list[str]) -> pd.DataFrame:
    ragged = []

    def on_ragged(row: arrow_csv.InvalidRow) -> str:
        if row.text.strip(separator + " \t"):
            ragged.append(row)
            return "error"
        return "skip"

    positions = [str(position) for position in range(len(header))]
    try:
        table = arrow_csv.read_csv(
            pa.py_buffer(body.encode() + b"\n"),
            arrow_csv.ReadOptions(column_names=positions, use_threads=False, block_size=2**26),
            arrow_csv.ParseOptions(
                delimiter=separator, newlines_in_values=True, invalid_row_handler=on_ragged
            ),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(positions, pa.string())),
        )
    except pa.ArrowInvalid:
        if not ragged:
            raise
        raise InputError(
            f"Row {ragged[0].number} has {ragged[0].actual_columns} cell(s), but the header has "
            f"{len(header)}. Complete or remove that row, and quote cells that hold {separator!r}."
        ) from None
    cells: pd.DataFrame = table.to_pandas(types_mapper=lambda _: pd.StringDtype("pyarrow"))
    cells.index = pd.RangeIndex(1, len(cells) + 1)
    maybe_blank = cells[cells["0"].str.strip() == ""]
    blank = [row for row, *values in maybe_blank.itertuples() if not "".join(values).strip()]
    return cells.drop(index=blank).set_axis([name.strip() for name in header], axis="columns")


def _keep(table: pd.DataFrame, columns: Mapping[str, Column], others: bool) -> pd.DataFrame:
    """The wanted columns under their wanted names, in the file's order."""
    present = [str(name) for name in table.columns]
    kept = {position: name for position, name in enumerate(present) if name and others}
    missing = []
    for name in columns:
        found = [position for position, other in enumerate(present) if other == name] or [
            position
            for position, other in enumerate(present)
            if spelling(other) == spelling(name) and other not in columns
        ]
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
    if len(set(kept.values())) < len(kept):
        raise InputError("Two columns have the same name. Rename or remove one.")
    positions = sorted(kept)
    return table.iloc[:, positions].set_axis([kept[at] for at in positions], axis="columns")


def _refuse_garbled(table: pd.DataFrame, columns: Mapping[str, Column]) -> None:
    """Text that isn't Unicode is read as Windows' Western, and other scripts come out as noise."""
    for name, column in columns.items():
        noise = r"[^\0-~]{4}" if column.free_text else r"[^\0-~]"
        for value in table[name].unique() if column != Column() else ():
            if re.search(noise, str(value)) and value not in column.categories:
                raise InputError(
                    f"The column {name!r} reads {str(value)[:40]!r}, and the file's encoding is "
                    "uncertain. Save it as UTF-8."
                )
