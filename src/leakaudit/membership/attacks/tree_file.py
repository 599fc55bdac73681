"""The attack on a tree model's file, whose leaves count and sum the training rows."""

import numpy as np
from scipy.special import logit

from leakaudit.membership.attacks.base import Attack, Need, Scores
from leakaudit.numerics import expectation_propagation, gibbs
from leakaudit.shadows.signals import Trial

# The learned attack sees much of the same evidence, so its log-odds count for only so much.
PRIOR_WEIGHT, LARGEST_PRIOR = 0.5, 4


def score(trial: Trial) -> Scores:
    signals, file = trial.signals, trial.signals.tree_file
    assert file is not None
    prior = np.full(len(signals.labels), logit(file.members / len(signals.labels)))
    if signals.learned_scores is not None:
        learned = signals.learned_scores - logit(signals.masks[:, 0].mean())
        prior += PRIOR_WEIGHT * file.tempering * learned.clip(-LARGEST_PRIOR, LARGEST_PRIOR)
    if file.equations:
        return expectation_propagation.solve(file.equations, prior)[None]
    return gibbs.sample(file.cells, prior + file.alone)[None]


ATTACK = Attack(
    "Tree file",
    "Solves the counts and sums in the trees' leaves for who was in the data.",
    lambda _: score,
    rounds=0,
    needs=(Need.TREES,),
    cross_validates=False,
)
