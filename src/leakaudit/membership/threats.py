"""The attacker that an audit assumed, and those that it didn't."""

from collections.abc import Mapping
from typing import Any

from leakaudit.core.description import Description, Metric
from leakaudit.membership.attacks import ATTACKS
from leakaudit.membership.gathering import Gathered
from leakaudit.membership.measurement import MembershipResult
from leakaudit.membership.schedule import OUT_OF_TIME
from leakaudit.report.contents import Untested
from leakaudit.report.numbers import percent, rounded

ACCESS = {
    "labels": "can query the model, but gets only its predicted labels",
    "scores": "can query the model for its scores, but doesn't have its file",
    "model": "has the model's file, so can query it freely and read its weights",
}
WITH_SHADOWS = (
    "They know how it was trained, and hold a pool of records that includes its training data, but"
    " not which of them it used. They train shadow models of their own on that pool, and may query"
    " every record in it. This is a strong attacker, as an audit should assume; the gap and loss"
    " attacks need only the one record and one query."
)
WITHOUT_SHADOWS = (
    "They train no models on the audited records, so they are weaker than some will be."
)


def threat_model(result: MembershipResult) -> str:
    access, has_shadows = result.prepared.access, result.gathered.signals.rounds
    knows = result.options.knows
    return (
        f"Access: {access}. The attacker holds a person's whole record, label included, and"
        f" {ACCESS[access]}. {WITH_SHADOWS if has_shadows else WITHOUT_SHADOWS}"
        + f" They hold only {percent(knows)} of that pool, and find only those members."
        * (knows < 1)
    )


def describe_scope(result: MembershipResult, metrics: Mapping[str, Metric]) -> Description:
    """Say how the audit was run, and what it left out."""
    gathered, target, choice = result.gathered, result.prepared.target, "none"
    shadows, untested = _shadows(gathered), _attacks_not_run(result)
    if gathered.stop and gathered.stop.reason == OUT_OF_TIME:
        why = f"The time budget ran out at {shadows['count']}: {shadows['more_time_would_buy']}."
        untested.append(Untested("More shadows", why))
    untested += [
        Untested(metric.title, f"It takes at least {metric.estimate.needs:,} non-members.")
        for name, metric in metrics.items()
        if name.startswith("tpr@") and metric.estimate.needs
    ]
    if result.attacked:
        picked, headline = result.attacked.comparison.picked, result.attacked.comparison.headline
        on_shadows = gathered.signals.validation_rounds and ATTACKS[picked].cross_validates
        why = "the strongest on the shadows" if on_shadows else "usually the strongest of those run"
        choice = f"{picked} is {why}"
        choice += f", but {headline} beats it on the model" * (headline != picked)
    sent = None if target.is_estimator else target.model.queries
    return Description(
        untested=untested + _beyond(result),
        provenance={
            "access": result.prepared.access,
            "knows": result.options.knows,
            "queries": gathered.queries | ({} if sent is None else {"sent": sent}),
            "shadows": shadows,
            "headline_choice": choice,
        },
    )


def _shadows(gathered: Gathered) -> dict[str, Any]:
    signals, loop, stop = gathered.signals, gathered.loop, gathered.stop
    count = len(signals.masks)
    if loop is None or stop is None:
        return {"count": count} | ({"recipe": "trained elsewhere"} if count else {})
    more = "too few shadows to tell; more usually help"
    if stop.gain is not None:
        gain = percent(round(stop.gain, 2))
        more = f"twice the shadows would likely raise the TPR by about {gain} of itself"
    if loop.trained:
        more += f" (about {rounded(loop.seconds / loop.trained * count)} s more)"
    return {
        "count": count,
        "thin": count - len(signals.full_rounds) * signals.round_size,
        "trained_in_this_run": loop.trained,
        "recipe": loop.recipe.description if loop.trained else "all from the cache",
        "share_of_records_in_each": loop.plan.share,
        "stopped_because": stop.reason,
        "gain_from_doubling": None if stop.gain is None else round(stop.gain, 3),
        "more_time_would_buy": more,
        "trained_on": loop.workers.place,
        "cache": loop.cache.state,
    }


def _attacks_not_run(result: MembershipResult) -> list[Untested]:
    by_reason: dict[str, list[str]] = {}
    for name in ATTACKS:
        if name not in result.scores or not result.attacked:
            why = result.gathered.attacker.lack(name) or "It was not asked for."
            if name in result.gathered.attacks:
                why = "It failed, or had too few shadows or records."
            by_reason.setdefault(why, []).append(repr(name))
    return [
        Untested(f"The attack {names[0]}", why)
        if len(names) == 1
        else Untested(f"The attacks {', '.join(names)}", why.replace("It", "Each", 1))
        for why, names in by_reason.items()
    ]


def _beyond(result: MembershipResult) -> list[Untested]:
    access, notes = result.prepared.access, result.prepared.pool.notes
    applies = {
        Untested(
            "An attacker who gets scores", "Scores usually give away more than labels."
        ): access == "labels",
        Untested(
            "An attacker with the model file",
            "Some models, such as nearest neighbours and support vector machines, store training"
            " rows outright.",
        ): access != "model",
        Untested(
            "An attacker who holds all of the records", "They can find many times as many members."
        ): result.options.knows < 1,
        Untested("Attribute inference and inversion", "Each has an audit of its own."): True,
        Untested(
            "People with several records", "No person was named, so each row counts as one."
        ): notes.person is None,
        Untested(
            "Subgroups", "None were named. Some are at more risk than the average."
        ): not notes.groups,
    }
    return [item for item, applied in applies.items() if applied]
