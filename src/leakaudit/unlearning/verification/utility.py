"""What the erasure cost, in accuracy and in time."""

from dataclasses import replace

import numpy as np

from leakaudit.core.description import Description, Metric
from leakaudit.findings import Estimate, Finding, Status
from leakaudit.report import numbers
from leakaudit.stats import figures
from leakaudit.unlearning.verification.case import Case
from leakaudit.unlearning.verification.training import References, Values


def describe_utility(case: Case, references: References) -> Description:
    rows, seen = case.unseen, (case.seen_after, case.seen_before)
    if case.everyone.regression:
        name, title, better = "error", "Mean absolute error", -1
        after, before = (np.abs(own.phi[rows]) * case.everyone.scale for own in seen)
        retrained = np.abs(references.retrained[:, rows]) * case.everyone.scale
        own, old, usual = map(figures.mean, (after, before, retrained.mean(axis=0)))
    else:
        name, title, better = "accuracy", "Accuracy", 1
        after, before = (own.correct[rows].astype(float) for own in seen)
        retrained = references.retrained_correct[:, rows].astype(float)
        own, old = (figures.proportion(int(hits.sum()), len(rows)) for hits in (after, before))
        usual = figures.mean(retrained.mean(axis=0), "rate")
    change = figures.mean(after - retrained.mean(axis=0), own.unit)
    metrics = {
        name: (f"{title} on unseen rows", own),
        f"{name}_before": (f"{title} before the erasure", old),
        f"{name}_retrained": (f"{title} of retrained models", usual),
        f"{name}_change": (f"{title}, less that of retrained models", change),
        "seconds_retraining": ("Seconds to retrain", _median(references.retraining_seconds)),
    }
    detail = (
        f"{title} on unseen rows is {numbers.value(own)}, against {numbers.value(old)} before and"
        f" {numbers.value(usual)} for retrained models."
    )
    if (seconds := references.unlearning_seconds) is not None:
        cost = replace(_median(seconds / np.median(references.retraining_seconds)), unit="rate")
        metrics["seconds_unlearning"] = "Seconds to unlearn", _median(seconds)
        metrics["cost"] = "Time to unlearn, as a share of retraining", cost
        detail += f" On one core, the procedure took {numbers.value(cost)} of retraining's time."
    is_worse = (
        max(better * limit for limit in change.numbers()) < 0
        and better * after.mean() < (better * retrained.mean(axis=1)).min()
    )
    title = "The model predicts worse than retrained ones" if is_worse else "Utility and cost"
    finding = Finding(
        "unlearning.utility",
        Status.NOTED if is_worse else Status.NONE_DETECTED,
        title,
        detail,
        "Unlearn more gently, or retrain." if is_worse else "",
        estimates={key: estimate for key, (_, estimate) in metrics.items()},
        role="note",
        summary=f"{title}." * bool(is_worse),
    )
    return Description(
        findings=[finding], metrics={key: Metric(*one, None) for key, one in metrics.items()}
    )


def _median(values: Values) -> Estimate:
    low, middle, high = map(float, np.quantile(values, [0, 0.5, 1]))
    method = "median and range of repeated runs"
    return Estimate(middle, low, high, len(values), method, unit="number", of_people=False)
