"""`diff_reports`"""

import math
from collections.abc import Iterator
from os import PathLike
from typing import Any

import pandas as pd
from scipy import special

from leakaudit.core.description import Metric
from leakaudit.errors import InputError
from leakaudit.findings import ALPHA, Estimate, Finding
from leakaudit.report import numbers
from leakaudit.report.contents import Contents
from leakaudit.report.document import Report

COLUMNS = ["audit", "item", "before", "after", "change", "beyond_noise", "worse"]
# How bad each status is. A finding that is absent or only noted is as good as a pass.
BADNESS = {"inconclusive": 1, "error": 1, "Policy failed": 1, "leak": 2}


def diff_reports(
    before: Report | str | PathLike[str], after: Report | str | PathLike[str]
) -> pd.DataFrame:
    """A row per figure, and per verdict or finding whose status differs.

    `beyond_noise` marks the figures that differ by more than sampling explains, with a 5% chance
    of marking any when none changed. A counted figure, such as k, has no noise. A status is never
    marked: it can flip on noise.

    `worse` marks a figure that moved towards more risk beyond noise, a new leak or doubt, a policy
    that is no longer met, and an audit that a release has lost.
    """
    old, new = (one if isinstance(one, Contents) else Report.load(one) for one in (before, after))
    if old.kind != new.kind:
        raise InputError(
            f"These are a {old.kind} report and a {new.kind} report. Give two of one kind."
        )
    pairs = {old.kind: (old, new)} | {
        name: (old.parts[name], new.parts[name]) for name in old.parts if name in new.parts
    }
    figures = {name: (_figures(a), _figures(b)) for name, (a, b) in pairs.items()}
    tests = sum(
        _is_sampled(a[key].estimate) and _is_sampled(b[key].estimate)
        for a, b in figures.values()
        for key in a.keys() & b.keys()
    )
    widening = float(special.ndtri(ALPHA / 2 / max(1, tests)) / special.ndtri(0.025))
    rows = [
        [name, *row]
        for name, (a, b) in pairs.items()
        for row in (*_statuses(a, b), *_changes(*figures[name], widening))
    ]
    return pd.DataFrame(rows, columns=COLUMNS).astype({"beyond_noise": bool, "worse": bool})


def _label(finding: Finding) -> str:
    return f"{finding.code} ({finding.subject})" if finding.subject else finding.code


def _statuses(old: Contents, new: Contents) -> Iterator[list[Any]]:
    before, after = (
        {"Verdict": report.verdict}
        | ({"Policy": report.decision} if report.policy else {})
        | {f"Audit {name}": part.verdict for name, part in report.parts.items()}
        | {_label(one): one.status for one in report.findings if not report.parts}
        for report in (old, new)
    )
    lost = {f"Audit {name}" for name in old.parts.keys() - new.parts.keys()}
    notes = {_label(one) for one in new.findings if one.role == "note"}
    for item in before | after:
        was, now = (str(statuses.get(item, "absent")) for statuses in (before, after))
        worse = item in lost or (item not in notes and BADNESS.get(now, 0) > BADNESS.get(was, 0))
        if was != now or item == "Verdict":
            yield [item, was, now, "the same" if was == now else "another status", False, worse]


def _figures(report: Contents) -> dict[str, Metric]:
    """Lower bounds have no upper limit to compare, but the attack that gave them has."""
    attack = report.attacks.get(report.headline or "")
    own = attack.metrics if attack else {}
    estimates = {k: own.get(k, v) if v.high == math.inf else v for k, v in report.metrics.items()}
    return {
        name: Metric(report.metric_titles[name], estimate, report.worse_when.get(name))
        for name, estimate in estimates.items()
    } | {
        _label(one): Metric(f"Most exposed in {_label(one)}", one.exposure)
        for one in report.findings
        if one.exposure and one.code in ("membership.classes", "membership.subgroups")
    }


def _changes(
    old: dict[str, Metric], new: dict[str, Metric], widening: float
) -> Iterator[list[Any]]:
    for name, metric in (old | new).items():
        was, now = (one[name].estimate if name in one else None for one in (old, new))
        shown = [numbers.value(figure) if figure else "absent" for figure in (was, now)]
        change = _change(was, now, widening) if was and now else "not comparable"
        worse = (change, metric.worse) in (("rose", "higher"), ("fell", "lower"))
        yield [metric.title, *shown, change, change in ("rose", "fell"), worse]


def _is_sampled(figure: Estimate) -> bool:
    return figure.value is not None and figure.low != figure.high != math.inf


def _change(was: Estimate, now: Estimate, widening: float) -> str:
    if was.value is None or now.value is None or math.inf in (was.high, now.high):
        return "not comparable"
    if was.value == now.value:
        return "the same"
    (low, _, its_high), (high, its_low, _) = sorted([was.numbers(), now.numbers()])
    # Each limit that faces the other figure gives that side's error (Zou and Donner 2008).
    if high - low <= widening * math.hypot(its_high - low, high - its_low):
        return "within noise"
    return "rose" if now.value > was.value else "fell"
