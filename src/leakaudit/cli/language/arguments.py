"""Arguments that the language commands share."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from leakaudit.errors import InputError

if TYPE_CHECKING:
    from leakaudit.io.texts import TextFile

FORMATS = ".txt with a text per line, .jsonl, .csv, or a folder of .txt files"
Texts = Annotated[Path, Argument(metavar="TEXTS", help=f"The texts: {FORMATS}.")]
Column = Annotated[str, Option(metavar="NAME", help="The field or column that holds the text.")]
Written = Annotated[Path, Option(metavar="FILE", help="Where to write: .jsonl, .csv or .txt.")]
Patterns = Annotated[
    list[str] | None,
    Option(metavar="NAME=REGEX", help="A further kind of secret. May be given several times."),
]


def whole_numbers(text: str, flag: str) -> list[int]:
    try:
        return [int(part) for part in text.split(",") if text]
    except ValueError:
        raise InputError(f"{flag} is {text!r}. Give whole numbers, such as 1,4,16.") from None


def named_patterns(given: list[str] | None) -> dict[str, str]:
    pairs = [pattern.partition("=") for pattern in given or []]
    patterns = {name: regex for name, _, regex in pairs}
    if len(patterns) < len(pairs) or not all(patterns.values()):
        raise InputError(r"Give each --pattern its own name, as in --pattern 'mrn=MRN-\d{6}'.")
    return patterns


def check_apart(out: Path, *inputs: Path) -> None:
    """An output is neither an input, under any spelling or link, nor inside an input folder."""
    places = out.resolve(), *out.resolve().parents
    for path in inputs:
        same = path.exists() and any(place.exists() and place.samefile(path) for place in places)
        if same or path.resolve() in places:
            raise InputError(f"Writing {out} would change {path}. Give another name.")


def check_output_file(out: Path, *inputs: Path) -> None:
    """Refuse now what would otherwise fail, or do harm, after the work is done."""
    check_apart(out, *inputs)
    if out.is_dir() or not out.parent.is_dir() or not os.access(out.parent, os.W_OK):
        raise InputError(f"Can't write {out}. Give a file name in a folder that you can write to.")


def open_to_rewrite(texts: Path, column: str, out: Path, *others: Path) -> "TextFile":
    """Open the texts, once it is clear that `out` can be written and is none of the inputs."""
    from leakaudit.io.texts import check_writable, open_texts

    check_output_file(out, texts, *others)
    check_writable(out)
    return open_texts(texts, column)
