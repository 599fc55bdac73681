"""Noise floors: how each figure is distributed when the score has no signal."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy import special

from leakaudit.findings import Floor
from leakaudit.stats.roc import allowed_false_positives


def log_choose(n: int | NDArray[np.intp], k: int | NDArray[np.intp]) -> NDArray[np.float64]:
    return np.asarray(-np.log(n + 1) - special.betaln(n - k + 1, k + 1))


def members_by_chance(
    guesses: int, members: int, nonmembers: int
) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    """Return the possible numbers of members among random guesses, and their probabilities."""
    hits = np.arange(max(0, guesses - nonmembers), min(guesses, members) + 1)
    ways = log_choose(members, hits) + log_choose(nonmembers, guesses - hits)
    return hits, np.exp(ways - log_choose(members + nonmembers, guesses))


def _quantile(values: NDArray[np.intp], probabilities: NDArray[np.float64], level: float) -> float:
    return float(values[np.searchsorted(probabilities.cumsum(), level)])


def chance_tpr(fpr: float, members: int, nonmembers: int, levels: tuple[float, ...]) -> list[float]:
    """Return quantiles of a random score's TPR, whose true positives are beta-binomial."""
    j = int(allowed_false_positives(fpr, nonmembers)) + 1
    if j > nonmembers:
        return [1.0] * len(levels)
    mean = members * j / (nonmembers + 1)
    reach = 15 * np.sqrt(mean * (1 + members / nonmembers)) + 15
    hits = np.arange(int(max(0, mean - reach)), int(min(members, mean + reach)) + 1)
    rest = nonmembers - j + 1
    ways = special.betaln(hits + j, members - hits + rest) - special.betaln(j, rest)
    probabilities = np.exp(log_choose(members, hits) + ways)
    return [_quantile(hits, probabilities, level) / members for level in levels]


@lru_cache
def tpr_floor(fpr: float, members: int, nonmembers: int) -> Floor:
    mean = (int(allowed_false_positives(fpr, nonmembers)) + 1) / (nonmembers + 1)
    return Floor(mean, *chance_tpr(fpr, members, nonmembers, (0.95,)))


def chance_auc_deviation(members: int, nonmembers: int) -> float:
    return float(np.sqrt((members + nonmembers + 1) / (12 * members * nonmembers)))


def auc_floor(members: int, nonmembers: int) -> Floor:
    return Floor(0.5, 0.5 + float(special.ndtri(0.95)) * chance_auc_deviation(members, nonmembers))


def chance_advantage(members: int, nonmembers: int, tail: float) -> float:
    """Return the advantage that chance exceeds with probability `tail`, by Smirnov's limit."""
    return float(np.sqrt(-np.log(tail) / 2 * (1 / members + 1 / nonmembers)))


def balanced_accuracy_floor(members: int, nonmembers: int) -> Floor:
    mean = float(np.sqrt(np.pi / 8 * (1 / members + 1 / nonmembers)))
    return Floor(0.5 + mean / 2, 0.5 + chance_advantage(members, nonmembers, 0.05) / 2)


def precision_floor(guesses: int, members: int, nonmembers: int) -> Floor:
    p95 = _quantile(*members_by_chance(guesses, members, nonmembers), 0.95)
    return Floor(members / (members + nonmembers), p95 / guesses)
