"""A membership audit's result, in words for someone who is no specialist."""

from dataclasses import replace

import numpy as np

from leakaudit.core import claims
from leakaudit.core.attack_results import titled
from leakaudit.core.conclusion import conclude
from leakaudit.core.description import Description, Question
from leakaudit.failures import Failures
from leakaudit.findings import Estimate, Finding, Status, leak_if
from leakaudit.membership import rebuilt_rows, threats
from leakaudit.membership.attacks import ATTACKS
from leakaudit.membership.checks import control_findings
from leakaudit.membership.file_findings import file_findings
from leakaudit.membership.knowledge import describe_knowledge
from leakaudit.membership.labels import describe_labels
from leakaudit.membership.measurement import CLAIM_SHARE, Attacked, MembershipResult
from leakaudit.membership.outsiders.ladder import ladder
from leakaudit.membership.risk import group_findings
from leakaudit.membership.risk.record_findings import describe_records
from leakaudit.models.hardening.rewriting import can_get_noise
from leakaudit.models.parts import family_of
from leakaudit.report import numbers
from leakaudit.report.document import Report
from leakaudit.report.numbers import in_100, rounded
from leakaudit.stats.decisions import decision_metrics
from leakaudit.stats.figures import quoted_fpr, standard_figures, tpr_name

QUESTION = Question(
    "membership",
    "Does this model give away who was in its training data?",
    "the model gives away who was in its training data",
    "No attack did better than chance.",
)
INFERENCE, TITLE = "membership.inference", "Membership inference"
LESS_CLOSELY = {
    "trees": "larger leaves or shallower trees",
    "boosting": "fewer rounds, larger leaves or a lower learning rate",
    "network": "earlier stopping, weight decay or augmentation",
    "linear": "a stronger penalty or fewer features",
    "other": "stronger regularization or a simpler model",
}
BY_ACCESS = {
    "model": "Serving predictions in place of the file would leave attackers less to work with.",
    "scores": "Limit who can query it. Rounding or hiding scores helps less than it seems to.",
    "labels": "Limit who can query it, and how often: the attack takes many queries a person.",
}
HARDEN = "The file gives away more than the predictions do. Run harden, and ship its result."


def report_on(result: MembershipResult, failures: Failures) -> Report:
    return conclude(QUESTION, describe(result), result.options.policy, failures)


def describe(result: MembershipResult) -> Description:
    prepared, pool, attacked = result.prepared, result.prepared.pool, result.attacked
    controls = list(control_findings(result))
    is_sound = not any(finding.is_doubt for finding in controls)
    described = _of_attacks(result, attacked, is_sound) if attacked else _unmeasured(result)
    described.findings += (
        file_findings(result.file, prepared.whole_pool or pool) if result.file else []
    )
    if attacked and result.rebuilt:
        whole = prepared.whole_pool or pool
        described += rebuilt_rows.describe_rebuilt_rows(result.rebuilt, whole, attacked.is_shifted)
    described.findings += controls
    if result.labels:
        described += describe_labels(result.labels)
    if attacked and result.knowledge:
        table = describe_knowledge(result.knowledge, result.options.knows, attacked.comparison.fpr)
        described += replace(table, certainty=described.certainty + table.certainty)
    if attacked:
        described += describe_records(result, attacked)
    described += prepared.origin(result.options.seed)
    described += threats.describe_scope(result, described.metrics)
    record = np.searchsorted(pool.candidates.hashes, pool.candidates.hashes)
    described.private |= {
        "scores.csv": (
            "Each record's score from each attack; higher means member",
            pool.by_input_row(result.scores),
        ),
        "shared_rows.csv": (
            "Rows in both sets; copies have the same record number",
            pool.by_input_row({"record": record})[pool.shared],
        ),
    }
    return described


def _unmeasured(result: MembershipResult) -> Description:
    sizes, options = result.prepared.pool.sizes, result.options
    figures = standard_figures(sizes[1], options.member_share, [options.policy.fpr])
    metrics = {name: Estimate.unresolved(sum(sizes), one.needs) for name, one in figures.items()}
    finding = Finding(
        INFERENCE,
        Status.INCONCLUSIVE,
        "No attack could be measured",
        "That takes 10 members, 10 non-members and an attack that suits them.",
        threat_model=threats.threat_model(result),
        role="attack",
    )
    return Description(
        findings=[finding], metrics=titled(metrics, options.member_share, quoted_fpr(sizes[1]))
    )


