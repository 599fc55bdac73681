"""What a model's file keeps outright of the members, with the non-members as the control."""

from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from leakaudit.core.pool import Pool
from leakaudit.findings import SignificanceTest
from leakaudit.models import records, stored
from leakaudit.models.contents import Contents
from leakaudit.models.kept_values import Column, KeptValues, column_of, columns_of
from leakaudit.models.parts import parts
from leakaudit.models.views import inputs_of
from leakaudit.stats.significance import excess_p_value

Marks = NDArray[np.bool_]
Evidence = Literal["members", "exact", "everyone"]
# Each column is tested against the stores that keep most of its values, whoever has them.
MOST_STORES = 16
MOST_MEANS, FEWEST_DISTINCT = 256, 30


@dataclass(frozen=True)
class KeptColumn:
    """The values in the file that one person alone has: `values` of members, `others` of the rest.

    `evidence` is "members" if the file is shown to favour members. It is "exact" if a list is
    exactly the members' values, which may be chance, and "everyone" if it names both sets' people.
    """

    name: str
    values: int
    members: int
    others: int
    others_sought: int
    evidence: Evidence
    records: Marks


@dataclass(frozen=True)
class FileContents:
    """`by_row` and `by_value` mark the members that the file gives away in each manner."""

    rows: stored.StoredRows
    holds_rows: bool
    by_row: Marks
    columns: list[KeptColumn]
    by_value: Marks
    leaf_sizes: NDArray[np.intp] | None


def search_file(model: Any, pool: Pool, share: float, *, is_fitted: bool = False) -> FileContents:
    """The searches for rows and for values each spend half of `share` of the error budget.

    `is_fitted` is whether an attack has already shown that the members trained this model.
    """
    everything, X, is_member = list(parts(model)), pool.candidates.X, pool.is_member
    inputs = list(inputs_of(model, X))
    rows = stored.stored_rows(model, everything, X, inputs)
    # No test can see a few rows, or a table of both sets. Chance can't explain an unusual row.
    is_rare = (
        (rows.found & (pool.copies == 1))[is_member].any()
        and (not rows.found[~is_member].any() or rows.found[is_member].all())
        and SignificanceTest(rows.chance * len(rows.by_table), share / 4).rejects
    )
    tests = [(_people(pool) @ found > 0, pool.person_is_member) for found in rows.by_table]
    holds_rows = bool(rows.kept or is_rare or any(_favour_members(tests, share / 4)))
    columns = _kept_columns(Contents.of(model), inputs, pool, share / 2, is_fitted)
    shown = [column.records for column in columns if column.evidence == "members"]
    by_row, by_value = rows.found & is_member & holds_rows, np.any([is_member & False, *shown], 0)
    return FileContents(rows, holds_rows, by_row, columns, by_value, stored.leaf_sizes(everything))


def _people(pool: Pool) -> Any:
    """A sparse matrix of people by their records."""
    rows, people = np.arange(len(pool.is_member)), pool.candidates.people
    return sparse.csr_array((np.ones(len(rows)), (rows if people is None else people, rows)))


def _favour_members(tests: list[tuple[Marks, Marks]], share: float) -> list[bool]:
    """Fisher's exact tests, with Bonferroni's correction over those that could reject at all."""
    could = [
        SignificanceTest(excess_p_value(_best_case(marked, inside), inside), share).rejects
        for marked, inside in tests
    ]
    return [
        can and SignificanceTest(excess_p_value(*test), share / sum(could)).rejects
        for can, test in zip(could, tests, strict=True)
    ]


def _best_case(marked: Marks, inside: Marks) -> Marks:
    """As many marks, given to members first."""
    return np.asarray(
        np.where(inside, inside.cumsum(), inside.sum() + (~inside).cumsum()) <= marked.sum()
    )


@dataclass(frozen=True)
class _LoneValues:
    """The values of a column that one person alone has, by their `codes` and that `person`."""

    column: Column
    codes: NDArray[np.intp]
    person: NDArray[np.intp]


def _lone_values(inputs: list[tuple[Any, Any]], pool: Pool) -> list[_LoneValues]:
    """A column that an encoder receives unchanged counts once, under the name that it had first."""
    columns, people = list(columns_of(pool.candidates.X, inputs)), pool.candidates.people
    if (person := pool.notes.person) is not None:
        columns.append(column_of(person.name or "person", person.iloc[pool.source]))
    found: dict[bytes, _LoneValues] = {}
    for column in columns:
        owners = column.owners if people is None else people[column.owners]
        one = np.zeros(len(column.keys), np.intp)
        one[column.codes] = owners
        codes = np.flatnonzero(np.bincount(column.codes, owners != one[column.codes]) == 0)
        if not column.texts and column.learned is None:
            numbers, inside = column.keys[codes].view(np.float64), pool.person_is_member[one[codes]]
            codes = codes[~_are_positions(numbers, inside, len(pool.is_member))]
        if len(codes):
            if same := found.get(signature := column.keys[codes].tobytes() + one[codes].tobytes()):
                known = [
                    lists for lists in (same.column.learned, column.learned) if lists is not None
                ]
                learned = list(chain.from_iterable(known)) if known else None
                column = replace(column, name=same.column.name, learned=learned)
            found[signature] = _LoneValues(column, codes, one[codes])
    return list(found.values())


