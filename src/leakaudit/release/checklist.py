"""What a referee expects a report on membership to state, and whether this one does."""

from collections.abc import Callable, Mapping

from leakaudit.findings import Estimate, Status
from leakaudit.report import numbers
from leakaudit.report.contents import Contents
from leakaudit.report.sections import Section, Table

# How much of an item is stated, from 0 to 1, and how.
Answer = tuple[float, str]


def _threat_model(report: Contents) -> Answer:
    access = report.provenance.get("access")
    return any(f.threat_model for f in report.findings), f"{access} access" if access else "stated"


def _strong_attacks(report: Contents) -> Answer:
    calibrated = {"lira", "rmia", "learned", "label_only", "reference"} & set(report.attacks)
    has_shadows = report.provenance.get("shadows", {}).get("count", 1)
    if calibrated and has_shadows:
        return True, f"{len(report.attacks)} attacks, the strongest calibrated per record"
    return False, "no attack was calibrated by other models"


def _rates(report: Contents) -> dict[float, Estimate]:
    metrics = report.attacks[report.headline or ""].metrics.items()
    return {float(k[4:]): e for k, e in metrics if k.startswith("tpr@") and e.value is not None}


def _low_fpr(report: Contents) -> Answer:
    lowest = min(_rates(report), default=1.0)
    return lowest <= 0.01, f"resolved down to {numbers.percent(lowest)} FPR"


def _floor(report: Contents) -> Answer:
    rates = list(_rates(report).values())
    if not rates:
        return False, "too few records"
    return all(rate.floor for rate in rates), f"on {rates[0].n:,} records"


def _who(report: Contents) -> Answer:
    found = {item.code: item.status != Status.NOT_APPLICABLE for item in report.findings}
    ranked, grouped = (found.get(f"membership.{code}") for code in ("record_risk", "subgroups"))
    records = "records ranked" if ranked else "records not reliably ranked"
    return (
        bool(ranked) + bool(grouped)
    ) / 2, f"{records}; {'' if grouped else 'no '}subgroups compared"


def _no_proof(report: Contents) -> Answer:
    return bool(report.untested), "it lists what was not tested"


ITEMS: dict[str, Callable[[Contents], Answer]] = {
    "The threat model": _threat_model,
    "The strongest attacks": _strong_attacks,
    "TPR at low FPRs, and a log-log ROC": _low_fpr,
    "Noise floors and sample sizes": _floor,
    "Risk per record and subgroup": _who,
    "A failed attack is no proof": _no_proof,
}


def of(reports: Mapping[str, Contents]) -> Section:
    attacked = {
        name: report for name, report in reports.items() if report.headline in report.attacks
    }
    rows: list[list[str | Estimate]] = []
    for item, check in ITEMS.items():
        answers = {name: check(report) for name, report in attacked.items()}
        met = [is_met for is_met, _ in answers.values()]
        state = "no" if not any(met) else "yes" if min(met) == 1 else "partly"
        how = "; ".join(f"{name}: {words}" for name, (_, words) in answers.items())
        rows.append(
            [item, state if met else "does not apply", how or "No audit attacked membership."]
        )
    text = "What a report on membership should state, and whether this one does."
    return Section("Reporting checklist", text, Table(["Item", "Stated", "How"], rows))
