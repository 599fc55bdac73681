"""An unlearning audit's result, in words for someone who is no specialist."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from leakaudit.core.description import Description, Question
from leakaudit.findings import ALPHA, SMALLEST_GROUP, Finding, Status, leak_if
from leakaudit.io.fingerprint import fingerprint
from leakaudit.report.contents import Untested
from leakaudit.report.numbers import percent
from leakaudit.unlearning.procedures import Procedure
from leakaudit.unlearning.sisa.replay import Replay
from leakaudit.unlearning.verification.checks import control_findings
from leakaudit.unlearning.verification.erasure_findings import ErasureDescriber
from leakaudit.unlearning.verification.measurement import StoredRows, UnlearningResult
from leakaudit.unlearning.verification.options import REPLICAS
from leakaudit.unlearning.verification.recipe import TRIALS
from leakaudit.unlearning.verification.utility import describe_utility

QUESTION = Question(
    "unlearning",
    "Has this model forgotten the records that it was asked to forget?",
    "the model has forgotten the rows",
    "The erasure worked, as far as these tests can see: none could tell the new model from one"
    " retrained without the rows.",
)
NO_PROOF = (
    "A pass is not proof of erasure: only the procedure can guarantee that, and a stronger attack"
    " may find more."
)
KEEP_RECORDS = "Keep a record of the procedure that was run, and delete the old model and the rows."


def describe(result: UnlearningResult) -> Description:
    case, described = result.case, Description()
    if result.tests and result.references:
        described += ErasureDescriber(result, result.tests).describe()
        described += describe_utility(case, result.references)
    described.findings += [_stored_rows(result.stored)] if result.stored else []
    described.certainty = NO_PROOF
    if any(finding.status == Status.LEAK for finding in described.findings):
        described.certainty = (
            f"A model that was really retrained without the rows gets this verdict in at most"
            f" {ALPHA:.0%} of audits. A stronger attack may find more."
        )
    described.findings += control_findings(result)
    if not any(one.is_doubt or one.status == Status.LEAK for one in described.findings):
        described.advice = [KEEP_RECORDS]
    described.untested = list(_untested(result))
    about = "For each forgotten row: each attack's p-value against unseen rows, and its outputs"
    described.private["forgotten.csv"] = about, _by_forgotten_row(result)
    described += _origin(result)
    return described


def _stored_rows(stored: StoredRows) -> Finding:
    holds = bool(stored.found.any())
    return Finding(
        "unlearning.stored_rows",
        leak_if(holds),
        "The model's file still holds forgotten rows" if holds else "No forgotten row in the file",
        "Their values are in its arrays, where anyone with the file can read them."
        if holds
        else "No array that could be read from the new model holds one.",
        "Fit the model again without them. private/forgotten.csv says which." * holds,
        role="attack",
        test=stored.test,
        severity="high" if holds else None,
    )


def _by_forgotten_row(result: UnlearningResult) -> pd.DataFrame:
    case, rows = result.case, result.case.forgotten
    table = pd.DataFrame({"row": rows, "index": case.index.map(str)})
    if not case.everyone.regression:
        table["class_number"] = case.everyone.labels[rows] + 1
    if result.tests and result.references:
        for name, scores in result.tests.scores.items():
            unseen, own = np.sort(scores[~case.is_forgotten]), scores[np.argsort(case.suspects)]
            table[name] = (1 + len(unseen) - np.searchsorted(unseen, own[rows])) / (1 + len(unseen))
        table["retrained"] = result.references.retrained[:, rows].mean(axis=0, dtype=float)
    if result.stored:
        table["stored"] = result.stored.found
    table["retained_copy"] = case.has_retained_copy[rows]
    return table.assign(before=case.seen_before.phi[rows], after=case.seen_after.phi[rows])


def _untested(result: UnlearningResult) -> Iterator[Untested]:
    if result.options.unlearn is None:
        yield Untested("U-LiRA, and the cost of unlearning", "No procedure was given.")
    if result.references and result.references.is_deterministic and result.options.tolerance:
        yield Untested(
            "The smallest residues",
            "Retraining always gives the same model, so any approximation could be told from it."
            f" Less than {percent(result.options.tolerance)} of the rows' effect counts as none.",
        )
    yield Untested("Whether the rows were erased", NO_PROOF)
    yield Untested(
        "Attacks on the weights",
        "The attacks see outputs. With the weights, or by training the model further, an attacker"
        " may recover more.",
    )
    yield Untested(
        "Copies elsewhere",
        "Backups, logs, earlier checkpoints, and models or settings derived from the rows.",
    )
    yield Untested("The retained people", "A membership audit shows what is revealed about them.")


def _origin(result: UnlearningResult) -> Description:
    case, references, unlearn = result.case, result.references, result.options.unlearn
    procedure: dict[str, Any] = {"name": "not given" if unlearn is None else "your own function"}
    if isinstance(unlearn, Procedure):
        settings = {k: v for k, v in vars(unlearn).items() if type(v) in (int, float)}
        procedure = {"name": unlearn.title, **settings, "guarantee": unlearn.guarantee(case.model)}
    is_replay = isinstance(case.trainer.source, Replay)
    trained = references and {
        "shadows": len(references.masks),
        "retrained": TRIALS if references.is_deterministic else len(references.retrained),
        "replicas": REPLICAS,
        "recipe": "SISA, with the model's own shards" if is_replay else references.description,
        "cache": references.cache,
    }
    hashes = np.split(case.everyone.hashes, np.cumsum(case.sizes)[:-1])
    sets = dict(zip(("forgotten", "unseen", "retained"), map(np.sort, hashes), strict=True))
    sizes = {k: len(v) if len(v) >= SMALLEST_GROUP else "fewer than 10" for k, v in sets.items()}
    outputs = {"outputs_before": case.seen_before.phi, "outputs_after": case.seen_after.phi}
    return Description(
        provenance={
            "model": case.before.name,
            "procedure": procedure,
            "records": sizes,
            "seed": result.options.seed,
            "tolerance": result.options.tolerance,
            "models_trained": trained or "none",
        },
        libraries=case.before.libraries,
        digests={name: fingerprint(values) for name, values in (sets | outputs).items()},
    )
