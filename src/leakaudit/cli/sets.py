"""From the files on a command line to a model and its sets of records."""

import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from leakaudit.cli.loading import imported, module_with_weights, named_model, needs_records
from leakaudit.cli.options import listed
from leakaudit.core.inputs import Labelled
from leakaudit.errors import InputError, listing
from leakaudit.io.archives import check_archive
from leakaudit.io.cells import Column
from leakaudit.io.tables import read_table
from leakaudit.models.adapters import Adapter
from leakaudit.models.outputs import is_a, steps_of
from leakaudit.models.predictor import adapted, estimator_classes
from leakaudit.models.schema import describe_columns, input_columns, input_width, own_categoricals
from leakaudit.spellings import match_categories, spelling

BALANCED = "balanced"


@dataclass(frozen=True)
class Loaded:
    """`tables` have the columns that were asked for besides the features."""

    model: Any
    train: Any
    sets: list[Labelled]
    tables: list[Any]
    features: list[str]

    def pair(self, name: str | None) -> Any:
        return None if name is None else tuple(table[name] for table in self.tables[:2])

    def weights(self, name: str | None) -> Any:
        return name if name == BALANCED else self.pair(name)

    def classes(self, names: str | None) -> list[Any] | None:
        """Give the names of --classes the types that the labels have."""
        known = tuple(pd.unique(self.sets[0][1]).tolist())
        return None if names is None else match_categories(pd.Series(listed(names)), known).tolist()


def load(
    model: str,
    files: Sequence[Path | None],
    label: str,
    names: str | None,
    train: str | None,
    module: str | None,
    trust: bool = False,
    marks: Sequence[str | None] = (),
    weights: str | None = None,
    groups: Sequence[str] = (),
    **endpoint: Any,
) -> Loaded:
    """`marks` are columns that aren't features unless the model says so. `groups` may be."""
    recipe, weights = imported(train), None if weights == BALANCED else weights
    target = None if needs_records(model) else adapted(named_model(model, trust, **endpoint))
    given, marked = list(filter(None, files)), list(filter(None, marks))
    sets, tables, features = read_sets(target, given, label, marked, groups, weights, listed(names))
    if target is None:
        target = module_with_weights(model, imported(module), recipe, sets[0])
    return Loaded(target, recipe, sets, tables, features)


def read_sets(
    model: Any,
    files: Sequence[Path],
    label: str,
    marks: Sequence[str] = (),
    groups: Sequence[str] = (),
    weights: str | None = None,
    header: Sequence[str] | None = None,
) -> tuple[list[Labelled], list[Any], list[str]]:
    """The files with the columns and types that the model was fitted on, and those columns."""
    numbers = [weights] if weights else []
    if all(path.suffix.lower() == ".npz" for path in files):
        arrays = [read_arrays(path, ["X", label, *marks, *groups, *numbers]) for path in files]
        return [(named["X"], named[label]) for named in arrays], arrays, []
    is_estimator = model is not None and not isinstance(model, Adapter)
    classes = estimator_classes(model) if is_estimator else None
    others = dict.fromkeys([*groups, *numbers], Column()) | dict.fromkeys(
        marks, Column(free_text=True)
    )
    label_column = {label: Column(() if classes is None else tuple(classes.tolist()))}
    names = fitted_names = input_columns(model)
    if names is None:
        found = read_table(files[0], others | label_column, others=True, names=header).columns
        names = [name for name in found if name not in (label, *marks, *numbers)]
        if len(fewer := [n for n in names if n not in groups]) == input_width(model):
            names = fewer
    elif spelling(label) in map(spelling, names):
        raise InputError(
            f"The model takes {label!r} as a feature. Name the column that it predicts with"
            " --label."
        )
    reads_texts = is_a(steps_of(model)[0], "_VectorizerMixin")
    if reads_texts:
        names = [name for name in names if name not in groups]
        if len(names) != 1:
            raise InputError(
                f"The model reads one text per record. Keep only that and the label in {files[0]}."
            )
    own = own_categoricals(model, names)
    features = dict.fromkeys(names, Column()) | describe_columns(model, names)
    features |= {name: column for name, (column, _) in own.items()}

    wanted = others | features | label_column
    sets, tables = [], [read_table(path, wanted, names=header) for path in files]
    for table in tables:
        for name in marks:
            if name not in features:
                table[name] = _trimmed(table[name], missing=np.nan)
        for name, (column, missing) in own.items():
            cells = _trimmed(table[name], missing) if column.free_text else table[name]
            table[name] = cells if missing == "" else cells.astype("category")
        has_text = any(table[name].dtype.kind not in "biuf" for name in names)
        X = (
            table[names]
            if fitted_names or (has_text and not is_estimator)
            else table[names].to_numpy()
        )
        y = (
            table[label]
            if classes is None
            else match_categories(table[label], tuple(classes.tolist()))
        )
        sets.append((table[names[0]].to_numpy() if reads_texts else X, y.to_numpy()))
    return sets, tables, names


def _trimmed(cells: "pd.Series[Any]", missing: Any) -> "pd.Series[Any]":
    text = cells.astype(str).str.strip().astype(object)
    return text.where(cells.notna() & (text != ""), missing)


def read_arrays(path: Path, names: Sequence[str]) -> dict[str, Any]:
    try:
        check_archive(path)
        with path.open("rb") as file, np.load(file) as saved:
            if missing := [name for name in names if name not in saved]:
                raise InputError(
                    f"{path} lacks the array(s) {listing(missing)}. It has {listing(saved)}."
                )
            return {name: saved[name] for name in names}
    except InputError:
        raise
    except (OSError, ValueError, TypeError, EOFError, MemoryError, zipfile.BadZipFile) as problem:
        raise InputError(f"Can't read {path}: {problem}. Save it with numpy.savez.") from None
