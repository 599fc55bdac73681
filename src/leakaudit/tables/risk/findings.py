"""A table's findings and policy rules, in words that quote none of its values."""

from collections.abc import Iterator, Mapping
from functools import partial

from leakaudit.core.description import Description
from leakaudit.findings import Finding, Status, doubt_if, leak_if
from leakaudit.report.contents import RuleResult
from leakaudit.tables.controls import repeated_people
from leakaudit.tables.describing import counted, in_words, some_of
from leakaudit.tables.risk.assessment import Assessment
from leakaudit.tables.screening import Evidence

EVIDENCE = {
    "values": "holds {}",
    "name": "is named like {}",
    "listed values": "lists {}",
    "listed name": "is named like {} and lists its values",
    "key": "is named like a key, and few people share a value",
    "text": "is free text, which can hold anything",
    "distinct": "has a different value for most people",
    "quasi": "looks like a quasi-identifier",
}


def attacks(found: Assessment) -> Description:
    """Each attack comes with the rule that it decides, so no leak is left without one."""
    described = _small_classes(found)
    described += _direct_identifiers(found)
    if found.plan.sensitive:
        described += _diversity(found)
    if found.plan.thresholds.t is not None:
        described += _closeness(found)
    return described


def controls(found: Assessment) -> Iterator[Finding]:
    person, tally, k = found.request.person, found.tally, found.plan.thresholds.k
    doubt = partial(Finding, status=Status.INCONCLUSIVE, checks="attacker")
    if found.is_guessed:
        yield doubt(
            "table.guessed_columns",
            title="The columns that an attacker could know were guessed",
            detail=f"None were named, so {in_words(found.request.quasi)} stood in for them.",
            advice="Name the columns that someone else could know as `quasi`, and audit again.",
        )
    if others := found.screening.suspect | dict.fromkeys(found.screening.quasi, ("quasi", "")):
        yield doubt(
            "table.other_columns",
            title="Some columns were not counted",
            detail=f"Other columns may single people out: {_reasons(others)}.",
            advice=f"Give {in_words(others)} a role: `quasi` if someone else could know it,"
            " `withheld` if it won't be released, or else `sensitive` or `keep`.",
        )
    yield from repeated_people("table", found.screening.repeated_keys)
    if person and person not in found.request.withheld:
        rare = tally.rare_trails
        yield Finding(
            "table.person_rows",
            doubt_if(rare),
            f"A person's rows, taken together, {'may' if rare else 'do not'} single them out",
            f"{person} joins each person's rows, and {some_of(rare, tally.people)} have a set of"
            f" classes that fewer than {k} share.",
            f"Remove {person} and name it under `withheld`, or test it with `leakaudit sparse`."
            if rare
            else f"If {person} is released, it must be a random key that no one else holds.",
            checks="attacker",
        )
    if sheets := found.source.other_sheets:
        yield doubt(
            "table.other_sheets",
            title="Other sheets were not audited",
            detail=f"The workbook has {sheets} more, which would be released with this one.",
            advice="Save the sheet to be released as a file of its own, and audit that.",
        )
    if beyond := tally.beyond_population:
        yield Finding(
            "table.population",
            Status.NONE_DETECTED,
            "Population table",
            f"{beyond:,} people are in classes that are smaller in the population than in the"
            " table. The table's own size was used for those, which can only raise the risk.",
            "Check that the population covers these people and spells its values alike.",
            role="note",
        )


def _small_classes(found: Assessment) -> Description:
    n, k, smallest = found.tally.people, found.plan.thresholds.k, min(found.sizes)
    known, uniques = in_words(found.request.quasi), found.sizes.get(1, 0)
    where, knows = "", "knows that a person is in the table, and knows"
    if found.request.attacker == "journalist":
        where, knows = " in the population", "has a list of the whole population with"
    said = f"Knowing {known} narrows nobody down to fewer than {smallest:,} people{where}."
    advice = "Check that the quasi-identifiers are all that someone else could know."
    if found.at_risk:
        said = f"Knowing {known} narrows {some_of(found.at_risk, n)} down to fewer than {k}{where}"
        said += f", and picks out {uniques:,} exactly." if uniques else "."
        advice = "Drop or coarsen the riskiest columns, or let `leakaudit anonymize` find how."
    finding = Finding(
        "table.reidentification",
        leak_if(found.at_risk),
        "Small classes",
        said,
        advice,
        f"The attacker {knows} their {in_words(found.request.quasi, 30)}. Prosecutor risk is the"
        " chance of picking the right record for someone known to be in the table; journalist"
        " risk, for someone who may not be. Marketer risk is the share of records that an attacker"
        " who tries them all gets right.",
        {"at_risk": counted(found.at_risk, n), "uniques": counted(found.tally.sizes[1], n)},
        role="attack",
        summary=said if found.at_risk else "",
        exposure=counted(found.at_risk / n, n, "rate"),
    )
    reason = f"The smallest group of people who look alike{where} is of size {smallest:,}."
    rule = RuleResult.of(f"k at least {k}", not found.at_risk, reason)
    certainty = f"The figures are exact counts for an attacker who knows {known}; one who knows"
    certainty += f" more can do more. {reason}"
    return Description(findings=[finding], rules=[rule], certainty=certainty, advice=[advice])


