"""A cell that could mean more than one thing."""

from typing import Any

import pandas as pd

from leakaudit.errors import InputError


class UnclearCell(InputError):
    """The error names the first of `cells` that is `unclear`. Its `cause` quotes no value."""

    def __init__(
        self, cells: "pd.Series[str]", unclear: Any, kind: str, cause: str, remedy: str
    ) -> None:
        first = cells[unclear]
        self.row, self.cell, self.cause = first.index[0], str(first.iloc[0]), cause
        self._rest = (
            f"has {self.cell[:60]!r} in the {kind} column {cells.name!r}: {cause}. {remedy}"
        )
        super().__init__(self.at_row(self.row))

    def at_row(self, row: object) -> str:
        return f"Row {row} {self._rest}"
