"""`play_membership_game`: many models on one pool of records, each attacked with the others."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rich.progress import Progress

from leakaudit.core import inputs
from leakaudit.core.preparation import limit_threads_and_warnings, prepare_inputs
from leakaudit.errors import InputError
from leakaudit.failures import Failures
from leakaudit.findings import Floor
from leakaudit.membership.attacks import ATTACKS
from leakaudit.membership.gathering import gather
from leakaudit.membership.options import Options
from leakaudit.membership.risk.ranking import Risk
from leakaudit.models import records
from leakaudit.models.trainer import Trainer


@dataclass(frozen=True)
class Game:
    """Arrays have a row per model and a column per record, in the order given.

    Attributes:
        inside: Whether the model trained on the record.
        correct: Whether it predicts the record's label.
        log_odds: Its confidence in that label.
        scores: Each attack's, using every model but this one and its complement.
        risk: Per record, the KS distance between its log-odds inside and outside.
    """

    inside: NDArray[np.bool_]
    correct: NDArray[np.bool_]
    log_odds: NDArray[np.floating]
    scores: dict[str, NDArray[np.floating]]
    risk: NDArray[np.float64]
    risk_floor: Floor


def play_membership_game(
    train: Any,
    pool: Any,
    *,
    models: int = 256,
    attacks: Sequence[str] = ("loss", "calibrated", "lira"),
    access: Any = "scores",
    label_queries: int = 64,
    person: Any = None,
    seed: int = 0,
    n_jobs: int | None = -1,
) -> Game:
    """Study a recipe, not one fitted model, with the experiment of Carlini et al. (2022).

    `pool` is `(X, y)`. Each model trains on a random half of its rows, or of the people in
    `person`, an array. The other options are those of `audit_model`.
    """
    options = Options(
        train=train,
        attacks=attacks,
        access=access,
        shadows=models,
        label_queries=label_queries,
        seed=seed,
        n_jobs=n_jobs,
    )
    if models < 4 or not all(ATTACKS[name].cross_validates for name in attacks):
        raise InputError("Give 4 models or more, and only attacks that can be run on shadows.")
    given = inputs.unpack(pool, "records")
    owner = np.unique(np.arange(len(given.y)) if person is None else person, return_inverse=True)[1]
    # An audit needs a target, which plays no further part.
    rows = [np.flatnonzero(owner % 2 == side) for side in range(2)]
    sets, order = [(records.take(given.X, r), given.y[r]) for r in rows], np.concatenate(rows)
    needs_shadows = "label_only" if access == "labels" else "calibrated"
    options = replace(options, person=owner[order], attacks=[*attacks, needs_shadows])
    failures = Failures("game")
    with limit_threads_and_warnings():
        target = Trainer.of(train).fit(*sets[0], seed)
    with prepare_inputs(target, sets[0], sets[1], options) as prepared:
        signals = gather(prepared, options, Progress(disable=True), failures).signals
        if failures.findings:
            raise RuntimeError(failures.tracebacks)
        trials = [signals.trial(index) for index in signals.validation_rounds]
        columns = prepared.pool.position[np.argsort(order)]
        scores = {
            name: np.concatenate(list(map(ATTACKS[name].prepare(signals), trials)))[:, columns]
            for name in attacks
        }
    seen: list[Any] = [
        np.concatenate([values[trial.rows] for trial in trials])[:, columns]
        for values in (signals.masks, signals.correct, signals.phi)
    ]
    risk = Risk.of(signals.strongest)
    return Game(seen[0], seen[1], seen[2], scores, risk.ks[columns], risk.floor)
