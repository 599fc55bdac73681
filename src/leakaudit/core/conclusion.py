"""The one step from findings to a verdict, a severity, a policy's result and a report.

It also holds every audit to the error budget, and withholds figures about small groups.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import get_args

from leakaudit.core.description import Description, Question
from leakaudit.core.policy import Policy
from leakaudit.core.summary import summarize
from leakaudit.failures import Failures
from leakaudit.findings import SMALLEST_GROUP, Estimate, Finding, Severity, Status
from leakaudit.report.contents import Contents, PolicyResult, RuleResult
from leakaudit.report.document import Report
from leakaudit.report.origin import origin
from leakaudit.report.sections import Section

# Shares of people exposed beyond chance. A leak is low if it is surely under the first, and high
# if it is surely over the second.
LOW_UP_TO, HIGH_FROM = 0.05, 0.1


def conclude(
    question: Question,
    described: Description,
    policy: Policy | None = None,
    failures: Failures | None = None,
) -> Report:
    findings = described.findings + (failures.findings if failures else [])
    _check_roles_and_budget(findings)
    if not described.parts:
        findings += _missing_evidence(question.kind, findings)
    doubts = [finding for finding in findings if finding.is_doubt]
    lower_bounds = any(one.checks == "attacker" or one.status == Status.ERROR for one in doubts)
    rules = [*(policy or Policy()).rules(findings, described.tprs), *described.rules]
    # A release's rules are its audits' own, and each has weighed its own doubts.
    judged = judge(rules, [] if described.parts else doubts)

    findings = [_settled(finding, bool(doubts), lower_bounds) for finding in findings]
    leaks = [finding for finding in findings if finding.status == Status.LEAK]
    leaks.sort(key=lambda leak: get_args(Severity).index(leak.severity), reverse=True)
    private = described.private | (failures.private() if failures else {})
    if described.digests:
        lines = "".join(f"{name}: {digest}\n" for name, digest in described.digests.items())
        private["digests.txt"] = "Hashes that tie this report to its inputs", lines
    metrics = described.metrics
    contents = Contents(
        kind=question.kind,
        question=question.text,
        verdict=Status.LEAK if leaks else Status.INCONCLUSIVE if doubts else Status.NONE_DETECTED,
        severity=leaks[0].severity if leaks else None,
        lower_bounds=lower_bounds,
        summary=summarize(question, described, findings, leaks, doubts, judged, lower_bounds),
        policy=judged,
        headline=described.headline,
        metrics={
            name: _public(metric.estimate, lower_bounds and metric.worse == "higher")
            for name, metric in metrics.items()
        },
        metric_titles={name: metric.title for name, metric in metrics.items()},
        worse_when={name: metric.worse for name, metric in metrics.items() if metric.worse},
        recipe_metrics=described.recipe_metrics,
        findings=findings,
        attacks=described.attacks,
        curves=described.curves,
        sections=list(map(_public_section, described.sections)),
        untested=described.untested,
        provenance=origin(described.libraries, **described.provenance),
        parts=described.parts,
    )
    return Report.of(contents, private)


def judge(rules: Sequence[RuleResult], doubts: Sequence[Finding]) -> PolicyResult | None:
    """Combine the rules' results. While anything is in doubt, none counts as met."""
    if not rules:
        return None
    but = "Nothing is proven while the audit is in doubt."
    rules = [
        replace(one, outcome="unproven", reason=f"{one.reason} {but}".strip())
        if doubts and one.outcome == "met"
        else one
        for one in rules
    ]
    unmet = [one for one in rules if one.outcome != "met"]
    reason = (
        " ".join(dict.fromkeys(one.reason for one in unmet or rules)).strip()
        or "Every rule is met."
    )
    return PolicyResult("; ".join(one.rule for one in rules), not unmet, reason, rules)


def severity_of(leak: Finding, in_doubt: bool) -> Severity:
    """Grade a leak. "Low" is a claim that it is no larger, so a doubt rules that out."""
    if (exposure := leak.exposure) is None or exposure.value is None:
        return "moderate" if leak.test else "high"
    _, low, high = exposure.numbers()
    chance = exposure.floor.mean if exposure.floor else 0.0
    assured = exposure.assured.tpr - exposure.assured.fpr if exposure.assured else 0.0
    if max(low - chance, assured) >= HIGH_FROM:
        return "high"
    return "low" if high - chance <= LOW_UP_TO and not in_doubt else "moderate"


def _check_roles_and_budget(findings: Sequence[Finding]) -> None:
    """These are faults in an audit's code, which no input should be able to cause."""
    if sum(finding.test.share for finding in findings if finding.test) > 1 + 1e-9:
        raise RuntimeError("The audit's tests spend more than the whole error budget.")
    for one in findings:
        is_earned = one.role == "attack" and (one.test is None or one.test.rejects)
        if one.status == Status.LEAK and not is_earned:
            raise RuntimeError(f"{one.code} reports a leak that its role or test doesn't allow.")


def _missing_evidence(kind: str, findings: Sequence[Finding]) -> list[Finding]:
    """A pass takes an attack that failed, and a control that shows that it could have worked."""
    if any(finding.is_doubt or finding.status == Status.LEAK for finding in findings):
        return []
    calm = [finding for finding in findings if finding.status == Status.NONE_DETECTED]
    if any(one.role == "attack" for one in calm) and any(one.checks == "power" for one in calm):
        return []
    return [
        Finding(
            f"{kind.split()[0]}.nothing_tested",
            Status.INCONCLUSIVE,
            "Nothing was tested that could have shown a leak",
            "None of the checks that ran was shown to work on this input.",
            "Choose other checks, or give more records.",
            checks="power",
        )
    ]


def _settled(finding: Finding, in_doubt: bool, lower_bounds: bool) -> Finding:
    status, severity = finding.status, None
    if status == Status.LEAK:
        severity = finding.severity or severity_of(finding, in_doubt)
    elif status == Status.NONE_DETECTED and finding.test and in_doubt:
        status = Status.INCONCLUSIVE
    is_bound = lower_bounds and finding.role == "attack"
    return replace(
        finding,
        status=status,
        severity=severity,
        exposure=finding.exposure and _public(finding.exposure, is_bound),
        estimates={name: _public(one) for name, one in finding.estimates.items()},
    )


def _public(estimate: Estimate, is_lower_bound: bool = False) -> Estimate:
    if estimate.value is None:
        return estimate
    if estimate.of_people and estimate.n < SMALLEST_GROUP:
        return Estimate.withheld()
    return replace(estimate, high=math.inf) if is_lower_bound else estimate


def _public_section(section: Section) -> Section:
    if section.table is None:
        return section
    rows = [
        [cell if isinstance(cell, str) else _public(cell) for cell in row]
        for row in section.table.rows
    ]
    return replace(section, table=replace(section.table, rows=rows))
