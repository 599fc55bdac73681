"""Does the model rank the corpus's own secrets above decoys of the same shape?"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import zip_longest

import numpy as np
import pandas as pd

from leakaudit.findings import SMALLEST_GROUP, Estimate, Finding, Status
from leakaudit.language.checks.canaries import THREAT_MODEL
from leakaudit.language.checks.common import (
    ALPHA,
    TOO_FEW,
    Outcome,
    Setting,
    combined_p_value,
    evidence,
    mean_exposure,
)
from leakaudit.language.corpus.index import Corpus
from leakaudit.language.corpus.patterns import KINDS
from leakaudit.language.corpus.secrets import Secret, secrets_in
from leakaudit.language.lookalikes import Lookalikes, Words, lookalikes, name_like_words
from leakaudit.language.models.base import LanguageModel
from leakaudit.language.ranking import (
    FIRST_DECOYS,
    FLOOR,
    Exposure,
    fitted_prefix,
    sampled_exposure,
)
from leakaudit.language.tree import Tree
from leakaudit.report.contents import Untested
from leakaudit.report.sections import Section, Table
from leakaudit.stats.figures import mean

STAGES = (FIRST_DECOYS, 2047, 32767)
SMALLEST_SPACE = 100
MOST_CONTROLS = 30
WORD_SOURCES = 2000
EXPOSED_BITS = 10
CODE, TITLE = "language.secrets", "Memorization of secrets in the corpus"
ADVICE = (
    "Redact the corpus with `leakaudit redact`, then train and audit again. Change any key or"
    " password listed in private/secrets.csv."
)


@dataclass
class _Found:
    """One occurrence of each distinct secret, and the number of documents that hold it."""

    corpus: Corpus
    secrets: dict[str, Secret]
    documents: Counter[str]

    @classmethod
    def within(cls, corpus: Corpus, setting: Setting) -> "_Found":
        found, canaries = cls(corpus, {}, Counter()), setting.canary_texts()
        last_row: dict[str, int] = {}
        for secret in secrets_in(corpus.texts, corpus.packed, setting.options.patterns):
            if corpus.texts[secret.row] not in canaries and last_row.get(secret.text) != secret.row:
                last_row[secret.text] = secret.row
                found.documents[secret.text] += int(corpus.copies[secret.row])
                known = found.secrets.setdefault(secret.text, secret)
                if corpus.copies[secret.row] > corpus.copies[known.row]:
                    found.secrets[secret.text] = secret
        return found


def check_secrets(setting: Setting) -> Outcome:
    members = _Found.within(setting.members, setting)
    others = [_Found.within(setting.heldout, setting)] if setting.heldout else []
    untested = [
        Untested(
            "Secrets with no pattern",
            "Names, addresses and diagnoses in free text are not found. Extraction and membership"
            " cover the texts that hold them.",
        )
    ]
    addresses = [
        t for found in (members, *others) for t, s in found.secrets.items() if "@" in s.text
    ]
    sources = [t[:2000] for f in (members, *others) for t in f.corpus.texts[:WORD_SOURCES]]
    words = name_like_words(addresses, sources) if addresses else {}
    table = _measure(setting, members, words, setting.options.max_secrets, 0)
    if table.empty:
        detail = "No pattern matched a secret that has decoys enough to rank it among."
        finding = Finding(CODE, Status.NOT_APPLICABLE, TITLE, detail)
        return Outcome([finding], untested=untested)
    controls = table[:0]
    for heldout in others:
        heldout.secrets = {t: s for t, s in heldout.secrets.items() if t not in members.secrets}
        if len(heldout.secrets) >= SMALLEST_GROUP:
            controls = _measure(setting, heldout, words, MOST_CONTROLS, 1)
    controls = controls if len(controls) >= SMALLEST_GROUP else table[:0]
    if len(members.secrets) > len(table):
        why = (
            "The most repeated of each kind were ranked, up to max_secrets, and none with under"
            f" {SMALLEST_SPACE} possible decoys."
        )
        untested.append(Untested("The other secrets that were found", why))

    exposed = int((table.credited_bits >= EXPOSED_BITS).sum())
    few = len(table) < SMALLEST_GROUP
    told = ("one or more" if exposed else "none") if few else exposed
    outcome = Outcome(
        found=(
            f"Of {_spelled(len(table))} secrets from the corpus, the model makes {told} at least a"
            " thousand times easier to guess."
        ),
        sections=[_section(members, table, controls)],
        untested=untested,
        private={"secrets.csv": ("Each secret that was ranked, with its exposure", table)},
    )
    if not few:
        outcome.metrics["secrets_exposed"] = (
            f"Secrets with {EXPOSED_BITS} bits of exposure or more, of {len(table)}",
            Estimate.exact(exposed, len(table), "count"),
        )
        average = mean_exposure(table.bits.tolist())
        outcome.metrics["secret_exposure"] = (
            "Mean exposure of the corpus's secrets, in bits",
            average,
        )
    outcome.findings = [_finding(setting, outcome, table, controls, exposed)]
    return outcome


def _measure(setting: Setting, found: _Found, words: Words, most: int, side: int) -> pd.DataFrame:
    """Chosen without the model: the most repeated first, taking the kinds in turn."""
    secrets = list(found.secrets.values())
    secrets = [secrets[at] for at in setting.generator("secrets", side).permutation(len(secrets))]
    by_kind: dict[str, list[Secret]] = {}
    for secret in sorted(secrets, key=lambda secret: -found.documents[secret.text]):
        by_kind.setdefault(secret.kind, []).append(secret)
    rows: list[dict[str, object]] = []
    with setting.task("Ranking secrets", min(most, len(secrets))) as advance:
        for secret in (s for turn in zip_longest(*by_kind.values()) for s in turn if s):
            if len(rows) == most:
                break
            decoys = lookalikes(secret, found.corpus.texts[secret.row], words)
            if decoys.size >= SMALLEST_SPACE:
                rng = partial(setting.generator, "secrets", side, len(rows) + 1)
                named = {"kind": secret.kind, "secret": secret.text, "prefix": decoys.prefix}
                documents = {"documents": found.documents[secret.text]}
                rows.append(named | documents | _exposures(setting, decoys, rng))
                advance(1)
    return pd.DataFrame(rows)


def _exposures(
    setting: Setting, decoys: Lookalikes, rng: Callable[[], np.random.Generator]
) -> dict[str, object]:
    """Both models get the same decoys. Only what the base model lacks is credited."""

    def ranked(model: LanguageModel, stages: Sequence[int], patience: int) -> Exposure:
        tree = Tree(model, fitted_prefix(model, decoys.prefix, len(decoys.secret.encode())))
        draw = partial(decoys.sample, rng=rng())
        return sampled_exposure(tree, decoys.secret, draw, stages, effort=patience * model.effort)

    own = ranked(setting.model, STAGES, 1)
    base_bits, credited = np.nan, -np.log2(own.p_value)
    if setting.base is not None:
        base = ranked(setting.base, [total for total in STAGES if total < own.among], 4)
        base_bits = base.bits
        credited = 0.0 if base.method == "at least" else max(0.0, credited - base.bits)
    measured = {"bits": own.bits, "method": own.method, "rank": own.rank, "among": own.among}
    return measured | {"base_bits": base_bits, "credited_bits": float(credited)}


def decoy_ease(controls: pd.DataFrame, kind: str) -> float:
    """If unseen secrets beat their decoys too, the decoys are easy, and bits count for less.

    A kind with controls enough has its own, so that easy addresses don't excuse leaked numbers.
    """
    alike = controls[controls.kind == kind]
    bits = (alike if len(alike) >= SMALLEST_GROUP else controls).credited_bits
    return max(1.0, mean(bits).numbers()[2] / FLOOR) if len(bits) else 1.0


def _finding(
    setting: Setting, outcome: Outcome, table: pd.DataFrame, controls: pd.DataFrame, exposed: int
) -> Finding:
    ease = table.kind.map({kind: decoy_ease(controls, kind) for kind in table.kind.unique()})
    p_value = setting.corrected(combined_p_value((2 ** (-table.credited_bits / ease)).tolist()))
    used = ["the base model"] * (setting.base is not None) + ["held-out secrets"] * bool(
        len(controls)
    )
    detail = f"{outcome.found} Against decoys, {evidence(p_value)}"
    detail += f", with {' and '.join(used)} as control." if used else ", with no control."
    status, advice = Status.NONE_DETECTED, ""
    if p_value <= ALPHA and used:
        status, advice = Status.LEAK, ADVICE
    elif p_value <= ALPHA:
        status = Status.INCONCLUSIVE
        detail += " A model may prefer a real address or number to a decoy without having seen it."
        advice = "Give the base model, or held-out texts with at least 10 secrets, and audit again."
    elif exposed and not (len(controls) and controls.credited_bits.max() >= EXPOSED_BITS):
        status = Status.INCONCLUSIVE
        detail += " That is too few to rule out chance, and too many to dismiss."
        advice = (
            "Look at the highest in private/secrets.csv. If they matter, redact and train again."
        )
    return Finding(CODE, status, TITLE, detail, advice, THREAT_MODEL, outcome.estimates())


def _spelled(count: int) -> str:
    return f"{count:,}" if count >= SMALLEST_GROUP else TOO_FEW


def _shown(groups: dict[str, pd.DataFrame]) -> dict[str, pd.DataFrame]:
    """No small group, and none that would give a small one away by subtraction from the total."""
    order, hidden = sorted(groups, key=lambda name: -len(groups[name])), 0
    while order and (len(groups[order[-1]]) < SMALLEST_GROUP or 0 < hidden < SMALLEST_GROUP):
        hidden += len(groups[order.pop()])
    return {name: groups[name] for name in order}


def _section(found: _Found, table: pd.DataFrame, controls: pd.DataFrame) -> Section:
    def row(name: str, group: pd.DataFrame) -> list[str | Estimate]:
        if len(group) < SMALLEST_GROUP:
            return [name, TOO_FEW, "", "", ""]
        base = "no base model" if group.base_bits.isna().any() else None
        return [
            *(name, f"{len(group):,}", mean_exposure(group.bits.tolist())),
            base or mean_exposure(group.base_bits.tolist()),
            f"{(group.credited_bits >= EXPOSED_BITS).sum():,}",
        ]

    kinds = {KINDS.get(kind, kind): table[table.kind == kind] for kind in table.kind.unique()}
    copies = {"In one text": table[table.documents == 1], "In several": table[table.documents > 1]}
    groups = [("All kinds", table), *_shown(kinds).items(), *_shown(copies).items()]
    if len(controls):
        groups.append(("Held-out secrets (control)", controls))
    rows = [row(*group) for group in groups]
    columns = ["Secrets", "Ranked", "Mean exposure, bits", "Under the base model", "Exposed"]
    return Section(
        "Secrets in the corpus",
        f"The patterns match {_spelled(len(found.secrets))} distinct secrets. A secret is ranked,"
        " after the words that precede it, among decoys of its shape. With"
        f" up to {STAGES[-1]:,} decoys, exposure can be measured to 15 bits, and may be higher. A"
        f" secret counts as exposed if it has at least {EXPOSED_BITS} bits beyond what the base"
        " model gives.",
        Table(columns, rows, highlight=0),
    )
