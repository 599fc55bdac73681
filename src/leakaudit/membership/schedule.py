"""How many shadows to train: until more stop helping, or time runs out."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from leakaudit.membership.attacks import lira, rmia
from leakaudit.membership.attacks.base import Scorer
from leakaudit.shadows.signals import Signals, Trial
from leakaudit.shadows.training import ShadowLoop
from leakaudit.stats.roc import Roc

FEWEST, MOST = 8, 64
# The learned attack wants about this many (shadow, record) examples, from up to 16 shadows.
EXAMPLES = 64_000
WORTHWHILE_GAIN = 0.1
TRAINING_SHARE_OF_BUDGET = 0.8
OUT_OF_TIME = "the time budget was spent"


@dataclass(frozen=True)
class Stop:
    """Why training ended, and the relative gain in TPR to expect from twice the shadows."""

    reason: str
    gain: float | None = None


def train_enough(
    loop: ShadowLoop,
    signals: Callable[[], Signals],
    wanted: int | None,
    seconds: float | None,
) -> Stop:
    size = loop.plan.round_size
    deadline = None if seconds is None else time.monotonic() + TRAINING_SHARE_OF_BUDGET * seconds
    few_records = len(loop.recipe.candidates.labels) * FEWEST < EXAMPLES
    count = wanted or (2 * FEWEST if few_records or size > 2 or loop.recipe.can_thin else FEWEST)
    while True:
        in_time = _extend(loop, -(-count // size), deadline)
        gain = gain_from_doubling(signals())
        if not in_time:
            return Stop(OUT_OF_TIME, gain)
        if wanted:
            return Stop("that many were asked for", gain)
        if gain is None or gain < WORTHWHILE_GAIN:
            return Stop("more would add little power", gain)
        if count >= MOST:
            return Stop("that is the most that an audit trains unasked", gain)
        count *= 2


def _extend(loop: ShadowLoop, rounds: int, deadline: float | None) -> bool:
    """Train up to `rounds`, and at least one. Return False if the deadline came first."""
    if deadline is None:
        loop.extend_to(rounds)
        return True
    step, took = -(-loop.workers.count // loop.plan.round_size), 0.0
    while loop.rounds < rounds:
        start = time.monotonic()
        if loop.rounds and start + took > deadline:
            return False
        loop.extend_to(min(rounds, loop.rounds + step))
        took = time.monotonic() - start
    return True


def cross_validate(scorer: Scorer, trials: Sequence[Trial]) -> float:
    """Attack shadows, and return the geometric mean of the TPR from 0.1% to 10% FPR."""
    inside = np.concatenate([trial.signals.masks[trial.rows] for trial in trials])
    roc = Roc.of(np.concatenate(list(map(scorer, trials))), inside)
    fprs = np.geomspace(max(0.001, min(0.1, 10 / roc.n_nonmembers)), 0.1, 9)
    return float(np.exp(np.log(np.maximum(roc.tpr(fprs), fprs / 10)).mean()))


def gain_from_doubling(signals: Signals) -> float | None:
    """Estimate the gain by attacking the first shadows with all the others, and with half.

    An attack's shortfall with r rounds falls about as 1 / r. The estimate averages RMIA and
    LiRA, which are cheap. The learned attack's gain lies between theirs.
    """
    if signals.rounds < 4:
        return None
    half = signals.first(signals.rounds // 2)
    rounds = half.validation_rounds[: -(-EXAMPLES // signals.masks[signals.rows(0)].size)]
    few, many = ([source.trial(index) for index in rounds] for source in (half, signals))
    scorers = rmia.ratio, lira.online
    ratio = np.mean([cross_validate(score, few) / cross_validate(score, many) for score in scorers])
    shortfall = (1 - ratio) / (1 / (half.rounds - 1) - 1 / (signals.rounds - 1))
    return max(0.0, float(shortfall) / (2 * signals.rounds))
