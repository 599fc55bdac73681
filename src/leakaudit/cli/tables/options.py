"""Options that the commands for tables share, and how their text becomes arguments."""

import csv
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from leakaudit.errors import InputError


def _columns(description: str) -> Any:
    return Option(metavar="A,B", help=description)


TableFile = Annotated[Path, Argument(metavar="TABLE", help="A CSV, Excel or Parquet file.")]
Quasi = Annotated[list[str] | None, _columns("The columns that someone else could know.")]
Sensitive = Annotated[list[str] | None, _columns("The columns that an attacker wants to learn.")]
Keep = Annotated[list[str] | None, _columns("Other released columns, which you judge harmless.")]
Names = Annotated[list[str] | None, _columns("Every column's name, for a file without a header.")]
Closeness = Annotated[
    float | None, Option("--t", help="How far a class's sensitive values may be from the table's.")
]
Diversity = Annotated[str, Option(help="How l is measured: distinct, entropy or recursive.")]
Constant = Annotated[float | None, Option("--c", help="The constant of recursive diversity.")]
Distance = Annotated[
    list[str] | None,
    Option(metavar="[COLUMN=]NAME", help="For t: equal, ordered or hierarchical."),
]
Hierarchy = Annotated[
    list[str] | None,
    Option(
        metavar="COLUMN=HOW",
        help="A file in ARX's format, widths such as 5,10,20, prefix or categories. Repeatable.",
    ),
]
Hierarchies = Annotated[
    Path | None, Option(metavar="FOLDER", help="Files named COLUMN.csv or ANYTHING_COLUMN.csv.")
]


def columns(given: list[str] | None) -> list[str]:
    """Split as a line of CSV, so that a name with a comma can be quoted."""
    rows = csv.reader(given or [], skipinitialspace=True)
    return [name.strip() for row in rows for name in row if name.strip()]


def pairs(given: Iterable[str]) -> dict[str, str]:
    """Parse texts of the form NAME or NAME=OTHER."""
    split = (text.partition("=") for text in given)
    return {name.strip(): other.strip() or name.strip() for name, _, other in split}


def distances(given: list[str] | None) -> str | dict[str, str] | None:
    each = columns(given)
    return each[0] if len(each) == 1 and "=" not in each[0] else pairs(each)


def hierarchies_of(
    given: list[str] | None, folder: Path | None, names: list[str]
) -> dict[str, Any]:
    found: dict[str, Any] = {} if folder is None else _in_folder(folder, names)
    if any("=" not in text for text in given or []):
        raise InputError("Write --hierarchy as COLUMN=HOW, such as age=5,10,20 or job=jobs.csv.")
    for name, how in pairs(given or []).items():
        if re.fullmatch(r"\d+(\.\d+)?(, ?\d+(\.\d+)?)*", how):
            found[name] = [float(width) for width in how.split(",")]
        else:
            found[name] = how if how in ("prefix", "categories") else Path(how)
    return found


def files_in(hierarchies: dict[str, Any]) -> list[Path]:
    return [how for how in hierarchies.values() if isinstance(how, Path)]


def _in_folder(folder: Path, names: list[str]) -> dict[str, Path]:
    from leakaudit.spellings import spelling

    found: dict[str, Path] = {}
    for file in sorted(folder.glob("*.[cC][sS][vV]")):
        fitting = [n for n in names if f" {spelling(file.stem)}".endswith(f" {spelling(n)}")]
        if fitting and found.setdefault(name := max(fitting, key=len), file) != file:
            raise InputError(f"Both {found[name]} and {file} fit {name!r}. Use --hierarchy.")
    if not found:
        raise InputError(f"{folder} has no CSV file named after a column. Check the folder's name.")
    return found
