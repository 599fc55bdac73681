"""Does the model rank the corpus's own secrets above decoys of the same shape?"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import zip_longest

import numpy as np
import pandas as pd

from leakaudit.core.description import Description, Metric
from leakaudit.findings import SMALLEST_GROUP, Estimate, SignificanceTest
from leakaudit.language.checks import canaries, common
from leakaudit.language.checks.common import EXPOSED_BITS, Doubt, mean_exposure
from leakaudit.language.corpus.index import Corpus
from leakaudit.language.corpus.patterns import KINDS
from leakaudit.language.corpus.secrets import Secret, secrets_in
from leakaudit.language.decoys import Decoys, Words, decoys_for, name_like_words
from leakaudit.language.preparation import Prepared
from leakaudit.language.ranking import FLOOR, Exposure, fitted_prefix, sampled_exposure
from leakaudit.language.tree import Tree
from leakaudit.models.language.base import LanguageModel
from leakaudit.report.contents import Untested
from leakaudit.report.sections import Section, Table
from leakaudit.stats.figures import mean

# Decoys are added up to each of these totals, while few of them outrank the secret.
STAGES = (127, 2047, 32767)
FEWEST_DECOYS, FEWEST_CONTROLS, MOST_CONTROLS = 100, 10, 30
ATTACK = replace(
    canaries.ATTACK,
    code="language.secrets",
    title="Memorization of secrets in the corpus",
    advice="Redact the corpus with `leakaudit redact`, then train and audit again. Change any key"
    " or password listed in private/secrets.csv.",
)
NONE_RANKED = Doubt(
    "The corpus's secrets could not be tested",
    f"Patterns match some, but none has the {FEWEST_DECOYS} possible decoys that ranking takes.",
    "Redact the secrets and train again, or give patterns that match more of each.",
)
NO_CONTROL = Doubt(
    "The corpus's secrets rank high, with no control",
    "A model may prefer a real address or number to a decoy without having seen it.",
    "Give the base model, or held-out texts with at least 10 secrets, and audit again.",
)
FEW_EXPOSED = Doubt(
    "A few of the corpus's secrets rank high",
    "That is too few to rule out chance, and too many to dismiss.",
    "Look at the highest in private/secrets.csv. If they matter, redact and train again.",
)


@dataclass(frozen=True)
class Result:
    """`table` has the `matched` secrets that were ranked, and `controls` any held-out ones."""

    matched: int
    table: pd.DataFrame
    controls: pd.DataFrame
    test: SignificanceTest | None


@dataclass(frozen=True)
class _Occurrence:
    """One place where a secret occurs, and the number of documents that hold that secret."""

    secret: Secret
    text: str
    documents: int


def measure(prepared: Prepared) -> Result:
    corpora = list(filter(None, (prepared.members, prepared.heldout)))
    own = _occurrences(prepared.members, prepared)
    others = _occurrences(prepared.heldout, prepared) if prepared.heldout else {}
    addresses = [text for text in (*own, *others) if "@" in text]
    sources = (text[:2000] for corpus in corpora for text in corpus.texts[:2000])
    words = name_like_words(addresses, sources) if addresses else {}
    table = _ranked(prepared, list(own.values()), words, prepared.options.max_secrets, 0)
    if table.empty:
        return Result(len(own), table, table, None)
    unseen, controls = [one for text, one in others.items() if text not in own], table[:0]
    if len(unseen) >= FEWEST_CONTROLS:
        controls = _ranked(prepared, unseen, words, MOST_CONTROLS, 1)
    controls = controls if len(controls) >= FEWEST_CONTROLS else table[:0]
    ease = table.kind.map({kind: decoy_ease(controls, kind) for kind in table.kind.unique()})
    p_value = common.combined_p_value((2 ** (-table.credited_bits / ease)).tolist())
    return Result(len(own), table, controls, SignificanceTest(p_value, prepared.share))


def _occurrences(corpus: Corpus, prepared: Prepared) -> dict[str, _Occurrence]:
    """Find each distinct secret outside the canaries, in the most repeated text that holds it."""
    holders: dict[str, dict[int, Secret]] = {}
    for secret in secrets_in(corpus.texts, corpus.packed, prepared.options.patterns):
        if corpus.texts[secret.row] not in prepared.canary_texts:
            holders.setdefault(secret.text, {}).setdefault(secret.row, secret)
    return {
        text: _Occurrence(by_row[row], corpus.texts[row], int(corpus.copies[list(by_row)].sum()))
        for text, by_row in holders.items()
        for row in [max(by_row, key=corpus.copies.item)]
    }


def _ranked(
    prepared: Prepared, found: list[_Occurrence], words: Words, most: int, stream: int
) -> pd.DataFrame:
    """Rank secrets chosen without the model: the most repeated first, taking the kinds in turn."""
    found = [found[at] for at in prepared.generator("secrets", stream).permutation(len(found))]
    by_kind: dict[str, list[_Occurrence]] = {}
    for one in sorted(found, key=lambda one: -one.documents):
        by_kind.setdefault(one.secret.kind, []).append(one)
    rows: list[dict[str, object]] = []
    with prepared.task("Ranking secrets", min(most, len(found))) as advance:
        for one in (one for turn in zip_longest(*by_kind.values()) for one in turn if one):
            if len(rows) == most:
                break
            decoys = decoys_for(one.secret, one.text, words)
            if decoys.space.size >= FEWEST_DECOYS:
                rng = partial(prepared.generator, "secrets", stream, len(rows) + 1)
                row = {"kind": one.secret.kind, "secret": one.secret.text, "prefix": decoys.prefix}
                rows.append(row | {"documents": one.documents} | _exposures(prepared, decoys, rng))
                advance(1)
    return pd.DataFrame(rows)


def _exposures(
    prepared: Prepared, decoys: Decoys, rng: Callable[[], np.random.Generator]
) -> dict[str, object]:
    """Both models get the same decoys. Only what the base model lacks is credited."""

    def ranked(model: LanguageModel, stages: Sequence[int], patience: int) -> Exposure:
        tree = Tree(model, fitted_prefix(model, decoys.prefix, len(decoys.secret.encode())))
        draw = partial(decoys.space.sample, rng=rng())
        return sampled_exposure(tree, decoys.secret, draw, stages, effort=patience * model.effort)

    own = ranked(prepared.model, STAGES, 1)
    base_bits, credited = np.nan, -np.log2(own.p_value)
    if prepared.base is not None:
        base = ranked(prepared.base, [total for total in STAGES if total < own.among], 4)
        base_bits = base.bits
        credited = 0.0 if base.method == "at least" else max(0.0, credited - base.bits)
    measured = {"bits": own.bits, "method": own.method, "rank": own.rank, "among": own.among}
    return measured | {"base_bits": base_bits, "credited_bits": float(credited)}


def decoy_ease(controls: pd.DataFrame, kind: str) -> float:
    """If unseen secrets beat their decoys too, the decoys are easy, and bits count for less.

    A kind with controls enough has its own, so that easy addresses don't excuse leaked numbers.
    """
    alike = controls[controls.kind == kind]
    bits = (alike if len(alike) >= FEWEST_CONTROLS else controls).credited_bits
    return max(1.0, mean(bits).numbers()[2] / FLOOR) if len(bits) else 1.0


def describe(result: Result) -> Description:
    why = "Names, addresses and diagnoses in free text are not found. Other checks cover the texts."
    described = Description(untested=[Untested("Secrets with no pattern", why)])
    if result.test:
        described += _of_ranked(result, result.test)
    elif result.matched:
        described.findings.append(NONE_RANKED.finding(ATTACK.code, "power"))
    else:
        described += ATTACK.not_applicable("No pattern matched anything in the corpus.")
    if result.matched > len(result.table):
        why = f"Up to max_secrets were ranked, and none with under {FEWEST_DECOYS} possible decoys."
        described.untested.append(Untested("The other secrets that were found", why))
    return described


def _of_ranked(result: Result, test: SignificanceTest) -> Description:
    table, controls, doubt = result.table, result.controls, None
    exposed, has_base = table.credited_bits >= EXPOSED_BITS, table.base_bits.notna().any()
    used = ["decoys"] + ["the base model"] * bool(has_base)
    used += ["held-out secrets"] * (len(controls) > 0)
    if test.rejects and len(used) == 1:
        doubt = NO_CONTROL
    elif not test.rejects and exposed.any() and not (controls.credited_bits >= EXPOSED_BITS).any():
        doubt = FEW_EXPOSED
    count = exposed.sum() if len(table) >= SMALLEST_GROUP else "some" if exposed.any() else "none"
    _, average, _, exposed_count = _figures(table)
    title = f"Secrets with {EXPOSED_BITS} bits of exposure or more, of {_spelled(len(table))}"
    described = ATTACK.describe(
        f"Of {_spelled(len(table))} addresses, numbers and keys from the corpus, the model makes"
        f" {count} at least a thousand times easier to guess.",
        f"They were compared with {' and '.join(used)}",
        test,
        {
            "secrets_exposed": Metric(title, exposed_count),
            "secret_exposure": Metric("Mean exposure of the corpus's secrets, in bits", average),
        },
        common.at_least(exposed),
        doubt,
    )
    described.sections = [_section(result)]
    described.private["secrets.csv"] = "Each secret that was ranked, with its exposure", table
    return described


def _spelled(count: int) -> str:
    return f"{count:,}" if count >= SMALLEST_GROUP else f"under {SMALLEST_GROUP}"


def _figures(group: pd.DataFrame) -> tuple[str, Estimate, str | Estimate, Estimate]:
    base = "no base model" if group.base_bits.isna().any() else mean_exposure(group.base_bits)
    exposed = Estimate.exact((group.credited_bits >= EXPOSED_BITS).sum(), len(group), "count")
    return _spelled(len(group)), mean_exposure(group.bits), base, exposed


def _shown(groups: dict[str, pd.DataFrame]) -> dict[str, pd.DataFrame]:
    """Drop small groups, and any that would give one away by subtraction from the total."""
    order, hidden = sorted(groups, key=lambda name: -len(groups[name])), 0
    while order and (len(groups[order[-1]]) < SMALLEST_GROUP or 0 < hidden < SMALLEST_GROUP):
        hidden += len(groups[order.pop()])
    return {name: groups[name] for name in order}


def _section(result: Result) -> Section:
    table = result.table
    kinds = {KINDS.get(kind, kind): table[table.kind == kind] for kind in table.kind.unique()}
    copies = {"In one text": table[table.documents == 1], "In several": table[table.documents > 1]}
    groups = {"All kinds": table} | _shown(kinds) | _shown(copies)
    groups |= _shown({"Held-out secrets (control)": result.controls})
    columns = ["Secrets", "Ranked", "Mean exposure, bits", "Under the base model", "Exposed"]
    return Section(
        "Secrets in the corpus",
        f"The patterns match {_spelled(result.matched)} distinct secrets. A secret is ranked, after"
        f" the words that precede it, among decoys of its shape. With up to {STAGES[-1]:,} decoys,"
        " exposure can be measured to 15 bits, and may be higher. A secret counts as exposed if it"
        f" has at least {EXPOSED_BITS} bits beyond what the base model gives.",
        Table(columns, [[name, *_figures(group)] for name, group in groups.items()], highlight=0),
    )
