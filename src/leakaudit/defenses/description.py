"""A comparison of defenses in words.

The verdict is about the user's model, and the policy about the model that is recommended.
"""

from dataclasses import replace

from leakaudit.core.description import Description, Metric, Question
from leakaudit.defenses import details
from leakaudit.defenses.search import Search
from leakaudit.defenses.trials import Audit, Trial
from leakaudit.findings import Finding, Status
from leakaudit.hardening.description import STOPS_WORKING
from leakaudit.membership.description import INFERENCE
from leakaudit.report.contents import RuleResult
from leakaudit.report.numbers import in_100, percent, value, with_interval
from leakaudit.stats.figures import mean, tpr_name

QUESTION = Question(
    "defenses",
    "Does this model give away who was in its training data, and what would help?",
    "your model gives away who was in its training data",
    "No attack on your model did better than chance.",
)
RECOMMENDED = "recommended"
CONFIRMED = "The same among the half of the people who played no part in the choice"


def describe(search: Search) -> Description:
    original, chosen, policy = search.original, search.recommended, search.options.policy
    rate = f"TPR at {percent(policy.fpr)} FPR"
    utility = "Accuracy" if original.utility_by_row.dtype == bool else "R squared"
    described = _undefended(original, search.baseline)
    described.metrics = {
        tpr_name(policy.fpr): Metric(f"{rate}, your model", original.tpr),
        "utility": Metric(f"{utility}, your model", original.utility, worse=None),
    }
    described.certainty = f"Your model's {rate} is {with_interval(original.tpr)}."
    if chosen:
        described += _recommendation(search, chosen, rate, utility, described.certainty)
    elif policy.max_tpr:
        described += _no_recommendation(search)
    else:
        title = f"Defenses compared below: {len(search.trials) - 1}"
        detail = "Each was audited in full. Without a policy, none is recommended."
        described += _choice(Status.NOT_APPLICABLE, title, detail)
        described.advice = ["Give max_tpr to have the most accurate defense that meets it chosen."]
    described.certainty += " Other attacks may do better: only differential privacy bounds all."
    described += details.describe(search, rate, utility)
    described += search.baseline.result.prepared.origin(search.options.seed)
    described.provenance["access"] = search.baseline.result.prepared.access
    described.provenance[RECOMMENDED] = chosen.defense.name if chosen else None

    # A defense that crashed is left out, and casts no doubt on the others.
    described.findings += [
        replace(one, role="note", summary=f"{one.title}, so it can't be recommended.")
        for one in search.failures.findings
    ]
    audits = [trial.audit for trial in (*search.trials, *search.finalists) if trial is not original]
    logs = [search.failures, *(audit.failures for audit in (search.baseline, *audits) if audit)]
    if errors := "".join(failures.tracebacks for failures in logs):
        described.private["errors.txt"] = "Tracebacks, which may quote the data", errors
    return described


def _undefended(original: Trial, audit: Audit) -> Description:
    """Keep the attacks and controls of the user's model, so that it gets its usual verdict."""
    findings, fpr = [], audit.result.options.policy.fpr
    for one in audit.described.findings + audit.failures.findings:
        if one.code == INFERENCE:
            undefended = replace(
                one,
                code="defenses.undefended",
                title="Your model as it is",
                advice="",
                threat_model=f"{one.threat_model} They know the defense, and train their shadows"
                " with it.",
                estimates={tpr_name(fpr): original.tpr},
                summary=f"With your model as it is, an attacker who accepts 1 false accusation in"
                f" {round(1 / fpr)} identifies {_identified(original, audit)}",
            )
            findings.append(undefended)
        elif one.role != "note":
            # A group's own sentence is at another FPR, and `_identified` names the worst group.
            findings.append(replace(one, summary="") if one.test else one)
    return Description(findings=findings)


def _identified(trial: Trial, audit: Audit) -> str:
    words = "at least " * bool(audit.doubts) + in_100(trial.tpr.numbers()[0])
    words += " of the people in the training data"
    groups = audit.described.tprs.groups if audit.described.tprs else {}
    worst = max(groups, key=lambda name: groups[name].low or 0, default=None)
    if worst and (rate := groups[worst].value) and rate > trial.tpr.numbers()[0]:
        words += f", and {in_100(rate)} in {worst}"
    return f"{words}."


def _choice(status: Status, title: str, detail: str) -> Description:
    code, summary = "defenses.recommendation", f"{title}. {detail}"
    return Description(
        findings=[Finding(code, status, title, detail, role="note", summary=summary)]
    )


def _rules(whose: str, audit: Audit) -> list[RuleResult]:
    return [replace(one, rule=f"{whose}: {one.rule}") for one in audit.outcome().rules]


def _recommendation(
    search: Search, chosen: Trial, rate: str, utility: str, certainty: str
) -> Description:
    original, audit = search.original, chosen.audit
    assert audit is not None
    change = mean(
        chosen.utility_by_row - original.utility_by_row.astype(float), chosen.utility.unit
    )
    if chosen is original:
        title = "Your model meets the policy as it is"
        described = _choice(Status.NONE_DETECTED, title, "It needs no defense.")
        described.rules = _rules("Your model", audit)
    else:
        detail = (
            f"With it, the attacker identifies {_identified(chosen, audit)} {utility} goes from"
            f" {value(original.utility)} to {value(chosen.utility)}."
        )
        also = ", hardened" * (chosen.is_hardened and chosen.defense.family != "hardening")
        title = f"Recommended instead: {chosen.defense.name}{also}"
        detail += f" {STOPS_WORKING}" * chosen.is_hardened
        described = _choice(Status.NONE_DETECTED, title, detail)
        confirmed = replace(audit.rule_among(chosen.rows.confirms), rule=CONFIRMED)
        described.rules = [*_rules("Recommended model", audit), confirmed]
        described.certainty = (
            f"{certainty} The recommended model's is {with_interval(chosen.tpr)}, as in its own"
            " report."
        )
        described.advice = [
            "Don't release your model as it is: it was not shown to meet the policy.",
            f"Release the recommended model, with its own report in {RECOMMENDED}/."
            + " Serve it behind the mask, and never share its file." * bool(chosen.defense.mask),
        ]
    described.metrics = {
        "recommended_tpr": Metric(f"{rate}, recommended model", chosen.tpr),
        "utility_change": Metric(f"{utility}, change", change, worse=None),
    }
    return described


def _no_recommendation(search: Search) -> Description:
    title, reason = "No defense meets the policy", "None was shown to keep every attack below it."
    advice = ["Try stronger settings as your own recipe, or give more records."]
    if doubts := search.baseline.doubts:
        title, advice = "No defense can be recommended", []
        reason = f"The audit of your own model is in doubt. {doubts[0].detail}"
    for trial in search.finalists:
        assert trial.audit is not None
        outcome, confirmed = trial.audit.outcome(), trial.audit.rule_among(trial.rows.confirms)
        why = confirmed.reason if outcome.passed else outcome.reason
        reason += f" {trial.defense.name} was chosen but not confirmed: {why}"
    if search.baseline.result.prepared.access == "model":
        reason += (
            " The attacker was assumed to have the model's file, which can give away far more than"
            " its predictions. If the file is never shared, compare again with access='scores'."
        )
    described = _choice(Status.INCONCLUSIVE, title, reason)
    found = RuleResult(
        "A defense that meets the policy", "unproven" if doubts else "failed", f"{title}."
    )
    described.rules, described.advice = [*_rules("Your model", search.baseline), found], advice
    return described
