"""Precision and recall of yes-or-no guesses, for members and averaged over both classes."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from leakaudit.findings import Estimate
from leakaudit.stats.figures import proportion

TITLES = {
    "precision": "Precision",
    "recall": "Recall",
    "precision_averaged": "Precision, averaged",
    "recall_averaged": "Recall, averaged",
    "fpr": "Falsely accused",
}


def decision_metrics(guessed: ArrayLike, is_member: ArrayLike) -> dict[str, Estimate]:
    guessed, is_member = np.asarray(guessed, bool), np.asarray(is_member, bool)
    right = guessed == is_member
    base_rates = is_member.mean(), 1 - is_member.mean()
    precisions = [
        _rate(right[side])
        if side.any()
        else Estimate(float(rate), 0.0, 1.0, 0, "no such guesses; the base rate")
        for side, rate in zip((guessed, ~guessed), base_rates, strict=True)
    ]
    recalls = _rate(right[is_member]), _rate(right[~is_member])
    return {
        "precision": precisions[0],
        "recall": recalls[0],
        "precision_averaged": _average(*precisions),
        "recall_averaged": _average(*recalls),
        "fpr": _rate(guessed[~is_member]),
    }


def _rate(hits: NDArray[np.bool_]) -> Estimate:
    return proportion(int(hits.sum()), len(hits))


def _average(first: Estimate, second: Estimate) -> Estimate:
    """Average two estimates, combining their intervals by Zou and Donner's method."""
    values, lows, highs = np.array([first.numbers(), second.numbers()]).T
    value = float(values.mean())
    below, above = (float(np.hypot(*(limits - values))) / 2 for limits in (lows, highs))
    n = first.n + second.n
    return Estimate(value, value - below, value + above, n, "mean of two proportions")
