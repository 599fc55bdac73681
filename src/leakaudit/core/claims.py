"""A claimed epsilon of differential privacy, against what the attacks found."""

from collections.abc import Iterator, Mapping

import numpy as np

from leakaudit.findings import ALPHA, Estimate, Finding, SignificanceTest, leak_if
from leakaudit.report.chart import roc_chart
from leakaudit.report.contents import Curves
from leakaudit.report.sections import Section, Series
from leakaudit.stats.epsilon import DELTA, epsilon_bound, tpr_limit
from leakaudit.stats.roc import Roc


def claim_problems(claimed: float | None) -> Iterator[str]:
    if not (claimed is None or 0 < claimed < 700):
        yield f"claimed_epsilon is {claimed!r}. Give a number above 0."


def bound_over_attacks(rocs: Mapping[str, Roc], share: float) -> Estimate:
    """Bound epsilon from below, spending this `share` of the error budget."""
    bound = max(epsilon_bound(roc, share * ALPHA / len(rocs)) for roc in rocs.values())
    roc = next(iter(rocs.values()))
    method = f"{1 - share * ALPHA:.1%} lower bound, allowing for the number of attacks"
    return Estimate(bound, bound, np.inf, roc.n_members + roc.n_nonmembers, method, unit="number")


def claim_finding(claimed: float, bound: Estimate, code: str, share: float) -> Finding:
    """`bound` was made with this `share` of the error budget."""
    refuted = bound.numbers()[0] > claimed
    detail = (
        f"Training is said to give epsilon {claimed:.3g} at delta {DELTA:g}. The attacks show that"
        f" it is at least {bound.value:.3g}."
    )
    return Finding(
        code,
        leak_if(refuted),
        f"The claimed epsilon is {'refuted' if refuted else 'not refuted'}",
        detail + " That doesn't confirm the claim: a lower bound is seldom tight." * (not refuted),
        "Don't rely on the claim. Check the clipping, the noise, the sampling and the accounting,"
        " and any step outside them that sees the records." * refuted,
        estimates={"epsilon": bound},
        role="attack",
        # A confidence bound shows only on which side of its level the p-value lies.
        test=SignificanceTest(share * ALPHA if refuted else 1.0, share),
        severity="high",
    )


def limit_section(claimed: float, name: str, roc: Roc, curves: Curves) -> Section:
    fprs = curves.fpr
    series = [
        Series(f"The limit for epsilon {claimed:.3g}", fprs, tpr_limit(claimed, fprs).tolist()),
        Series(name, fprs, roc.tpr(fprs).tolist(), "steps", main=True),
    ]
    text = "If the claim is true, no attack rises above this limit by more than chance."
    return Section("The claimed limit", text, chart=roc_chart(series, curves))
