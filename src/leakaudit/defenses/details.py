"""What two kinds of defense need said besides their place on the chart: the onion, and DP."""

from dataclasses import replace

import numpy as np

from leakaudit.core import claims
from leakaudit.defenses.one_run import canary_bound
from leakaudit.defenses.rows import MEMBER, RISKIEST
from leakaudit.defenses.search import Search
from leakaudit.defenses.trials import Trial
from leakaudit.findings import SMALLEST_GROUP, Estimate, Finding
from leakaudit.report.sections import Section, Table
from leakaudit.stats.figures import proportion

ADVICE = ["Only differential privacy bounds every attack. The rest faced only these."]
LAYERS = {"The next tenth": (RISKIEST, 2 * RISKIEST), "The rest": (2 * RISKIEST, 1.0)}


def of(search: Search) -> tuple[list[Finding], list[Section]]:
    findings, sections = [], []
    for trial in search.trials:
        if trial.defense.family == "onion":
            sections.append(_onion(search.trials[0], trial))
        if trial.defense.epsilon:
            with search.failures.of(f"Testing the epsilon of {trial.defense.name!r}"):
                finding, section = _claim(trial, search.options.seed)
                findings.append(finding)
                sections.append(section)
    return findings, sections


def _onion(plain: Trial, peeled: Trial) -> Section:
    assert plain.audited and peeled.audited
    before, after = plain.audited.report.risk, peeled.audited.report.risk
    depth = (before["rank"] / before["rank"].max()).to_numpy()
    stayed, is_member = before["rank"] > RISKIEST * before["rank"].max(), plain.rows.role == MEMBER
    found = [before["accused"].to_numpy(), np.zeros(len(depth), bool)]
    found[1][stayed] = after["accused"]
    rows: list[list[str | Estimate]] = []
    for name, (start, end) in ({"The riskiest tenth": (0, RISKIEST)} | LAYERS).items():
        among = is_member & (depth > start) & (depth <= end)
        if (count := int(among.sum())) >= SMALLEST_GROUP:
            was, now = (proportion(int(accused[among].sum()), count) for accused in found)
            rows.append([name, was, now if start else "removed"])
    return Section(
        "The privacy onion",
        "The riskiest records were removed, and the model retrained and audited again. Records"
        " that hid behind them can become the exposed ones (Carlini et al. 2022).",
        Table(["Members", "Found before", "Found after"], rows),
    )


def _claim(trial: Trial, seed: int) -> tuple[Finding, Section]:
    """Each of the two bounds gets half of the error rate."""
    assert trial.audited and trial.defense.epsilon
    report, pool, claimed = trial.audited.report, trial.audited.pool, trial.defense.epsilon
    rocs = {name: pool.roc(report.scores[name].to_numpy()[pool.source]) for name in report.attacks}
    own = trial.rows.where(trial.rows.role == MEMBER)
    bounds = {
        "attacks": claims.bound_over_attacks(rocs, 0.025),
        "canaries": canary_bound(trial.defense.train, own.X, own.y, own.tensors, seed, alpha=0.025),
    }
    finding = claims.claim_finding(
        claimed, max(bounds.values(), key=lambda bound: bound.numbers()[0]), "defenses.epsilon"
    )
    assert report.headline and report.curves
    title, roc = report.attacks[report.headline].title, rocs[report.headline]
    row: list[str | Estimate] = [f"{claimed:g}", *bounds.values()]
    section = replace(
        claims.limit_section(claimed, title, roc, report.curves),
        title=f"{trial.defense.name}: the claimed limit",
        table=Table(["Claimed epsilon", "Bound from the attacks", "Bound from canaries"], [row]),
    )
    named = f"{trial.defense.name}: {finding.title.lower()}"
    return replace(finding, title=named, estimates=bounds), section
