"""P-values for an erasure. Each is a rank among retrained models, or at least that."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import special

from leakaudit.stats.roc import Roc
from leakaudit.stats.significance import FEWEST_GUESSES, separation_p_value
from leakaudit.unlearning.verification.training import Values

# Added to each row's variance, as a share of the mean, so that steady rows don't decide all.
VARIANCE_FLOOR = 0.1
MISMATCH_LEVEL, MISMATCH_MARGIN = 0.0005, 1.25


def split_p_value(scores: Values, is_forgotten: NDArray[np.bool_]) -> float:
    """Test whether the forgotten rows outscore the unseen ones."""
    if is_forgotten.sum() >= FEWEST_GUESSES:
        return separation_p_value(Roc.of(scores, is_forgotten))
    # They are too few for that test, so their ranks are combined by Fisher's method.
    ranks = (scores >= scores[is_forgotten, None]).mean(axis=1)
    return float(special.gammaincc(len(ranks), -np.log(ranks).sum()))


def calibrated(p_value: float, of_retrained: Values) -> float:
    """Take the larger of a p-value and its rank among the retrained models' own.

    People who ask for erasure are no random sample. If that alone separates them from the unseen
    rows, it does so in the retrained models too, provided that the recipe is right.
    """
    return max(p_value, (1 + int(np.sum(of_retrained <= p_value))) / (1 + len(of_retrained)))


def departure_p_value(
    model: Values, retrained: Values, groups: Sequence[slice], suspected: Sequence[Values]
) -> float:
    """Rank the model among the retrained ones. All are treated alike, so the test is exact.

    In each group of rows it takes the distance from the mean, and how far that goes towards each
    of the `suspected` outputs. The latter can be seen through far more noise.
    """
    pooled = np.vstack([model, retrained])
    centre = pooled.mean(axis=0)
    offsets, statistics = pooled - centre, []
    for rows in groups:
        variance = offsets[:, rows].var(axis=0)
        weighted = offsets[:, rows] / (variance + VARIANCE_FLOOR * variance.mean() + 1e-30)
        statistics.append(np.einsum("mr,mr->m", weighted, offsets[:, rows]))
        statistics += [weighted @ (outputs - centre)[rows] for outputs in suspected]
    table = np.array(statistics)
    table -= table.mean(axis=1, keepdims=True)
    extreme = (table / (table.std(axis=1, keepdims=True) + 1e-30)).max(axis=0)
    return float(np.mean(extreme >= extreme[0] - 1e-9))


def distance(outputs: Values, centre: Values) -> Values:
    return np.asarray(np.sqrt(np.mean((outputs - centre) ** 2, axis=-1)))


def is_outlier(model: Values, replicas: Values, negligible: float) -> bool:
    """Whether a model is much further from its replicas than they are from each other."""
    count, centre = len(replicas), replicas.mean(axis=0)
    # The factor gives each replica's distance from the mean of the others.
    theirs, own = distance(replicas, centre) * count / (count - 1), distance(model, centre)
    reach = special.stdtrit(count - 1, 1 - MISMATCH_LEVEL) * theirs.std(ddof=1)
    return bool(own > max(theirs.mean() + reach, MISMATCH_MARGIN * theirs.max(), negligible))
