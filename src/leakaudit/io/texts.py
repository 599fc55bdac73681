"""Collections of texts as files: plain text, JSON Lines, a table, or a folder of text files."""

import codecs
import csv
import gzip
import io
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

import msgspec

from leakaudit.errors import InputError, listing
from leakaudit.io.atomic import replacing
from leakaudit.io.limits import ANY_EXPANSION_BYTES, MAX_EXPANSION, MAX_LINE_BYTES

MAX_BYTES = 2**30 + 2**28
MAX_NESTING = 32
PLAIN, LINES, TABLE = "plain text", "JSON Lines", "table"
FORMATS = {
    **dict.fromkeys((".txt", ".text", ".md"), PLAIN),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), LINES),
    **dict.fromkeys((".csv", ".tsv", ".xlsx", ".parquet"), TABLE),
}
WRITTEN = (".txt", ".jsonl", ".csv")
AS_SEEN = "Give each text as the model saw it, with any chat template applied."
# A text, after the number of the source row that its other fields come from, if any.
Row = tuple[int | None, str]
_RECORD = msgspec.json.Decoder(dict[str, Any] | str)


@dataclass
class TextFile:
    """The texts of a file, and whatever else its records hold, so that it can be rewritten."""

    texts: list[str]
    column: str = "text"
    others: list[dict[str, Any]] = field(default_factory=list)

    def save(self, path: Path, rows: Iterable[Row]) -> None:
        """Write in the format that the name gives. This is training data, so nothing is escaped."""
        suffix = check_writable(path)
        records = (
            (self.others[row] if self.others and row is not None else {}) | {self.column: text}
            for row, text in rows
        )
        with replacing(path, private=True) as file:
            packed = gzip.GzipFile("", "wb", 1, file) if path.suffix.lower() == ".gz" else file
            with io.TextIOWrapper(packed, encoding="utf-8", newline="") as out:
                if suffix == ".csv":
                    names = {name: None for record in self.others for name in record}
                    table = csv.DictWriter(out, list(names | {self.column: None}))
                    table.writeheader()
                    table.writerows(records)
                elif suffix == ".jsonl":
                    out.writelines(msgspec.json.encode(r).decode() + "\n" for r in records)
                else:
                    out.writelines(_one_line(record[self.column]) for record in records)


def read_texts(path: str | PathLike[str], column: str = "text") -> list[str]:
    """Read a text per line, JSON object, table row or file. `column` names the text's field."""
    return open_texts(Path(path), column, others=False).texts


def open_texts(path: Path, column: str = "text", *, others: bool = True) -> TextFile:
    kind = FORMATS.get(_suffix(path))
    if kind == TABLE and not path.is_dir():
        return _table(path, column, others)
    try:
        if path.is_dir():
            file = _folder(path, column)
        elif kind is None:
            path.stat()
            raise InputError(f"Its name must end in one of {listing(FORMATS)}, or that and .gz.")
        elif kind == LINES:
            file = _json_lines(_lines(path), column, others)
        else:
            file = TextFile([line.rstrip("\n") for line in _lines(path) if line.strip()], column)
        if not any(map(str.strip, file.texts)):
            raise InputError("It holds no text. Give a file with one text per line or record.")
    except InputError as problem:
        raise InputError(f"{path}: {problem}") from None
    except (OSError, EOFError, zlib.error) as problem:
        cause = getattr(problem, "strerror", None) or problem
        raise InputError(f"Can't read {path}: {cause}. Give a whole file of texts.") from None
    return file


def check_writable(path: Path) -> str:
    """Return the suffix that names the format, if that is one that can be written."""
    if _suffix(path) not in WRITTEN:
        raise InputError(f"Can't write {path}. End its name in one of {listing(WRITTEN)}.")
    return _suffix(path)


def _suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _one_line(text: str) -> str:
    if "\n" in text or "\r" in text:
        raise InputError("A text has several lines, so it can't go in a .txt file. Write .jsonl.")
    return text + "\n"


def _refuse_large(size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"It holds more than {MAX_BYTES / 2**30:g} GiB of text. Split it.")


