"""The attack on a tree model's file, whose leaves count and sum the training rows."""

import numpy as np
from scipy.special import logit

from leakaudit.membership.attacks.base import Attack, Need, Scores
from leakaudit.models.trees.reading import TreeFile
from leakaudit.numerics import expectation_propagation, gibbs
from leakaudit.shadows.signals import Signals, Trial

# The learned attack sees much of the same evidence, so its log-odds count for only so much.
PRIOR_WEIGHT, LARGEST_PRIOR = 0.5, 4


def score(trial: Trial) -> Scores:
    """A record is a member if any of the file's models was trained on it."""
    each = [_log_odds(file, trial.signals) for file in trial.signals.tree_files]
    return np.asarray(np.max(each, axis=0, keepdims=True))


def _log_odds(file: TreeFile, signals: Signals) -> Scores:
    prior = np.full(len(signals.labels), logit(file.share))
    if signals.learned_scores is not None:
        learned = signals.learned_scores - logit(signals.masks[:, 0].mean())
        prior += PRIOR_WEIGHT * file.tempering * learned.clip(-LARGEST_PRIOR, LARGEST_PRIOR)
    if file.equations:
        return expectation_propagation.solve(file.equations, prior)
    return gibbs.sample(file.cells, prior + file.alone)


ATTACK = Attack(
    "Tree file",
    "Solves the counts and sums in the trees' leaves for who was in the data.",
    lambda _: score,
    rounds=0,
    needs=(Need.TREES,),
    cross_validates=False,
)
