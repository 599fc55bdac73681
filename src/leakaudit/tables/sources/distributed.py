"""A Dask frame. Its rows stay on the workers, apart from a sample to look for identifiers in."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from leakaudit.errors import InputError
from leakaudit.extras import require
from leakaudit.io.tables import find_columns
from leakaudit.tables.coding import Integers, Reading, code, distinct, domain_of
from leakaudit.tables.sources.base import (
    PERSON,
    Columns,
    Encoded,
    Result,
    Source,
    check_values,
    missing_person,
    name_unnamed,
)

SAMPLE_ROWS = 1000


class DaskParts:
    def __init__(self, frame: Any) -> None:
        self._frame = frame

    def each(self, keys: list[str], function: Callable[[pd.DataFrame], Result]) -> list[Result]:
        return _results(self._by(keys), function)

    def then(
        self, keys: list[str], function: Callable[[pd.DataFrame], pd.DataFrame]
    ) -> "DaskParts":
        return DaskParts(_mapped(self._by(keys), function))

    def _by(self, keys: list[str]) -> Any:
        return self._frame.shuffle(on=keys, ignore_index=True)


class DaskTable(Source):
    engine = "Dask"

    def __init__(self, frame: Any, wanted: Sequence[str]) -> None:
        kept = find_columns(name_unnamed(list(map(str, frame.columns))), wanted, True)
        self._frame = frame.rename(columns={frame.columns[at]: name for at, name in kept.items()})
        each = -(-SAMPLE_ROWS // frame.npartitions)
        self.sample = pd.concat(_results(self._frame, partial(_spread, each)), ignore_index=True)
        if self.sample.empty:
            raise InputError("The table has no rows. Give one record per row.")

    def encode(self, columns: Columns, person: str | None) -> Encoded:
        names = [name for name, _ in columns.values()]
        frame = self._frame[names + [person] * bool(person)]
        found = _results(frame, partial(_cell_counts, names))
        domains, counts, lookups = {}, {}, {}
        for key, (name, how) in columns.items():
            positions, cells = distinct(pd.concat([part[name][0] for part in found]))
            check_values(name, len(cells))
            missing = sum(part[name][1][0] for part in found)
            domains[key], codes = domain_of(cells, bool(missing), how)
            each = np.concatenate([*(part[name][1][1:] for part in found), [missing]])
            totals = np.bincount(codes[np.append(positions, -1)], each)
            counts[key] = totals[: domains[key].size].astype(np.int64)
            lookups[key] = name, pd.Index(cells), codes
        encoded = _mapped(frame, partial(_encode, lookups, person))
        return Encoded(domains, counts, DaskParts(encoded))


def _results(frame: Any, function: Callable[[pd.DataFrame], Result]) -> list[Result]:
    dask = require("dask", "dask")
    return list(dask.compute(*map(dask.delayed(function), frame.to_delayed())))


def _mapped(frame: Any, function: Callable[[pd.DataFrame], pd.DataFrame]) -> Any:
    no_rows = pd.DataFrame({name: pd.Series(dtype=kind) for name, kind in frame.dtypes.items()})
    return frame.map_partitions(function, meta=function(no_rows))


def _spread(rows: int, part: pd.DataFrame) -> pd.DataFrame:
    return part.iloc[:: max(1, -(-len(part) // rows))]


def _cell_counts(
    names: list[str], part: pd.DataFrame
) -> dict[str, tuple["pd.Series[Any]", Integers]]:
    """Return each column's distinct cells, and the counts of blanks and then of each cell."""
    found = {name: distinct(part[name]) for name in names}
    return {name: (cells, np.bincount(at + 1, minlength=1)) for name, (at, cells) in found.items()}


def _encode(
    lookups: Mapping[str, tuple[str, "pd.Index[Any]", Integers]],
    person: str | None,
    part: pd.DataFrame,
) -> pd.DataFrame:
    coded: dict[str, Integers] = {}
    for key, (name, known, codes) in lookups.items():
        positions, cells = distinct(part[name])
        coded[key] = codes[np.append(known.get_indexer(pd.Index(cells)), -1)][positions]
    if person:
        people = code(part[person], Reading(typed=False))
        if people.domain.has_missing:
            raise missing_person(person)
        coded[PERSON] = pd.util.hash_array(people.domain.texts.to_numpy(object))[people.codes]
    return pd.DataFrame(coded)
