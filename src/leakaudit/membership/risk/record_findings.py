"""Which records are at risk, as findings, sections and private tables."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from leakaudit.core.description import Description
from leakaudit.core.pool import Pool
from leakaudit.findings import SMALLEST_GROUP, Estimate, Finding, Status
from leakaudit.membership.measurement import Attacked, MembershipResult
from leakaudit.membership.risk.outcomes import Outcomes
from leakaudit.membership.risk.ranking import Risk
from leakaudit.membership.risk.reasons import ORDINARY
from leakaudit.report.numbers import percent
from leakaudit.report.sections import Section, Table
from leakaudit.stats.figures import mean, proportion

TIERS = {"Riskiest 1%": 0.01, "Up to 10%": 0.1, "Up to 50%": 0.5, "Safest half": 1.0}


def describe_records(result: MembershipResult, attacked: Attacked) -> Description:
    described, pool, file = Description(), result.prepared.pool, result.file
    why, risk, outcomes = attacked.reasons, attacked.risk, attacked.outcomes
    if why is None:
        return described
    first, people = pool.one_row_each, pool.candidates.people
    columns: dict[str, Any] = {
        "reason": why,
        "accused": outcomes.accused[slice(None) if people is None else people],
    }
    columns |= {"found_in_shadows": attacked.recipe.found} if attacked.recipe else {}
    if risk:
        rank = np.argsort(risk.order) + 1
        floors = {"floor_mean": risk.floor.mean, "floor_p95": risk.floor.p95}
        columns = (
            {"rank": rank, "risk": risk.ks}
            | {k: np.full(len(why), v) for k, v in floors.items()}
            | columns
        )
        tiers = _tiers(rank, pool)
        described.findings.append(_ranking_finding(risk, outcomes, tiers))
        text = (
            "Risk is how well the best test aimed at one record tells shadows that saw it from"
            " those that didn't: 0 not at all, 1 always. With no signal it is about"
            f" {risk.floor.mean:.2f}, and up to {risk.floor.p95:.2f}. Shadows give the ranking, and"
            " the last two columns check it on the model itself."
        )
        described.sections.append(
            Section(
                "How concentrated is the risk?",
                text,
                _table("People", tiers, outcomes, risk.ks[first]),
            )
        )
    kinds = {str(kind).capitalize(): why[first] == kind for kind in (ORDINARY, *np.unique(why))}
    table = _table("Record", kinds, outcomes, risk.ks[first] if risk else None)
    if len(table.rows) > 1:
        text = "Records by what is unusual about them. private/risk.csv gives each one's reason."
        described.sections.append(Section("What makes a record risky?", text, table))
    described.findings += _duplicates_finding(
        np.isin(why[first], ("duplicate", "near-duplicate")), outcomes
    )

    records = pool.by_input_row(columns)
    if file:
        whole = result.prepared.whole_pool or pool
        records["stored"] = (file.by_row | file.by_value)[whole.position]
    records.insert(0, "id", pool.notes.ids.array)
    described.private["risk.csv"] = "Each record's risk and its likely reason", records
    if pool.notes.person is not None:
        records.insert(1, "person", pool.notes.person.array)
        described.private["people.csv"] = "Each person's score", _people(pool, outcomes)
    return described


def _tiers(rank: NDArray[np.intp], pool: Pool) -> dict[str, NDArray[np.bool_]]:
    """A person is as exposed as their riskiest row."""
    if (people := pool.candidates.people) is not None:
        rank = pd.Series(rank).groupby(people).min().to_numpy()
    share = (np.argsort(np.argsort(rank)) + 1) / len(rank)
    tiers, start = {}, 0.0
    for name, end in TIERS.items():
        among = (share > start) & (share <= end)
        if (among & pool.person_is_member).sum() >= SMALLEST_GROUP:
            tiers[name if start else f"Riskiest {end:.0%}"], start = among, end
    return tiers


def _table(
    title: str,
    groups: dict[str, NDArray[np.bool_]],
    outcomes: Outcomes,
    ks: NDArray[np.float64] | None,
) -> Table:
    rows: list[list[str | Estimate]] = [
        [name, f"{members:,}", *([] if ks is None else [mean(ks[among])]), *outcomes.rates(among)]
        for name, among in groups.items()
        if (members := (among & outcomes.is_member).sum()) >= SMALLEST_GROUP
    ]
    risk = [] if ks is None else ["Mean risk"]
    return Table([title, "Members", *risk, "Members found", "Falsely accused"], rows)


def _ranking_finding(
    risk: Risk, outcomes: Outcomes, tiers: dict[str, NDArray[np.bool_]]
) -> Finding:
    code, found = "membership.record_risk", outcomes.accused & outcomes.is_member
    top = np.any(
        [tiers[name] for name in tiers if name.endswith((" 1%", " 10%"))] or [found & False], axis=0
    )
    detail, estimates = "", {}
    if top.any() and found.sum() >= SMALLEST_GROUP:
        estimates["found_in_riskiest_tenth"] = share = proportion(
            int(found[top].sum()), int(found.sum())
        )
        detail = (
            f"The riskiest tenth accounts for {percent(share.numbers()[0], 2)} of the members"
            " found. "
        )
    agreement = (
        f"Risks from {risk.shadows} other shadows would correlate with these at about"
        f" {risk.reliability:.2f}."
    )
    chance = " So one record's place in private/risk.csv is largely chance." * (not risk.can_rank)
    return Finding(
        code,
        Status.NONE_DETECTED if risk.can_rank else Status.NOT_APPLICABLE,
        "Records can be ranked by risk" if risk.can_rank else "Too few shadows to rank records",
        detail + agreement + chance,
        "To rank records, audit again with 128 shadows or more." * (not risk.can_rank),
        estimates=estimates,
        role="note",
    )


def _duplicates_finding(repeated: NDArray[np.bool_], outcomes: Outcomes) -> list[Finding]:
    (theirs, _), (others, _) = outcomes.rates(repeated), outcomes.rates(~repeated)
    if min(theirs.n, others.n) < SMALLEST_GROUP:
        return []
    worse = theirs.numbers()[1] > others.numbers()[2]
    return [
        Finding(
            "membership.duplicates",
            Status.NONE_DETECTED,
            "Duplicates are more exposed" if worse else "Duplicates are not clearly more exposed",
            f"{theirs.n:,} members have an equal or nearly equal row. The attack finds"
            f" {percent(theirs.numbers()[0], 2)} of them, and {percent(others.numbers()[0], 2)} of"
            " the rest.",
            "Remove the repeats before training." if worse else "",
            estimates={"duplicates_found": theirs, "others_found": others},
            role="note",
        )
    ]


def _people(pool: Pool, outcomes: Outcomes) -> pd.DataFrame:
    people, names = pool.candidates.people, pool.notes.person
    assert people is not None and names is not None
    rows, trained_on = (
        np.bincount(people),
        np.bincount(people[pool.is_member], minlength=len(outcomes.scores)),
    )
    table = {
        "person": names.iloc[pool.source[pool.one_row_each]].array,
        "member": outcomes.is_member,
        "rows": rows,
        "in_both_sets": (trained_on > 0) & (trained_on < rows),
        "score": outcomes.scores,
        "accused": outcomes.accused,
    }
    return pd.DataFrame(table).sort_values("score", ascending=False, ignore_index=True)
