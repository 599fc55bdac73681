"""The findings on classes and subgroups."""

from dataclasses import replace

import numpy as np
import pandas as pd

from leakaudit.core.description import Description
from leakaudit.findings import ALPHA, SMALLEST_GROUP, Estimate, Finding, Status, leak_if
from leakaudit.membership.measurement import Attacked, MembershipResult
from leakaudit.membership.risk.groups import OTHERS, Group, Grouping
from leakaudit.report import numbers
from leakaudit.report.sections import Section, Table

CLASSES, SUBGROUPS = "membership.classes", "membership.subgroups"
MOST_ROWS = 30


def name_of(group: Group, grouping: Grouping, result: MembershipResult) -> str:
    if grouping.column is not None:
        return f"{grouping.column} = {group.name}"
    if group.name == OTHERS:
        return "the smallest classes together"
    name = result.prepared.pool.candidates.class_name(int(group.name))
    return f"{name} ({numbers.percent(group.among.mean(), 2)} of the people)"


def describe_groups(result: MembershipResult, attacked: Attacked, is_sound: bool) -> Description:
    """Unless the audit `is_sound`, a group at chance is no reassurance, and isn't quoted."""
    described = Description()
    for grouping in attacked.groupings:
        described += _describe(grouping, result, attacked)
    # The first screen has room for the worst of all the groupings, and for any others that leak.
    rated = [finding for finding in described.findings if finding.exposure]
    worst = max(rated, key=lambda one: (one.exposure and one.exposure.low) or 0, default=None)
    worst = worst if is_sound or attacked.stands else None
    described.findings = [
        one if one is worst or one.status == Status.LEAK else replace(one, summary="")
        for one in described.findings
    ]
    if not (candidates := result.prepared.pool.candidates).regression:
        labels = {
            "class_number": np.arange(len(candidates.classes)) + 1,
            "label": candidates.classes,
        }
        described.private["classes.csv"] = "The label of each class", pd.DataFrame(labels)
    return described


def _describe(grouping: Grouping, result: MembershipResult, attacked: Attacked) -> Description:
    column, groups, outcomes = grouping.column or "class", grouping.groups, attacked.outcomes
    code, subject = (SUBGROUPS, column) if grouping.column else (CLASSES, "")
    if len(groups) < 2:
        title = f"No groups of {column} to compare"
        detail = f"Fewer than two have {SMALLEST_GROUP} members."
        finding = Finding(code, Status.NOT_APPLICABLE, title, detail, role="note", subject=subject)
        return Description(findings=[finding])
    fpr, shown, worst = numbers.percent(outcomes.fpr), groups[:MOST_ROWS], groups[0]
    if not attacked.comparison.test.rejects:
        worst = next((one for one in groups if one.test.rejects), worst)
    names = [one.name if grouping.column else name_of(one, grouping, result) for one in shown]
    rows: list[list[str | Estimate]] = [
        [
            name,
            f"{(one.among & outcomes.is_member).sum():,}",
            one.tpr,
            one.auc,
            *outcomes.rates(one.among),
        ]
        for name, one in zip(names, shown, strict=True)
    ]
    columns = [column, "Members", f"Found at its own {fpr} FPR", "AUC"]
    section = Section(
        f"Risk by {column}",
        f"The headline attack within each group, the most exposed first. Each group's own threshold"
        f" accuses {fpr} of its non-members; where it has few, the shadows' non-members help to set"
        " it. The last two columns use one threshold for everyone.",
        Table([*columns, "Found at the common threshold", "Falsely accused at it"], rows, 0),
    )
    whole = attacked.comparison.exposure.numbers()[2]
    differs = grouping.unequal_p_value <= ALPHA and (worst.tpr.value or 0) > whole
    unequal = differs or (worst.tpr.low or 0) > whole
    # A group that is only as exposed as everyone else adds nothing to the main finding.
    adds = unequal or not attacked.comparison.test.rejects
    leaks = worst.test.rejects and adds and (attacked.stands or not attacked.is_shifted)
    name = name_of(worst, grouping, result)
    summary = f"The most exposed group is {name}"
    if worst.tpr.value is not None:
        summary += f": the attack identifies {numbers.in_100(worst.tpr.value)} there"
    title = f"{'Unequal' if unequal else 'No sign of unequal'} risk by {column}"
    finding = Finding(
        code,
        leak_if(leaks),
        f"A leak within one {column}" if leaks and not unequal else title,
        f"Within {name}, the TPR at {fpr} FPR is {numbers.with_interval(worst.tpr)}.",
        "Judge the release by its most exposed group, not by the average." * leaks,
        estimates={f"{key}: tpr": one.tpr for key, one in zip(names, shown, strict=True)}
        | {f"{key}: auc": one.auc for key, one in zip(names, shown, strict=True)},
        role="attack" if leaks else "note",
        subject=subject,
        summary=summary + ("." if worst.is_suspect else ", which chance could explain."),
        test=worst.test if leaks else None,
        exposure=worst.tpr,
    )
    if worst.is_suspect and not worst.test.rejects and not attacked.comparison.test.rejects:
        finding = replace(
            finding,
            status=Status.INCONCLUSIVE,
            role="attack",
            title=f"One {column} seems exposed, and has too few non-members to tell",
            advice="Audit again with more non-members of that group.",
        )
    return Description(findings=[finding], sections=[section])