def _lines(path: Path) -> Iterator[str]:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    size = path.stat().st_size
    if opener is gzip.open:
        plausible = max(ANY_EXPANSION_BYTES, MAX_EXPANSION * size)
        with gzip.open(path) as file:
            size = file.seek(min(MAX_BYTES, plausible) + 1)
        if size > plausible:
            raise InputError(
                f"It unpacks to over {MAX_EXPANSION} times its size. Give it unpacked."
            )
    _refuse_large(size)
    try:
        with opener(path, "rb") as file:
            is_wide = file.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
        with opener(path, "rt", encoding="utf-16" if is_wide else "utf-8") as text:
            while line := text.readline(MAX_LINE_BYTES):
                if len(line) == MAX_LINE_BYTES:
                    raise InputError("It has a line of 16 MiB or more. Split that into texts.")
                # UTF-16 without a byte order mark is valid UTF-8, with every other byte zero.
                if line.count("\0", 0, 40) > 2:
                    raise UnicodeError
                # Joining files leaves their marks at the start of lines.
                yield line.removeprefix("\N{ZERO WIDTH NO-BREAK SPACE}")
    except UnicodeError:
        raise InputError(
            f"{path.name} is not UTF-8, and a guess could differ from what the model was trained"
            " on. Save it as UTF-8."
        ) from None


def _json_lines(lines: Iterable[str], column: str, others: bool) -> TextFile:
    file = TextFile([], column)
    for number, line in enumerate(lines, 1):
        if not line or line.isspace():
            continue
        try:
            record = _RECORD.decode(line)
            _check_nesting(record, MAX_NESTING)
        except RecursionError:
            raise InputError(
                f"Line {number} is nested more than {MAX_NESTING} deep. Flatten it, or keep only"
                " the text."
            ) from None
        except msgspec.MsgspecError as problem:
            raise InputError(
                f"Line {number} is not a JSON object ({problem}). Give JSON Lines: one whole"
                " object on each line."
            ) from None
        record = {column: record} if isinstance(record, str) else record
        if column not in record:
            raise InputError(
                f"Line {number} has no field {column!r}, only {listing(record)}. Name the field"
                " that holds the text with --column."
            )
        if not isinstance(record[column], str | None):
            raise InputError(f"On line {number}, {column!r} is not a string. {AS_SEEN}")
        file.texts.append(record[column] or "")
        if others:
            file.others.append(record)
    return file


def _check_nesting(value: Any, levels: int) -> None:
    if not levels:
        raise RecursionError
    for item in value.values() if type(value) is dict else value if type(value) is list else ():
        if type(item) in (dict, list):
            _check_nesting(item, levels - 1)


def _table(path: Path, column: str, others: bool) -> TextFile:
    from leakaudit.io.cells import Column
    from leakaudit.io.tables import read_table

    table = read_table(path, {column: Column(free_text=True)}, others=others)
    if not all(isinstance(cell, str) for cell in table[column].dropna().tolist()):
        raise InputError(f"{path}: The column {column!r} doesn't hold strings. {AS_SEEN}")
    table = table.astype("string").fillna("")
    if not table[column].str.strip().str.len().any():
        raise InputError(f"{path}: The column {column!r} is empty. Name another with --column.")
    cells = zip(*(table[name].tolist() for name in table.columns), strict=True)
    records = [dict(zip(table.columns, row, strict=True)) for row in cells] if others else []
    return TextFile(table[column].tolist(), column, records)


def _files_under(folder: Path, levels: int) -> Iterator[Path]:
    """List the files that aren't hidden. A link to a folder could loop, so it isn't followed."""
    if not levels:
        raise InputError(f"Its folders are nested more than {MAX_NESTING} deep. Flatten them.")
    for path in sorted(path for path in folder.iterdir() if not path.name.startswith(".")):
        is_folder = path.is_dir() and not path.is_symlink()
        yield from _files_under(path, levels - 1) if is_folder else [path]


def _folder(folder: Path, column: str) -> TextFile:
    paths = list(_files_under(folder, MAX_NESTING))
    if unread := [path.name for path in paths if FORMATS.get(path.suffix.lower()) != PLAIN]:
        raise InputError(f"A folder must hold only .txt or .md files, not {listing(unread, 3)}.")
    _refuse_large(sum(path.stat().st_size for path in paths))
    names = [{"file": path.relative_to(folder).as_posix()} for path in paths]
    return TextFile(["".join(_lines(path)) for path in paths], column, names)
