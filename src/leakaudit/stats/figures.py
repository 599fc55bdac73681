"""The figures that a membership report gives for a score, as estimates."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from leakaudit.findings import SMALLEST_GROUP, Assured, Estimate, Floor, Unit
from leakaudit.stats import floors, intervals
from leakaudit.stats.epsilon import DELTA, epsilon_bound
from leakaudit.stats.roc import Roc, allowed_false_positives

STANDARD_FPRS = (0.1, 0.01, 0.001)
LOWER_FPRS = (1e-4, 1e-5, 1e-6)


@dataclass(frozen=True)
class Figure:
    """One statistic of a ROC. `needs` is the fewest non-members that it can be estimated from."""

    method: str
    value: Callable[[Roc], float]
    interval: Callable[[Roc], tuple[float, float]]
    floor: Callable[[Roc], Floor]
    needs: int = SMALLEST_GROUP
    ceiling: float = 1.0
    unit: Unit = "rate"
    assured: Callable[[Roc], Assured | None] = lambda _: None

    def resolves(self, roc: Roc) -> bool:
        return roc.n_nonmembers >= self.needs and roc.n_members >= SMALLEST_GROUP

    def estimate(self, roc: Roc) -> Estimate:
        n = roc.n_members + roc.n_nonmembers
        if not self.resolves(roc):
            return Estimate.unresolved(n, self.needs)
        value, (low, high) = self.value(roc), self.interval(roc)
        low, high = min(low, value), max(high, value)
        floor, assured = self.floor(roc), self.assured(roc)
        return Estimate(value, low, high, n, self.method, floor, unit=self.unit, assured=assured)

    def average(self, rounds: Sequence[float], like: Roc) -> Estimate:
        """Average over independent rounds of shadows, each with the sample sizes of `like`."""
        count, mean = len(rounds), float(np.mean(rounds))
        if not self.resolves(like):
            return Estimate.unresolved(count, self.needs)
        error = np.std(rounds, ddof=1) / np.sqrt(count)
        # The error has a floor of half a record, in case the rounds happen to agree.
        margin = float(special.stdtrit(count - 1, 0.975) * max(error, 0.5 / like.n_members))
        low, high = max(0.0, mean - margin), min(self.ceiling, mean + margin)
        single = self.floor(like)
        floor = replace(single, p95=single.mean + max(0, single.p95 - single.mean) / count**0.5)
        method = "mean over rounds of shadows; t interval"
        return Estimate(mean, low, high, count, method, floor, unit=self.unit, of_people=False)


def tpr_name(fpr: float) -> str:
    return f"tpr@{np.format_float_positional(fpr)}"


def tpr_figure(fpr: float) -> Figure:
    return Figure(
        "binomial mixture over the threshold's rank",
        lambda roc: float(roc.tpr(fpr)),
        partial(intervals.tpr_interval, fpr=fpr),
        lambda roc: floors.tpr_floor(fpr, roc.n_members, roc.n_nonmembers),
        needs=max(SMALLEST_GROUP, int(np.ceil(1 / fpr - 1e-6))),
        assured=partial(intervals.assured_rates, fpr=fpr),
    )


def _precision_at_share(share: float, fpr: float) -> Figure:
    tpr = tpr_figure(fpr)

    def precision(rate: float) -> float:
        return share * rate / (share * rate + (1 - share) * fpr)

    def interval(roc: Roc) -> tuple[float, float]:
        low, high = tpr.interval(roc)
        return precision(low), precision(high)

    def floor(roc: Roc) -> Floor:
        chance = tpr.floor(roc)
        return Floor(precision(chance.mean), precision(chance.p95))

    method = f"Bayes' rule on the TPR at FPR {fpr:g}"
    return Figure(method, lambda roc: precision(tpr.value(roc)), interval, floor, tpr.needs)


def _most_confident(roc: Roc) -> tuple[int, int]:
    hits, guesses = roc.top(max(SMALLEST_GROUP, (roc.n_members + roc.n_nonmembers) // 100))
    return int(hits), int(guesses)


def _balanced_accuracy_interval(roc: Roc) -> tuple[float, float]:
    # The lower limit holds for all thresholds at once; the upper needs only the best one.
    sizes = roc.n_members, roc.n_nonmembers
    low = roc.advantage() - floors.chance_advantage(*sizes, intervals.TAIL)
    high = roc.advantage() + 0.98 * np.sqrt(1 / sizes[0] + 1 / sizes[1])
    return 0.5 + max(0.0, low) / 2, 0.5 + min(1.0, float(high)) / 2


AUC = Figure(
    "DeLong variance in a Clopper-Pearson interval",
    Roc.auc,
    intervals.auc_interval,
    lambda roc: floors.auc_floor(roc.n_members, roc.n_nonmembers),
    unit="number",
)
BALANCED_ACCURACY = Figure(
    "best threshold, corrected with Smirnov's bound",
    lambda roc: 0.5 + roc.advantage() / 2,
    _balanced_accuracy_interval,
    lambda roc: floors.balanced_accuracy_floor(roc.n_members, roc.n_nonmembers),
)
TOP_PRECISION = Figure(
    "highest 1% of scores; Clopper-Pearson",
    lambda roc: float(np.divide(*_most_confident(roc))),
    lambda roc: intervals.proportion_interval(*_most_confident(roc)),
    lambda roc: floors.precision_floor(_most_confident(roc)[1], roc.n_members, roc.n_nonmembers),
)
EPSILON = Figure(
    f"95% lower bound over all thresholds at delta {DELTA:g}",
    epsilon_bound,
    lambda roc: (np.inf, np.inf),  # `estimate` lowers the first limit to the bound itself
    lambda roc: Floor(0.0, 0.0),
    ceiling=np.inf,
    unit="number",
)


def proportion(hits: int, n: int, of_people: bool = True) -> Estimate:
    """Estimate the share of `n` independent cases that were hits."""
    low, high = intervals.proportion_interval(hits, n)
    return Estimate(hits / n, low, high, int(n), "Clopper-Pearson", of_people=of_people)


def mean(values: ArrayLike, unit: Unit = "number") -> Estimate:
    """Estimate the mean of at least two independent values."""
    values = np.asarray(values, dtype=np.float64)
    n, value = len(values), float(values.mean())
    margin = float(special.stdtrit(n - 1, 1 - intervals.TAIL) * values.std(ddof=1) / np.sqrt(n))
    return Estimate(value, value - margin, value + margin, n, "mean; t interval", unit=unit)


def quoted_fpr(nonmembers: int) -> float:
    """Return the FPR that summaries quote: 1%, or 10% if there are too few non-members."""
    return 0.01 if allowed_false_positives(0.01, nonmembers) else 0.1


def standard_figures(
    nonmembers: int, member_share: float, extra_fprs: Sequence[float] = ()
) -> dict[str, Figure]:
    """Return every figure of a report, by its name in `metrics`."""
    lower = [fpr for fpr in LOWER_FPRS if allowed_false_positives(fpr, nonmembers)]
    fprs = sorted({*STANDARD_FPRS, *lower, *extra_fprs}, reverse=True)
    return {tpr_name(fpr): tpr_figure(fpr) for fpr in fprs} | {
        "auc": AUC,
        "balanced_accuracy": BALANCED_ACCURACY,
        "precision_top": TOP_PRECISION,
        "precision_at_share": _precision_at_share(member_share, quoted_fpr(nonmembers)),
        "epsilon": EPSILON,
    }
