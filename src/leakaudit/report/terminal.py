"""The report in a few lines of terminal."""

from rich.console import Console
from rich.table import Table
from rich.text import Text

from leakaudit.findings import Status
from leakaudit.report import numbers
from leakaudit.report.contents import Contents

COLOURS = {Status.LEAK: "red", Status.NONE_DETECTED: "green", Status.INCONCLUSIVE: "yellow"}


def print_summary(report: Contents, console: Console) -> None:
    console.print(Text(f"Verdict: {report.verdict}", f"bold {COLOURS[report.verdict]}"))
    console.print(Text(f"{report.summary.found} {report.summary.certainty}"))
    if report.headline:
        table = Table(
            f"Attack: {report.headline}",
            "Value",
            "95% interval",
            "By chance",
            box=None,
            pad_edge=False,
        )
        for name, estimate in report.metrics.items():
            if name.startswith("tpr@") or name in ("auc", "epsilon"):
                cells = (
                    show(estimate, name)
                    for show in (numbers.value, numbers.interval, numbers.floor)
                )
                table.add_row(report.metric_titles[name], *cells)
        console.print("", table, "")
    for finding in report.findings[1:]:
        if finding.advice:
            console.print(
                Text(f"{finding.title} ({finding.code}). {finding.detail} {finding.advice}")
            )
    if policy := report.policy:
        outcome, colour = ("met", "green") if policy.passed else ("failed", "red")
        console.print(
            Text.assemble(
                (f"Policy {outcome}: ", f"bold {colour}"), f"{policy.rule}. {policy.reason}"
            )
        )
