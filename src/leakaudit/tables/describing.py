"""The figures and phrases that the descriptions of all table audits use."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

from leakaudit.core.description import Metric
from leakaudit.findings import Estimate, Unit
from leakaudit.report.contents import Direction
from leakaudit.report.numbers import percent

LIBRARIES = ["pyarrow", "duckdb", "dask"]
Row = list[str | Estimate]


def counted(value: float, rows: int, unit: Unit = "count") -> Estimate:
    """Make a figure about a whole table. It names no group, so it is shown at any size."""
    return Estimate.exact(value, rows, unit, of_people=False)


def metric(
    title: str, value: float, rows: int, unit: Unit = "count", worse: Direction | None = "higher"
) -> Metric:
    return Metric(title, counted(value, rows, unit), worse)


def file_digests(**paths: Path | None) -> dict[str, str]:
    """Return the SHA-256 of each input that is a file."""
    digests = {}
    for role, path in paths.items():
        if path is not None:
            with path.open("rb") as file:
                digests[role] = hashlib.file_digest(file, "sha256").hexdigest()
    return digests


def some_of(part: int, whole: int, what: str = "people") -> str:
    return f"{part:,} of {whole:,} {what} ({percent(part / whole)})"


def in_words(names: Iterable[str], limit: int = 12) -> str:
    """Join names as a sentence would: "a, b and c"."""
    shown = list(names)
    if len(shown) > limit:
        shown[limit - 1 :] = [f"{len(shown) - limit + 1} more"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))
