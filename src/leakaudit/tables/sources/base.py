"""What the counting asks of a table, wherever its rows are."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, TypeVar

import pandas as pd

from leakaudit.errors import InputError
from leakaudit.io.batches import TEXT
from leakaudit.io.numerals import uses_decimal_commas
from leakaudit.tables.coding import Domain, Integers, Reading

Result = TypeVar("Result")
Columns = Mapping[str, tuple[str, Reading | None]]
PERSON, WEIGHT = "person", "weight"
SAMPLE_ROWS = 100_000
MOST_VALUES = 10**7


class Parts(Protocol):
    """Frames of numbers. A row stands for `WEIGHT` rows, where a part has that column."""

    def each(self, keys: list[str], function: Callable[[pd.DataFrame], Result]) -> list[Result]:
        """Apply the function to each part. Rows with equal `keys` are in the same part."""

    def then(self, keys: list[str], function: Callable[[pd.DataFrame], pd.DataFrame]) -> "Parts":
        """Do as `each` does, but leave the results where the rows are."""


@dataclass(frozen=True)
class Encoded:
    """`parts` have a column of codes for each key of `domains`, and `PERSON` if one was named."""

    domains: dict[str, Domain]
    counts: Mapping[str, Integers]
    parts: Parts


class Source(ABC):
    """`sample` has every column, for a spread of the rows."""

    engine: str
    sample: pd.DataFrame
    path: Path | None = None
    decimal_commas = False
    other_sheets = 0

    @abstractmethod
    def encode(self, columns: Columns, person: str | None) -> Encoded:
        """`columns` maps a key to a column's name and how to read it."""

    def reading(self, *, folded: bool = False) -> Reading:
        return Reading(folded=folded, decimal_commas=self.decimal_commas)


def has_decimal_commas(sample: pd.DataFrame) -> bool:
    """One column can show how the whole file writes its numbers."""
    return any(uses_decimal_commas(cells) for _, cells in sample.items() if cells.dtype == TEXT)


def name_unnamed(names: Sequence[str]) -> list[str]:
    """A column without a name is released like any other, so it gets one."""
    return [name or f"unnamed column {at + 1}" for at, name in enumerate(names)]


def missing_person(person: str) -> InputError:
    return InputError(
        f"Some rows have no value in {person!r}, so people can't be counted. Fill those cells, or"
        " remove the rows."
    )


def check_values(name: str, values: int) -> None:
    if values > MOST_VALUES:
        raise InputError(
            f"The column {name!r} has more than {MOST_VALUES:,} distinct values, so it singles"
            " people out by itself. Make it coarser, and audit again."
        )
