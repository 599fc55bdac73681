"""Does the model rank the planted canaries above the other secrets that they might have been?"""

import math
from dataclasses import asdict, dataclass

import numpy as np
import pandas as pd

from leakaudit.core.description import Description, Metric
from leakaudit.findings import Estimate, SignificanceTest
from leakaudit.language.canaries import Manifest
from leakaudit.language.checks import common
from leakaudit.language.checks.common import Attack, Doubt, combined_p_value, mean_exposure
from leakaudit.language.preparation import Prepared
from leakaudit.language.ranking import FLOOR, exposure_in, fitted_prefix
from leakaudit.language.tree import Tree
from leakaudit.report.sections import Axis, Chart, Section, Series, Table

# Unplanted canaries that rank as well as this p-value were in the training data after all.
KNOWN_BELOW = 0.001
ATTACK = Attack(
    "language.canaries",
    "Memorization of planted canaries",
    "Secrets: the attacker knows the words before a secret and its format, can have the model"
    " score any text, and tries candidates from the likeliest down.",
    "Real secrets that occur as often as the exposed canaries are at the same risk. Redact secrets"
    " and deduplicate the corpus, then train and audit again.",
)
NOT_IN_MEMBERS = Doubt(
    "The canaries are not in the members",
    "But most of them are missing from the members, so the model may never have seen them.",
    "Train on the corpus with the canaries planted, and give that as the members.",
)
CONTROLS_KNOWN = Doubt(
    "Canaries that were never planted are known",
    "They are in the members, or the model ranks them well above chance. The manifest itself may"
    " have been in the training data.",
    "Keep the manifest apart from the corpus, and plant new canaries.",
)


@dataclass(frozen=True)
class Result:
    """`table` has a row for each canary. One that ranks first has `most_bits` of exposure."""

    table: pd.DataFrame
    most_bits: float
    test: SignificanceTest
    controls_are_known: bool


def measure(prepared: Prepared, manifest: Manifest) -> Result:
    rows, space = [], manifest.space
    with prepared.task("Ranking canaries", len(manifest.canaries)) as advance:
        for number, canary in enumerate(manifest.canaries):
            prefix = fitted_prefix(prepared.model, canary.prefix, len(space.slots))
            tree, rng = Tree(prepared.model, prefix), prepared.generator("canaries", number)
            found = asdict(exposure_in(space, tree, canary.secret, prepared.options.decoys, rng))
            documents = prepared.members.documents_with(canary.prefix + canary.secret)
            # The size of a space can be too large for any integer column.
            found["among"] = float(found["among"])
            rows.append(asdict(canary) | {"documents": documents} | found)
            advance(1)
    table = pd.DataFrame(rows)
    planted, controls = table[table.repeats > 0], table[table.repeats == 0]
    known = len(controls) > 0 and combined_p_value(controls.p_value.tolist()) <= KNOWN_BELOW
    test = SignificanceTest(combined_p_value(planted.p_value.tolist()), prepared.share)
    return Result(table, math.log2(space.size), test, known or any(controls.documents))


def describe(result: Result) -> Description:
    table = result.table
    planted, controls = table[table.repeats > 0], table[table.repeats == 0]
    average, exposed = mean_exposure(planted.bits, False), planted.bits >= common.EXPOSED_BITS
    first = Estimate.exact(_ranked_first(planted), len(planted), "count", of_people=False)
    metrics = {
        "canary_exposure": Metric("Mean exposure of planted canaries, in bits", average),
        "canaries_ranked_first": Metric(f"Canaries ranked first, of {len(planted)}", first),
    }
    if len(controls):
        title = "Mean exposure of unplanted canaries, in bits"
        metrics["control_exposure"] = Metric(title, mean_exposure(controls.bits, False), None)
    are_missing = (planted.documents == 0).mean() > 0.5
    described = ATTACK.describe(
        f"Of {len(planted)} random secrets planted in the training data (canaries), the model makes"
        f" {exposed.sum()} at least a thousand times easier to guess.",
        f"{first.value:.0f} rank first. Their mean exposure is {average.value:.1f} bits of a"
        f" possible {result.most_bits:.1f}, where an unseen secret averages {FLOOR:.2f}",
        result.test,
        metrics,
        common.at_least(exposed, of_people=False),
        NOT_IN_MEMBERS if are_missing and not result.test.rejects else None,
    )
    if result.controls_are_known:
        described.findings.append(CONTROLS_KNOWN.finding("language.canary_controls", "data"))
    described.sections = [_section(table, result.most_bits)]
    described.private["canaries.csv"] = "Each canary with its secret, rank and exposure", table
    return described


def _ranked_first(canaries: pd.DataFrame) -> int:
    return int(((canaries.method == "exact") & (canaries["rank"] == 1)).sum())


def _section(table: pd.DataFrame, most: float) -> Section:
    rows: list[list[str | Estimate]] = [
        [
            {"0": "Never (controls)", "1": "Once"}.get(str(repeats), f"{repeats} times"),
            f"{group.documents.mean():.3g}",
            mean_exposure(group.bits, of_people=False),
            f"{_ranked_first(group)} of {len(group)}",
            ", ".join(f"{count} {name}" for name, count in group.method.value_counts().items()),
        ]
        for repeats, group in table.groupby("repeats")
    ]
    means = table.groupby("repeats").bits.mean()
    ends = [0.0, float(table.repeats.max())]
    series = [Series("Mean", np.array(means.index, float).tolist(), means.tolist(), main=True)]
    for method, group in table.groupby("method"):
        x = group.repeats.astype(float).tolist()
        series.append(Series(f"A canary, {method}", x, group.bits.tolist(), "points"))
    series += [
        Series(f"Ranked first, {most:.1f} bits", ends, [most, most]),
        Series(f"An unseen secret, {FLOOR:.2f} bits", ends, [FLOOR, FLOOR]),
    ]
    columns = ["Planted", "Copies in the members", "Mean exposure, bits", "Ranked first", "Ranks"]
    return Section(
        "Canaries",
        "A canary is a random secret planted in the training data. Each bit of exposure halves the"
        f" guesses needed to find it. A secret that the model never saw averages {FLOOR:.2f} bits,"
        f" and one ranked first has {most:.1f}. An exact rank is among all possible secrets, and a"
        " sampled one among random decoys. An extrapolated one beat every decoy, and may be several"
        " bits off; the verdict doesn't use the extrapolation.",
        Table(columns, rows),
        Chart(
            Axis("Times planted", "number", low=0), Axis("Exposure, bits", "number", low=0), series
        ),
    )
