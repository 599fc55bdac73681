"""`audit_epsilon`"""

from dataclasses import replace
from typing import Any

from leakaudit.core import claims, inputs
from leakaudit.core.conclusion import conclude
from leakaudit.core.description import Description, Metric, Question
from leakaudit.core.options import count_problems
from leakaudit.core.preparation import limit_threads_and_warnings
from leakaudit.defenses.canaries import CANARIES, Canaries
from leakaudit.errors import InputError, refuse_unknown
from leakaudit.failures import Failures
from leakaudit.findings import Finding, Status, doubt_if
from leakaudit.models.trainer import Trainer
from leakaudit.report.contents import RuleResult, Untested
from leakaudit.report.document import Report

QUESTION = Question(
    "epsilon",
    "Can planted records refute this training's claim of differential privacy?",
    "the claimed epsilon is false",
    "This test did not refute the claim. That is no guarantee that it holds.",
)
THREAT_MODEL = (
    "The attacker made up records (canaries), a coin decided which were trained on, and they guess"
    " which from the finished model's scores alone. Differential privacy must also hold against"
    " attackers who read the model's file or watch the training, and those were not tested."
)


def audit_epsilon(
    train: Any,
    members: Any,
    *,
    claimed_epsilon: float | None = None,
    canaries: int = CANARIES,
    seed: int = 0,
    **unknown: Any,
) -> Report:
    """Train with canaries planted, and try to refute a claim of differential privacy.

    Args:
        train: `train(X, y, seed)`, a recipe, or an estimator to clone.
        members: `(X, y)`, the training rows.
        claimed_epsilon: By default, the recipe's `epsilon`.
        canaries: How many to make. More can show a larger epsilon.
    """
    refuse_unknown(audit_epsilon, unknown)
    trainer = Trainer.of(train)
    claimed = trainer.epsilon if claimed_epsilon is None else claimed_epsilon
    if claimed is None:
        raise InputError("This recipe claims no epsilon of its own. Give claimed_epsilon.")
    if problems := [
        *claims.claim_problems(claimed),
        *count_problems("canaries", canaries, 20, 1_000_000),
        *count_problems("seed", seed, 0, 2**63),
    ]:
        raise InputError(" ".join(problems))
    rows, failures = inputs.unpack(members, "members"), Failures("epsilon")
    rule = f"The canaries must not refute an epsilon of {claimed:g}"
    described = Description(rules=[RuleResult(rule, "unproven", "They could not be scored.")])
    with limit_threads_and_warnings(), failures.of("Training with canaries", passing=InputError):
        run = Canaries.trained_on(trainer, rows.X, rows.y, rows.tensors, seed, canaries)
        described = _describe(run, claimed, rule)
    described.provenance = {"records": {"members": len(rows.y), "canaries": canaries}, "seed": seed}
    return conclude(QUESTION, described, failures=failures)


def _describe(run: Canaries, claimed: float, rule: str) -> Description:
    bound, power = run.bound(), _power(run, claimed)
    claim = claims.claim_finding(claimed, bound, "epsilon.claim", share=1)
    refuted = claim.status == Status.LEAK
    shown = f"They put it at {bound.value:.3g} or more." if refuted else "That doesn't confirm it."
    return Description(
        findings=[replace(claim, threat_model=THREAT_MODEL), power],
        metrics={"epsilon": Metric("Epsilon, lower bound", bound)},
        rules=[RuleResult.of(rule, not refuted, shown)],
        certainty=claim.detail
        if refuted
        else "The test only queries the model's scores, and catches only gross mistakes. Training"
        " with no privacy at all can pass it.",
        advice=["Don't cite this report as proof of the claim. Have the training code reviewed."]
        * (not refuted),
        untested=[Untested("Weights, gradients and checkpoints", "Only scores were queried.")],
    )


def _power(run: Canaries, claimed: float) -> Finding:
    most, advice = run.largest_possible_bound(), ""
    title = "The canaries could have refuted the claim"
    detail = (
        f"{run.planted.sum():,} of {len(run.planted):,} canaries were planted, and all were scored."
        f" The best possible guesses would show an epsilon of {most:.2g}."
    )
    if run.ignored:
        title = "The canaries were not trained on"
        detail = "A model trained on other rows gives every canary exactly the same score."
        advice = "Make train(X, y, seed) fit a new model to the rows that it is given."
    elif most <= claimed:
        title = "The canaries could not have refuted the claim"
        advice = (
            "Plant more canaries: three times as many reach about 1 further, if the columns have"
            " values enough to make them all different."
        )
    return Finding("epsilon.power", doubt_if(advice), title, detail, advice, checks="power")
