"""The records that defenses are compared on, and which of them each defense uses."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from leakaudit.core.inputs import Labelled, RecordSet
from leakaudit.core.preparation import Prepared
from leakaudit.models import records

Selection = Literal["same", "half", "more", "distinct", "safest"]
MEMBER, NONMEMBER, MORE = range(3)
RISKIEST = 0.1


@dataclass(frozen=True)
class Records:
    """Members, non-members and any further rows, in input order.

    `split_key` is a random fraction that splits them. Equal rows share one, as do a person's rows.
    """

    X: Any
    y: NDArray[Any]
    role: NDArray[np.intp]
    hashes: NDArray[np.uint64]
    split_key: NDArray[np.float64]
    person: NDArray[Any] | None
    weights: NDArray[np.float64] | None
    ids: NDArray[Any]
    tensors: bool

    @classmethod
    def of(cls, prepared: Prepared, more: RecordSet | None, seed: int) -> "Records":
        pool, notes = prepared.pool, prepared.pool.notes
        X, y = records.take(pool.candidates.X, pool.position), pool.candidates.y[pool.position]
        role = (np.arange(len(y)) >= pool.input_members).astype(np.intp)
        ids = notes.ids.to_numpy(object)
        if more:
            added = np.full(len(more.y), MORE)
            X, y, role = records.stack(X, more.X), np.r_[y, more.y], np.r_[role, added]
            ids = np.r_[ids, [f"more {row}" for row in range(len(added))]]
        hashes = records.row_hashes(X) ^ pd.util.hash_array(y.astype(str).astype(object))
        person = None if notes.person is None else notes.person.to_numpy(object)
        group = np.unique(hashes if person is None else person.astype(str), return_inverse=True)[1]
        key = np.random.default_rng([seed, 6]).random(group.max() + 1)[group]
        return cls(X, y, role, hashes, key, person, notes.weights, ids, pool.candidates.tensors)

    def take(self, rows: NDArray[np.intp]) -> "Records":
        held = {name: value for name, value in vars(self).items() if isinstance(value, np.ndarray)}
        kept: dict[str, Any] = {name: value[rows] for name, value in held.items()}
        return replace(self, **(kept | {"X": records.take(self.X, rows)}))

    def where(self, wanted: NDArray[np.bool_]) -> "Records":
        return self.take(np.flatnonzero(wanted))

    def with_role(self, role: int) -> "Records":
        return self.where(self.role == role)

    @property
    def confirms(self) -> NDArray[np.bool_]:
        """Whether each row is in the half that plays no part in the choice."""
        return self.split_key >= 0.5

    @property
    def held_out(self) -> "Records":
        return self.where(self.confirms & (self.role == NONMEMBER))

    @property
    def pair(self) -> Labelled:
        return (records.as_tensor(self.X) if self.tensors else self.X), self.y

    def used_by(
        self, rows: Selection, risk_quantiles: NDArray[np.float64] | None = None
    ) -> "Records":
        """Select a defense's rows, with the members first.

        Non-members are dropped by the same rule as members, so that the two stay comparable.
        """
        if rows == "more":
            role = np.where(self.role == MORE, MEMBER, self.role)
            return replace(self, role=role).take(np.argsort(role, kind="stable"))
        given = self.where(self.role != MORE)
        if rows == "half":
            return given.where(given.split_key % 0.5 < 0.25)
        if rows == "distinct":
            return given.where(~pd.Index(given.hashes).duplicated())
        if rows == "safest":
            assert risk_quantiles is not None
            return given.where(risk_quantiles > RISKIEST)
        return given
