"""From the files on a command line to a model and its sets of records."""

import zipfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from leakaudit.cli.loading import holds_only_weights, imported, module_with_weights, named_model
from leakaudit.cli.options import ModelInputs, listed
from leakaudit.core.inputs import Labelled
from leakaudit.errors import InputError, listing
from leakaudit.io.archives import check_archive
from leakaudit.io.cells import Column
from leakaudit.io.tables import read_table
from leakaudit.models.adapters import Adapter
from leakaudit.models.predictor import adapted, estimator_classes
from leakaudit.models.refitting import takes_texts
from leakaudit.models.schema import describe_columns, input_columns, input_width, own_categoricals
from leakaudit.spellings import match_categories, spelling

BALANCED = "balanced"


@dataclass(frozen=True)
class Loaded:
    """`tables` hold the features and every other column that was asked for."""

    sets: list[Labelled]
    tables: list[Any]
    features: list[str]
    model: Any = None
    train: Any = None

    @property
    def positional(self) -> tuple[Any, Labelled, Labelled]:
        """The model, members and non-members, which every audit of a model takes first."""
        return self.model, self.sets[0], self.sets[1]

    def pair(self, name: str | None) -> Any:
        return None if name is None else tuple(table[name] for table in self.tables[:2])

    def weights(self, name: str | None) -> Any:
        return name if name == BALANCED else self.pair(name)

    def classes(self, names: str | None) -> list[Any] | None:
        """Convert the names in --classes to the types of the labels."""
        known = tuple(pd.unique(self.sets[0][1]).tolist())
        return None if names is None else match_categories(pd.Series(listed(names)), known).tolist()


def load(
    inputs: ModelInputs, more: Path | None = None, groups: Sequence[str] = (), **endpoint: Any
) -> Loaded:
    """Load the model and its records. `more` is a third file, read like the other two."""
    name, recipe = inputs.model, imported(inputs.train)
    is_whole = not holds_only_weights(name)
    model = adapted(named_model(name, inputs.trust, **endpoint)) if is_whole else None
    files = list(filter(None, (inputs.members, inputs.nonmembers, more)))
    weights = None if inputs.sample_weight == BALANCED else inputs.sample_weight
    id_columns = inputs.person, inputs.ids
    read = read_sets(model, files, inputs.label, id_columns, groups, weights, listed(inputs.names))
    if model is None:
        model = module_with_weights(name, inputs.module, recipe, read.sets[0])
    return replace(read, model=model, train=recipe)


def read_sets(
    model: Any,
    files: Sequence[Path],
    label: str,
    id_columns: Sequence[str | None] = (),
    groups: Sequence[str] = (),
    weights: str | None = None,
    header: Sequence[str] | None = None,
) -> Loaded:
    """Read the files with the columns and types that the model was fitted on.

    `id_columns` are features only if the model names them. `groups` may be features too.
    """
    ids, numbers = list(filter(None, id_columns)), [weights] if weights else []
    if all(path.suffix.lower() == ".npz" for path in files):
        arrays = [read_arrays(path, ["X", label, *ids, *groups, *numbers]) for path in files]
        return Loaded([(named["X"], named[label]) for named in arrays], arrays, [])
    is_estimator = model is not None and not isinstance(model, Adapter)
    classes = estimator_classes(model) if is_estimator else None
    others = dict.fromkeys([*groups, *numbers], Column())
    others |= dict.fromkeys(ids, Column(free_text=True))
    known = () if classes is None else tuple(classes.tolist())
    label_column = {label: Column(known)}
    names = fitted_names = input_columns(model)
    if names is None:
        found = read_table(files[0], others | label_column, others=True, names=header).columns
        names = [name for name in found if name not in (label, *ids, *numbers)]
        if len(fewer := [n for n in names if n not in groups]) == input_width(model):
            names = fewer
    elif spelling(label) in map(spelling, names):
        raise InputError(
            f"The model takes {label!r} as a feature. Name the column that it predicts with"
            " --label."
        )
    reads_texts = takes_texts(model)
    if reads_texts:
        names = [name for name in names if name not in groups]
        if len(names) != 1:
            raise InputError(
                f"The model reads one text per record. Keep only that and the label in {files[0]}."
            )
    native = own_categoricals(model, names)
    features = dict.fromkeys(names, Column()) | describe_columns(model, names)
    features |= {name: column for name, (column, _) in native.items()}

    wanted = others | features | label_column
    sets, tables = [], [read_table(path, wanted, names=header) for path in files]
    for table in tables:
        for name in ids:
            if name not in features:
                table[name] = _trimmed(table[name], missing=np.nan)
        for name, (column, missing) in native.items():
            cells = _trimmed(table[name], missing) if column.free_text else table[name]
            table[name] = cells if missing == "" else cells.astype("category")
        has_text = any(table[name].dtype.kind not in "biuf" for name in names)
        by_name = fitted_names or (has_text and not is_estimator)
        X = table[names] if by_name else table[names].to_numpy()
        y = table[label] if classes is None else match_categories(table[label], known)
        sets.append((table[names[0]].to_numpy() if reads_texts else X, y.to_numpy()))
    return Loaded(sets, tables, names)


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
