"""From the guesses and the true split to the numbers of an attribute audit."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leakaudit.attribute import attacks
from leakaudit.attribute.attacks import Guesses
from leakaudit.attribute.gaps import MemberGaps, measure_gaps
from leakaudit.attribute.secret import Secret
from leakaudit.core.model_options import ModelOptions
from leakaudit.core.pool import Pool
from leakaudit.core.preparation import Prepared, wrap_prediction_errors
from leakaudit.errors import InputError
from leakaudit.failures import Failures
from leakaudit.findings import SMALLEST_GROUP, Estimate
from leakaudit.stats.comparisons import Difference
from leakaudit.stats.figures import proportion
from leakaudit.stats.significance import excess_p_value

ATTACKS = ("fredrikson", "likelihood", "learned")
BLIND = {
    "reference": "a reference model's guesses",
    "no_model": "guesses from the other columns",
    "marginal": "the secret's commonest value",
}


@dataclass(frozen=True)
class AttributeResult:
    """`rates` has, by guess, the shares of members and non-members guessed right, and their gap.

    `gains` are how far a guess beats the best constant one on non-members.
    """

    guesses: dict[str, Guesses]
    rates: dict[str, tuple[Estimate, Estimate, Estimate]]
    gains: dict[str, Estimate]
    gaps: MemberGaps


def measure(
    prepared: Prepared, secret: Secret, options: ModelOptions, failures: Failures
) -> AttributeResult:
    pool, candidates = prepared.pool, prepared.pool.candidates
    rows = _one_row_each(pool, secret)
    members, others = rows[pool.is_member[rows]], rows[~pool.is_member[rows]]
    if min(len(members), len(others)) < SMALLEST_GROUP:
        raise InputError(f"Fewer than 10 people in one set have a known {secret.name}. Give more.")
    with wrap_prediction_errors():
        fit, distance = attacks.query_each_value(
            prepared.target, candidates, secret, pool.is_member, prepared.outputs
        )
    guesses = {
        "marginal": attacks.from_score(np.zeros_like(distance), secret),
        "score": attacks.from_score(distance, secret),
        "fredrikson": attacks.fredrikson(fit, secret),
        "likelihood": attacks.likelihood(fit, secret),
    }
    ranks, recipe = attacks.random_ranks(candidates, options.seed), None
    is_odd = ranks % 2 == 1
    with failures.of("Learning an attack"):
        belief = attacks.belief_without_model(candidates, secret, options.seed, options.cores)
        guesses["no_model"] = secret.guess(belief)
        guesses["learned"] = attacks.learned(fit, secret, belief, ranks, options.cores)
    if prepared.trainer:
        with failures.of("Training the reference models"):
            seen, unseen = attacks.reference_fits(prepared, secret, is_odd, options)
            guesses["reference"] = attacks.fredrikson(unseen, secret)
            recipe = partial(
                _paired_gap,
                [
                    secret.is_right(attack(seen, secret)) * 1
                    - secret.is_right(attack(unseen, secret))
                    for attack in (attacks.fredrikson, attacks.likelihood)
                ],
            )

    right = {name: secret.is_right(guess).astype(float) for name, guess in guesses.items()}
    # The planted leak makes the label 100 times as likely under half of the members' true values.
    is_true = secret.nearest == np.arange(len(fit))[:, None]
    memorized = fit + np.log(100) * (is_true & pool.is_member & is_odd)
    gaps = measure_gaps(
        prepared,
        rows,
        _compare,
        attacks={name: right[name] for name in ATTACKS if name in right},
        blind={title: right[name] for name, title in BLIND.items() if name in right},
        planted=secret.is_right(attacks.likelihood(memorized, secret)).astype(float),
        recipe=recipe,
        groups=secret.groups(),
        features=candidates.X,
    )
    rates = {
        name: (
            _rate(one[members]),
            _rate(one[others]),
            _compare(one[rows], pool.is_member[rows])[0],
        )
        for name, one in right.items()
    }
    # No guess that ignores the record can beat the constant that is best on these very people.
    constant = max(secret.hits[:, others], key=np.sum)
    gains = {
        name: Difference.paired(one[others] - constant).estimate for name, one in right.items()
    }
    return AttributeResult(guesses, rates, gains, gaps)


def _one_row_each(pool: Pool, secret: Secret) -> NDArray[np.intp]:
    """Pick a row with a known secret for each person. A member's is one that was trained on."""
    rows = np.flatnonzero(secret.known)
    if (people := pool.candidates.people) is None:
        return rows
    rows = rows[pool.is_member[rows] == pool.person_is_member[people[rows]]]
    return np.asarray(rows[np.unique(people[rows], return_index=True)[1]])


def _paired_gap(differences: list[NDArray[Any]], rows: NDArray[np.intp]) -> Estimate:
    gaps = (Difference.paired(one[rows]).estimate for one in differences)
    return max(gaps, key=lambda gap: gap.numbers()[1])


def _rate(right: NDArray[Any]) -> Estimate:
    return proportion(int(right.sum()), len(right))


def _compare(right: NDArray[Any], is_member: NDArray[np.bool_]) -> tuple[Estimate, float]:
    gap = Difference.between(right[is_member], right[~is_member])
    return gap.estimate, excess_p_value(right > 0, is_member)
