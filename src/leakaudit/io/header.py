"""Where a table starts among the first rows of a file, and what its columns are called."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from leakaudit.errors import InputError, listing
from leakaudit.io.limits import check_width
from leakaudit.io.unclear import NUMERAL
from leakaudit.spellings import MISSING, spelling

HEADER_WITHIN = 50
ROWS_SEEN = 2 * HEADER_WITHIN
ADD_NAMES = "add a header line, or name every column in order with --names"

Rows = Sequence[Sequence[str]]


@dataclass(frozen=True)
class Layout:
    """What the caller knows of a file.

    `wanted` columns show where the header is. `names` are for a file that has none, and a
    `bare` file has neither a header nor names.
    """

    wanted: Collection[str] = ()
    names: Sequence[str] | None = None
    bare: bool = False

    def match_score(self, rows: Rows) -> tuple[int, float, int]:
        """Score how much `rows` look like the table, to choose between separators or sheets."""
        filled = [row for row in rows if _filled(row)]
        if not filled:
            return -1, 0, 0
        if self.names:
            width = len(self.names)
            return 0, sum(len(row) == width for row in filled), width
        named = max(map(self._names_found, filled[:HEADER_WITHIN])) if self.wanted else 0
        width = len(max(filled, key=self._rank)) if named else _usual_width(filled)
        agreeing = sum(len(row) == width for row in filled) / len(filled)
        return named, agreeing if named or width > 1 else 0, width

    def header(self, rows: Rows) -> tuple[list[str], int]:
        """Return the columns' names, and how many of `rows` come before the records."""
        if not any(map(_filled, rows)):
            raise InputError("It is empty. Give a file with a header and one record per row.")
        check_width(max(map(len, rows)))
        if self.bare:
            return [str(at) for at in range(_usual_width(rows))], 0
        if self.names:
            return list(self.names), _first_record(rows, self.names)
        at = self._header_row(rows) if self.wanted else _likely_header_row(rows)
        names = [name.strip() for name in rows[at]]
        below = [row for row in rows[at + 1 :] if _filled(row)]
        _refuse_units(below)
        # Some programs end each record, but not the header, with a separator.
        if below and all(len(row) == len(names) + 1 and not row[-1].strip() for row in below):
            names.append("")
        return names, at + 1

    def _names_found(self, row: Sequence[str]) -> int:
        return len(set(map(spelling, self.wanted)).intersection(map(spelling, row)))

    def _rank(self, row: Sequence[str]) -> tuple[int, int]:
        return self._names_found(row), _filled(row)

    def _header_row(self, rows: Rows) -> int:
        at = max(range(min(len(rows), HEADER_WITHIN)), key=lambda at: self._rank(rows[at]))
        if not self._names_found(rows[at]):
            # No line is quoted: without a header, each is somebody's record.
            raise InputError(
                f"No line names the column(s) {listing(self.wanted)}. Check the names, {ADD_NAMES}."
            )
        return at


def _filled(row: Sequence[str]) -> int:
    return len([cell for cell in row if cell.strip()])


def _usual_width(rows: Rows) -> int:
    widths = Counter(len(row) for row in rows if _filled(row))
    return max(widths, key=lambda width: (widths[width], width))


def _first_record(rows: Rows, names: Sequence[str]) -> int:
    for at, row in enumerate(rows[:HEADER_WITHIN]):
        if list(map(spelling, row)) == list(map(spelling, names)):
            return at + 1
    for at, row in enumerate(rows[:HEADER_WITHIN]):
        if len(row) == len(names) and _filled(row) >= min(2, len(names)):
            _refuse_units([row for row in rows[at:] if _filled(row)])
            return at
        # A title has a cell or two. Anything wider is a record that doesn't fit.
        if _filled(row) > 2:
            break
    raise InputError(
        f"It has {_usual_width(rows)} columns, but {len(names)} names were given. Name every"
        " column, in order."
    )


def _likely_header_row(rows: Rows) -> int:
    """Find the first full row. Refuse a record, whose values would end up in the report."""
    width = _usual_width(rows)
    full = [at for at, row in enumerate(rows) if len(row) == width]
    most = max(_filled(rows[at]) for at in full)
    at, *below = [at for at in full if _filled(rows[at]) > max(most - 2, most / 2)]
    for column, cell in enumerate(rows[at]):
        repeated = any(rows[other][column] == cell for other in below if rows[other] != rows[at])
        if cell.strip() and (repeated or NUMERAL.fullmatch(cell.strip())):
            cause = "a value that comes again below" if repeated else "a number or date"
            raise InputError(
                f"Line {at + 1} looks like a record, since column {column + 1} has {cause}. Name"
                f" the columns to read, {ADD_NAMES}."
            )
    return at


def _refuse_units(records: Rows) -> None:
    """Refuse a first row of words above columns of numbers, which is a second header."""
    if len(records) < 3:
        return
    first, *rest = ([cell.strip() for cell in row] for row in records)
    if len(first) > 1 and set(first) - {""} == {"-"}:
        raise InputError("Row 1 has only dashes, like a row of units. Remove that row.")
    words = {at: cell for at, cell in enumerate(first) if cell.casefold() not in (*MISSING, "*")}
    below = {at: {row[at] for row in rest if len(row) > at} - {""} for at in words}
    if any(cell in below[at] or re.search(r"\d", cell) for at, cell in words.items()):
        return
    for at, cells in below.items():
        if cells and all(map(NUMERAL.fullmatch, cells)):
            raise InputError(
                f"Row 1 has a word above the numbers of column {at + 1}, like a row of units or a"
                " second header. Remove that row."
            )
