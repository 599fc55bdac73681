"""Measurements of whether an audit's figures can be trusted."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from leakaudit.core.pool import Pool
from leakaudit.core.split_control import BlindTest, SplitControl, record_tests
from leakaudit.findings import Estimate
from leakaudit.shadows.signals import Signals, Trial

# How far the target's accuracy or mean confidence may be from the shadows', beyond noise.
# Held-out figures get more room, as they move with the size of the training set.
TOLERANCE_IN, TOLERANCE_OUT = 0.05, 0.1
# How many times as far from the shadows as they are from each other.
LARGEST_SURPRISE = 4
# Shadows are up to a third smaller than the target, and so may leak this much more than it.
RECIPE_RATIO, RECIPE_MARGIN = 1.5, 0.01


def split_control(signals: Signals, pool: Pool) -> SplitControl:
    """Use one row per person, since a person's rows aren't independent."""
    rows, features = pool.one_row_each, signals.features
    if features is not None and len(rows) < features.shape[0]:
        features = features[rows]
    tests = record_tests(features, signals.strata[rows], pool.person_is_member)
    if signals.rounds:
        # This is the loss attack on the shadows, scored against a split that they never saw.
        confidence = signals.phi.mean(axis=0)[rows]
        tests["the shadows' outputs"] = BlindTest.of(confidence, pool.person_is_member)
    return SplitControl(tests)


@dataclass(frozen=True)
class ShadowFit:
    """`target` and `shadows` are (accuracy, mean confidence) by (training rows, other rows).

    `ignore_rows` is true if the shadows all came out the same, so that they can show nothing.
    """

    target: NDArray[np.float64]
    shadows: NDArray[np.float64]
    differ_on_average: bool
    differ_by_record: bool
    ignore_rows: bool

    @property
    def is_alike(self) -> bool:
        return not (self.differ_on_average or self.differ_by_record or self.ignore_rows)

    @classmethod
    def of(cls, signals: Signals, is_member: NDArray[np.bool_]) -> "ShadowFit":
        target, numbers = signals.trial(), np.arange(len(signals.masks))
        rows = np.concatenate([numbers[signals.rows(index)] for index in signals.full_rounds[:4]])
        phi = signals.phi[rows]
        ours = _fit(target.correct, target.p, is_member[None])[0]
        theirs = _fit(signals.correct[rows], signals.probability(phi), signals.masks[rows])
        mean, counts = theirs.mean(axis=0), np.array([is_member.sum(), (~is_member).sum()])
        noise = np.maximum(theirs.std(axis=0, ddof=1), np.sqrt(mean * (1 - mean) / counts))
        room = np.array([TOLERANCE_IN, TOLERANCE_OUT]) + 3 * noise
        surprising = False
        if signals.rounds > 2:
            held_out = signals.trial(0)
            usual = _surprise(held_out, signals.masks[held_out.rows])
            surprising = _surprise(target, is_member) > LARGEST_SURPRISE * usual
        # A constant model has one output for each class, and rightly ignores its rows.
        varies = signals.values is None and len(np.unique(phi[0])) > signals.labels.max() + 1
        ignore_rows = bool(varies and not np.ptp(phi, axis=0).any())
        return cls(ours, mean, bool((np.abs(ours - mean) > room).any()), surprising, ignore_rows)


def _fit(
    correct: NDArray[np.bool_], p: NDArray[np.floating], inside: NDArray[np.bool_]
) -> NDArray[np.float64]:
    means = [
        [values.mean(axis=1, where=side) for side in (inside, ~inside)] for values in (correct, p)
    ]
    return np.moveaxis(np.array(means), -1, 0)


def _surprise(trial: Trial, inside: NDArray[np.bool_]) -> float:
    """Return the root mean squared z-score against the shadows on each record's own side."""
    statistics = trial.phi_statistics
    deviations = trial.phi - np.where(inside, statistics.mean_in, statistics.mean_out)
    # Shadows all have the same class balance, which a real split's may miss by this much.
    variance = statistics.variance + 16 / deviations.shape[1]
    return max(0.5, float(np.sqrt((deviations**2 / variance).mean())))


def nonmembers_look_trained_on(signals: Signals, is_member: NDArray[np.bool_]) -> bool:
    """Whether they are nearer to their IN shadows than the members are to their OUT shadows."""
    trial = signals.trial()
    above_middle = trial.p[0] - trial.p_statistics.middle
    return bool(above_middle[is_member].mean() + above_middle[~is_member].mean() > 0)


def falls_short_of_recipe(
    own: Mapping[str, Estimate], recipe: Mapping[str, Estimate], knows: float
) -> bool:
    """Whether the model leaks far less than models like it, as when the sets are mislabelled."""
    return any(
        (recipe[name].low or 0) - one.floor.mean
        > RECIPE_RATIO / knows * max(0, one.numbers()[2] - one.floor.mean) + RECIPE_MARGIN
        for name, one in own.items()
        if one.floor and name in recipe and name in ("auc", "tpr@0.1", "tpr@0.01")
    )
