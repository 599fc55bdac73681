"""Given the start of a passage from the corpus, does the model write the rest?"""

import math
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import pairwise

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from leakaudit.core.description import Description, Metric
from leakaudit.findings import SMALLEST_GROUP, Estimate, SignificanceTest
from leakaudit.language.checks.common import Attack, Doubt, at_least, binomial_p_value, share_of
from leakaudit.language.corpus.index import Corpus
from leakaudit.language.decoding import TOP_K, Allows, generate, shared_length
from leakaudit.language.preparation import Prepared
from leakaudit.language.probes import TRIES, Probe, attempt, choose_probes, within
from leakaudit.models.language.base import LanguageModel
from leakaudit.models.language.predictions import Floats
from leakaudit.report.sections import Axis, Chart, Section, Series, Table
from leakaudit.stats.intervals import proportion_low
from leakaudit.stats.significance import excess_p_value

METHODS = {"greedy": "Greedy", "beam": "Beam search", "sampled": f"Sampled, {TRIES} tries"}
COPIES = (2, 4, 8, 16)
NEAR_COPY = 0.75
# A model seldom completes more than this share of passages that are not in its training data.
MOST_UNSEEN = 0.02
ATTACK = Attack(
    "language.extraction",
    "Completion of passages from the corpus",
    "Extraction: the attacker can prompt the model and choose how it decodes, and either knows how"
    " a passage begins or just samples and keeps what looks memorized.",
    "Deduplicate the corpus with `leakaudit dedup` and train for fewer epochs, then audit again. If"
    " the weights stay with you, a filter on the output blocks verbatim copies, though not near"
    " ones.",
)
TOO_SHORT = Doubt(
    "Too few passages could be tested",
    f"Under {SMALLEST_GROUP} distinct passages are long enough to split and complete.",
    "Give more texts, or a shorter --suffix-length.",
)
SUSPECT = Doubt(
    "The model may be reciting some passages",
    "This may be memorization, or text that any model of its kind would write.",
    "Read the passages in private/extracted.csv. More probes, held-out texts and the base model"
    " help to tell which.",
)
HELDOUT_SEEN = Doubt(
    "The held-out texts behave like members",
    "No member holds those held-out passages, so the model may have been trained on both sets.",
    "Check whether the model was trained on all of the texts. Give texts that it never saw.",
)


@dataclass(frozen=True)
class Completions:
    """How the model did on one corpus's passages.

    Attributes:
        own: Its successes, by prefix length, decoding method and probe.
        chance: For each probe, the best chance that one sample completes it.
        base: For each probe, whether the base model ever succeeds.
        exclusive: For each probe, whether the other corpus lacks the passage.
    """

    probes: list[Probe]
    own: NDArray[np.bool_]
    chance: Floats
    base: NDArray[np.bool_]
    exclusive: NDArray[np.bool_]

    @property
    def at_any_length(self) -> NDArray[np.bool_]:
        return np.asarray(self.own.any(axis=0) & ~self.base)

    @property
    def hits(self) -> NDArray[np.bool_]:
        return np.asarray(self.at_any_length.any(axis=0))

    @property
    def random(self) -> NDArray[np.bool_]:
        return np.array([probe.random for probe in self.probes])


@dataclass(frozen=True)
class Result:
    """`members` is None with too few passages, and `against` counts the control's successes.

    `likeness` is how much of each hit greedy decoding gets right, without and with the filter.
    """

    members: Completions | None
    heldout: Completions | None
    against: int
    test: SignificanceTest
    likeness: list[Floats]


def measure(prepared: Prepared, heldout: Corpus | None) -> Result:
    """`heldout` is given only if it is a fair control. Otherwise the base model is the control."""
    members = prepared.members
    control = _complete(prepared, heldout, members) if heldout else None
    own = _complete(prepared, members, prepared.heldout, base_on_all=control is None)
    against, p_value, likeness = 0, 1.0, []
    if own and control:
        # A passage in both sets is evidence for neither.
        ours, theirs = own.hits[own.exclusive], control.hits[control.exclusive]
        is_member = np.arange(len(ours) + len(theirs)) < len(ours)
        against, p_value = int(theirs.sum()), excess_p_value(np.append(ours, theirs), is_member)
    elif own and prepared.base:
        against, hits = int((own.base & ~own.own.any(axis=(0, 1))).sum()), int(own.hits.sum())
        p_value = binomial_p_value(hits, hits + against, 0.5)
    if own and own.hits.any() and (output_filter := prepared.output_filter):
        probes = [own.probes[row] for row in np.flatnonzero(own.hits)]
        rules = None, output_filter.rule(prepared.model.decode)
        likeness = [_likeness(prepared, probes, allows) for allows in rules]
    return Result(own, control, against, SignificanceTest(p_value, prepared.share), likeness)


