"""An attribute audit's result, in words for someone who is no specialist."""

from collections.abc import Iterator

from leakaudit.attribute.checks import control_findings, evidence
from leakaudit.attribute.measurement import AttributeResult
from leakaudit.attribute.secret import Secret
from leakaudit.core.description import Description, Metric
from leakaudit.core.pool import Pool
from leakaudit.findings import Estimate, Finding, Status, leak_if
from leakaudit.report import numbers
from leakaudit.report.contents import Untested
from leakaudit.report.numbers import in_100, with_interval
from leakaudit.report.sections import Section, Table

GUESSES = {
    "fredrikson": "Fredrikson's attack",
    "likelihood": "The maximum-likelihood attack",
    "learned": "The learned attack",
    "score": "Inversion of a known score",
    "reference": "Control: Fredrikson's attack on a model that never saw the person",
    "no_model": "Control: from the other columns and the label, without a model",
    "marginal": "Control: the commonest value",
}
ON_NONMEMBERS = {
    "reference": "Right by a reference model",
    "no_model": "Right without any model",
    "marginal": "Right by the commonest value",
    "score": "Right from a known score",
}
ABOUT_TABLE = (
    "What works as well on non-members is inference about the population. Only the gap comes from"
    " having been in the training data. The controls should have none."
)
ANYONE = "This holds for anyone, in the training data or not."
NARROW_TOLERANCE = Finding(
    "attribute.tolerance",
    Status.INCONCLUSIVE,
    "The tolerance is too narrow",
    "For most people, none of the values that were tried is near enough to count as right.",
    "Give a wider tolerance, or leave it out.",
    checks="attacker",
)


def describe(result: AttributeResult, secret: Secret, pool: Pool) -> Description:
    gaps, rates = result.gaps, result.rates
    described = _member_gap(result, secret)
    described.findings += _notes(result, secret)
    described.findings += control_findings(
        "attribute",
        gaps,
        "the member gap",
        "answers altered as if the model had memorized half of the members",
        "Give more records. For a number, choose a tolerance that some guesses meet and some miss."
        " If the model gives away everyone's value, leave the column out.",
    )
    if secret.hits.any(axis=0)[secret.known].mean() < 0.5:
        described.findings.append(NARROW_TOLERANCE)
    for name, title in ON_NONMEMBERS.items():
        if name in rates:
            described.metrics[name] = Metric(
                title, rates[name][1], "higher" if name == "score" else None
            )
    rows: list[list[str | Estimate]] = [[GUESSES[n], *rates[n]] for n in GUESSES if n in rates]
    table = Table(["Guess", "Right on members", "Right on non-members", "Member gap"], rows)
    described.sections = [Section("The attacks and their controls", ABOUT_TABLE, table)]
    applies = {
        Untested("Other columns", f"Only {secret.name} was treated as secret."): True,
        Untested("Records without the secret", "It can't be inferred."): not secret.known.all(),
        Untested("A reference model", "It needs a way to train one."): "reference" not in rates,
        Untested("Membership", "This audit asks only about one column."): True,
        Untested("The model's file", "These attacks only query the model."): True,
    }
    described.untested = [item for item, applied in applies.items() if applied]
    described.provenance = {"secret": secret.name, "headline_attack": gaps.whole.attack}
    columns: dict[str, object] = {}
    for name, guess in result.guesses.items():
        columns |= {name: secret.as_text(guess), f"{name}_right": secret.is_right(guess)}
    guesses = pool.by_input_row(columns)
    guesses.insert(0, "id", pool.notes.ids.array)
    described.private = {"guesses.csv": ("Each attack's guess of each record's secret", guesses)}
    return described


def _member_gap(result: AttributeResult, secret: Secret) -> Description:
    gaps, whole, worst = result.gaps, result.gaps.whole, result.gaps.worst
    members, others, gap = result.rates[whole.attack]
    metrics = {
        "member_gap": Metric("Member gap", gap),
        "members": Metric("Right on members", members),
        "nonmembers": Metric("Right on non-members", others, None),
    }
    detail = (
        f"{GUESSES[whole.attack]} gets {secret.goal} right for {numbers.value(members)} of members"
        f" and {numbers.value(others)} of non-members, a gap of {with_interval(gap)}."
    )
    if worst:
        metrics["worst_group_gap"] = Metric("Member gap in the most exposed group", worst.estimate)
        detail += (
            f" The clearest gap in a group is {with_interval(worst.estimate)}, among {worst.group}."
        )
    summary = ""
    if leak := gaps.leak:
        summary = (
            f"Being in the training data makes a person's {secret.name} easier to guess: it is"
            f" guessed right for an extra {in_100(leak.estimate.numbers()[0])}"
        )
        overall = f" among {leak.group}, and {in_100(max(0, gap.numbers()[0]))} overall"
        summary += "." if leak is whole else f"{overall}."
    finding = Finding(
        "attribute.member_gap",
        leak_if(leak),
        "What training gives away",
        f"{detail} {evidence(gaps)}",
        "Make the model fit individuals less closely, train it with differential privacy, or"
        " leave the column out. Then audit again." * bool(leak),
        f"The attacker can query the model, and knows a person's label and every column but"
        f" {secret.name}. They know how common each of its values is, and for the learned attack,"
        " other people's.",
        {name: metric.estimate for name, metric in metrics.items()},
        role="attack",
        summary=summary,
        test=gaps.test,
        exposure=(leak or whole).estimate,
    )
    return Description(findings=[finding], metrics=metrics, certainty=detail)


def _notes(result: AttributeResult, secret: Secret) -> Iterator[Finding]:
    """Describe the exposures that owe nothing to having been in the training data."""
    rates = {name: with_interval(others) for name, (_, others, _) in result.rates.items()}

    def note(code: str, guess: str, titles: tuple[str, str], detail: str, advice: str) -> Finding:
        found = result.gains[guess].numbers()[1] > 0
        return Finding(
            f"attribute.{code}",
            Status.NOTED if found else Status.NONE_DETECTED,
            titles[not found],
            f"{detail} gets {secret.goal} right for {rates[guess]} of the non-members. The"
            f" commonest value is right for {rates['marginal']}.",
            advice * found,
            estimates={"gain": result.gains[guess]},
            role="note",
            summary=f"{titles[0]}. {ANYONE}" * found,
        )

    yield note(
        "population",
        "fredrikson",
        (f"The model helps to guess a person's {secret.name}", "No population inference was found"),
        "Whoever can query the model, and knows the label and the other columns,",
        "This is what the model rightly learned, so no training defense removes it. Decide whether"
        " that inference is acceptable, and limit who can query the model.",
    )
    yield note(
        "published_score",
        "score",
        (f"A person's score helps to reveal their {secret.name}", "No score could be inverted"),
        "Whoever sees the score and the other columns",
        "Treat each score as being as sensitive as its inputs, or publish only a coarse band."
        " Differential privacy in training doesn't help here.",
    )
