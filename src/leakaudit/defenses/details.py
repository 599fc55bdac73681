"""The tables and charts of a comparison: every defense, the privacy onion, and claimed epsilons."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from leakaudit.core import claims
from leakaudit.core.description import Description
from leakaudit.defenses.catalog import TITLES
from leakaudit.defenses.rows import RISKIEST
from leakaudit.defenses.search import Search
from leakaudit.defenses.trials import Audit, Trial
from leakaudit.findings import Estimate, Status
from leakaudit.report.sections import Axis, Chart, Section, Series, Table
from leakaudit.stats.figures import proportion

EXCLUDED = {
    "onion": "never recommended",
    "mask": "no help if the file is shared",
    "epsilon": "its epsilon is refuted or untested",
}
LAYERS = {
    "The riskiest tenth": (0, RISKIEST),
    "The next tenth": (RISKIEST, 2 * RISKIEST),
    "The rest": (2 * RISKIEST, 1),
}


def describe(search: Search, rate: str, utility: str) -> Description:
    table, plain = _frame(search), search.trials[0].audit
    described = Description(sections=[_overview(search, table, rate, utility)])
    described.private["defenses.csv"] = "Each defense's figures", table
    for trial in search.trials:
        if plain and trial.audit and trial.defense.family == "onion":
            described.sections.append(_onion(plain, trial.audit))
        if trial.audit and trial.epsilon_bounds:
            described += _claim(trial, trial.audit)
    return described


def _outcome(search: Search, trial: Trial) -> str:
    if exclusion := search.exclusion(trial.defense):
        return EXCLUDED[exclusion]
    if not search.options.policy.max_tpr:
        return "compared"
    if search.recommended and search.recommended.defense is trial.defense:
        return "recommended"
    if any(final.defense is trial.defense for final in search.finalists):
        return "not confirmed"
    if search.fails(trial):
        return "fails the policy"
    doubts = trial.audit.provisional.doubts if trial.audit else []
    return f"in doubt: {doubts[0].title.lower()}" if doubts else "not pursued"


def _frame(search: Search) -> pd.DataFrame:
    rows = []
    for trial in search.trials:
        row: dict[str, Any] = {"defense": trial.defense.name, "family": trial.defense.family}
        for name, e in (("utility", trial.utility), ("tpr", trial.tpr)):
            limits = np.array([e.value, e.low, e.high], float)
            row |= dict(zip((name, f"{name}_low", f"{name}_high"), limits, strict=True))
        audit = "full" if trial.audit else "quick"
        rows.append(
            row
            | {"hardened": trial.is_hardened, "audit": audit, "outcome": _outcome(search, trial)}
        )
    return pd.DataFrame(rows).set_index("defense")


def _overview(search: Search, table: pd.DataFrame, rate: str, utility: str) -> Section:
    table = table.assign(mark=(np.arange(len(table)) + 1).astype(str))
    rows: list[list[str | Estimate]] = [
        [f"{row['mark']}. {name}", trial.utility, trial.tpr, row["audit"], row["outcome"]]
        for trial, (name, row) in zip(search.trials, table.iterrows(), strict=True)
    ]
    families = table.dropna().groupby("family", sort=False)
    series = [_series(str(family), points.to_dict("list")) for family, points in families]
    title = "Utility against leakage"
    text = "Each point is a retrained model and its strongest attack. Lower right is better."
    if table["hardened"].any():
        text += " Tree models that could be recommended were hardened before they were attacked."
    if search.options.policy.max_tpr:
        title += ", in trial models of half the size"
        text += (
            " These models were trained on half of the rows, so their figures differ from those"
            " above, and serve only to rank the defenses. A quick audit understates the TPR: it can"
            " rule a defense out, but never passes one."
        )
    best = np.flatnonzero(table["outcome"] == "recommended").tolist()
    x = Axis(utility, search.original.utility.unit)
    chart = Chart(x, Axis(rate, log=True, low=search.options.policy.fpr), series)
    columns = ["Defense", utility, rate, "Audit", "Outcome"]
    return Section(title, text, Table(columns, rows, *best), chart)


def _series(family: str, points: Any) -> Series:
    return Series(
        TITLES[family],
        points["utility"],
        points["tpr"],
        "points",
        points["tpr_low"],
        points["tpr_high"],
        main=family == "none",
        x_low=points["utility_low"],
        x_high=points["utility_high"],
        marks=points["mark"],
    )


def _onion(plain: Audit, peeled: Audit) -> Section:
    pool, quantiles = plain.result.prepared.pool, plain.risk_quantiles()
    before, after = plain.accused_rows(), np.zeros(len(quantiles), bool)
    after[quantiles > RISKIEST] = peeled.accused_rows()
    members = pool.source[pool.one_row_each[pool.person_is_member]]
    rows: list[list[str | Estimate]] = []
    for name, (start, end) in LAYERS.items():
        if len(among := members[(quantiles[members] > start) & (quantiles[members] <= end)]):
            was, now = (proportion(int(one[among].sum()), len(among)) for one in (before, after))
            rows.append([name, was, now if start else "removed"])
    return Section(
        "The privacy onion",
        "The riskiest records were removed, and the model retrained and audited again. This is"
        " never recommended: those records are often most of a rare class, and the ones that hid"
        " behind them become exposed (Carlini et al. 2022).",
        Table(["Members", "Found before", "Found after"], rows),
    )


def _claim(trial: Trial, audit: Audit) -> Description:
    """A defense's false claim is no leak of the user's model, so the finding is a note."""
    name, bounds, claimed = trial.defense.name, trial.epsilon_bounds, trial.defense.trainer.epsilon
    curves, headline = audit.described.curves, audit.attacked.comparison.headline
    assert claimed and curves
    bound = max(bounds.values(), key=Estimate.numbers)
    finding = claims.claim_finding(claimed, bound, "defenses.epsilon", share=1)
    title = f"{name}: {finding.title.lower()}"
    finding = replace(finding, title=title, estimates=bounds, role="note", subject=name, test=None)
    if finding.status == Status.LEAK:
        finding = replace(finding, status=Status.NOTED, summary=f"{title}. {finding.detail}")
    roc, attack = audit.attacked.comparison.rocs[headline], audit.described.attacks[headline]
    row: list[str | Estimate] = [f"{claimed:g}", *bounds.values()]
    section = replace(
        claims.limit_section(claimed, attack.title, roc, curves),
        title=f"{name}: the claimed limit",
        table=Table(["Claimed epsilon", "Bound from the attacks", "Bound from canaries"], [row]),
    )
    return Description(findings=[finding], sections=[section])