def _direct_identifiers(found: Assessment) -> Description:
    said, advice = "", ""
    if direct := found.screening.direct:
        said = f"Some columns identify people directly: {_reasons(direct)}."
        advice = (
            f"Remove {in_words(direct)}. Name a column under `withheld` if it won't be released, or"
            " under `keep` if only its name misleads."
        )
    detail = said or "No other column looks like a name, a contact or an official number."
    code, title = "table.direct_identifier", "Direct identifiers"
    finding = Finding(code, leak_if(direct), title, detail, advice, role="attack", summary=said)
    reason = f"Found in {in_words(direct)}." if direct else "None was found."
    rule = RuleResult.of("No direct identifiers", not direct, reason)
    return Description(findings=[finding], rules=[rule])


def _diversity(found: Assessment) -> Description:
    thresholds, n = found.plan.thresholds, found.tally.people
    (exposed, same), (failing, columns) = _flagged(found, "homogeneous"), _flagged(found, "fails_l")
    said = [
        f"For {some_of(failing, n)}, {columns} varies too little among those who look like them"
        f" (the threshold is {thresholds.diversity_rule})."
    ] * bool(failing > exposed or (failing and thresholds.diverse == 1))
    said += [
        f"For {some_of(exposed, n)}, all who look like them have the same {same}, so it is known"
        " without finding their record."
    ] * bool(exposed)
    advice = f"Let `leakaudit anonymize --l {max(2, thresholds.diverse):g}` merge uniform groups."
    finding = Finding(
        "table.diversity",
        leak_if(failing),
        "Classes that give away a sensitive value",
        " ".join(said) or f"Every class meets the threshold, {thresholds.diversity_rule}.",
        advice if said else "",
        "The attacker knows that a person is in the table, finds their class, and reads its"
        f" {in_words(found.request.sensitive)}.",
        {"homogeneous": counted(exposed, n)},
        role="attack",
        summary=" ".join(said),
        exposure=counted(failing / n, n, "rate"),
    )
    reason = f"{failing:,} people are in groups whose sensitive values vary too little."
    rule = RuleResult.of(thresholds.diversity_rule, not failing, reason)
    return Description(findings=[finding], rules=[rule])


def _closeness(found: Assessment) -> Description:
    t, n, largest = found.plan.thresholds.t, found.tally.people, found.tally.worst_of("t")
    failing, columns = _flagged(found, "fails_t")
    said = f"For {some_of(failing, n)}, {columns} among those who look like them is unlike the"
    said += f" whole table's (further than t = {t:g})."
    finding = Finding(
        "table.closeness",
        leak_if(failing),
        "Classes unlike the table",
        said if failing else f"Every class is within t = {t:g} of the table.",
        f"Let `leakaudit anonymize --t {t:g}` merge skewed groups." if failing else "",
        estimates={"t": counted(largest, n, "number")},
        role="attack",
        summary=said if failing else "",
        exposure=counted(failing / n, n, "rate"),
    )
    reason = f"The group least like the whole table is {largest:.3g} from it."
    rule = RuleResult.of(f"t at most {t:g}", not failing, reason)
    return Description(findings=[finding], rules=[rule])


def _flagged(found: Assessment, flag: str) -> tuple[int, str]:
    """Return how many people a flag is set for, and in which sensitive columns."""
    flagged = found.tally.flagged
    names = (found.domains[key].name for key in found.plan.sensitive if flagged[flag, key])
    return flagged[flag, ""], " or ".join(names)


def _reasons(columns: Mapping[str, Evidence]) -> str:
    return in_words(f"{name} {EVIDENCE[how].format(what)}" for name, (how, what) in columns.items())
