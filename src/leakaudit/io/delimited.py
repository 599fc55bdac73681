"""CSV and its relatives, read in blocks so that a file of any size is read the same way."""

import bz2
import csv
import gzip
import io
import lzma
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

import pandas as pd
import pyarrow as pa
from bs4 import UnicodeDammit
from pyarrow import csv as arrow_csv

from leakaudit.errors import InputError
from leakaudit.io import limits
from leakaudit.io.batches import Cells, batches_of, numbered, ragged_row_error
from leakaudit.io.header import ROWS_SEEN, Layout

SEPARATORS = ",;\t|"
UNPACKERS: dict[str, Callable[[IO[bytes]], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
}
BLOCK = 2**24
ENCODING_FROM_BYTES = 2**26
END_MARK = "\x1e"


@contextmanager
def open_delimited(path: Path, layout: Layout, *, any_size: bool) -> Iterator[Cells]:
    unpack = UNPACKERS.get(path.suffix.lower(), nullcontext)
    with path.open("rb") as packed, unpack(packed) as file:
        sizes = [path.stat().st_size] if file is packed else _growing_size(file, packed)
        if any(size > limits.MAX_TEXT_BYTES and not any_size for size in sizes):
            raise InputError("It holds more than 1 GiB of text. Save it as Parquet.")
        text = _TextReader(file)
        lines = text.first_lines()
        splits = {separator: _split(lines, separator) for separator in SEPARATORS}
        separator = max(splits, key=lambda separator: layout.match_score(splits[separator][0]))
        rows, ends = splits[separator]
        names, above = layout.header(rows)
        body = lines[ends[above] :]
        # Arrow is ten times as fast, but takes a quote after padding for part of the cell.
        if lines[ends[max(0, above - 1)]].count(separator + " ") >= max(1, len(names) - 1):
            padded = csv.reader(chain(body, text), delimiter=separator, skipinitialspace=True)
            batches = batches_of(padded, len(names))
        else:
            batches = _blocks("".join(body), text, separator, len(names))
        yield Cells(names, batches, text.is_unicode)


def _growing_size(file: IO[bytes], packed: IO[bytes]) -> Iterator[int]:
    """Yield the size unpacked so far. Nothing is kept, so refusing a file takes no memory."""
    while file.read(BLOCK):
        limits.check_expansion(file.tell(), packed.tell())
        yield file.tell()
    file.seek(0)


class _TextReader:
    """A binary file, decoded in its detected encoding and read by lines or blocks."""

    def __init__(self, file: IO[bytes]) -> None:
        start = file.read(ENCODING_FROM_BYTES)
        if len(start) == ENCODING_FROM_BYTES:
            # Cut between characters. In UTF-16, a line end takes two bytes.
            start = start[: start.rfind(b"\n") & ~1 if b"\0" in start[:99] else start.rfind(b"\n")]
        decoded = UnicodeDammit(start, user_encodings=["utf-8", "windows-1252"])
        if decoded.unicode_markup is None or "\0" in decoded.unicode_markup.partition("\n")[0]:
            raise InputError("It is not a text file. Save it as CSV in UTF-8, .xlsx or .parquet.")
        encoding = decoded.original_encoding or "utf-8"
        self.is_unicode = encoding.startswith("utf")
        file.seek(0)
        self._text = io.TextIOWrapper(file, encoding)

    def __iter__(self) -> Iterator[str]:
        return iter(self.line, "")

    def first_lines(self) -> list[str]:
        """Read the lines in which to look for the header, or fewer if they are very long."""
        lines, length = [], 0
        for line in islice(self, ROWS_SEEN):
            lines.append(line)
            if (length := length + len(line)) > BLOCK // 4 and len(lines) > 2:
                break
        return lines

    def line(self) -> str:
        line = self._text.readline(limits.MAX_LINE_BYTES)
        if len(line) == limits.MAX_LINE_BYTES:
            raise InputError("It has a line of more than 16 MiB. Give one record per line.")
        return line.removeprefix("\N{ZERO WIDTH NO-BREAK SPACE}")

    def block(self) -> str:
        return self._text.read(BLOCK) + self.line()


def _split(lines: list[str], separator: str) -> tuple[list[list[str]], list[int]]:
    """Return the rows, and how many lines come before each row and before the end."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows, ends = [], [0]
    # A cell too long for Python's reader only ends the search for the header.
    with suppress(csv.Error):
        for row in reader:
            rows.append(row)
            ends.append(reader.line_num)
    return rows, ends


def _blocks(start: str, text: _TextReader, separator: str, width: int) -> Iterator[pd.DataFrame]:
    block, done = start + text.block(), 0
    while block:
        table, is_whole = _parse(block, separator, width, done)
        if is_whole:
            yield numbered(table, done)
            block, done = text.block(), done + len(table)
        else:
            block += _rest_of_quote(text, done + len(table))


def _parse(block: str, separator: str, width: int, done: int) -> tuple[pa.Table, bool]:
    """Return the rows, and whether the block ends outside quotes, which an added row reveals."""
    mark = END_MARK + separator * width
    wrong, ended = [], []

    def on_ragged(row: arrow_csv.InvalidRow) -> str:
        if row.text.rstrip("\n").endswith(mark):
            ended.append(row.text == mark)
        elif row.text.strip(separator + " \t"):
            wrong.append(row)
            return "error"
        return "skip"

    positions = list(map(str, range(width)))
    data = f"{block}\n{mark}\n".encode()
    try:
        table = arrow_csv.read_csv(
            pa.py_buffer(data),
            arrow_csv.ReadOptions(column_names=positions, use_threads=False, block_size=len(data)),
            arrow_csv.ParseOptions(
                delimiter=separator, newlines_in_values=True, invalid_row_handler=on_ragged
            ),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(positions, pa.string()), check_utf8=False
            ),
        )
    except pa.ArrowInvalid:
        if not wrong:
            raise
        raise ragged_row_error(done + wrong[0].number, wrong[0].actual_columns, width) from None
    return (table, ended[0]) if ended else (table[:-1], False)


def _rest_of_quote(text: _TextReader, rows_before: int) -> str:
    lines, quotes, length = [], 0, 0
    while quotes % 2 == 0:
        lines.append(text.line())
        quotes, length = quotes + lines[-1].count('"'), length + len(lines[-1])
        if not lines[-1] or length > limits.MAX_LINE_BYTES:
            raise InputError(
                f"Row {rows_before + 1} opens a quote that is never closed. Close or remove it."
            )
    return "".join(lines)
