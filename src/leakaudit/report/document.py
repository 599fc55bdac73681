"""The report that an audit returns."""

import html
from dataclasses import fields
from os import PathLike
from pathlib import Path

import msgspec
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from leakaudit.errors import InputError
from leakaudit.io.atomic import private_folder, replacing
from leakaudit.report.contents import FORMAT_VERSION, Contents
from leakaudit.report.page import render_page

RECORD_INDEX = ["set", "row"]
SAVED_FILES = PAGE, JSON, SCORES, SHARED_ROWS, ERRORS = (
    "report.html",
    "report.json",
    "private/scores.csv",
    "private/shared_rows.csv",
    "private/errors.txt",
)


class Report(Contents):
    """An audit's result. Its JSON and HTML can be passed on; the attributes below can't.

    `scores` has a row per record (members, then non-members, in input order) and a column
    per attack; higher means member. `shared_rows` lists the records present in both sets.
    `errors` holds the tracebacks of crashed checks, which may quote the data.
    """

    scores: pd.DataFrame
    shared_rows: pd.DataFrame
    errors: str

    @classmethod
    def of(
        cls, contents: Contents, scores: pd.DataFrame, shared_rows: pd.DataFrame, errors: str
    ) -> "Report":
        report = cls(**{field.name: getattr(contents, field.name) for field in fields(contents)})
        report.scores, report.shared_rows, report.errors = scores, shared_rows, errors
        return report

    def to_json(self) -> str:
        encoded = msgspec.json.encode(self, enc_hook=lambda number: number.item())
        return msgspec.json.format(encoded).decode() + "\n"

    def to_html(self) -> str:
        return render_page(self)

    def save(self, folder: str | PathLike[str]) -> Path:
        """Write `report.html`, `report.json` and `private/`, and return the page's path."""
        folder = Path(folder)
        public = {PAGE: self.to_html(), JSON: self.to_json()}
        folder.mkdir(parents=True, exist_ok=True)
        private_folder(folder / "private")
        for name, table in ((SCORES, self.scores), (SHARED_ROWS, self.shared_rows)):
            with replacing(folder / name, private=True) as file:
                csv.write_csv(pa.Table.from_pandas(table.reset_index(), preserve_index=False), file)
        with replacing(folder / ERRORS, private=True) as file:
            file.write(self.errors.encode())
        for name, text in public.items():
            with replacing(folder / name) as file:
                file.write(text.encode())
        return folder / PAGE

    @classmethod
    def load(cls, path: str | PathLike[str]) -> "Report":
        """Open a saved folder or its `report.json`. Without `private/`, `scores` is empty."""
        file = Path(path) / JSON if Path(path).is_dir() else Path(path)
        try:
            saved = msgspec.json.decode(file.read_bytes(), type=dict)
            if saved.get("format_version", 0) > FORMAT_VERSION:
                raise InputError(f"{file} is from a newer leakaudit. Upgrade to open it.")
            contents = msgspec.convert(saved, Contents)
        except (OSError, TypeError, msgspec.MsgspecError) as problem:
            raise InputError(
                f"Can't open {file} as a report ({problem}). Give a folder written by `save`."
            ) from None
        errors = file.parent / ERRORS
        return cls.of(
            contents,
            _read_records(file.parent / SCORES).astype(float),
            _read_records(file.parent / SHARED_ROWS),
            errors.read_text(encoding="utf-8") if errors.exists() else "",
        )

    def __repr__(self) -> str:
        return f"<Report: {self.verdict}. {self.summary.found}>"

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles and the notebook's apart.
        return (
            f'<iframe sandbox title="leakaudit report" srcdoc="{html.escape(self.to_html())}" '
            'style="width: 100%; height: 44rem; border: 0"></iframe>'
        )


def _read_records(path: Path) -> pd.DataFrame:
    if not path.exists():
        return pd.DataFrame(columns=RECORD_INDEX).set_index(RECORD_INDEX)
    return pd.read_csv(path, engine="pyarrow").set_index(RECORD_INDEX)
