"""The table that gets released, and its check."""

from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from leakaudit.errors import InputError
from leakaudit.io.atomic import replacing
from leakaudit.io.batches import TEXT
from leakaudit.io.dates import date_texts
from leakaudit.io.parquet import is_parquet
from leakaudit.io.spreadsheet import read_written, text_columns, write_csv
from leakaudit.report.document import Report
from leakaudit.tables.anonymization.problem import SUPPRESSED, Problem, Solution
from leakaudit.tables.coding import Coded, Integers, Reading, code
from leakaudit.tables.describing import file_digests
from leakaudit.tables.groups import group
from leakaudit.tables.risk.assessment import Assessment, Request, assess
from leakaudit.tables.sources.memory import Loaded, load
from leakaudit.tables.thresholds import Thresholds


@dataclass(frozen=True)
class Verifier:
    """Audits a release. `people` says whose each row is, even if the release doesn't."""

    request: Request
    promised: Thresholds
    people: Integers | None

    def assess(self, table: pd.DataFrame, *, as_promised: bool = False) -> Assessment:
        request = replace(self.request, thresholds=self.promised) if as_promised else self.request
        if request.person and request.person not in table:
            table = table.assign(**{request.person: self.people})
        found = assess(load(table, request.named, others=True), request, is_release=True)
        promised, flagged = self.promised, found.tally.flagged
        fails_l = promised.asks_diversity and flagged["fails_l", ""]
        if min(found.tally.class_sizes) < promised.k or fails_l or flagged["fails_t", ""]:
            if as_promised:
                raise InputError(
                    f"As written, the release lacks {promised}, so it was not saved. Don't change"
                    " its table, or save it as Parquet."
                )
            raise RuntimeError(f"The release failed its check for {promised}, and was discarded.")
        return found


@dataclass(frozen=True, repr=False)
class Release:
    """`table` is what to share. `levels` is each column's level, for full-domain."""

    table: pd.DataFrame
    report: Report
    dropped: list[str]
    levels: dict[str, int] | None
    _verifier: Verifier = field(compare=False)
    _inputs: list[Path] = field(compare=False)

    def save(self, path: str | PathLike[str]) -> Path:
        """Write the table as CSV or Parquet. It is read back and checked before it appears."""
        path = Path(path)
        check_release_path(path, self._inputs)
        try:
            self._write(path)
        except OSError as problem:
            raise InputError(
                f"Can't save the release as {path}: {problem.strerror}. Make room, or name another"
                " file."
            ) from None
        except pa.ArrowException:
            # Arrow's own message quotes the cell.
            raise InputError(
                f"Can't save the release as {path}, since a column mixes types of value. Convert"
                " such columns to text."
            ) from None
        digests = self.report.private.get("digests.txt", "")
        digests += f"release: {file_digests(release=path)['release']}\n"
        self.report.attach("digests.txt", "Hashes that tie this report to its files", digests)
        return path

    def _write(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as file:
            if is_parquet(path):
                self.table.to_parquet(file, index=False)
                file.flush()
                written = pd.read_parquet(file.name)
            else:
                table = pd.DataFrame({name: _for_csv(cells) for name, cells in self.table.items()})
                write_csv(table, file)
                file.flush()
                written = read_written(Path(file.name), text_columns(table))
            self._verifier.assess(_ordered_like(written, self.table), as_promised=True)

    def __repr__(self) -> str:
        return f"<Release of {len(self.table):,} rows: {self.report.summary.found}>"


def check_release_path(path: Path, inputs: list[Path]) -> None:
    if not (is_parquet(path) or path.suffix.lower() == ".csv") or path.is_dir():
        raise InputError(f"Can't write a release to {path}. Name a .csv or .parquet file.")
    if path.exists() and any(other.exists() and path.samefile(other) for other in inputs):
        raise InputError(f"The release would overwrite the input {path}. Name another file.")


def released(
    source: Loaded, problem: Problem, solution: Solution, unchanged: list[str]
) -> tuple[pd.DataFrame, Integers]:
    """Return the release, sorted to hide the input's order, and the input row of each row."""
    labels = solution.labels()
    class_of = solution.class_of[problem.rows.of]
    rows = np.flatnonzero(class_of != SUPPRESSED)
    kept = {name: _unchanged(source, name) for name in unchanged}
    ranks = group(column.codes for column in labels).of
    alike = group([ranks[class_of[rows]], *(column.codes[rows] for column in kept.values())])
    order = np.sort(alike.of.astype(np.int64) << 32 | rows) & (2**32 - 1)
    classes = class_of[order]
    columns = {
        scale.domain.name: column.domain.decode(column.codes[classes])
        for scale, column in zip(problem.columns, labels, strict=True)
    }
    for name, column in kept.items():
        columns[name] = (
            column.domain.decode(column.codes[order])
            if source.is_text
            else _taken(source.frame[name], order)
        )
    names = [name for name in source.columns if name in columns]
    return pd.DataFrame({name: _in_usual_type(columns[name]) for name in names}, copy=False), order


def _unchanged(source: Loaded, name: str) -> Coded:
    """A file's numbers and dates get one spelling, unless that could turn a code into another."""
    if not source.is_text:
        return code(source.frame[name], None)
    column = source.coded(name)
    if column.domain.kind != "number":
        return column
    written = code(source.frame[name], Reading(typed=False))
    texts = written.domain.texts
    decimals = texts[texts.str.fullmatch(r"\d+\.\d+")].str.replace(r"^\d+\.", "", regex=True)
    # As in 250.10 beside 401.9, and 12E3.
    has_own_zeros = decimals.str.len().nunique() > 1 and decimals.str.fullmatch(r"\d+0").any()
    return written if has_own_zeros or texts.str.fullmatch(r"\d+[eE]\d+").any() else column


def _taken(column: "pd.Series[Any]", rows: Integers) -> "pd.Series[Any]":
    taken = pd.Series(column.array.take(rows))
    if not isinstance(taken.dtype, pd.CategoricalDtype):
        return taken
    # A list of categories can hold a suppressed row's value, and the order of first appearance.
    used = taken.cat.remove_unused_categories()
    in_order = used.cat.categories if taken.dtype.ordered else sorted(used.cat.categories, key=str)
    return used.cat.reorder_categories(in_order)


def _in_usual_type(column: "pd.Series[Any]") -> "pd.Series[Any]":
    return column.astype(pd.Series(["text"]).dtype) if column.dtype == TEXT else column


def _for_csv(column: "pd.Series[Any]") -> "pd.Series[Any]":
    if isinstance(column.dtype, pd.CategoricalDtype) or column.dtype == object:
        coded = code(column, None)
        column = coded.domain.decode(coded.codes)
    if isinstance(column.dtype, np.dtype) and column.dtype.kind == "M":
        dates = column.dropna()
        return pd.Series(date_texts(dates), dates.index, TEXT).reindex(column.index)
    return column


def _ordered_like(written: pd.DataFrame, table: pd.DataFrame) -> pd.DataFrame:
    """A file doesn't keep the order of categories, which t may rest on."""
    for name, kind in table.dtypes.items():
        if isinstance(kind, pd.CategoricalDtype) and kind.ordered and name in text_columns(written):
            as_text = pd.CategoricalDtype(kind.categories.map(str), ordered=True)
            written[name] = written[name].astype(TEXT).astype(as_text)
    return written
