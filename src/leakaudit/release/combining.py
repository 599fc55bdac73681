"""`combine_reports`"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from leakaudit.core.conclusion import conclude
from leakaudit.core.description import Description, Question
from leakaudit.core.policy import NO_LEAK
from leakaudit.errors import InputError, listing
from leakaudit.findings import Estimate, Finding, SignificanceTest, Status
from leakaudit.release import card, checklist, coverage
from leakaudit.report.contents import Contents, RuleResult, is_part_name
from leakaudit.report.document import Report
from leakaudit.report.sections import Section, Table


def combine_reports(
    reports: Mapping[str, Contents],
    *,
    title: str = "this release",
    judge: bool = False,
    failed: Sequence[Finding] = (),
) -> Report:
    """One report, with one verdict, for all the audits of a release.

    Args:
        reports: By a short name, which is also the folder that each is saved in.
        title: What is being released.
        judge: Whether to apply one policy: each audit must meet its own, and one that has none
            must detect no leak. It is also applied if any audit has a policy.
        failed: An error finding for each audit that crashed.
    """
    if bad := [name for name in reports if not is_part_name(name)]:
        raise InputError(f"Can't name a folder {listing(bad)}. Use letters, digits, _ and -.")
    if not (reports or failed) or any(report.parts for report in reports.values()):
        raise InputError("Give the reports of single audits, at least one.")
    # An audit that only counts, as of a table, has no false alarms and needs no share of them.
    sampled = sum(any(one.test for one in report.findings) for report in reports.values())
    covered, untested = coverage.of(reports)
    described = Description(
        findings=[_finding(name, report, sampled) for name, report in reports.items()] + [*failed],
        certainty=f"Each audit's own report follows. {len(untested)} of the"
        f" {len(coverage.FAMILIES)} families of attack were not tested, and an attack that failed"
        " shows only that it failed.",
        sections=[_overview(reports), covered, checklist.of(reports)],
        untested=untested,
        provenance={"audits": ", ".join(reports)},
        parts=dict(reports),
    )
    if judge or any(report.policy for report in reports.values()):
        described.rules = [rule for name in reports for rule in _rules(name, reports[name])]
        described.rules += [RuleResult(one.title, "unproven", one.detail) for one in failed]
    question = Question(
        "release",
        f"What does {title} reveal about the people in its data?",
        f"{title} gives anyone away",
        f"No leak was detected by {listing(reports)}.",
    )
    report = conclude(question, described)
    text = "In Markdown, to paste into a model card or a data sheet."
    report.sections.append(Section("For a model card", text, verbatim=card.markdown(report)))
    return report


def _finding(name: str, report: Contents, sampled: int) -> Finding:
    threat_model = next((one.threat_model for one in report.findings if one.threat_model), "")
    leaks = [one for one in report.findings if one.role == "attack" and one.status == Status.LEAK]
    causes = leaks or [one for one in report.findings if one.is_doubt and one.advice]
    said = {Status.LEAK: "found a leak", Status.INCONCLUSIVE: "is inconclusive"}
    title = f"The audit {name!r} {said.get(report.verdict, 'detected no leak')}"
    # A leak that the audit only noted must not seem to contradict the release's verdict.
    noted = [one.summary for one in report.findings if one.status == Status.NOTED]
    finding = Finding(
        "release.audit",
        report.verdict,
        title,
        report.summary.found,
        f"{name}: {causes[0].advice}" if causes and causes[0].advice else "",
        f"{name}: {threat_model or report.question}",
        role="attack",
        subject=name,
        summary=f"{title}. {report.summary.found}" if leaks else " ".join(noted),
        severity=report.severity,
        checks="attacker" if report.lower_bounds else None,
    )
    p_values = [leak.test.adjusted if leak.test else 0.0 for leak in leaks]
    if not min(p_values, default=0):
        return finding
    if (test := SignificanceTest(min(p_values), 1 / sampled)).rejects:
        return replace(finding, test=test)
    return replace(
        finding,
        status=Status.INCONCLUSIVE,
        title=f"The audit {name!r} found a leak that may be chance",
        detail=f"{finding.detail} Among {sampled} audits, evidence this weak can be a false alarm.",
        advice=f"{name}: Audit again with more records.",
        summary="",
    )


def _rules(name: str, report: Contents) -> list[RuleResult]:
    outcomes = {Status.LEAK: "failed", Status.NONE_DETECTED: "met"}
    outcome: Any = outcomes.get(report.verdict, "unproven")
    plain = RuleResult(NO_LEAK, outcome, f"The verdict is {report.verdict}.")
    rules = report.policy.rules if report.policy else [plain]
    return [replace(one, rule=f"{name}: {one.rule}") for one in rules]


def _overview(reports: Mapping[str, Contents]) -> Section:
    rows: list[list[str | Estimate]] = [
        [name, report.question, report.graded_verdict] for name, report in reports.items()
    ]
    text = "Each one's whole report follows this page's own."
    return Section("The audits", text, Table(["Audit", "Question", "Verdict"], rows))
