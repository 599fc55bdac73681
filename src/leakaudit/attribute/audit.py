"""`audit_attribute`"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leakaudit.attribute import attacks
from leakaudit.attribute.attacks import Answers, Guesses
from leakaudit.attribute.conclusion import conclude
from leakaudit.attribute.secret import Secret
from leakaudit.core.preparation import Prepared, prepare_inputs, wrap_prediction_errors
from leakaudit.errors import InputError, refuse_unknown
from leakaudit.failures import Failures
from leakaudit.membership.gathering import cores
from leakaudit.membership.options import Options
from leakaudit.models.reading import Kind
from leakaudit.numerics.threads import in_threads
from leakaudit.report.document import Report
from leakaudit.shadows.choosing import recipe_for
from leakaudit.shadows.recipes import Shadow


def audit_attribute(
    model: Any,
    members: Any,
    nonmembers: Any,
    *,
    secret: str | int | Sequence[str | int],
    columns: Sequence[str] | None = None,
    tolerance: float | None = None,
    train: Any = None,
    outputs: Kind | None = None,
    classes: Sequence[Any] | None = None,
    sample_weight: Any = None,
    person: Any = None,
    ids: Any = None,
    fail_on_leak: bool = False,
    seed: int = 0,
    n_jobs: int | None = -1,
    **unknown: Any,
) -> Report:
    """Test whether a model gives away one column of its training records, given the others.

    Options that aren't described here are those of `audit_model`.

    Args:
        secret: The column's name, or its position in an array. A list is one secret that is
            spread over several columns, as by one-hot encoding.
        columns: Names for an array's columns.
        tolerance: How far a guess of a number may be off. By default a number with more than
            12 values gets a quarter of its standard deviation.
        train: How to train the reference models, if not as a clone of the estimator.
    """
    given = locals()
    refuse_unknown(audit_attribute, unknown)
    options, failures = Options.among(given), Failures("attribute")
    with prepare_inputs(model, members, nonmembers, options) as prepared:
        candidates, workers = prepared.pool.candidates, cores(options)
        hidden = Secret.of(candidates.X, secret, tolerance, columns)
        if min(hidden.known[prepared.pool.is_member == side].sum() for side in (0, 1)) < 10:
            raise InputError(f"Fewer than 10 records of one set have a {hidden.name}. Give more.")
        with wrap_prediction_errors():
            answers = Answers.of(prepared.target, candidates, hidden, prepared.pool.is_member)
        guesses = {
            "marginal": attacks.marginal(hidden),
            "score": attacks.from_score(answers, hidden),
            "fredrikson": attacks.fredrikson(answers, hidden),
        }
        lot = attacks.lots(candidates, seed)
        with failures.of("Learning an attack"):
            belief = attacks.belief_without_model(candidates, hidden, seed, workers)
            guesses["no_model"] = hidden.guess(belief)
            guesses["learned"] = attacks.learned(answers, hidden, belief, lot, workers)
        if prepared.setting.has_shadows:
            with failures.of("Training the reference models"):
                guesses["reference"] = _by_reference(prepared, hidden, lot % 2 == 1, options)
        return conclude(prepared, hidden, guesses, options, failures)


def _by_reference(
    prepared: Prepared, secret: Secret, is_odd: NDArray[np.bool_], options: Options
) -> Guesses:
    """Two models, each on half of the non-members. A record is asked of one that never saw it."""
    pool, candidates = prepared.pool, prepared.pool.candidates
    recipe = recipe_for(candidates, prepared.target, options.train, fleets=False)
    recipe.prepare()

    def guess(half: NDArray[np.bool_]) -> Guesses:
        trained_on = half & ~pool.is_member
        model = recipe.model(Shadow(0, trained_on, options.seed % 2**31))
        return attacks.fredrikson(Answers.of(model, candidates, secret, trained_on), secret)

    threads = cores(options) if recipe.threaded else 1
    by_odd, by_even = in_threads(guess, [is_odd, ~is_odd], threads)
    return np.where(is_odd, by_even, by_odd)