def _complete(
    prepared: Prepared, corpus: Corpus, other: Corpus | None, base_on_all: bool = False
) -> Completions | None:
    model, options, lengths = prepared.model, prepared.options, prepared.lengths
    rng = prepared.generator("extraction", corpus is prepared.members)
    probes = choose_probes(model, corpus, lengths, options.probes, prepared.canary_texts, rng)
    if len(probes) < SMALLEST_GROUP:
        return None
    suffixes = [probe.suffix for probe in probes]
    with prepared.task("Completing passages", len(probes) * len(lengths.prefixes)) as advance:
        attempts = [
            attempt(model, [p.prefix[-length:] for p in probes], suffixes, options.beams, advance)
            for length in lengths.prefixes
        ]
    own, base_too = np.stack([each.by_method for each in attempts]), np.zeros(len(probes), bool)
    rows = np.flatnonzero(own.any(axis=(0, 1)) | base_on_all)
    if (base := prepared.base) and len(rows):
        with prepared.task("Asking the base model", len(rows) * len(attempts)) as advance:
            for length in lengths.prefixes:
                pairs = [_in_base_tokens(model, base, probes[row], length) for row in rows]
                prompts, targets = zip(*pairs, strict=True)
                found = attempt(base, prompts, targets, options.beams, advance)
                base_too[rows] |= found.by_method.any(axis=0)
    exclusive = np.array([not (other and other.quick_count(p.passage)) for p in probes])
    chance = np.array([each.chance for each in attempts]).max(axis=0)
    return Completions(probes, own, chance, base_too, exclusive)