def _of_attacks(result: MembershipResult, attacked: Attacked, is_sound: bool) -> Description:
    comparison, pool, recipe = attacked.comparison, result.prepared.pool, attacked.recipe
    described = comparison.describe(
        {name: (attack.title, attack.description) for name, attack in ATTACKS.items()},
        codes=(INFERENCE, group_findings.CLASSES, group_findings.SUBGROUPS),
    )
    if recipe:
        described.recipe_metrics = recipe.metrics
        described.provenance["recipe_attack"] = recipe.attack
    groups = {
        group_findings.name_of(group, grouping, result): group
        for grouping in attacked.groupings
        for group in grouping.groups
    }
    assert described.tprs and described.curves
    described.tprs = replace(
        described.tprs,
        groups={name: group.policy_tpr for name, group in groups.items()},
        leaking=[name for name, group in groups.items() if group.is_suspect],
        recipe=described.recipe_metrics.get(tpr_name(comparison.policy_fpr)),
    )
    if outsiders := result.gathered.outsiders:
        for name in outsiders.notes.keys() & result.scores.keys():
            guessed = result.scores[name][pool.one_row_each] > 0
            described.attacks[name].metrics.update(decision_metrics(guessed, pool.person_is_member))
        strongest = comparison.headline if ATTACKS[comparison.headline].rounds else None
        titles = {name: metric.title for name, metric in described.metrics.items()}
        described.sections += ladder(described.attacks, outsiders.notes, strongest, titles)
    described += _inference(result, attacked, is_sound)
    described += group_findings.describe_groups(result, attacked, is_sound)
    if (claimed := result.options.claimed_epsilon) and attacked.epsilon:
        claim = claims.claim_finding(
            claimed, attacked.epsilon, "membership.claimed_epsilon", CLAIM_SHARE
        )
        if claim.status == Status.LEAK and attacked.is_shifted:
            claim = replace(
                claim, status=Status.INCONCLUSIVE, title="The claimed epsilon is in doubt"
            )
        title, roc = ATTACKS[comparison.headline].title, comparison.rocs[comparison.headline]
        described.findings.append(claim)
        described.sections.append(claims.limit_section(claimed, title, roc, described.curves))
    return described


def _inference(result: MembershipResult, attacked: Attacked, is_sound: bool) -> Description:
    comparison, fpr = attacked.comparison, attacked.comparison.fpr
    metric, test = tpr_name(fpr), comparison.test
    rates = {attack: metrics[metric] for attack, metrics in comparison.metrics.items()}
    rate, winners = rates[comparison.headline], sum(t.rejects for t in comparison.tests.values())
    value, low, high = rate.numbers()
    detail = (
        f"{winners or 'None'} of {len(rates)} attacks beat chance (smallest p"
        f" {numbers.p_value(test.adjusted)}, allowing for their number)."
    )
    attacker = f"attacker who accepts 1 false accusation in {round(1 / fpr)}"
    people = f"of the people in the training data; guessing identifies {rounded(100 * fpr)}."
    summary = f"An {attacker} identifies {in_100(value)} {people}"
    certainty = f"The true figure is likely between {rounded(100 * low)} and {in_100(high)}."
    if rate.assured and low < rate.assured.tpr / 2:
        certainty = (
            f"What is sure is that it finds {in_100(rate.assured.tpr)}"
            f" while falsely accusing at most {in_100(rate.assured.fpr)}."
        )
    elif not is_sound:
        certainty = f"That attack surely finds {in_100(low)}."
    if attacked.stands and rate.floor and low <= rate.floor.p95 and value < 2 * rate.floor.p95:
        summary = f"The model treats its training records measurably differently. {summary}"
    elif not attacked.stands:
        most = in_100(comparison.exposure.numbers()[2])
        summary = (
            f"With this many records, an {attacker} could still identify up to {most} {people}"
        )
        certainty = "This shows that these attacks failed, not that every attack would."
    highest = max(rates.values(), key=lambda one: one.numbers()[2])
    explained = test.rejects and not attacked.stands
    family = family_of(result.prepared.target.model)
    advice = (
        f"To reduce the leak, try {LESS_CLOSELY[family]}, or train on more records, and audit"
        f" again. {BY_ACCESS[result.prepared.access]}"
    )
    model = result.prepared.target.model
    if comparison.headline == "tree_file" and can_get_noise(model):
        advice = f"{HARDEN} To reduce the rest, try {LESS_CLOSELY[family]}."
    finding = Finding(
        INFERENCE,
        leak_if(attacked.stands),
        TITLE,
        detail + " The difference between the two sets could explain that." * explained,
        advice * attacked.stands,
        threats.threat_model(result),
        {
            metric: rate,
            "highest_compatible_tpr": highest if is_sound else replace(highest, high=None),
        },
        role="attack",
        summary=summary * (attacked.stands or is_sound),
        test=test,
        exposure=comparison.exposure,
    )
    return Description(
        findings=[finding], certainty=f"{certainty} {detail}", pictured=(metric, fpr)
    )