def _are_positions(numbers: NDArray[np.float64], inside: Marks, count: int) -> Marks:
    """Where the members have the lowest row numbers, any array of indices would seem to be them."""
    small = (numbers >= 0) & (numbers <= count) & (numbers == np.rint(numbers))
    ours, others = numbers[small & inside], numbers[small & ~inside]
    is_mixed = len(ours) and len(others) and ours.max() > others.min()
    return np.asarray(small & (not is_mixed))


def _kept_columns(
    contents: Contents, inputs: list[tuple[Any, Any]], pool: Pool, share: float, is_fitted: bool
) -> list[KeptColumn]:
    if not (lone := _lone_values(inputs, pool)):
        return []
    kept, inside = KeptValues(contents, [one.column for one in lone]), pool.person_is_member
    stores, tests = [], []
    for at, one in enumerate(lone):
        # People are the units of the test, since one person's values aren't independent.
        owners, owner = np.unique(one.person, return_inverse=True)
        by_store = kept.stores_of(one.column.keys[one.codes]).tocsc()
        large = np.argsort(-np.diff(by_store.indptr), kind="stable")[:MOST_STORES]
        for marks in {m.tobytes(): m for m in by_store[:, large].T.toarray() > 0}.values():
            stores.append((at, marks))
            tests.append((np.bincount(owner, marks) > 0, inside[owners]))
    rejected = _favour_members(tests, share)
    found: dict[str, KeptColumn] = {}
    is_fitted = is_fitted or any(rejected) or _holds_members_mean(contents, pool)
    for at, one in enumerate(lone):
        own = [(marks, r) for (i, marks), r in zip(stores, rejected, strict=True) if i == at]
        if judged := _judged(one, own, kept, pool, is_fitted):
            new = _counted(one, *judged, pool)
            old = found.get(new.name, new)
            found[new.name] = max(old, new, key=lambda c: (c.evidence == "members", c.values))
    return sorted(found.values(), key=lambda column: -column.values)


def _judged(
    one: _LoneValues,
    stores: list[tuple[Marks, bool]],
    kept: KeptValues,
    pool: Pool,
    is_fitted: bool,
) -> tuple[Marks, Evidence] | None:
    """`stores` mark the lone values that each keeps, largest first, with their tests' results."""
    column, is_theirs = one.column, pool.person_is_member[one.person]
    if shown := [marks for marks, rejects in stores if rejects]:
        # Folds each keep a part, while a store with more non-members' values adds only chance.
        fewest = min(marks[~is_theirs].sum() for marks in shown)
        return np.any([m for m in shown if m[~is_theirs].sum() == fewest], axis=0), "members"
    theirs = column.keys[np.unique(column.codes[pool.is_member[column.owners]])]
    from_members = [keys for keys in column.learned or () if np.isin(keys, theirs).all()]
    if is_fitted and from_members:
        marks = np.isin(column.keys[one.codes], np.concatenate(from_members))
        return (marks, "members") if marks.any() else None
    is_unknown = column.learned is None and bool(column.texts)
    if is_theirs.any() and (
        any(len(keys) == len(theirs) for keys in from_members)
        or (is_unknown and kept.lists_exactly(theirs))
    ):
        return is_theirs, "exact"
    is_one_each = bool(column.texts) and len(column.owners) <= len(pool.is_member)
    if is_one_each and (marks := stores[0][0]).sum() > sum(pool.sizes) / 2:
        return marks, "everyone"
    return None


def _counted(one: _LoneValues, marks: Marks, evidence: Evidence, pool: Pool) -> KeptColumn:
    column, is_theirs = one.column, pool.person_is_member[one.person]
    exposed = np.zeros(len(pool.is_member), bool)
    exposed[column.owners[np.isin(column.codes, one.codes[marks & is_theirs])]] = True
    return KeptColumn(
        column.name,
        int((marks & is_theirs).sum()),
        len(np.unique(one.person[marks & is_theirs])),
        int((marks & ~is_theirs).sum()),
        int((~is_theirs).sum()),
        evidence,
        exposed,
    )


def _holds_members_mean(contents: Contents, pool: Pool) -> bool:
    """A scaler's or an imputer's mean shows that the model was fitted on these very members."""
    X = pool.candidates.X
    if sparse.issparse(X) or len(X.shape) != 2 or X.shape[1] > MOST_MEANS:
        return False
    table = records.as_pandas(X).select_dtypes("number")[pool.is_member]
    # Two samples of a column with few values often have the same mean.
    means = table.loc[:, table.nunique() > FEWEST_DISTINCT].mean().to_numpy(np.float64)
    vectors = (array for array in contents.arrays if array.ndim == 1 and len(array) <= MOST_MEANS)
    return any(np.isclose(array[:, None], means, rtol=1e-9, atol=0).any() for array in vectors)
