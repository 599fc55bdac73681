"""From an unlearning audit's evidence to its report."""

from typing import Any

import numpy as np
import pandas as pd

from leakaudit.core.policy import Policy
from leakaudit.failures import Failures
from leakaudit.findings import SMALLEST_GROUP, Finding, Status, verdict_of
from leakaudit.io.fingerprint import fingerprint
from leakaudit.models.boosters import library_of
from leakaudit.models.outputs import steps_of
from leakaudit.report.contents import Contents, Summary, Untested
from leakaudit.report.document import Report
from leakaudit.report.numbers import percent
from leakaudit.report.origin import origin
from leakaudit.unlearning.procedures import Procedure
from leakaudit.unlearning.verification.case import Case
from leakaudit.unlearning.verification.erasure import Erasure
from leakaudit.unlearning.verification.evidence import TRIALS, Evidence
from leakaudit.unlearning.verification.judging import Judge
from leakaudit.unlearning.verification.options import ALPHA, REPLICAS, Options
from leakaudit.unlearning.verification.traces import traces
from leakaudit.unlearning.verification.utility import utility

REVEALED = "unlearning.revealed"
NO_PROOF = (
    "A pass is not proof of erasure: different data can give the same model, so only the procedure"
    " can guarantee that, and a stronger attack may find more."
)
KEEP_RECORDS = "Keep a record of the procedure that was run, and delete the old model and the rows."
BEYOND_THIS_AUDIT = [
    Untested("Whether the rows were erased", NO_PROOF),
    Untested(
        "Attacks on the weights",
        "The attacks see outputs. With the weights, or by training the model further, an attacker"
        " may recover more.",
    ),
    Untested(
        "Copies elsewhere",
        "Backups, logs, earlier checkpoints, and models or settings derived from the rows.",
    ),
    Untested("The retained people", "Whether the model gives them away takes a membership audit."),
]


def conclude(case: Case, evidence: Evidence | None, options: Options, failures: Failures) -> Report:
    """Without `evidence`, the training of the shadows has failed."""
    findings, metrics, sections = [], {}, []
    columns: dict[str, Any] = {}
    if evidence is not None:
        erasure = Erasure(case, Judge(case, evidence, options).judgement(), options.before_released)
        cost, costs = utility(case, evidence)
        findings, sections = erasure.findings(), erasure.sections()
        findings.insert(4, cost)
        metrics = erasure.metrics() | costs
        columns = {name: _share_as_high(case, own) for name, own in erasure.scores.items()}
        columns["retrained"] = evidence.retrained[:, case.forgotten].mean(axis=0, dtype=float)
    with failures.of("The search for stored rows"):
        found, marks = traces(case)
        findings += found
        columns |= marks
    findings += failures.findings
    findings.sort(key=lambda finding: finding.status != Status.LEAK)
    contents = Contents(
        kind="unlearning",
        question="Has this model forgotten the records that it was asked to forget?",
        verdict=verdict_of(findings),
        summary=_summary(findings),
        policy=Policy(None, 0.01, options.fail_on_leak).judge(findings, {}),
        metrics={name: estimate for name, (_, estimate) in metrics.items()},
        metric_titles={name: title for name, (title, _) in metrics.items()},
        findings=findings,
        sections=sections,
        untested=[*_left_out(evidence, options), *BEYOND_THIS_AUDIT],
        provenance=_provenance(case, evidence, options),
    )
    columns["before"] = case.seen_before.phi[case.forgotten]
    columns["after"] = case.seen_after.phi[case.forgotten]
    table = pd.DataFrame({"row": case.forgotten, "index": case.index.map(str), **columns})
    about = (
        "For each forgotten row: how few unseen rows each attack scores as high, and its outputs"
    )
    return Report.of(contents, {"forgotten.csv": (about, table)} | failures.private())


def _share_as_high(case: Case, scores: np.ndarray) -> np.ndarray:
    """A p-value for each forgotten row, in the order given."""
    unseen, own = np.sort(scores[~case.is_forgotten]), scores[np.argsort(case.suspects)]
    as_high = len(unseen) - np.searchsorted(unseen, own[case.forgotten])
    return np.asarray((1 + as_high) / (1 + len(unseen)))


def _summary(findings: list[Finding]) -> Summary:
    leaks = [finding for finding in findings if finding.status == Status.LEAK]
    doubts = [f for f in findings if f.status in (Status.INCONCLUSIVE, Status.ERROR) and f.advice]
    advice = list(dict.fromkeys(finding.advice for finding in leaks + doubts))
    found = " ".join(f"{finding.title}." for finding in leaks)
    doubted = "; ".join(finding.title.lower() for finding in doubts)
    passed = "No test could tell the model from one retrained without the rows"
    if [finding.code for finding in leaks] == [REVEALED]:
        rest = f"The other tests are in doubt: {doubted}." if doubts else f"{passed}. {NO_PROOF}"
        return Summary(found, f"This concerns an attacker who has both models. {rest}", advice)
    if leaks:
        certainty = (
            f"A model retrained without the rows fails tests 1 to 3 in at most {ALPHA:.0%} of"
            " audits. The figures are lower bounds: a stronger attack may find more."
        )
        return Summary(found, certainty, advice)
    if doubts:
        unsure = "The audit could not tell whether the model has forgotten the rows."
        return Summary(unsure, f"This is not a pass. In doubt: {doubted}.", advice)
    return Summary(f"{passed}, though they do catch doing nothing.", NO_PROOF, [KEEP_RECORDS])


def _left_out(evidence: Evidence | None, options: Options) -> list[Untested]:
    left = []
    if options.unlearn is None:
        why = "No procedure was given, so the attacks could not learn what traces it leaves."
        left.append(Untested("U-LiRA, and the cost of unlearning", why))
    if evidence and evidence.is_deterministic and options.tolerance:
        why = (
            "Retraining always gives the same model, so any approximation could be told from it."
            f" What is under {percent(options.tolerance)} of the rows' own effect counts as none."
        )
        left.append(Untested("The smallest residues", why))
    return left


def _provenance(case: Case, evidence: Evidence | None, options: Options) -> dict[str, Any]:
    model, unlearn = case.before.model, options.unlearn
    procedure = {"name": "not given" if unlearn is None else "your own function"}
    if isinstance(unlearn, Procedure):
        settings = {k: v for k, v in vars(unlearn).items() if type(v) in (int, float)}
        guarantee = unlearn.guarantee(getattr(model, "module", model))
        procedure = {"name": unlearn.title, **settings, "guarantee": guarantee}
    roles = "forgotten", "unseen", "retained"
    sets = np.split(case.everyone.hashes, np.cumsum(case.sizes)[:-1])
    # A hash of a few rows would confirm a guess at them.
    large = {role: own for role, own in zip(roles, sets, strict=True) if len(own) >= SMALLEST_GROUP}
    trained = evidence and {
        "shadows": len(evidence.masks),
        "retrained": TRIALS if evidence.is_deterministic else len(evidence.retrained),
        "replicas": REPLICAS,
        "recipe": evidence.description,
    }
    return origin(
        [*map(library_of, steps_of(model)), *getattr(model, "libraries", ())],
        model=case.before.name,
        procedure=procedure,
        records={role: len(large[role]) if role in large else "fewer than 10" for role in roles},
        seed=options.seed,
        tolerance=options.tolerance,
        models_trained=trained or "none",
        hashes={role: fingerprint(np.sort(own)) for role, own in large.items()}
        | {"outputs_before": fingerprint(case.seen_before.phi)}
        | {"outputs_after": fingerprint(case.seen_after.phi)},
    )
