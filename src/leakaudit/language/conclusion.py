"""From the checks' outcomes to a report."""

import hashlib
from typing import Any

from leakaudit.core.policy import Policy
from leakaudit.failures import Failures
from leakaudit.findings import Finding, Status, verdict_of
from leakaudit.language.checks.common import ALPHA, Outcome, Setting
from leakaudit.language.corpus.index import Corpus
from leakaudit.language.options import CHECKS
from leakaudit.report.contents import Contents, PolicyResult, Summary, Untested
from leakaudit.report.document import Report
from leakaudit.report.origin import origin

LIBRARIES = ("torch", "transformers", "peft")
HOLD = "Hold the release until someone has judged what harm these findings could do."
CLEAR_ADVICE = [
    "Judge whether the leakage that remains possible is acceptable. The intervals show its size.",
    "Keep this report with the release, and audit again whenever the model or its data changes.",
]
BEYOND_THIS_AUDIT = [
    Untested(
        "Paraphrase, and prompts made to provoke the model",
        "Only exact text counts as extracted, and prompts are not optimized.",
    ),
    Untested(
        "What the base model learned elsewhere",
        "Only the given corpus is searched for.",
    ),
    Untested(
        "People with several texts",
        "Each text counts as one person. Someone who wrote many is at more risk.",
    ),
]


def conclude(setting: Setting, outcomes: dict[str, Outcome], failures: Failures) -> Report:
    checks = [outcomes[name] for name in CHECKS if name in outcomes]
    every = checks + [outcome for name, outcome in outcomes.items() if name not in CHECKS]
    findings = [finding for outcome in every for finding in outcome.findings] + failures.findings
    # A check of the split that passes is no evidence about the model.
    attacked = any(outcome.findings[0].status != Status.NOT_APPLICABLE for outcome in checks)
    if not attacked and not failures.findings:
        detail = "None of the chosen checks applies to this corpus."
        advice = "Choose other checks, or give longer texts."
        findings.append(
            Finding(
                "language.nothing_tested", Status.INCONCLUSIVE, "Nothing was tested", detail, advice
            )
        )
    findings.sort(key=lambda finding: finding.status != Status.LEAK)
    membership = outcomes.get("membership", Outcome())
    metrics = {name: metric for outcome in every for name, metric in outcome.metrics.items()}
    contents = Contents(
        kind="language model",
        question="Does this language model give back the texts that it was trained on?",
        verdict=verdict_of(findings),
        summary=_summary(setting, checks, findings),
        policy=_judged(setting.options.policy, findings, membership),
        headline=membership.headline,
        metrics={name: estimate for name, (_, estimate) in metrics.items()},
        metric_titles={name: title for name, (title, _) in metrics.items()},
        findings=findings,
        attacks=membership.attacks,
        curves=membership.curves,
        sections=[section for outcome in every for section in outcome.sections],
        untested=[*_left_out(setting), *(u for o in every for u in o.untested), *BEYOND_THIS_AUDIT],
        provenance=_provenance(setting),
    )
    private = {name: file for outcome in every for name, file in outcome.private.items()}
    return Report.of(contents, private | failures.private())


def _judged(policy: Policy, findings: list[Finding], membership: Outcome) -> PolicyResult | None:
    """A low TPR doesn't speak for text that the model gives back, and no TPR is no pass."""
    unmeasured = policy.max_tpr is not None and not membership.attacks
    result = policy.judge([] if unmeasured else findings, membership.attacks)
    outright = [f for f in findings if f.status == Status.LEAK and f not in membership.findings]
    if result and result.passed and outright:
        return PolicyResult(result.rule, False, f"{outright[0].title} was found.")
    return result


def _summary(setting: Setting, checks: list[Outcome], findings: list[Finding]) -> Summary:
    verdict = verdict_of(findings)
    doubts = [f for f in findings if f.status in (Status.INCONCLUSIVE, Status.ERROR)]
    doubted = "; ".join(finding.title.lower() for finding in doubts)
    if verdict == Status.LEAK:
        leaks = [outcome for outcome in checks if outcome.findings[0].status == Status.LEAK]
        return Summary(
            " ".join(outcome.found for outcome in leaks),
            f"{len(leaks)} of {setting.tests} checks beat their controls. For a model that never"
            f" saw these texts, any of them does so in at most {ALPHA:.0%} of audits. The figures"
            " are lower bounds: a stronger attack may find more.",
            list(dict.fromkeys([HOLD, *(outcome.findings[0].advice for outcome in leaks)])),
        )
    if verdict == Status.INCONCLUSIVE:
        return Summary(
            "The audit could not tell whether the model gives back its training texts.",
            f"This is not a pass. In doubt: {doubted}.",
            list(dict.fromkeys(finding.advice for finding in doubts if finding.advice)),
        )
    return Summary(
        "No check found more of the training texts in the model than chance accounts for.",
        " ".join(outcome.found for outcome in checks if outcome.found)
        + " This shows that these attacks failed, not that every attack would.",
        CLEAR_ADVICE,
    )


def _left_out(setting: Setting) -> list[Untested]:
    options = setting.options
    left = [
        Untested(f"The check “{name}”", "It was not among those chosen.")
        for name in CHECKS
        if not options.wants(name)
    ]
    if options.wants("canaries") and setting.manifest is None:
        why = "No manifest was given. Plant them with `leakaudit canaries` before training."
        left.append(Untested("Canaries", why))
    if setting.base is None:
        why = (
            "None was given, so the strongest membership attack did not run, and what the model"
            " knew before fine-tuning could not be set apart."
        )
        left.append(Untested("Comparison with the base model", why))
    return left


def _provenance(setting: Setting) -> dict[str, Any]:
    corpora = {"members": setting.members, "nonmembers": setting.heldout}
    given = {name: corpus for name, corpus in corpora.items() if corpus is not None}
    options = setting.options
    names = "max_texts", "max_secrets", "decoys", "probes", "beams", "samples", "filter_run"
    facts = {
        "model": setting.model.description,
        "base_model": setting.base.description if setting.base else "none",
        "texts": {name: int(corpus.copies.sum()) for name, corpus in given.items()},
        "distinct_texts": {name: len(corpus) for name, corpus in given.items()},
        "options": {name: getattr(options, name) for name in names},
        "seed": options.seed,
        "hashes": {name: _hash(corpus) for name, corpus in given.items()},
    }
    return origin(LIBRARIES, **facts)


def _hash(corpus: Corpus) -> str:
    digest = hashlib.sha256(corpus.packed.buffer)
    digest.update(corpus.copies.tobytes())
    return digest.hexdigest()
