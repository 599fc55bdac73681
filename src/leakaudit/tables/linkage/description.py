"""Describes the links between a release and an outside table."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from leakaudit.core.description import Description, Metric
from leakaudit.findings import SMALLEST_GROUP, Estimate, Finding, Status, doubt_if, leak_if
from leakaudit.report.contents import RuleResult, Untested
from leakaudit.report.numbers import percent
from leakaudit.report.sections import Section, Table
from leakaudit.tables import controls
from leakaudit.tables.describing import LIBRARIES, Row, counted, in_words, metric, some_of
from leakaudit.tables.linkage.links import Direction, Flags, Linkage, LinkTable

# Some values are rightly in one table only. Many on both sides suggest different spellings.
UNMATCHED_SHARE = 0.05
DISAGREEING_SHARE = 0.2
OUTCOMES = {
    "unique": "One match",
    "correct": "One match, correct",
    "false": "One match, false",
    "ambiguous": "Several matches",
    "unmatched": "No match",
}
UNTESTED = {
    "Other outside tables": "One with more people, more columns or finer values links more.",
    "Inexact matches": "Typing errors and changed values are not matched, and a missing value"
    " matches only a missing one. An attacker may allow for these.",
}


def describe(found: Linkage) -> Description:
    people, records, has_truth = found.people, found.records, found.people.present is not None
    whom = "the outside people who are in the release" if has_truth else "each outside person"
    described = _links(found)
    text = f"The attacker starts from {whom}, and looks for their record."
    described += _direction("person_to_record", text, people, found.targets)
    text = (
        "The attacker starts from each record, and looks for a name in the outside table. One"
        " match is false when its owner isn't listed there and someone like them is."
    )
    described += _direction("record_to_name", text, records, np.ones(len(records.count), bool))
    if len(absent := people.count[~found.targets]):
        title = "People not in the release who match one record"
        described.metrics["absent_matched"] = _share(title, absent == 1)
    if records.correct is not None and len(right := records.correct[records.count == 1]):
        title = "Share of single matches to a name that are false"
        described.metrics["false_link_share"] = _share(title, ~right)
    ours, theirs = ([c.domain for c in table.columns] for table in (found.release, found.outside))
    described.findings += [_overlap(found), *_unmatched_values(found)]
    if not found.narrowed:
        described.findings.append(controls.informative_columns("linkage", ours, theirs))
    described.findings += controls.reading_notes("linkage", ours + theirs, ours + theirs)
    gaps = UNTESTED | ({} if has_truth else {"Which links are right": "There was no `truth`."})
    by_record = _by_row(records, found.release, found.outside)
    by_person = _by_row(people, found.outside, found.release)
    checked = "were checked against the truth" if has_truth else "may include false ones"
    described += Description(
        certainty=f"The figures are exact counts for this outside table. The threshold is"
        f" {found.k} records, and the links {checked}.",
        untested=[Untested(what, why) for what, why in gaps.items()],
        libraries=LIBRARIES,
        private={
            "records.csv": ("Each record's matches in the outside table", by_record),
            "people.csv": ("Each outside row's matches in the release", by_person),
        },
    )
    return described


def _share(title: str, flags: Flags) -> Metric:
    return Metric(title, Estimate.exact(flags.mean(), len(flags)), None)


def _direction(name: str, text: str, direction: Direction, among: Flags) -> Description:
    title, n, count = name.replace("_", " ").capitalize(), int(among.sum()), direction.count
    outcomes = {"unique": count == 1}
    if direction.correct is not None:
        outcomes |= {"correct": direction.correct, "false": (count == 1) & ~direction.correct}
    rows: list[Row] = []
    metrics = {}
    for outcome, flags in (outcomes | {"ambiguous": count > 1, "unmatched": count == 0}).items():
        words, hits = OUTCOMES[outcome], int((flags & among).sum())
        share, is_risk = counted(hits / n, n, "rate"), outcome in ("unique", "correct")
        heading = f"{title}: {words.lower()}"
        metrics[f"{name}_{outcome}"] = Metric(heading, share, "higher" if is_risk else None)
        rows.append([words, counted(hits, n), share])
    section = Section(title, text, Table(["Outcome", "Rows", "Share"], rows))
    return Description(metrics=metrics, sections=[section])


def _links(found: Linkage) -> Description:
    people, records, k, narrowed = found.people, found.records, found.k, found.narrowed
    known, n = in_words(c.domain.name for c in found.release.columns), int(found.targets.sum())
    who, how = "people in the outside table", "match exactly one"
    single, named = people.count == 1, records.count == 1
    if people.correct is not None and records.correct is not None:
        who, how = "people who are in both tables", "are correctly linked to one"
        single, named = people.correct, records.correct
    said = f"Joining on {known} narrows nobody in the outside table down to fewer than {k} records."
    advice = "Test any other table that an attacker could get."
    if narrowed:
        said = f"Joining on {known} narrows {some_of(narrowed, n, who)} down to fewer than {k}"
        said += f" records, and {single.sum():,} {how}."
        advice = f"Coarsen or drop {known}; `leakaudit anonymize` can find how."
    figure = metric(f"People narrowed to fewer than {k} records", narrowed, n)
    finding = Finding(
        "linkage.match",
        leak_if(narrowed),
        "Links to the outside table",
        f"{said} Of the records, {percent(named.mean())} {how} name."
        + f" Each of those names fits at least {k} records." * bool(named.any() and not narrowed),
        advice,
        f"The attacker has the outside table, and joins it to the release on {known}. They"
        " understand ranges, sets and masked values.",
        {"narrowed": figure.estimate},
        role="attack",
        summary=said if narrowed else "",
        exposure=counted(narrowed / n, n, "rate"),
    )
    reason = f"{narrowed:,} people are narrowed to fewer than {k} records."
    rule = RuleResult.of(f"k at least {k}", not narrowed, reason)
    return Description(
        findings=[finding], metrics={"narrowed": figure}, rules=[rule], advice=[advice]
    )


def _overlap(found: Linkage) -> Finding:
    """A join that links nobody shows little, unless it reached the records that are at risk."""
    matched = int(found.people.matched.sum())
    title, advice = "The tables can be joined", ""
    detail = f"{matched:,} people in the outside table match a record."
    if matched < SMALLEST_GROUP and not found.narrowed:
        title = "Hardly anyone in the outside table matches a record"
        advice = "Give an outside table that lists the release's people, spelled the same way."
    elif found.rare_unmatched:
        title = "Some rare records were not matched"
        detail = (
            f"{found.rare_unmatched:,} records have fewer than {found.k} like them, and would be"
            " linked if their owners are listed with another spelling, an error or a blank."
        )
        advice = "Spell each column alike in both tables, or give `truth` to show who is listed."
    return Finding("linkage.overlap", doubt_if(advice), title, detail, advice, checks="power")


def _unmatched_values(found: Linkage) -> Iterator[Finding]:
    unlike = in_words(name for name, share in found.unmatched.items() if share > UNMATCHED_SHARE)
    said = f"Many values of {unlike} match nothing in the other table. " * bool(unlike)
    if found.people.present is not None:
        share = 1 - found.people.matched.sum() / found.people.present.sum()
        if share > DISAGREEING_SHARE:
            said += f"For {percent(share)} of the people in both tables, their own rows differ. "
        elif not share:
            # The truth shows that people's rows agree, so the unmatched values are real.
            return
    if said:
        yield Finding(
            "linkage.values",
            Status.INCONCLUSIVE,
            "The two tables seem to write their values differently",
            f"{said}The links may be undercounted.",
            "Spell each column alike in both tables, and give a hierarchy for labels in words.",
            checks="attacker",
        )


def _by_row(direction: Direction, own: LinkTable, other: LinkTable) -> pd.DataFrame:
    only = direction.candidates.only
    matched = pd.arrays.IntegerArray(other.rows[only].astype(np.int64), only < 0)
    columns = {"matches": direction.count, "matched_row": matched}
    table = pd.DataFrame(columns, pd.Index(own.rows, name="row"))
    return table if direction.correct is None else table.assign(correct=direction.correct)
