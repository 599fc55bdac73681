"""Guessing each record's secret. No attack knows who is a member, or the record's own secret."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import softmax
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier

from leakaudit.attribute.secret import Secret
from leakaudit.core.options import RunOptions
from leakaudit.core.preparation import Prepared
from leakaudit.models.features import as_numbers, comparable
from leakaudit.models.predictor import Predictor
from leakaudit.numerics.threads import in_threads
from leakaudit.shadows.candidates import Candidates
from leakaudit.shadows.choosing import recipe_for
from leakaudit.shadows.recipes import Shadow

Guesses = NDArray[np.intp]
# It has a row for each value of the secret, and a column for each record.
Grid = NDArray[np.float64]
FOLDS, MOST_EXAMPLES, MOST_PER_TREE = 3, 60_000, 10_000


def query_each_value(
    model: Predictor, candidates: Candidates, secret: Secret, trained_on: Any, real: Any
) -> tuple[Grid, Grid]:
    """Return the true label's log-likelihood, and how far the outputs are from the `real` ones.

    A regression's training error is taken as published, as Fredrikson et al. did.
    """
    rows = np.arange(len(trained_on))
    fit, distance = np.empty((2, len(secret.donors), len(rows)))
    for value in range(len(secret.donors)):
        outputs = candidates.query(model, secret.filled(candidates.X, value))
        if candidates.regression:
            error = np.sqrt(np.mean((real - candidates.y)[trained_on] ** 2))
            residuals = (outputs - candidates.y) / max(error, 1e-3 * candidates.scale)
            fit[value], distance[value] = -(residuals**2) / 2, np.abs(outputs - real)
        else:
            fit[value] = np.maximum(outputs[rows, candidates.labels], -30)
            distance[value] = np.abs(np.exp(outputs) - np.exp(real)).sum(axis=1)
    return fit, distance


def from_score(distance: Grid, secret: Secret) -> Guesses:
    """Guess the value that reproduces the score, or of several, the one most often right."""
    closest = distance <= distance.min(axis=0) * (1 + 1e-9)
    return np.asarray((closest * secret.hits.sum(axis=1)[:, None]).argmax(axis=0))


def fredrikson(fit: Grid, secret: Secret) -> Guesses:
    return secret.guess(softmax(fit, axis=0) * secret.prior[:, None])


def likelihood(fit: Grid, secret: Secret) -> Guesses:
    """Leave out the prior, which keeps the other attacks from ever guessing a rare value."""
    return secret.guess(softmax(fit, axis=0))


def reference_fits(
    prepared: Prepared, secret: Secret, half: NDArray[np.bool_], options: RunOptions
) -> tuple[Grid, Grid]:
    """Train a model on each half of the pool. Return each record's IN and OUT log-likelihoods."""
    assert prepared.trainer
    candidates = prepared.pool.candidates
    recipe = recipe_for(candidates, prepared.trainer, prepared.target.classes, fleets=False)
    recipe.prepare()

    def ask(trained_on: NDArray[np.bool_]) -> Grid:
        model = recipe.model(Shadow(0, trained_on, options.seed % 2**31))
        real = candidates.query(model) if candidates.regression else 0.0
        return query_each_value(model, candidates, secret, trained_on, real)[0]

    first, second = in_threads(ask, [half, ~half], options.cores if recipe.threaded else 1)
    return np.where(half, first, second), np.where(half, second, first)


def belief_without_model(candidates: Candidates, secret: Secret, seed: int, workers: int) -> Grid:
    """Predict the secret from the other columns and the label, by a forest's out-of-bag votes."""
    others = comparable(as_numbers(secret.others(candidates.X)))
    label = (candidates.y if candidates.regression else candidates.labels)[:, None]
    join: Any = partial(sparse.hstack, format="csr") if sparse.issparse(others) else np.hstack
    X, known = join([others, label.astype(np.float32)]), np.flatnonzero(secret.known)
    forest = RandomForestClassifier(
        50,
        min_samples_leaf=5,
        max_samples=min(len(known), MOST_PER_TREE),
        oob_score=True,
        random_state=seed % 2**32,
        n_jobs=workers,
    ).fit(X[known], secret.nearest[known])
    belief = np.tile(secret.prior[:, None] / 20, len(label))
    belief[np.ix_(forest.classes_, known)] += forest.oob_decision_function_.T
    return np.asarray(belief / belief.sum(axis=0))


def random_ranks(candidates: Candidates, seed: int) -> NDArray[np.intp]:
    """Put the people in a random order. An order by the records' hashes would depend on secrets."""
    people = np.arange(len(candidates.labels)) if candidates.people is None else candidates.people
    return np.random.default_rng([seed, 8]).permutation(people.max() + 1)[people]


def learned(
    fit: Grid, secret: Secret, belief: Grid, ranks: NDArray[np.intp], workers: int
) -> Guesses:
    """Learn, on other people, how the true value stands out among a record's log-likelihoods."""
    fold, order = ranks % FOLDS, np.argsort(ranks)
    relative = np.log(softmax(fit, axis=0) + 1e-12)
    top_two = np.sort(fit, axis=0)[-2:]
    margin = fit - np.where(fit == top_two[1], *top_two)
    prior = np.broadcast_to(secret.prior[:, None], fit.shape)
    features = np.stack([fit, relative, margin, np.log(belief) + relative, belief, prior], axis=-1)

    def guess(held_out: int) -> Guesses:
        rows = order[((fold != held_out) & secret.known)[order]][: MOST_EXAMPLES // len(fit)]
        learner = HistGradientBoostingClassifier(
            learning_rate=0.2, max_iter=30, max_leaf_nodes=8, early_stopping=False
        ).fit(features[:, rows].reshape(-1, features.shape[2]), secret.hits[:, rows].ravel())
        asked = features[:, fold == held_out]
        odds = learner.decision_function(asked.reshape(-1, asked.shape[2]))
        return np.asarray(odds.reshape(asked.shape[:2]).argmax(axis=0))

    guesses = np.empty(len(ranks), np.intp)
    for held_out, made in enumerate(in_threads(guess, range(FOLDS), workers)):
        guesses[fold == held_out] = made
    return guesses
