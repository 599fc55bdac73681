"""95% intervals. Each is checked for coverage by simulation in the tests."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import optimize, special

from leakaudit.findings import Assured
from leakaudit.stats.roc import Roc, allowed_false_positives

TAIL = 0.025


def proportion_low(hits: ArrayLike, n: ArrayLike, tail: float = TAIL) -> NDArray[np.float64]:
    """Return the Clopper-Pearson lower limit."""
    hits = np.asarray(hits)
    return np.where(hits > 0, special.betaincinv(hits, n - hits + 1, tail), 0.0)


def proportion_high(hits: ArrayLike, n: ArrayLike, tail: float = TAIL) -> NDArray[np.float64]:
    return 1 - proportion_low(np.subtract(n, hits), n, tail)


def proportion_interval(hits: float, n: float) -> tuple[float, float]:
    return float(proportion_low(hits, n)), float(proportion_high(hits, n))


def tpr_interval(roc: Roc, fpr: float, tail: float = TAIL) -> tuple[float, float]:
    """Return limits on the population's TPR at the population's `fpr`.

    A binomial number of non-members lies above the true threshold. Each such number
    brackets the threshold between two of them, where Clopper-Pearson's distributions
    apply; the limits are quantiles of their mixture.
    """
    expected = fpr * roc.n_nonmembers
    reach = 6 * np.sqrt(expected) + 6
    first, last = max(0, expected - reach), min(roc.n_nonmembers, expected + reach)
    above = np.arange(int(first), int(last) + 1)
    weights = np.diff(special.bdtr(above, roc.n_nonmembers, fpr), prepend=0.0)
    n = roc.n_members
    low = _mixture_low(roc.hits(above - 1), n, weights, tail)
    high = 1 - _mixture_low(n - roc.hits(above), n, weights, tail)
    return low, high


def assured_rates(roc: Roc, fpr: float) -> Assured:
    """Bound both rates at the threshold that the sample gives, whose true FPR is not known."""
    allowed = allowed_false_positives(fpr, roc.n_nonmembers)
    tpr = proportion_low(roc.hits(allowed), roc.n_members)
    return Assured(float(tpr), float(proportion_high(allowed, roc.n_nonmembers)))


def _mixture_low(
    hits: NDArray[np.intp], n: int, weights: NDArray[np.float64], tail: float
) -> float:
    some = hits > 0
    rest = tail - weights[~some].sum()
    if rest <= 0:
        return 0.0
    hits, weights = hits[some], weights[some]
    each = proportion_low([hits.min(), hits.max()], n, rest / weights.sum())

    def excess(rate: float) -> float:
        return float(weights @ special.betainc(hits, n - hits + 1, rate) - rest)

    return float(optimize.brentq(excess, each[0] * 0.999, min(1.0, each[1] * 1.001), xtol=1e-9))


def auc_interval(roc: Roc) -> tuple[float, float]:
    """Return the Clopper-Pearson interval at the sample size that gives DeLong's variance.

    Unlike DeLong's own interval it stays in range, and has width when the AUC is 1.
    """
    auc = roc.auc()
    variance = (
        roc.placements.var() / roc.n_members + roc.mirrored().placements.var() / roc.n_nonmembers
    )
    size = auc * (1 - auc) / variance if variance > 0 else min(roc.n_members, roc.n_nonmembers)
    return proportion_interval(auc * size, size)
