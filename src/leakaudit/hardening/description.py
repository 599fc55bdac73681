"""A hardened model in words. The verdict and the policy are about it, and not the original."""

from dataclasses import replace

from leakaudit.core.description import Description, Metric, Question
from leakaudit.findings import Estimate, Finding, Status
from leakaudit.hardening.choosing import Choice
from leakaudit.membership import description as membership
from leakaudit.membership.attacks import ATTACKS
from leakaudit.membership.attacks.base import Need
from leakaudit.membership.checks import control_findings
from leakaudit.membership.measurement import MembershipResult
from leakaudit.models.hardening.rewriting import has_leaves, is_bagged
from leakaudit.report.contents import Untested
from leakaudit.report.numbers import in_100, percent, with_interval
from leakaudit.report.sections import Section, Table
from leakaudit.stats.figures import mean, proportion, tpr_name

QUESTION = Question(
    "harden",
    "Does the hardened model give away who was in its training data?",
    "the hardened model gives away who was in its training data",
    "No attack on the hardened model did better than chance.",
)
REMAINING = (
    "Hardening can't remove what the predictions themselves give away. To reduce that, compare"
    " defenses. If the file gives away much more than the scores, harden the original again with"
    " more non-members or a larger max_loss, and release only one hardened copy."
)
STOPS_WORKING = (
    "After hardening, TreeSHAP without background data, importances by gain or cover, and further"
    " training no longer work, and monotonic constraints no longer hold exactly."
)
UNTESTED = [
    Untested(
        "The choice of splits",
        "Which columns a tree splits on, and where, was decided by the members. No attack here"
        " reads that from a booster.",
    ),
    Untested(
        "Numbers in the preprocessing",
        "Means, ranges, quantiles and target encodings are needed to predict, and remain.",
    ),
]


def describe(
    choice: Choice,
    max_loss: float,
    before: MembershipResult | None = None,
    after: MembershipResult | None = None,
) -> Description:
    if before and after:
        described = _compared(choice, before, after)
        described += _cost(choice, max_loss)
    else:
        described = _unaudited(choice)
    described.findings += _changes(choice)
    described.untested += UNTESTED[not has_leaves(choice.model) :]
    described.provenance["hardening"] = vars(choice.hardening) | {"max_loss": max_loss}
    return described


def _unaudited(choice: Choice) -> Description:
    finding = Finding(
        "harden.no_nonmembers",
        Status.INCONCLUSIVE,
        "There were no non-members",
        "The model was hardened, but neither its leak nor its loss of utility could be measured."
        " The budget was spent on how far its predictions for the members moved.",
        "Harden the original again with rows that it never saw.",
        checks="data",
    )
    original = choice.utility.original
    return Description(
        findings=[finding], provenance={"model": original.name}, libraries=original.libraries
    )


def _compared(choice: Choice, before: MembershipResult, after: MembershipResult) -> Description:
    described = membership.describe(after)
    # Noise can hide a wrong split or a misread file, which the original shows plainly.
    raised = {one.code for one in described.findings if one.is_doubt}
    # A file that fits its members may still be read in part, as CatBoost's counts leave its values.
    files, is_member = before.gathered.signals.tree_files, before.prepared.pool.is_member
    if any(replace(one, is_partial=False).is_explained_by(is_member) for one in files):
        before = replace(before, file_is_unread=False)
    described.findings += [
        replace(one, subject="the original model", detail=f"Before hardening: {one.detail}")
        for one in control_findings(before)
        if one.is_doubt and one.code not in raised
    ]
    if not (before.attacked and after.attacked):
        return described
    fpr, inference = after.attacked.comparison.fpr, described.findings[0]
    was, now = (_best(one, fpr, has_file=True) for one in (before, after))
    guessed, by_scores = in_100(fpr), in_100(_best(after, fpr, has_file=False).numbers()[0])
    is_bound = any(one.is_doubt for one in described.findings)
    summary = (
        f"Before hardening, an attacker with the file who accepts 1 false accusation in"
        f" {round(1 / fpr)} identified {in_100(was.numbers()[0])} of the people in the training"
        f" data. Now they identify {'at least ' * is_bound}{in_100(now.numbers()[0])}. The scores"
        f" alone give {by_scores}, and guessing {guessed}."
    )
    described.findings[0] = replace(
        inference,
        summary=summary + f" {inference.summary}" * (not after.attacked.stands and not is_bound),
        advice=REMAINING * after.attacked.stands,
        threat_model=f"{inference.threat_model} They know how it was hardened, but not the noise,"
        " and harden their shadows likewise.",
    )
    rows: list[list[str | Estimate]] = [
        [f"Members found from the {what}, at {percent(rate)} FPR"]
        + [_best(one, rate, what == "file") for one in (before, after)]
        for rate in dict.fromkeys((fpr, 0.001))
        for what in ("file", "scores")
    ]
    utility = choice.utility
    each = map(utility.by_row, (utility.predicts, utility.predictions(choice.model)))
    rows.append([f"{utility.name} on the non-members", *map(mean, each)])
    text = "Each rate is that of the strongest attack. Whoever has the file also has the scores."
    table = Table(["", "Original", "Hardened"], rows, 0)
    described.sections.insert(0, Section("Before and after", text, table))
    described.metrics["original_tpr"] = Metric(f"TPR at {percent(fpr)} FPR, original", was, None)
    described.metrics["hardened_tpr"] = Metric(f"TPR at {percent(fpr)} FPR, strongest attack", now)
    described.pictured = "hardened_tpr", fpr
    described.certainty = f"The strongest attack's TPR is now {with_interval(now)}."
    return described


