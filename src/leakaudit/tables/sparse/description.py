"""Describes the result of a sparse audit."""

from collections.abc import Iterator

from leakaudit.core.description import Description, Metric
from leakaudit.findings import Finding, Status, doubt_if
from leakaudit.report.contents import RuleOutcome, RuleResult, Untested
from leakaudit.report.numbers import percent, with_interval
from leakaudit.report.sections import Axis, Chart, Section, Series, Table
from leakaudit.tables.describing import LIBRARIES, Row
from leakaudit.tables.sparse.measurement import SparseResult
from leakaudit.tables.sparse.simulation import Attacker, Trials

OUTCOMES = {
    "identified": "Identified",
    "misidentified": "Wrong person named",
    "abstained": "Nobody named",
    "named_when_absent": "Someone named for an absent person",
}
UNTESTED = {
    "Real outside knowledge": "The facts are drawn at random from each person's own events. What"
    " people make public may be more or less telling, and more facts identify more people.",
    "Other attacks": "The order of events and the other columns are not used.",
}


def describe(found: SparseResult, has_values: bool, time_unit: str) -> Description:
    stated, facts = found.stated, found.stated.attacker.facts
    finding, rule = _finding(found, _knowledge(stated.attacker, has_values, time_unit))
    metrics = {}
    for name, share in stated.shares[facts].items():
        title = f"{OUTCOMES[name]}, with {_facts(facts)}"
        metrics[name] = Metric(title, share, "higher" if name == "identified" else None)
    for few, shares in list(stated.shares.items())[:-1]:
        metrics[f"identified@{few}"] = Metric(
            f"Identified with {_facts(few)}", shares["identified"]
        )
    return Description(
        findings=[finding, *_controls(found)],
        rules=[rule],
        metrics=metrics,
        certainty=f"This is a simulation of {len(stated.targets):,} attacks on random people, of"
        f" whom {with_interval(stated.identified)} were identified. More than"
        f" {percent(found.max_share)} counts as a leak.",
        sections=_sections(found),
        untested=[Untested(what, why) for what, why in UNTESTED.items()],
        libraries=LIBRARIES,
    )


def _finding(found: SparseResult, knows: str) -> tuple[Finding, RuleResult]:
    stated, facts, limit = found.stated, found.stated.attacker.facts, percent(found.max_share)
    share, title = stated.identified, "People identified from a few facts"
    outcome: RuleOutcome
    if found.test.rejects:
        status, outcome = Status.LEAK, "failed"
        advice = (
            "Don't release the events with a key that joins each person's. Removing times and rare"
            " items seldom suffices: release totals, or give access under contract."
        )
    elif share.numbers()[2] <= found.max_share:
        status, outcome = Status.NONE_DETECTED, "met"
        advice = "Try more facts or a narrower window, if an attacker could have them."
    else:
        status, outcome = Status.INCONCLUSIVE, "unproven"
        title, advice = f"The share identified may be over or under {limit}", "Give more `trials`."
    said = f"Knowing {_facts(facts)} about a person identifies {with_interval(share)} of people."
    most = [few for few, each in stated.shares.items() if each["identified"].numbers()[0] >= 0.5]
    if most and most[0] < facts:
        said += f" Most are identified from {_facts(most[0])}."
    finding = Finding(
        "sparse.reidentification",
        status,
        title,
        said,
        advice,
        f"The attacker has the events under pseudonyms, and knows up to {_facts(facts)} about a"
        f" person who is in them. {knows}",
        {"identified": share},
        role="attack",
        summary=said if status == Status.LEAK else "",
        test=found.test,
        exposure=share,
    )
    reason = f"The attack identifies {with_interval(share)}."
    return finding, RuleResult(f"At most {limit} of people identified", outcome, reason)


def _controls(found: SparseResult) -> Iterator[Finding]:
    if found.planted is None or found.boldest is None:
        return
    is_missed = found.planted.numbers()[0] < 0.5
    yield Finding(
        "sparse.planted_person",
        doubt_if(is_missed),
        f"The attack {'misses' if is_missed else 'finds'} a person who was planted to stand out",
        "A person whose items nobody else has was added, and is identified in"
        f" {percent(found.planted.numbers()[0])} of attacks.",
        "Give a lower `eccentricity`, or fewer `wrong` facts." * is_missed,
        checks="power",
    )
    if found.boldest.numbers()[1] > found.max_share:
        yield Finding(
            "sparse.stronger_attack",
            Status.INCONCLUSIVE,
            "A bolder attack with the same facts does better",
            f"Always naming the best match identifies {with_interval(found.boldest)} of people.",
            "Audit again with `eccentricity` 0 and `rarity` on.",
            checks="attacker",
        )
    if found.most_events == 1:
        yield Finding(
            "sparse.single_events",
            Status.INCONCLUSIVE,
            "Nobody has more than one event",
            "The column given as the person may number the events, so no facts were combined.",
            "Give the column that joins a person's events as `person`. If each person has one"
            " row, use `leakaudit table`.",
            checks="data",
        )


def _sections(found: SparseResult) -> list[Section]:
    stated, facts = found.stated, found.stated.attacker.facts
    runs = {_difference(one.attacker, stated.attacker): one for one in (stated, *found.variants)}
    by_facts: list[Row] = [[_facts(few), *each.values()] for few, each in stated.shares.items()]
    by_attacker: list[Row] = [[name, *one.shares[facts].values()] for name, one in runs.items()]
    curves = [_curve(name, one, "identified", one is stated) for name, one in runs.items()]
    curves.append(_curve("Control: named when absent", stated, "named_when_absent", False))
    axes = Axis("Facts known", "count", low=0), Axis("Share of people", low=0, high=1)
    return [
        Section(
            "Identified against facts known",
            "The attack names the best-scoring person only if they stand clear of the second. The"
            " control removes the target first: whoever it names then is named falsely, so a high"
            " figure means that a match alone doesn't prove that someone is in the data.",
            Table(["Known", *OUTCOMES.values()], by_facts, len(by_facts) - 1),
            Chart(*axes, curves),
        ),
        Section(
            f"Other attackers, with {_facts(facts)}",
            "Each differs in one way, and has the same targets. The verdict rests on the first.",
            Table(["Attacker", *OUTCOMES.values()], by_attacker, 0),
        ),
    ]


def _curve(name: str, trials: Trials, outcome: str, is_main: bool) -> Series:
    numbers = (each[outcome].numbers() for each in trials.shares.values())
    value, low, high = map(list, zip(*numbers, strict=True))
    band = (low, high) if is_main else ([], [])
    return Series(name, list(map(float, trials.shares)), value, "line", *band, main=is_main)


def _difference(variant: Attacker, stated: Attacker) -> str:
    if variant.window != stated.window:
        return "Without times"
    if variant.wrong != stated.wrong:
        return f"With {variant.wrong} facts wrong"
    weights = f"{'With' if variant.by_rarity else 'Without'} weights for rare items"
    return "As stated" if variant == stated else weights


def _knowledge(attacker: Attacker, has_values: bool, unit: str) -> str:
    parts = ["A fact is an item"]
    if has_values:
        off = f", off by {attacker.tolerance:g} in {percent(attacker.noise)} of cases"
        parts.append("its value" + off * bool(attacker.tolerance and attacker.noise))
    if attacker.window is not None:
        parts.append(f"its time, to within {attacker.window:g} days (times were read as {unit})")
    wrong = f" Of the facts, {attacker.wrong} are wrong." * bool(attacker.wrong)
    return f"{'; '.join(parts)}.{wrong}"


def _facts(count: int) -> str:
    return f"{count} fact{'s' * (count > 1)}"
