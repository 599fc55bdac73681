"""The report in a few lines of terminal."""

from collections.abc import Iterator

from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from leakaudit.errors import printable
from leakaudit.findings import Status
from leakaudit.report import numbers
from leakaudit.report.contents import Contents

COLOURS = {"Policy met": "green", "No leak detected": "green", "Inconclusive": "yellow"}


def summary(report: Contents) -> Iterator[RenderableType]:
    heading = report.decision if report.policy else f"Verdict: {report.graded_verdict}"
    yield Text(heading, f"bold {COLOURS.get(report.decision, 'red')}")
    for one in report.policy.rules if report.policy else ():
        yield _text(f"- {one.rule}: {one.outcome}. {one.reason}")
    yield _text(" ".join([report.summary.found, *report.summary.also, report.summary.certainty]))
    of_attack = report.attacks[report.headline].metrics if report.headline else {}
    shown = {
        name: estimate
        for name, estimate in report.metrics.items()
        if name not in of_attack or name.startswith("tpr@") or name in ("auc", "epsilon")
    }
    if any(estimate.value is not None for estimate in shown.values()):
        columns = {"Value": numbers.value, "95% interval": numbers.interval}
        columns["By chance"] = numbers.floor
        columns = {name: show for name, show in columns.items() if any(map(show, shown.values()))}
        first = f"Attack: {report.headline}" if report.headline else "Figure"
        table = Table(first, *columns, box=None, pad_edge=False)
        for name, estimate in shown.items():
            cells = (show(estimate) for show in columns.values())
            table.add_row(_text(report.metric_titles[name]), *cells)
        yield from ("", table, "")
    yield from (_text(f"- {step}") for step in report.summary.advice)
    for note in report.findings:
        if note.role == "note" and note.advice and note.status != Status.NOT_APPLICABLE:
            yield _text(f"{note.title} ({note.code}). {note.detail} {note.advice}")


def _text(words: str) -> Text:
    return Text(printable(words))
