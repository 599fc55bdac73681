"""The findings on whether a membership audit can be trusted."""

from collections.abc import Iterator

import numpy as np

from leakaudit.core import controls
from leakaudit.core.pool import Pool
from leakaudit.errors import listing
from leakaudit.findings import Finding, Status, doubt_if
from leakaudit.membership.attacks.base import Need
from leakaudit.membership.controls import ShadowFit
from leakaudit.membership.file_findings import IF_SERVED
from leakaudit.membership.measurement import Attacked, MembershipResult
from leakaudit.membership.schedule import OUT_OF_TIME
from leakaudit.report import numbers
from leakaudit.report.numbers import percent
from leakaudit.stats.figures import tpr_name


def control_findings(result: MembershipResult) -> Iterator[Finding]:
    """The likeliest mistakes come first, since the first screen gives the first few."""
    pool, attacked = result.prepared.pool, result.attacked
    yield controls.sample_size("membership", *pool.sizes)
    if attacked:
        yield controls.swapped_sets("membership", attacked.reversed_auc)
        if attacked.recipe and attacked.recipe.metrics and attacked.reversed_auc is None:
            yield _against_recipe(attacked)
        if attacked.split:
            yield attacked.split.finding("membership")
        yield _shadow_fit(attacked.fit, pool.candidates.regression)
    yield from _weaker_than_attacker(result)
    yield _shared_rows(pool)
    yield from _shared_people(pool)


def _weaker_than_attacker(result: MembershipResult) -> Iterator[Finding]:
    def doubt(code: str, title: str, detail: str, advice: str) -> Finding:
        return Finding(code, Status.INCONCLUSIVE, title, detail, advice, checks="attacker")

    attacker, stop, missing = result.gathered.attacker, result.gathered.stop, result.missing_attacks
    if not attacker.has_shadows:
        yield doubt(
            "membership.no_shadows",
            "There were no shadow models",
            "Nothing said how the model was trained, so only the weaker attacks ran. Even two"
            " retrainings would show how each record scores when it is left out, which can reveal a"
            " leak many times as large.",
            "Say how it is trained with train(X, y, seed) or --train, or bring the outputs of"
            " shadows trained elsewhere. shadows=2 gives a first answer; a pass takes the default.",
        )
    elif missing and stop and stop.reason == OUT_OF_TIME:
        yield doubt(
            "membership.budget",
            "Too little time",
            "The time budget ran out before there were shadows enough for the strongest attack.",
            "Audit again with a larger budget.",
        )
    elif result.attacked and (missing or Need.FEATURES not in attacker.has):
        saved = Need.QUERIES not in attacker.has
        yield doubt(
            "membership.attacks_left_out",
            "The attacker could do more than this audit did",
            f"These attacks did not run: {listing(missing)}."
            if missing
            else "The strongest attack compares similar records, and it was given no features.",
            "Give the records' features and 8 shadows or more. Labels alone need audit_model, which"
            " can ask for more of them."
            if saved
            else "Audit again with the default attacks and number of shadows.",
        )
    if result.file_is_unread:
        yield doubt(
            "membership.file_unread",
            "The model's file was not fully attacked",
            "Whoever has the file may learn more from the numbers in it than from its outputs, and"
            " the attacks here could not read all of them, or not account for them with these"
            " members.",
            IF_SERVED,
        )


def _against_recipe(attacked: Attacked) -> Finding:
    comparison, recipe = attacked.comparison, attacked.recipe
    assert recipe is not None
    own, name = comparison.metrics[recipe.attack], tpr_name(comparison.fpr)
    is_short = attacked.mislabelled is not None
    title, advice = "The model is as exposed as its recipe predicts", ""
    if attacked.mislabelled == "non-members":
        title = "The non-members behave like members"
        advice = (
            "Check whether the model was refitted on all of the rows. Audit the model that was"
            " trained without the non-members, or give rows that it never saw."
        )
    elif is_short:
        title = "The members behave like non-members"
        advice = "Check that the model was trained on these members, and by this recipe."
    detail = (
        f"Models trained the same way on these records give away"
        f" {numbers.with_interval(recipe.metrics[name])} of their members at"
        f" {percent(comparison.fpr)} FPR. This one gives away {numbers.value(own[name])}."
    )
    return Finding("membership.recipe", doubt_if(is_short), title, detail, advice, checks="data")


def _shadow_fit(fit: ShadowFit | None, is_regression: bool) -> Finding:
    code = "membership.shadow_fit"
    if fit is None:
        return Finding(code, Status.NOT_APPLICABLE, "No shadows to compare", "None were trained.")
    ours, theirs = ([percent(rate) for rate in one.flat] for one in (fit.target, fit.shadows))
    detail = (
        f"The model is right on {ours[0]} of members and {ours[1]} of non-members; the shadows on"
        f" {theirs[0]} of their training rows and {theirs[1]} of the rest. Mean confidence in the"
        f" true label is {ours[2]} and {ours[3]}, against {theirs[2]} and {theirs[3]}."
        + " Here right means within a quarter of the values' deviation." * is_regression
        + " Record by record, the model is far outside the shadows' range." * fit.differ_by_record
        + " The shadows are all the same, whatever rows they were given." * fit.ignore_rows
    )
    return Finding(
        code,
        doubt_if(not fit.is_alike),
        f"The shadows fit {'like' if fit.is_alike else 'unlike'} the model",
        detail,
        "Check that the members are all of the model's training rows. If training involves more"
        " than fit(X, y), such as resampling, give it as train(X, y, seed) or --train."
        * (not fit.is_alike),
        checks="power",
    )


def _shared_rows(pool: Pool) -> Finding:
    count = int(pool.shared[pool.input_members :].sum())
    title = "Rows in both sets" if count else "No rows in both sets"
    detail = f"{count:,} of the non-members have the same features and label as a member."
    advice = "They are listed in private/shared_rows.csv (report.shared_rows in Python)." * bool(
        count
    )
    if pool.merged_rows:
        title = title if count else "Repeated rows"
        detail += (
            " Rows repeat more than a random split explains, so each distinct record was counted"
            f" once, as a member if any copy is one. That merged {pool.merged_rows:,} rows."
        )
        advice = f"{advice} Check how the two sets were made.".strip()
    elif count:
        detail += " A random split of these records would give about as many, so all were kept."
    code = "membership.shared_rows"
    return Finding(code, Status.NONE_DETECTED, title, detail, advice, role="note")


def _shared_people(pool: Pool) -> Iterator[Finding]:
    if (people := pool.candidates.people) is not None:
        count = len(np.intersect1d(people[pool.is_member], people[~pool.is_member]))
        yield Finding(
            "membership.shared_people",
            Status.NONE_DETECTED,
            "People in both sets" if count else "No person in both sets",
            f"{count:,} people have rows in both sets, and were counted as members. " * bool(count)
            + "Every figure counts people, not rows.",
            "They are marked in private/people.csv. Hold people out whole." * bool(count),
            role="note",
        )