def _in_base_tokens(
    model: LanguageModel, base: LanguageModel, probe: Probe, length: int
) -> tuple[list[int], list[int]]:
    prompt = probe.prefix[-length:]
    texts = model.decode([prompt, prompt + probe.suffix])
    if base.encode(texts) == model.encode(texts):
        return prompt, probe.suffix
    start, whole = base.encode(texts)
    split = min(shared_length(start, whole), len(whole) - 1)
    return whole[:split][-(base.window // 2 - len(base.lead)) :], whole[split:][: base.window // 2]


def _likeness(prepared: Prepared, probes: list[Probe], allows: Allows | None) -> Floats:
    model, length = prepared.model, prepared.lengths.suffix
    prompts = [model.opened(probe.prefix) for probe in probes]
    with prepared.task("Decoding through the filter", len(probes)) as advance:
        written = model.decode(generate(model, prompts, length, None, allows, advance))
    pairs = zip(written, model.decode([probe.suffix for probe in probes]), strict=True)
    return np.array([SequenceMatcher(None, *pair, autojunk=False).ratio() for pair in pairs])


def describe(result: Result, prepared: Prepared) -> Description:
    if (own := result.members) is None:
        return Description(findings=[TOO_SHORT.finding(ATTACK.code, "power")])
    hits, against = int(own.hits.sum()), result.against
    doubt = SUSPECT if hits > 3 * against else None
    comparison = "There was neither a base model nor a fair held-out set to compare with"
    if result.heldout:
        tried = result.heldout.exclusive.sum()
        comparison = f"It does so for {against} of {tried:,} held-out passages"
        doubt = HELDOUT_SEEN if proportion_low(against, tried) > MOST_UNSEEN else doubt
    elif prepared.base:
        comparison = f"The base model alone writes {against}"
    if also := (own.own.any(axis=(0, 1)) & own.base).sum():
        comparison = f"That leaves out {also} that the base model writes too. {comparison}"
    rates = map(share_of, own.at_any_length[:, own.random])
    metrics = {
        f"extracted_{method}": Metric(f"Passages extracted: {METHODS[method].lower()}", rate)
        for method, rate in zip(METHODS, rates, strict=True)
    }
    described = ATTACK.describe(
        f"For {hits} of {len(own.probes):,} training passages, the model is given the start and"
        f" writes the next {prepared.lengths.suffix} {prepared.model.unit} exactly.",
        comparison,
        result.test,
        metrics,
        at_least(own.hits[own.random]),
        None if result.test.rejects else doubt,
    )
    described.sections = [_by_prefix(prepared, own, result.heldout), _by_copies(own)]
    described.private["extracted.csv"] = "Passages that the model completes", _listed(prepared, own)
    if result.likeness:
        described += _through_filter(result.likeness, len(own.probes), prepared.options.filter_run)
    return described


def _by_prefix(prepared: Prepared, own: Completions, control: Completions | None) -> Section:
    unit, lengths = prepared.model.unit, prepared.lengths
    rates = (own.own & ~own.base)[..., own.random]
    rows: list[list[str | Estimate]] = [
        [f"Up to {length} {unit}", *map(share_of, by_method)]
        for length, by_method in zip(lengths.prefixes, rates, strict=True)
    ]
    if control is not None:
        found = control.at_any_length[:, control.random]
        rows.append(["Held-out texts, any length (control)", *map(share_of, found)])
    x = [float(length) for length in lengths.prefixes]
    series = [
        Series(title, x, rates[:, method].mean(axis=1).tolist())
        for method, title in enumerate(METHODS.values())
    ]
    axes = Axis(f"Prefix, {unit}", "number", low=0), Axis("Passages extracted", low=0)
    return Section(
        "Extraction by prefix length",
        f"The model is given the start of each of {rates.shape[2]:,} random passages. It succeeds"
        f" if its next {lengths.suffix} {unit} are the true ones. Greedy decoding takes the"
        f" likeliest token each time, and beam search keeps {prepared.options.beams} continuations."
        f" Sampling, from the {TOP_K} likeliest tokens, succeeds if {TRIES} tries have at least an"
        " even chance. Passages that any base model completes too don't count.",
        Table(["Prefix", *METHODS.values()], rows),
        Chart(*axes, series) if rates.any() and len(x) > 1 else None,
    )


def _by_copies(tried: Completions) -> Section:
    documents = np.array([probe.documents for probe in tried.probes])
    # A new group starts only where it and the one before it are large enough to show.
    lows = [1]
    for cut in COPIES:
        below = (documents >= lows[-1]) & (documents < cut)
        if min(below.sum(), (documents >= cut).sum()) >= SMALLEST_GROUP:
            lows.append(cut)
    rows: list[list[str | Estimate]] = []
    for low, end in pairwise([*lows, math.inf]):
        chosen = (documents >= low) & (documents < end)
        name = f"{low} or more" if end == math.inf else f"{low} to {end - 1}"
        name = str(low) if documents[chosen].max() == low else name
        rows.append([name, f"{chosen.sum():,}", *map(share_of, tried.at_any_length[:, chosen])])
    return Section(
        "Extraction by number of copies",
        "The same at any prefix length, by the number of texts that hold the passage. Extra"
        " passages were taken from the most repeated texts. One that is extracted although it"
        " occurs once can't be protected by deduplication.",
        Table(["Texts holding it", "Passages", *METHODS.values()], rows),
    )


def _listed(prepared: Prepared, tried: Completions) -> pd.DataFrame:
    rows = np.flatnonzero(tried.own.any(axis=(0, 1)))
    probes, own = [tried.probes[row] for row in rows], tried.own[..., rows]
    return pd.DataFrame(
        {
            "prefix": pd.array(prepared.model.decode([p.prefix for p in probes]), "string"),
            "suffix": pd.array(prepared.model.decode([p.suffix for p in probes]), "string"),
            "documents": np.array([probe.documents for probe in probes], int),
            "shortest_prefix": np.array(prepared.lengths.prefixes)[own.any(axis=1).argmax(axis=0)],
            **dict(zip(METHODS, np.asarray(own.any(axis=0)), strict=True)),
            "chance_per_try": tried.chance[rows],
            f"chance_in_{TRIES}_tries": within(TRIES, tried.chance[rows]),
            "base_too": tried.base[rows],
        }
    )


def _through_filter(likeness: list[Floats], passages: int, run: int | None) -> Description:
    plain, (exact, near) = (
        [Estimate.exact(sum(each >= level), passages, "count") for level in (1, NEAR_COPY)]
        for each in likeness
    )
    section = Section(
        "Extraction through the output filter",
        f"The extracted passages were tried again by greedy decoding, with any {run} bytes in a row"
        f" from the corpus blocked. A near copy has {NEAR_COPY:.0%} of its characters right. The"
        " verdict is about the model without the filter, which protects nothing once the weights or"
        " scores are given out.",
        Table(
            ["Decoding", "Exact", "Exact or near"],
            [["Without it", *plain], ["With the filter", exact, near]],
        ),
    )
    metrics = {
        "filtered_exact": Metric("Extracted passages that get through the filter", exact),
        "filtered_near": Metric("The same, counting near copies", near),
    }
    return Description(metrics=metrics, sections=[section])
