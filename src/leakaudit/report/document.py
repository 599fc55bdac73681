"""The report that an audit returns."""

import html
from collections.abc import Mapping
from dataclasses import fields
from os import PathLike
from pathlib import Path
from typing import Any, Self

import msgspec
import pandas as pd
from filelock import FileLock

from leakaudit.errors import InputError
from leakaudit.io.atomic import private_folder, replacing_together
from leakaudit.io.spreadsheet import read_written, text_columns, write_csv
from leakaudit.report import frames
from leakaudit.report.contents import FORMAT_VERSION, Contents, PrivateFile
from leakaudit.report.migration import from_format_1
from leakaudit.report.page import render_page

PAGE, JSON, PRIVATE = "report.html", "report.json", "private"
MOST_BYTES = 2**26
Private = pd.DataFrame | str | bytes


class Report(Contents):
    """An audit's result. Its JSON and HTML can be passed on; `private` can't.

    `private` maps a file's name to what is saved under `private/`: a frame for `.csv`, text
    for `.txt`, and otherwise bytes.
    """

    private: dict[str, Any]

    @classmethod
    def of(cls, contents: Contents, private: Mapping[str, tuple[str, Private]]) -> Self:
        """`private` has each file's description and what it holds."""
        described = {name: _describe(*file) for name, file in private.items()}
        return cls._holding(contents, {k: held for k, (_, held) in private.items()}, described)

    @classmethod
    def _holding(
        cls, contents: Contents, private: dict[str, Any], described: dict[str, PrivateFile]
    ) -> Self:
        report = cls(**{field.name: getattr(contents, field.name) for field in fields(Contents)})
        report.private, report.private_files = private, described
        return report

    @property
    def scores(self) -> pd.DataFrame:
        """A row per record (members, then non-members, in input order) and a column per attack."""
        return pd.DataFrame(self.private.get("scores.csv"))

    @property
    def shared_rows(self) -> pd.DataFrame:
        """The records present in both sets."""
        return pd.DataFrame(self.private.get("shared_rows.csv"))

    @property
    def risk(self) -> pd.DataFrame:
        """A row per record, as in `scores`, with its risk and the likely reason."""
        return pd.DataFrame(self.private.get("risk.csv"))

    @property
    def errors(self) -> str:
        """The tracebacks of crashed checks, which may quote the data."""
        return str(self.private.get("errors.txt", ""))

    @property
    def metrics_frame(self) -> pd.DataFrame:
        """A row per figure in `metrics`, with its title, interval and noise floor."""
        return frames.of_estimates(self.metrics).assign(title=pd.Series(self.metric_titles))

    @property
    def attacks_frame(self) -> pd.DataFrame:
        """A row per attack and figure."""
        return frames.of_attacks(self)

    @property
    def findings_frame(self) -> pd.DataFrame:
        """A row per finding."""
        return frames.of_findings(self)

    def attach(self, name: str, description: str, held: Private) -> None:
        """Add a file to `private/`."""
        self.private[name], self.private_files[name] = held, _describe(description, held)

    def to_json(self) -> str:
        encoded = msgspec.json.encode(self, enc_hook=lambda number: number.item())
        return msgspec.json.format(encoded).decode() + "\n"

    def to_html(self) -> str:
        return render_page(self)

    def save(self, folder: str | PathLike[str]) -> Path:
        """Write `report.html`, `report.json` and `private/`, and return the page's path."""
        folder = Path(folder)
        public = {JSON: self.to_json(), PAGE: self.to_html()}
        for name, part in self.parts.items():
            if isinstance(part, Report):
                part.save(folder / name)
        folder.mkdir(parents=True, exist_ok=True)
        private = private_folder(folder / PRIVATE)
        # The old page goes first and the new one comes last, so a page always has its own files.
        with (
            FileLock(private / ".saving", mode=0o600),
            replacing_together(_files_of(folder)) as create,
        ):
            for name, held in self.private.items():
                with create(private / name, True) as file:
                    if isinstance(held, pd.DataFrame):
                        write_csv(_flat(held), file)
                    else:
                        file.write(held.encode() if isinstance(held, str) else held)
            for name, text in public.items():
                with create(folder / name, False) as file:
                    file.write(text.encode())
        return folder / PAGE

    @staticmethod
    def remove(folder: Path) -> None:
        """Delete a saved report that would pass for a current one, and nothing else."""
        for path in _files_of(folder):
            path.unlink(missing_ok=True)

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Open a saved folder or its `report.json`, with whatever of `private/` is there."""
        file = Path(path) / JSON if Path(path).is_dir() else Path(path)
        contents = read_contents(file)
        private = {
            name: _read_private(saved, described)
            for name, described in contents.private_files.items()
            if (saved := file.parent / PRIVATE / name).is_file()
        }
        return cls._holding(contents, private, contents.private_files)

    def __repr__(self) -> str:
        return f"<Report: {self.graded_verdict}. {self.summary.found}>"

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles and the notebook's apart.
        return (
            f'<iframe sandbox title="leakaudit report" srcdoc="{html.escape(self.to_html())}" '
            'style="width: 100%; height: 44rem; border: 0"></iframe>'
        )


def _files_of(folder: Path) -> list[Path]:
    """Those of a report saved there, the page first, and any that a killed run left unfinished."""
    unfinished = [*folder.glob(".report.*.part"), *(folder / PRIVATE).glob(".*.part")]
    try:
        private = read_contents(folder / JSON).private_files
    except InputError:
        return unfinished
    return [folder / PAGE, folder / JSON, *(folder / PRIVATE / n for n in private), *unfinished]


def read_contents(file: Path) -> Contents:
    try:
        if file.stat().st_size > MOST_BYTES:
            raise InputError(f"{file} has over {MOST_BYTES:,} bytes, so it is no report.")
        saved = msgspec.json.decode(file.read_bytes(), type=dict)
        if saved.get("format_version", 0) > FORMAT_VERSION:
            raise InputError(f"{file} is from a newer leakaudit. Upgrade to open it.")
        if saved.get("format_version") == 1:
            from_format_1(saved)
        return msgspec.convert(saved, Contents)
    except (
        OSError,
        TypeError,
        KeyError,
        AttributeError,
        RecursionError,
        msgspec.MsgspecError,
    ) as problem:
        raise InputError(
            f"Can't open {file} as a report ({problem}). Give a folder written by `save`."
        ) from None


def _flat(table: pd.DataFrame) -> pd.DataFrame:
    """A named index is part of the table."""
    return table.reset_index(drop=None in table.index.names)


def _describe(description: str, held: Private) -> PrivateFile:
    if not isinstance(held, pd.DataFrame):
        return PrivateFile(description)
    index = [] if None in held.index.names else list(map(str, held.index.names))
    flat = _flat(held[:0])
    floats = [str(name) for name, kind in flat.dtypes.items() if kind.kind == "f"]
    return PrivateFile(description, index, text_columns(flat), floats)


def _read_private(path: Path, described: PrivateFile) -> Private:
    if path.suffix != ".csv":
        return path.read_text(encoding="utf-8") if path.suffix == ".txt" else path.read_bytes()
    table = read_written(path, described.text_columns)
    table = table.astype(dict.fromkeys(described.float_columns, float))
    return table.set_index(described.index) if described.index else table
