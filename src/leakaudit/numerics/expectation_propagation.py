"""The log-odds of unknowns that are 0 or 1, given noisy linear equations in them.

Expectation propagation (Minka 2001) stands a Gaussian in for each unknown. Every round solves the
resulting linear system, for the real totals and for simulated ones. The simulations show how much
each unknown is constrained, and whether the real equations fit worse than their noise allows.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from leakaudit.numerics.leaf_equations import FAMILIES, Floats, LeafEquations
from leakaudit.numerics.leaf_system import LeafSystem

MOST_ROUNDS, SIMULATIONS, DAMPING = 30, 96, 0.8
# The cubes of the factorized matrices' sides may sum to this. That takes about a minute.
MOST_WORK = 3.3e12
# Taken at full strength, the Gaussian approximation settles some unknowns wrongly.
TEMPERING = 0.7
# An unknown with log-odds beyond this is taken as known, and leaves the system.
SETTLED = 20
# Solving ends once a round settles a smaller share of the open unknowns than this.
PROGRESS = 0.02
# With more noise than this the posterior is nearly Gaussian, and one round finds it.
NOISY = 1.0
MISFIT = 3


def solve(trees: Sequence[LeafEquations], prior: Floats, most_work: float = MOST_WORK) -> Floats:
    system, rng = LeafSystem(trees), np.random.default_rng(0)
    A, totals, noise, active = system.matrix, system.totals, system.noise, np.arange(len(prior))
    # Unknowns with equal coefficients can't be told apart, and chance must not seem to.
    twins = np.unique(A.T @ rng.random(len(noise)), return_inverse=True)[1]
    prior = _mean_within(twins, prior)
    log_odds, mean, work, rounds = prior.copy(), expit(prior), 0.0, 0
    variance = mean * (1 - mean)
    for _ in range(MOST_ROUNDS):
        if (work := work + min(A.shape) ** 3) > most_work and rounds:
            break
        draws = rng.normal(0, np.sqrt(variance)[:, None], (len(active), SIMULATIONS))
        errors = rng.standard_normal((len(noise), SIMULATIONS)) * np.sqrt(noise)[:, None]
        misses = np.column_stack([totals - A @ mean, A @ draws + errors])
        changes = system.likeliest_changes(A, active, variance, noise, misses)
        if (missing := _missing_noise(system.family, noise, misses - A @ changes)).any():
            noise = noise + missing
            continue

        # What all of the other unknowns say of each one: an estimate of it, and its precision.
        draws -= changes[:, 1:]
        explained, unexplained = _mean_square(changes[:, 1:]), _mean_square(draws)
        change = changes[:, 0].copy()
        del draws, changes  # They are the largest arrays, and the next round makes its own.
        beyond = change * unexplained / explained
        spread = variance * unexplained / explained + beyond**2 * 4 / SIMULATIONS
        estimate = _mean_within(twins[active], mean + change + beyond)
        precision = _mean_within(twins[active], 1 / spread)
        log_odds[active] = prior[active] + TEMPERING * precision * (estimate - 0.5)

        belief = expit(log_odds[active])
        fresh = 1 / np.clip(1 / (belief * (1 - belief) + 1e-12) - precision, 1, 1e4)
        mean += DAMPING * (belief + fresh * precision * (belief - estimate) - mean)
        variance += DAMPING * (fresh - variance)
        is_open, rounds = np.abs(log_odds[active]) < SETTLED, rounds + 1
        # Those that settled sooner rest on fewer of the others, and so rank higher.
        settled = active[~is_open]
        log_odds[settled] = np.sign(log_odds[settled]) * (
            SETTLED + MOST_ROUNDS - rounds - SETTLED / np.abs(log_odds[settled]) + 1
        )
        is_stuck = is_open.mean() > 1 - PROGRESS and (rounds > 2 or np.median(noise) > NOISY)
        if is_stuck or not is_open.any():
            break
        totals = totals - A @ np.where(is_open, 0, belief.round())
        A, active, mean, variance = A[:, is_open], active[is_open], mean[is_open], variance[is_open]
    return log_odds


def _missing_noise(family: NDArray[np.intp], noise: Floats, left: Floats) -> Floats:
    """A family of equations misfits if the model was trained otherwise than its reader assumes."""
    squares, missing = left**2 / noise[:, None], np.zeros(len(noise))
    for own in (family == at for at in range(len(FAMILIES))):
        ratio = (squares[own, 0].sum() + 1) / (squares[own, 1:].sum() / SIMULATIONS + 1)
        if ratio > MISFIT:
            missing[own] = np.median(noise[own]) * ratio
    return missing


def _mean_square(rows: Floats) -> Floats:
    return np.asarray(np.einsum("ij,ij->i", rows, rows) / rows.shape[1] + 1e-30)


def _mean_within(groups: NDArray[np.intp], values: Floats) -> Floats:
    return np.asarray(np.bincount(groups, values)[groups] / np.bincount(groups)[groups])
