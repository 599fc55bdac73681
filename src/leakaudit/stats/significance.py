"""Whether a score separates members from non-members by more than chance."""

import numpy as np
from numpy.typing import NDArray
from scipy import special

from leakaudit.stats.floors import chance_auc_deviation, members_by_chance
from leakaudit.stats.roc import Roc

# A leak may be a few people at the very top, or a slight shift in everyone.
TOP_SHARES = np.array([0.001, 0.004, 0.016, 0.064, 0.25, 0.9])
FEWEST_GUESSES = 10


def separation_p_value(roc: Roc) -> float:
    """Test any score that was computed without the true split. Ties are allowed.

    Fisher's exact test on the highest scores at several depths and a rank-sum test
    each get half of the error rate.
    """
    sizes = roc.n_members, roc.n_nonmembers
    depths = np.unique(np.maximum(FEWEST_GUESSES, (TOP_SHARES * sum(sizes)).astype(int)))
    top = 1.0
    for members, guesses in zip(*roc.top(depths), strict=True):
        hits, probabilities = members_by_chance(int(guesses), *sizes)
        top = min(top, float(probabilities[hits >= members].sum()))
    # Ties only shrink the variance, so leaving them out of it is safe.
    shift = float(special.ndtr((0.5 - roc.auc()) / chance_auc_deviation(*sizes)))
    return min(1.0, 2 * shift, 2 * top * len(depths))


def excess_p_value(marked: NDArray[np.bool_], is_member: NDArray[np.bool_]) -> float:
    """Test whether members are marked more often, by Fisher's exact test."""
    sizes = int(is_member.sum()), int((~is_member).sum())
    hits, probabilities = members_by_chance(int(marked.sum()), *sizes)
    return float(probabilities[hits >= (marked & is_member).sum()].sum())


def equality_p_value(values: NDArray[np.floating], variances: NDArray[np.floating]) -> float:
    """Test whether independent estimates share one true value, by Cochran's Q."""
    weights = 1 / np.maximum(variances, 1e-12)
    q = weights @ (values - np.average(values, weights=weights)) ** 2
    return float(special.chdtrc(len(values) - 1, q))
