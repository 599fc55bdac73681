"""What a model's file keeps outright of the members, with the non-members as the control."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from leakaudit.core.pool import Pool
from leakaudit.findings import SignificanceTest
from leakaudit.models import stored
from leakaudit.models.parts import parts
from leakaudit.stats.significance import excess_p_value


@dataclass(frozen=True)
class FileContents:
    """`by_row` and `by_value` mark the members that the file gives away in each manner.

    `values` counts the kept values that one member alone has.
    """

    rows: stored.StoredRows
    holds_rows: bool
    by_row: NDArray[np.bool_]
    values: int
    by_value: NDArray[np.bool_]
    leaf_sizes: NDArray[np.intp] | None


def search_file(model: Any, pool: Pool, share: float) -> FileContents:
    """The searches for rows and for values each spend half of `share` of the error budget."""
    everything, X, is_member = list(parts(model)), pool.candidates.X, pool.is_member
    rows = stored.stored_rows(model, everything, X)
    # A repeated row, such as all zeros, can match an array that has nothing to do with it.
    is_rare = (rows.found & (pool.copies == 1))[is_member].any() and not rows.found[
        ~is_member
    ].any()
    holds_rows = bool(rows.kept or is_rare or _favours_members(rows.found, is_member, share / 2))
    values, by_value = _lone_values(list(stored.kept_values(model, X)), pool, share / 2)
    by_row = rows.found & is_member & holds_rows
    return FileContents(rows, holds_rows, by_row, values, by_value, stored.leaf_sizes(everything))


def _favours_members(marked: NDArray[np.bool_], is_member: NDArray[np.bool_], share: float) -> bool:
    return SignificanceTest(excess_p_value(marked, is_member), share).rejects


def _lone_values(
    columns: list[stored.KeptValues], pool: Pool, share: float
) -> tuple[int, NDArray[np.bool_]]:
    exposed, total, people = np.zeros(len(pool.is_member), bool), 0, pool.candidates.people
    for column in columns:
        held, inside = column.held, pool.person_is_member
        if people is not None:
            owners = sparse.csr_array((np.ones(len(people)), (people, np.arange(len(people)))))
            held = ((owners @ held) > 0).astype(float)
        members, others = inside @ held, ~inside @ held
        alone = members + others == 1
        is_the_members = not column.others_kept and np.array_equal(column.kept, members > 0)
        if is_the_members or (
            alone.any()
            and _favours_members(column.kept[alone], members[alone] > 0, share / len(columns))
        ):
            theirs = column.kept & alone & (members > 0)
            total += int(theirs.sum())
            exposed |= (column.held @ theirs) > 0
    return total, exposed
