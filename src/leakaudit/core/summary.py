"""The words of a report's first screen, for a reader who is no specialist."""

from collections.abc import Sequence

from leakaudit.core.description import Description, Question
from leakaudit.findings import Finding
from leakaudit.report.contents import PolicyResult, Summary

MOST_TOLD = 3
BY_SEVERITY = {
    "high": "Hold the release. Reduce the leak, or have someone accept the harm that it can do.",
    "moderate": "Before the release, have someone judge what harm this leak can do.",
    "low": "The leak reaches few people. Reduce it if what it reveals about them is sensitive.",
}
KEEP = "Keep this report with the release, and audit again whenever anything in it changes."


def summarize(
    question: Question,
    described: Description,
    findings: Sequence[Finding],
    leaks: Sequence[Finding],
    doubts: Sequence[Finding],
    policy: PolicyResult | None,
    lower_bounds: bool,
) -> Summary:
    """`leaks` are the findings of that status, the most severe first."""
    reasons = "; ".join(dict.fromkeys(one.title[0].lower() + one.title[1:] for one in doubts))
    # The audit lists its findings in the order in which they are best read.
    told = [finding for finding in findings if finding in leaks[:MOST_TOLD]]
    certainty = [described.certainty]
    if leaks:
        found = " ".join(leak.summary or f"{leak.title}." for leak in told)
        found += f" There are {len(leaks)} leaks in all." * (len(leaks) > len(told))
        certainty.append(f"The audit is also in doubt: {reasons}." * bool(doubts))
    elif doubts:
        found = f"This audit can't tell whether {question.whether}: {reasons}."
        certainty = ["This is not a pass.", *(doubt.detail for doubt in doubts[:MOST_TOLD])]
    else:
        told = [finding for finding in findings[:1] if finding.role == "attack"]
        found = " ".join([question.all_clear, *(finding.summary for finding in told)]).strip()
    if lower_bounds:
        certainty.append("Its figures are lower bounds: the real leak may be far larger.")
    metric, fpr = described.pictured if described.pictured and not doubts else (None, None)
    also = [one.summary for one in findings if one.summary and one not in (*leaks, *told)]
    advice = _advice(leaks, doubts, policy, described.advice)
    return Summary(found, " ".join(filter(None, certainty)), advice, metric, fpr, also)


def _advice(
    leaks: Sequence[Finding], doubts: Sequence[Finding], policy: PolicyResult | None, own: list[str]
) -> list[str]:
    if policy and policy.passed:
        allowed = "The policy allows the leak that was found. Check that its limits suit this data."
        return [*(own or [allowed] * bool(leaks)), KEEP]
    if policy:
        first = "Hold the release until the policy is met."
    elif leaks:
        first = BY_SEVERITY[str(leaks[0].severity)]
    elif not doubts:
        return ["Judge whether the leakage that remains possible is acceptable.", *own, KEEP]
    else:
        first = ""
    remedies = [finding.advice for finding in (*leaks, *doubts)]
    return list(dict.fromkeys(filter(None, [first, *remedies, *own])))
