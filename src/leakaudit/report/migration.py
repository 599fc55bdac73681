"""Reports of earlier formats, with the keys that were added since. Nothing saved is changed."""

from typing import Any

# Format 1 had no roles. These are its findings that decided nothing.
NOTES = {
    *("shared_rows", "shared_people", "single_leaves", "record_risk", "duplicates", "no_shadows"),
    *("population", "published_score", "classes", "reading", "utility", "other_sheets"),
}
# The figures of format 1 that are better when they are higher.
SAFER_WHEN_HIGHER = {"k", "l", "l_entropy", "classes"}


def from_format_1(saved: dict[str, Any]) -> None:
    """Fill in `saved`, a decoded report. Its leaks stay without a severity."""
    for finding in saved["findings"]:
        is_attack = finding.get("threat_model") or finding["status"] == "leak"
        role = "attack" if is_attack else "control"
        finding.setdefault("role", "note" if finding["code"].split(".")[-1] in NOTES else role)
    directions = {k: "lower" if k in SAFER_WHEN_HIGHER else "higher" for k in saved["metrics"]}
    saved.setdefault("worse_when", directions)
    if policy := saved.get("policy"):
        outcome = "met" if policy["passed"] else "failed"
        rule = {"rule": policy["rule"], "outcome": outcome, "reason": policy["reason"]}
        policy.setdefault("rules", [rule])
    for part in saved.get("parts", {}).values():
        from_format_1(part)
