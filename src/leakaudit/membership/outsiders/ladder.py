"""The report's comparison of attackers, from the one who knows least to the one who knows most."""

from collections.abc import Mapping

from leakaudit.findings import Estimate
from leakaudit.report.contents import AttackResult
from leakaudit.report.sections import Section, Table
from leakaudit.stats.decisions import TITLES
from leakaudit.stats.figures import tpr_name


def ladder(
    attacks: Mapping[str, AttackResult],
    notes: Mapping[str, str],
    strongest: str | None,
    titles: Mapping[str, str],
) -> list[Section]:
    """`notes` say what each outsider had. `strongest` is the best attack on the pool."""
    knows = {**notes, "loss": "Queries, and the suspect's label."}
    if strongest:
        knows[strongest] = (
            "The training method, and a pool of records that includes the training data."
        )
    attackers = {name: attack for name, attack in attacks.items() if name in knows}
    deciding = [attack for attack in attackers.values() if "precision" in attack.metrics]
    if not deciding:
        return []
    shown = [tpr_name(0.01), tpr_name(0.001), "auc"]
    rows: list[list[str | Estimate]] = [
        [attack.title, knows[name], *(attack.metrics[metric] for metric in shown)]
        for name, attack in attackers.items()
    ]
    return [
        Section(
            "What could an outsider find out?",
            "The attackers, from the one who knows least to the one who knows most. The outsiders'"
            " shadows never trained on an audited record. An outsider who fails says little of"
            " one who knows more.",
            Table(["Attacker", "Has", *(titles[metric] for metric in shown)], rows),
        ),
        Section(
            "The outsiders' own decisions",
            "Each also picks its own threshold, and calls every record a member or not. Precision"
            " is the share of its accusations that are right, among these records, and recall the"
            " share of members found. The averages are over members and non-members, as ML-Leaks"
            " reports them; guessing gives 50%.",
            Table(
                ["Attacker", *TITLES.values()],
                [[attack.title, *(attack.metrics[name] for name in TITLES)] for attack in deciding],
            ),
        ),
    ]
