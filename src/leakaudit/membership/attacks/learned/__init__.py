"""The learned attack: a classifier that is trained on shadows, whose members are known.

Each round of shadows is attacked in turn with the other rounds. A record is described by its
own outputs, by its neighbours', and for logistic models by the equations that the fit obeys.
"""

from collections.abc import Callable, Sequence

import numpy as np

from leakaudit.membership.attacks.base import Attack, Scorer, Scores
from leakaudit.membership.attacks.learned import context, own, stationarity
from leakaudit.membership.attacks.learned.learner import QUICK, THOROUGH, Learner
from leakaudit.numerics.threads import in_threads
from leakaudit.shadows.signals import Signals, Trial

Features = Callable[[Trial], list[Scores]]
FAMILIES: tuple[Callable[[Signals], Features | None], ...] = (
    own.prepare,
    context.prepare,
    stationarity.prepare,
)
# Each of the two learners gets at most this many examples. More cost time and don't help.
MOST_EXAMPLES = 2**17


def prepare(
    signals: Signals, families: Sequence[Callable[[Signals], Features | None]] = FAMILIES
) -> Scorer:
    describers = [features for family in families if (features := family(signals))]
    # The larger learner finds 4% more, but would be a large part of a small two-class audit.
    effort = THOROUGH if len(signals.masks) > 16 or signals.labels.max() > 1 else QUICK
    described: dict[int, Scores] = {}

    def describe(trial: Trial) -> Scores:
        """Return an array of features by models by records."""
        columns = [column for features in describers for column in features(trial)]
        table = np.empty((len(columns), *trial.phi.shape), np.float32)
        for row, column in zip(table, columns, strict=True):
            row[:] = column
        return table

    def fit(rounds: Sequence[int]) -> Learner:
        rounds = rounds[: -(-MOST_EXAMPLES // signals.masks[signals.rows(0)].size)]
        for index in rounds:
            described[signals.rows(index).start] = describe(signals.trial(index))
        rows = [signals.rows(index) for index in rounds]
        # Records are sorted by a hash, so the first ones are a random sample.
        some = slice(MOST_EXAMPLES // signals.round_size)
        return Learner(
            np.concatenate([described[at.start][..., some] for at in rows], axis=1),
            np.concatenate([signals.masks[at, some] for at in rows]),
            effort,
        )

    # With two learners, every shadow can be scored by one that wasn't trained on it.
    halves = signals.validation_rounds[::2], signals.validation_rounds[1::2]
    learners = list(in_threads(fit, halves, signals.workers))

    def score(trial: Trial) -> Scores:
        if trial.held_out is None:
            table = describe(trial)
            return (learners[0].score(table) + learners[1].score(table)) / 2
        start = trial.held_out.start
        table = described[start] if start in described else describe(trial)
        return learners[start // signals.round_size in halves[0]].score(table)

    return score


ATTACK = Attack(
    "Learned", "Learns on shadows how a member stands out from its neighbours.", prepare, rounds=2
)
