"""A cell that could mean more than one thing."""

import re
from typing import Any

import pandas as pd

from leakaudit.errors import InputError

NUMERAL = re.compile(r"[+-]?\d[\d.,:/ -]*")


class UnclearCell(InputError):
    """The error names the row of the first of `cells` that is `unclear`, and quotes no value."""

    def __init__(
        self, cells: "pd.Series[str]", unclear: Any, kind: str, cause: str, remedy: str
    ) -> None:
        first = cells[unclear]
        self.row, self.cell, self.cause = first.index[0], str(first.iloc[0]), cause
        form = re.sub(r"\d", "9", self.cell[:60])
        what = f"a cell of the form {form}" if NUMERAL.fullmatch(form) else "an unclear cell"
        self._rest = f"has {what} in the {kind} column {cells.name!r}: {cause}. {remedy}"
        super().__init__(self.at_row(self.row))

    def at_row(self, row: object) -> str:
        return f"Row {row} {self._rest}"