def _best(result: MembershipResult, fpr: float, has_file: bool) -> Estimate:
    assert result.attacked is not None
    rates = [
        metrics[tpr_name(fpr)]
        for name, metrics in result.attacked.comparison.metrics.items()
        if has_file or not {Need.TREES, Need.WEIGHTS} & set(ATTACKS[name].needs)
    ]
    return max(rates, key=lambda rate: rate.value or 0)


def _cost(choice: Choice, max_loss: float) -> Description:
    utility = choice.utility
    predictions = utility.predictions(choice.model)
    losses = utility.losses(predictions)
    loss = mean(losses) if len(losses) > 1 else Estimate.withheld()
    metrics = {"utility_loss": Metric(f"{utility.name} lost", loss, None)}
    lost = float(losses.mean())
    # The best of the draws on these rows was kept, which flatters it by up to another margin.
    is_within = loss.high is not None and lost + 2 * (loss.high - lost) <= max_loss
    detail = (
        f"{utility.name} {'fell' if lost > 0 else 'rose'} by {abs(lost):.4f} on the non-members"
    )
    if utility.original.classes is not None:
        differs = utility.predicts.argmax(axis=1) != predictions.argmax(axis=1)
        changed = proportion(int(differs.sum()), len(differs))
        metrics["predictions_changed"] = Metric("Predicted classes that changed", changed, None)
        detail += f", and {percent(float(differs.mean()))} of their predicted classes changed"
    title = (
        f"The loss {'should be' if is_within else 'may not be'} within the budget of {max_loss:g}"
    )
    if not is_within and lost <= max_loss:
        title = f"More rows are needed to be sure that the loss is within {max_loss:g}"
    finding = Finding(
        "harden.utility",
        Status.NONE_DETECTED if is_within else Status.NOTED,
        title,
        f"{detail}. The same rows chose the noise, so other rows will lose somewhat more.",
        "Give more non-members, or check the model on your own test set." * (not is_within),
        role="note",
        summary=f"{detail}. {title}.",
    )
    return Description(findings=[finding], metrics=metrics)


def _changes(choice: Choice) -> list[Finding]:
    fewest, model, classes = choice.hardening.fewest, choice.model, choice.utility.original.classes
    done, lost = ["Training scores, arrays with an entry per row, and seeds were removed."], ""
    if choice.dropped:
        done.append(
            f"{choice.dropped:,} categories or words that under {max(2, fewest)} members have lost"
            " their names. They, and any new ones, are now treated as unknown."
        )
    if has_leaves(model):
        done.append(
            "Counts, sums, gains and inner nodes' values are 0, and thresholds are rounded."
        )
        if is_bagged(model) and fewest > 1:
            done.append(f"Leaves of under {fewest} rows were merged into others.")
        done.append(
            f"Each leaf's class shares are those of {choice.hardening.draws:,} secret draw(s)."
            if is_bagged(model) and classes is not None
            else f"Each leaf has secret noise, of deviation up to {choice.hardening.noise:g}."
        )
        lost = STOPS_WORKING
    caution = (
        "Hardening is no formal guarantee: other attacks may do better. Release one hardened copy"
        " and never the original, since averaging copies takes the noise out."
    )
    return [
        Finding("harden.changes", Status.NOTED, "What was changed", " ".join(done), role="note"),
        Finding(
            "harden.limits",
            Status.NOTED,
            "What stops working, and what isn't promised",
            text := f"{lost} {caution}".strip(),
            role="note",
            summary=text,
        ),
    ]
