"""Which families of attack a release's audits tested."""

from collections.abc import Mapping

from leakaudit.findings import Estimate, Finding, Status
from leakaudit.report.contents import Contents, Untested
from leakaudit.report.sections import Section, Table

# For each family: the findings that test it, and the audits that have those.
FAMILIES = {
    "Membership": (
        (
            "membership.inference",
            "membership.classes",
            "membership.subgroups",
            "language.membership",
            "defenses.undefended",
        ),
        "model, predictions or lm",
    ),
    "Attribute inference": (("attribute.member_gap", "table.diversity"), "attribute or table"),
    "Inversion": (
        ("attribute.published_score", "reconstruction.classes", "reconstruction.member_gap"),
        "attribute or reconstruct",
    ),
    "Regurgitation": (
        ("language.canaries", "language.secrets", "language.extraction", "language.sampling"),
        "lm",
    ),
    "Reconstruction": (("membership.rebuilt_rows",), "model, with a forest's or a tree's file"),
    "Re-identification": (
        ("table.reidentification", "sparse.reidentification", "linkage.match"),
        "table, link or sparse",
    ),
}
RESULTS = Status.LEAK, Status.INCONCLUSIVE, Status.NOTED, Status.NONE_DETECTED


def _result(finding: Finding, report: Contents) -> Status:
    """A family's result never says more than its audit's verdict does."""
    if finding.status in (Status.LEAK, Status.NOTED):
        return Status.NOTED if finding.role == "note" else Status.LEAK
    in_doubt = finding.is_doubt or any(one.is_doubt for one in report.findings)
    return Status.INCONCLUSIVE if in_doubt else Status.NONE_DETECTED


def of(reports: Mapping[str, Contents]) -> tuple[Section, list[Untested]]:
    rows: list[list[str | Estimate]] = []
    untested = []
    for family, (codes, audits) in FAMILIES.items():
        found = [
            (name, _result(finding, report))
            for name, report in reports.items()
            for finding in report.findings
            if finding.code in codes and finding.status != Status.NOT_APPLICABLE
        ]
        if found:
            names, results = zip(*found, strict=True)
            worst = min(results, key=RESULTS.index)
            rows.append([family, ", ".join(dict.fromkeys(names)), str(worst)])
        else:
            rows.append([family, "nothing", "not tested"])
            untested.append(Untested(family, f"Where it applies, add the audit {audits}."))
    text = "What was tested, and what was not. Nothing is known of a family that was not."
    text += " “Noted” is an exposure that doesn't come from being in the data."
    return Section("Coverage", text, Table(["Attack", "Tested by", "Result"], rows)), untested
