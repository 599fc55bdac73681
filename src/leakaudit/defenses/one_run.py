"""`audit_epsilon`: a claim of differential privacy tested by one training run with canaries.

After Steinke, Nasr and Jagielski (2023).
"""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leakaudit.core import claims, inputs
from leakaudit.core.pool import candidates_of
from leakaudit.core.preparation import limit_threads_and_warnings
from leakaudit.defenses.menu import claim_of
from leakaudit.errors import InputError, refuse_unknown
from leakaudit.findings import Estimate, Status
from leakaudit.membership.options import Options
from leakaudit.membership.outsiders.synthetic import random_inputs
from leakaudit.models import records
from leakaudit.models.predictor import Predictor, adapted
from leakaudit.models.trainer import fitted
from leakaudit.report.contents import Contents, PolicyResult, Summary, Untested
from leakaudit.report.document import Report
from leakaudit.report.origin import origin
from leakaudit.stats.epsilon import one_run_bound

CANARIES, FEWEST, MOST = 500, 20, 1_000_000


def canary_bound(
    train: Any,
    X: Any,
    y: NDArray[Any],
    tensors: bool,
    seed: int,
    count: int = CANARIES,
    alpha: float = 0.05,
) -> Estimate:
    """Canaries are made-up records with random labels. A coin decides on each."""
    rng = np.random.default_rng([seed, 7])
    canaries = random_inputs(X, np.zeros(len(y), np.intp), count=count, seed=seed)
    labels, planted = rng.choice(np.unique(y), count), rng.random(count) < 0.5
    X = records.stack(X, records.take(canaries, np.flatnonzero(planted)))
    y, order = np.r_[y, labels[planted]], rng.permutation(X.shape[0])
    model = fitted(train, records.take(X, order), y[order], seed, tensors=tensors)
    predictor = Predictor.of(adapted(model, tensors), X, y)
    if predictor.classes is None:
        scores = -np.abs(predictor.outputs(canaries) - labels)
    else:
        asked = candidates_of(canaries, labels, predictor.classes)
        scores = asked.observe(predictor, dtype=np.float64).phi
    bound = one_run_bound(scores, planted, alpha)
    return Estimate(bound, bound, np.inf, count, "one-run lower bound", unit="number")


def audit_epsilon(
    train: Any,
    members: Any,
    *,
    claimed_epsilon: float | None = None,
    canaries: int = CANARIES,
    seed: int = 0,
    **unknown: Any,
) -> Report:
    """Train once with canaries planted, and test a claim of differential privacy.

    Args:
        train: `train(X, y, seed)`, a recipe, or an estimator to clone.
        members: `(X, y)`, the training rows.
        claimed_epsilon: By default, the recipe's `epsilon`.
        canaries: How many to make. More can show a larger epsilon.
    """
    refuse_unknown(audit_epsilon, unknown)
    claimed = claim_of(train) if claimed_epsilon is None else claimed_epsilon
    Options(train=train, claimed_epsilon=claimed, seed=seed)
    if train is None or claimed is None or not FEWEST <= canaries <= MOST:
        raise InputError(f"Give train, claimed_epsilon, and {FEWEST} to {MOST:,} canaries.")
    rows = inputs.unpack(members, "members")
    with limit_threads_and_warnings():
        bound = canary_bound(train, rows.X, rows.y, rows.tensors, seed, canaries)
    finding = replace(
        claims.claim_finding(claimed, bound, "epsilon.claim"),
        threat_model="The attacker made up records, a coin decided which were trained on, and"
        " they guess which from the finished model's scores.",
    )
    refuted = bound.numbers()[0] > claimed
    most = one_run_bound(np.arange(canaries), np.arange(canaries) >= canaries // 2)
    contents = Contents(
        kind="epsilon",
        question="Does this training keep its claim of differential privacy?",
        verdict=finding.status,
        summary=Summary(
            f"{finding.title}.", finding.detail, [finding.advice or "Have the code reviewed too."]
        ),
        policy=PolicyResult(f"Epsilon at most {claimed:g}", not refuted, f"{finding.title}."),
        metrics={"epsilon": bound},
        metric_titles={"epsilon": "Epsilon, lower bound"},
        findings=[finding],
        untested=[Untested("Gradients and checkpoints", "Only the finished model was queried.")],
        provenance=origin(records={"members": len(rows.y), "canaries": canaries}, seed=seed),
    )
    if most <= claimed:
        contents = _out_of_reach(contents, most)
    return Report.of(contents, {})


def _out_of_reach(contents: Contents, most: float) -> Contents:
    why = f"With this many canaries, even perfect guesses show an epsilon of only {most:.2g}."
    advice = "Plant more canaries: three times as many reach about 1 further."
    finding = replace(contents.findings[0], status=Status.INCONCLUSIVE, detail=why, advice=advice)
    assert contents.policy
    return replace(
        contents,
        verdict=Status.INCONCLUSIVE,
        findings=[finding],
        summary=Summary("This audit could not have refuted the claim.", why, [advice]),
        policy=PolicyResult(contents.policy.rule, False, why),
    )
