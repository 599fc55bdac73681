"""A lower bound on differential privacy's epsilon, from TPR <= exp(epsilon) FPR + delta."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import optimize, special

from leakaudit.findings import ALPHA
from leakaudit.stats.intervals import proportion_high, proportion_low
from leakaudit.stats.roc import Roc

DELTA = 1e-5


def epsilon_bound(roc: Roc, alpha: float = ALPHA) -> float:
    """Return the largest epsilon that any threshold shows at level `alpha`, either way round."""
    return max(0.0, _one_way(roc, alpha / 2), _one_way(roc.mirrored(), alpha / 2))


def tpr_limit(epsilon: float, fpr: ArrayLike) -> NDArray[np.float64]:
    """Return the highest TPR that differential privacy allows at each FPR."""
    fpr, ratio = np.asarray(fpr), np.exp(epsilon)
    return np.asarray(np.minimum(ratio * fpr + DELTA, 1 - np.maximum(0, 1 - fpr - DELTA) / ratio))


def _one_way(roc: Roc, alpha: float) -> float:
    # Thresholds sit at fixed ranks of the non-members, so each one's FPR is exactly Beta
    # distributed and the members are independent of it. Bonferroni corrects for the choice.
    ranks = 3 ** np.arange(int(np.log(roc.n_nonmembers) / np.log(3)) + 1)
    tail = alpha / (2 * len(ranks))
    tpr = proportion_low(roc.hits(ranks - 1), roc.n_members, tail)
    fpr = proportion_high(ranks - 1, roc.n_nonmembers, tail)
    return float(np.log(max(1.0, ((tpr - DELTA) / fpr).max())))


def one_run_bound(scores: NDArray[Any], planted: NDArray[np.bool_], alpha: float = ALPHA) -> float:
    """Return the bound of Steinke et al. (2023), for canaries that were included at random.

    It guesses IN for the highest scores, OUT for the lowest, or both, with a Bonferroni
    correction for trying several numbers of guesses.
    """
    count = len(scores)
    ranked = planted[np.argsort(-scores, kind="stable")]
    depths = np.unique(np.maximum(1, count // np.array([2, 4, 16])))
    tries = []
    for depth in depths:
        top, bottom = int(ranked[:depth].sum()), int((~ranked[-depth:]).sum())
        tries += [(depth, top), (depth, bottom), (2 * depth, top + bottom)]

    def excess(epsilon: float, guesses: int, right: int) -> float:
        tails = special.bdtrc(np.arange(right - 1, -2, -1), guesses, special.expit(epsilon))
        slack = ((tails[1:] - tails[0]) / np.arange(1, right + 1)).max(initial=0)
        return float(tails[0] + 2 * count * DELTA * slack - alpha / len(tries))

    shown = [optimize.brentq(excess, 0, 30, one) for one in tries if excess(0, *one) < 0]
    return float(max(shown, default=0.0))
