"""Members and non-members as one pool, in an order that says nothing of which is which."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from leakaudit.core.annotations import Annotations
from leakaudit.core.inputs import Labelled
from leakaudit.errors import InputError
from leakaudit.findings import CONTROL_ALPHA
from leakaudit.models import records
from leakaudit.shadows.candidates import Candidates
from leakaudit.stats.repeats import repeats_p_value
from leakaudit.stats.roc import Roc


@dataclass(frozen=True)
class Pool:
    """The candidates, which attacks may see, and the true split, which they may not.

    `position` and `shared` have an entry per input row, members first: its place among the
    candidates, and whether the other set has the same record. `source` is each candidate's
    input row, and `copies` how many input rows equal it.
    """

    candidates: Candidates
    is_member: NDArray[np.bool_]
    position: NDArray[np.intp]
    source: NDArray[np.intp]
    shared: NDArray[np.bool_]
    copies: NDArray[np.intp]
    input_members: int
    notes: Annotations

    @property
    def merged_rows(self) -> int:
        return int((self.position >= 0).sum()) - len(self.is_member)

    @cached_property
    def one_row_each(self) -> NDArray[np.intp]:
        """One row of each person. Without `people`, each row is a person."""
        if (people := self.candidates.people) is None:
            return np.arange(len(self.is_member))
        return np.unique(people, return_index=True)[1]

    @cached_property
    def person_is_member(self) -> NDArray[np.bool_]:
        """Whether each person is a member, which means that any of their rows was trained on."""
        people = self.candidates.people
        return self.is_member if people is None else np.bincount(people, self.is_member) > 0

    @property
    def sizes(self) -> tuple[int, int]:
        return int(self.person_is_member.sum()), int((~self.person_is_member).sum())

    def random_share(self, share: float) -> NDArray[np.bool_]:
        """Mark the candidates of a random share of the people, without regard to the split."""
        people, count = self.candidates.people, len(self.one_row_each)
        is_kept = np.random.default_rng(0).permutation(count) < share * count
        return is_kept if people is None else is_kept[people]

    def among(self, kept: NDArray[np.bool_]) -> "Pool":
        """Keep these candidates. The other input rows get the position -1."""
        old, rows = self.candidates, np.flatnonzero(kept)
        candidates = replace(
            old,
            X=records.take(old.X, rows),
            labels=old.labels[rows],
            hashes=old.hashes[rows],
            people=None if old.people is None else pd.factorize(old.people[rows])[0],
            weights=None if old.weights is None else old.weights[rows],
        )
        return replace(
            self,
            candidates=candidates,
            is_member=self.is_member[rows],
            position=np.where(kept, np.cumsum(kept) - 1, -1)[self.position],
            source=self.source[rows],
            copies=self.copies[rows],
        )

    def per_person(self, scores: NDArray[np.floating]) -> NDArray[np.floating]:
        """Sum each person's centred scores, and divide by the root of their number of rows."""
        if (people := self.candidates.people) is None:
            return scores
        return np.bincount(people, scores - scores.mean()) / np.sqrt(np.bincount(people))

    def roc(self, scores: NDArray[np.floating], people: Any = slice(None)) -> Roc:
        return Roc.of(self.per_person(scores)[people], self.person_is_member[people])

    @cached_property
    def _index(self) -> pd.MultiIndex:
        return input_index(self.input_members, len(self.position) - self.input_members)

    def by_input_row(self, columns: dict[str, Any]) -> pd.DataFrame:
        """Turn values per candidate into a frame with a row per input row."""
        table = pd.DataFrame(columns, pd.RangeIndex(len(self.is_member)))
        return table.reindex(self.position).set_axis(self._index)


def input_index(members: int, nonmembers: int) -> pd.MultiIndex:
    """Index the input rows by their set and their position in it."""
    sets = np.repeat(["member", "non-member"], [members, nonmembers])
    rows = np.r_[np.arange(members), np.arange(nonmembers)]
    return pd.MultiIndex.from_arrays([sets, rows], names=["set", "row"])


def build_pool(
    members: Labelled,
    nonmembers: Labelled,
    model_classes: NDArray[Any] | None,
    notes: Annotations,
    tensors: bool = False,
) -> Pool:
    X = records.stack(members[0], nonmembers[0])
    y = np.concatenate([members[1], nonmembers[1]], dtype=object)
    labels, classes = _encode(y, model_classes)
    is_member = np.arange(len(labels)) < len(members[1])
    hashes = _hashes(X, labels)
    _, first, group = np.unique(hashes, return_index=True, return_inverse=True)
    copies, member_copies = np.bincount(group), np.bincount(group, weights=is_member)
    shared = ((member_copies > 0) & (member_copies < copies))[group]

    people = None
    if notes.person is None and repeats_p_value(group, is_member) < CONTROL_ALPHA:
        # Copied or oversampled rows aren't separate people. Each record counts once, and
        # as a member if any copy is one: `first` finds those, since members come first.
        rows, position = first, group
    else:
        # Equal rows are ordered independently of the split.
        ties: NDArray[Any] = np.zeros(len(labels))
        if notes.person is not None:
            ties = pd.util.hash_array(notes.person.astype(str).to_numpy(object))
        rows = np.lexsort((ties, hashes))
        position = np.argsort(rows)
        people = None if notes.person is None else pd.factorize(ties[rows])[0]
    candidates = Candidates(
        records.take(X, rows),
        labels[rows],
        classes,
        hashes[rows],
        regression=model_classes is None,
        people=people,
        weights=None if notes.weights is None else notes.weights[rows],
        tensors=tensors,
    )
    copies, count = copies[group[rows]], len(members[1])
    pool = Pool(candidates, is_member[rows], position, rows, shared, copies, count, notes)
    if pool.person_is_member.all():
        raise InputError(
            "Every non-member is also among the members. Give records that were held out of"
            " training, of people who have none in it."
        )
    return pool


def candidates_of(
    X: Any, y: NDArray[Any], classes: NDArray[Any], tensors: bool = False
) -> Candidates:
    """Make candidates in the order given, for records that have no split to hide."""
    labels, classes = _encode(y, classes)
    return Candidates(X, labels, classes, _hashes(X, labels), tensors=tensors)


def _hashes(X: Any, labels: NDArray[np.intp]) -> NDArray[np.uint64]:
    return np.asarray(records.row_hashes(X) ^ pd.util.hash_array(labels))


def _encode(
    y: NDArray[Any], model_classes: NDArray[Any] | None
) -> tuple[NDArray[np.intp], NDArray[Any]]:
    """Encode labels as positions in the model's classes, followed by any that it lacks."""
    if model_classes is None:
        values, labels = np.unique(y.astype(np.float64), return_inverse=True)
        return labels, values
    given, known = pd.Index(y, dtype=object), model_classes.tolist()
    classes = known + sorted(set(given.unique()) - set(known), key=str)
    dtype = model_classes.dtype if len(classes) == len(known) else None
    return records.positions(given, classes), np.array(classes, dtype)
