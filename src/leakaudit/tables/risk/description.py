"""Describes a table's measured risk."""

from leakaudit.core.description import Description, Metric
from leakaudit.findings import Estimate, Finding, Status
from leakaudit.report import numbers
from leakaudit.report.contents import Untested
from leakaudit.tables.coding import Domain
from leakaudit.tables.controls import informative_columns, reading_notes
from leakaudit.tables.describing import LIBRARIES, file_digests, in_words
from leakaudit.tables.risk import figures, findings
from leakaudit.tables.risk.assessment import Assessment


def describe(found: Assessment, quasi: list[Domain], read: list[Domain]) -> Description:
    """The controls look at the input's `quasi` columns, and at all that were `read`."""
    request = found.request
    known = [found.domains[key] for key in found.plan.quasi]
    described = Description(
        metrics=figures.metrics(found),
        sections=list(figures.sections(found)),
        untested=_untested(found),
        digests=file_digests(table=found.source.path),
        libraries=LIBRARIES,
        provenance={
            "rows": found.rows,
            "quasi_identifiers": ", ".join(f"{one.name} ({one.kind})" for one in known),
            "sensitive": ", ".join(request.sensitive) or "none",
            "person": request.person or "each row",
            "withheld": ", ".join(request.withheld) or "none",
            "threshold": f"{request.thresholds}, for a {request.attacker}",
            "counted_in": found.source.engine,
        },
    )
    described += findings.attacks(found)
    described.findings += [informative_columns("table", quasi), *findings.controls(found)]
    described.findings += reading_notes("table", read, quasi)
    if (rows := figures.by_row(found)) is not None:
        described.private["risk.csv"] = "Each row's class size, and the checks that it fails", rows
    return described


def describe_population(estimates: dict[str, Estimate], population: float) -> Description:
    fitted = {name: one for name, one in estimates.items() if one.value is not None}
    shares = (f"{numbers.value(one)} by {name.title()}'s estimator" for name, one in fitted.items())
    detail = (
        f"Of a population of {population:,.0f}, the share who are unique is about"
        f" {in_words(shares)}. That assumes a simple random sample, and the intervals leave out"
        " the models' own error. "
    ) * bool(fitted)
    if failed := in_words(name.title() for name in estimates if name not in fitted):
        detail += f"The estimate by {failed} failed, which does not mean that the risk is zero."
    finding = Finding(
        "table.population_uniqueness",
        Status.NOTED if fitted else Status.NOT_APPLICABLE,
        "Uniqueness in the population",
        detail.strip(),
        "This is context: it does not change the verdict. For that, give a population table.",
        estimates=estimates,
        role="note",
    )
    title = "Share unique in the population ({})".format
    metrics = {f"population_uniques_{k}": Metric(title(k.title()), v) for k, v in estimates.items()}
    return Description(findings=[finding], metrics=metrics)


def _untested(found: Assessment) -> list[Untested]:
    request = found.request
    assumed = in_words(request.keep + found.screening.plain, 30)
    gaps = {
        "Other knowledge": f"An attacker is assumed not to know {assumed}. " * bool(assumed)
        + "Another release about the same people can also narrow the classes.",
        "Identifiers that follow no pattern": "Columns are judged by their names, in English, and"
        f" by {len(found.source.sample):,} rows. Names inside text are not looked for.",
    }
    if not request.sensitive:
        gaps["What a class gives away"] = "No sensitive column was named."
    if len(request.sensitive) > 1:
        gaps["One sensitive column from another"] = "Each is measured alone."
    if not request.person:
        gaps["People with several rows"] = "Each row is taken to be one person."
    if request.population is None:
        why = "There was no population table, so journalist and marketer risk are upper limits."
        gaps["Class sizes in the population"] = why
    return [Untested(what, why) for what, why in gaps.items()]
