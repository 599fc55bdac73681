"""Members and non-members as one pool, in an order that says nothing of which is which."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from leakaudit.errors import InputError
from leakaudit.membership.inputs import Labelled
from leakaudit.models import records
from leakaudit.shadows.candidates import Candidates
from leakaudit.stats.repeats import repeats_p_value

REPEATS_ALPHA = 0.01


@dataclass(frozen=True)
class Pool:
    """The candidates, which attacks may see, and the true split, which they may not.

    `position` and `shared` have an entry per input row, members first: its place among the
    candidates, and whether the other set has the same record.
    """

    candidates: Candidates
    is_member: NDArray[np.bool_]
    position: NDArray[np.intp]
    shared: NDArray[np.bool_]
    input_members: int

    @property
    def merged_rows(self) -> int:
        return len(self.position) - len(self.is_member)

    @property
    def sizes(self) -> tuple[int, int]:
        return int(self.is_member.sum()), int((~self.is_member).sum())

    def by_input_row(self, columns: dict[str, NDArray[Any]]) -> pd.DataFrame:
        """Values per candidate as a frame per input row, indexed by set and position in it."""
        counts = self.input_members, len(self.position) - self.input_members
        sets = pd.Categorical.from_codes(
            np.repeat([0, 1], counts), pd.Index(["member", "non-member"])
        )
        rows = np.concatenate([np.arange(count) for count in counts])
        index = pd.MultiIndex.from_arrays([sets.astype(str), rows], names=["set", "row"])
        return pd.DataFrame(
            {name: values[self.position] for name, values in columns.items()}, index
        )


def build_pool(members: Labelled, nonmembers: Labelled, model_classes: NDArray[Any]) -> Pool:
    X = records.stack(members[0], nonmembers[0])
    labels, classes = _encode(members[1], nonmembers[1], model_classes)
    is_member = np.arange(len(labels)) < len(members[1])
    hashes = records.row_hashes(X) ^ pd.util.hash_array(labels)
    _, first, group = np.unique(hashes, return_index=True, return_inverse=True)
    copies, member_copies = np.bincount(group), np.bincount(group, weights=is_member)
    shared = ((member_copies > 0) & (member_copies < copies))[group]

    if repeats_p_value(group, is_member) < REPEATS_ALPHA:
        # Copied or oversampled rows aren't separate people. Each record counts once, and
        # as a member if any copy is one: `first` finds those, since members come first.
        rows, position = first, group
    else:
        rows = np.argsort(hashes, kind="stable")
        position = np.argsort(rows)
    if is_member[rows].all():
        raise InputError(
            "Every non-member is also among the members. Give records that were held out of"
            " training."
        )
    candidates = Candidates(records.take(X, rows), labels[rows], classes, hashes[rows])
    return Pool(candidates, is_member[rows], position, shared, len(members[1]))


def _encode(
    y_in: NDArray[Any], y_out: NDArray[Any], model_classes: NDArray[Any]
) -> tuple[NDArray[np.intp], NDArray[Any]]:
    """Labels as positions in the model's classes, followed by any that only non-members have."""
    y = pd.Index(np.concatenate([y_in, y_out], dtype=object), dtype=object)
    known = model_classes.tolist()
    classes = known + sorted(set(y.unique()) - set(known), key=str)
    dtype = model_classes.dtype if len(classes) == len(known) else None
    return pd.Index(classes, dtype=object).get_indexer(y), np.array(classes, dtype)
