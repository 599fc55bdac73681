"""How many shadows to train: until more stop helping, or time runs out."""

import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from leakaudit.membership.attacks import lira
from leakaudit.shadows.moments import Moments
from leakaudit.shadows.signals import Signals
from leakaudit.shadows.training import ShadowTrainer
from leakaudit.stats.roc import Roc

FEWEST, MOST = 8, 64
# The learned attack wants about this many (shadow, record) examples, from up to 16 shadows.
EXAMPLES = 64_000
WORTHWHILE_GAIN = 0.05
TRAINING_SHARE_OF_BUDGET = 0.8


@dataclass(frozen=True)
class Stop:
    """Why training ended, and the relative gain in TPR to expect from twice the shadows."""

    reason: str
    gain: float | None = None


def train_enough(
    trainer: ShadowTrainer,
    signals: Callable[[], Signals],
    wanted: int | None,
    seconds: float | None,
) -> Stop:
    size = trainer.plan.round_size
    deadline = None if seconds is None else time.monotonic() + TRAINING_SHARE_OF_BUDGET * seconds
    few_records = len(trainer.recipe.candidates.labels) * FEWEST < EXAMPLES
    count = wanted or (2 * FEWEST if few_records or size > 2 or trainer.recipe.can_thin else FEWEST)
    while True:
        in_time = _extend(trainer, -(-count // size), deadline)
        gain = gain_from_doubling(signals())
        if not in_time:
            return Stop("the time budget was spent", gain)
        if wanted:
            return Stop("that many were asked for", gain)
        if gain is None or gain < WORTHWHILE_GAIN:
            return Stop("more would add little power", gain)
        if count >= MOST:
            return Stop("that is the most that an audit trains unasked", gain)
        count *= 2


def _extend(trainer: ShadowTrainer, rounds: int, deadline: float | None) -> bool:
    """False if the deadline came first. Nothing can be said without one round, so it is trained."""
    if deadline is None:
        trainer.extend_to(rounds)
        return True
    step, took = -(-trainer.workers // trainer.plan.round_size), 0.0
    while trainer.rounds < rounds:
        start = time.monotonic()
        if trainer.rounds and start + took > deadline:
            return False
        trainer.extend_to(min(rounds, trainer.rounds + step))
        took = time.monotonic() - start
    return True


def power(roc: Roc) -> float:
    """One number for strength at low FPR: the geometric mean TPR from 0.1% to 10%."""
    fprs = np.geomspace(max(0.001, min(0.1, 10 / roc.n_nonmembers)), 0.1, 9)
    return float(np.exp(np.log(np.maximum(roc.tpr(fprs), fprs / 10)).mean()))


def gain_from_doubling(signals: Signals) -> float | None:
    """Attacks the first shadows with all the others and with half of them, and extrapolates.

    LiRA is the gauge, being cheap and the attack that gains most from shadows. What it lacks
    with r rounds falls about as 1 / r.
    """
    if signals.rounds < 4:
        return None
    half = signals.rows(signals.rounds // 2).start
    rounds = [index for index in signals.rehearsals if signals.rows(index).stop <= half]
    rounds = rounds[: -(-2 * EXAMPLES // signals.masks[signals.rows(0)].size)]
    rows = [signals.rows(index) for index in rounds]
    inside = np.concatenate([signals.masks[at] for at in rows])
    few, many = (
        power(
            Roc.of(
                np.concatenate(
                    [lira.gaussian_ratio(signals.phi[at], sums.without(at)) for at in rows]
                ),
                inside,
            )
        )
        for sums in (Moments(signals.phi[:half], signals.masks[:half]), signals.phi_moments)
    )
    lack = (1 - few / many) / (1 / (signals.rounds // 2 - 1) - 1 / (signals.rounds - 1))
    return max(0.0, lack / (2 * signals.rounds))
