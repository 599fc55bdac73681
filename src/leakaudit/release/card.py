"""A release's result as a Markdown section."""

import re
from collections.abc import Iterable

from leakaudit.errors import printable
from leakaudit.report import numbers
from leakaudit.report.contents import Contents

MOST_FIGURES = 4


def _text(words: object) -> str:
    """Columns' names are the user's, and mustn't become links, tags or cells."""
    return re.sub(r"([\\`*_\[\]<>|&#~!])", r"\\\1", printable(str(words)))


def _row(cells: Iterable[object]) -> str:
    return f"| {' | '.join(map(_text, cells))} |"


def markdown(release: Contents) -> str:
    version, day = release.provenance["versions"]["leakaudit"], release.provenance["created"][:10]
    lines = ["## Privacy audit", "", f"By leakaudit {version} on {day}: **{release.decision}**."]
    if policy := release.policy:
        lines[-1] += f" {_text(policy.rule)}."
    lines += ["", _row(["Audit", "Verdict", "Result"]), "|---|---|---|"]
    lines += [
        _row([name, part.graded_verdict, part.summary.found])
        for name, part in release.parts.items()
    ]
    lines += ["", _row(["Audit", "Figure", "Value", "95% interval"]), "|---|---|---|---|"]
    for name, part in release.parts.items():
        known = [(key, figure) for key, figure in part.metrics.items() if figure.value is not None]
        lines += [
            _row([name, part.metric_titles[key], numbers.value(figure), numbers.interval(figure)])
            for key, figure in known[:MOST_FIGURES]
        ]
    untested = ", ".join(item.what.lower() for item in release.untested) or "no whole family"
    caveat = "A failed attack shows only that this attack failed."
    return "\n".join([*lines, "", f"Not tested: {untested}. {caveat}", ""])
