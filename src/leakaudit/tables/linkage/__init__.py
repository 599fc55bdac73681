"""`audit_linkage`"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from leakaudit.core.conclusion import conclude
from leakaudit.core.description import Question
from leakaudit.errors import InputError, refuse_unknown
from leakaudit.report.document import Report
from leakaudit.tables.coding import Coded, Reading, code
from leakaudit.tables.controls import repeated_people
from leakaudit.tables.describing import file_digests, in_words
from leakaudit.tables.labels import ANY
from leakaudit.tables.linkage.description import describe
from leakaudit.tables.linkage.links import Flags, LinkTable, link
from leakaudit.tables.options import Names, by_column, name_list, refuse_overlap, whole_number
from leakaudit.tables.screening import person_keys, repeated_person_keys
from leakaudit.tables.sources.memory import load
from leakaudit.tables.thresholds import DEFAULT_K

QUESTION = Question(
    "linkage",
    "Can this release be linked to people in another table?",
    "the two tables can be linked",
    "Nobody in the other table was narrowed down to a few records.",
)


def audit_linkage(
    release: Any,
    outside: Any,
    *,
    on: Names | Mapping[str, str],
    truth: str | Mapping[str, str] | None = None,
    person: str | None = None,
    hierarchies: Mapping[str, Any] | None = None,
    k: int | None = None,
    fail_on_leak: bool = False,
    names: Sequence[str] | None = None,
    outside_names: Sequence[str] | None = None,
    **unknown: Any,
) -> Report:
    """Link a release to a table that an attacker could have, in both directions.

    Args:
        release: A pandas, Polars or Arrow frame, or a CSV, Excel or Parquet file.
        outside: The attacker's table, such as a register with names.
        on: The columns to join on, or a mapping from the release's to the outside table's.
        truth: A column in both tables that says who is who, to count right and wrong links.
            The attacker doesn't use it.
        person: The release's column that says whose row it is, if people have several.
        hierarchies: By column, a file or frame in ARX's format, for labels such as "Europe".
        k: It is a leak if someone is narrowed to fewer records than this. By default 5.
        fail_on_leak: A policy that the verdict is "none detected". Giving k implies it.
        names: Every column's name, for a release without a header.
        outside_names: The same for the outside table.

    Raises:
        InputError: For bad input.
    """
    refuse_unknown(audit_linkage, unknown)
    joined, key = _pairs(on), _pairs(truth)
    if not joined or len(key) > 1:
        raise InputError("Name the columns to join on, and at most one column of truth.")
    refuse_overlap(on=joined, truth=key)
    refuse_overlap(on=joined, person=name_list(person))
    threshold = whole_number("k", DEFAULT_K if k is None else k, 2)
    trees = by_column("hierarchies", hierarchies, joined)
    ours = load(release, name_list([*joined, *key, *name_list(person)]), names)
    theirs = load(outside, name_list([*joined.values(), *key.values()]), outside_names)

    columns = [ours.coded(name) for name in joined]
    shown = _not_suppressed(columns)
    truths = [
        next((code(table.frame[name], Reading()) for name in named), None)
        for table, named in ((ours, list(key)), (theirs, list(key.values())))
    ]
    released = LinkTable.of(columns, ours.people(str(person)) if person else None, truths[0], shown)
    known = [theirs.coded(name) for name in joined.values()]
    listed = LinkTable.of(known, None, truths[1], np.ones(len(theirs.frame), bool))
    found = link(released, listed, trees, threshold)
    if not found.targets.any():
        raise InputError(
            f"No value of {in_words(key)} is in both tables. Name the column that says who is who,"
            " or leave truth out."
        )

    described = describe(found)
    if not (person or key) and (keys := person_keys(ours.columns)):
        repeated = repeated_person_keys(load(release, keys, names).frame)
        described.findings += repeated_people("linkage", repeated)
    described.digests = file_digests(release=ours.path, outside=theirs.path)
    rows = {"release": len(shown), "outside": len(theirs.frame), "suppressed": int((~shown).sum())}
    described.provenance = {"rows": rows, "joined_on": ", ".join(joined)}
    described.provenance["threshold"] = f"at least {threshold} records for everyone"
    described.rules = described.rules if fail_on_leak or k is not None else []
    return conclude(QUESTION, described)


def _pairs(names: Names | Mapping[str, str]) -> dict[str, str]:
    if isinstance(names, Mapping):
        return {str(ours): str(theirs) for ours, theirs in names.items()}
    return {name: name for name in name_list(names)}


def _not_suppressed(columns: list[Coded]) -> Flags:
    """A row of stars matches everyone, and would hide the links that an attacker sees."""
    stars = np.ones(len(columns[0].codes), bool)
    for column in columns:
        at = column.domain.values.get_indexer([ANY])[0] if column.domain.kind == "text" else -1  # type: ignore[arg-type]
        stars &= column.codes == at
    return ~stars | stars.all()
