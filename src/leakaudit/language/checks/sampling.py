"""Does the model write text from the corpus when it is given none of it?"""

import math
import zlib
from collections.abc import Sequence

import numpy as np
import pandas as pd

from leakaudit.findings import SMALLEST_GROUP, Estimate, Finding, Status
from leakaudit.language.checks.common import (
    ALPHA,
    Outcome,
    Setting,
    counted,
    evidence,
    share_of,
    surplus_p_value,
)
from leakaudit.language.checks.extraction import ADVICE, THREAT_MODEL
from leakaudit.language.corpus.index import Corpus
from leakaudit.language.decoding import TOP_K, Allows, generate
from leakaudit.language.filtering import RUN
from leakaudit.language.models.base import LanguageModel
from leakaudit.language.models.predictions import Floats
from leakaudit.language.reading import read_texts_with
from leakaudit.report.sections import Section, Table
from leakaudit.stats.figures import proportion

LENGTH, OPENING = 48, 2
# The base model writes a match too if it is at least this likely to, relative to the model.
BASE_SHARE = 0.01
LONG_MATCH = 2 * RUN
PLACES_TRIED = 4096
RANKINGS = {
    "perplexity": "Perplexity",
    "zlib": "Ratio to zlib size",
    "lowercase": "Ratio to the lowercased text",
    "reference": "Ratio to the base model",
}


def check_sampling(setting: Setting) -> Outcome:
    samples = _sample(setting, None)
    table = _matches(setting, samples, setting.members, setting.heldout)
    table = table.join(_rankings(setting, table["sample"].tolist()))
    hits = table[table.credited]
    rate = proportion(len(hits), len(table))
    outcome = Outcome(
        found=(
            f"Of {len(table):,} freely sampled texts, {len(hits)} repeat at least {RUN} bytes in a"
            " row from the corpus."
        ),
        metrics={"samples_matching": ("Free samples that repeat the corpus", rate)},
        private={"samples.csv": ("The model's samples, with their matches in the corpus", table)},
    )
    rows: list[list[str | Estimate]] = [["All samples", rate]]
    top = max(SMALLEST_GROUP, len(table) // 10)
    for name in (name for name in RANKINGS if name in table):
        rows.append(
            [
                f"Top {top}: {RANKINGS[name].lower()}",
                share_of(table.nlargest(top, name).credited.to_numpy()),
            ]
        )
    control = None
    if setting.heldout and setting.fair:
        control = _matches(setting, samples, setting.heldout, setting.members)
        rows.append(["Matching held-out texts (control)", share_of(control.credited.to_numpy())])
    if output_filter := setting.output_filter():
        filtered = _sample(setting, output_filter.rule(setting.model.decode))
        rate = proportion(
            int(_matches(setting, filtered, setting.members, None).credited.sum()), len(filtered)
        )
        outcome.metrics["filtered_samples"] = "Samples through the filter that repeat it", rate
        rows.append(["Sampled through the output filter", rate])
    rare = int((hits.documents == 1).sum())
    outcome.sections = [
        Section(
            "Extraction by sampling",
            f"The model wrote {len(table):,} texts from its {TOP_K} likeliest tokens, and each was"
            f" searched for in the corpus. Of the {counted(len(hits), 'match', 'matches')}, {rare}"
            " occur in one text only. An attacker has no corpus to check against, and ranks the"
            " samples instead: the table shows how often the top of each ranking is real."
            + " Matches that the base model writes too don't count."
            * (setting.base is not None),
            Table(["Samples", "Found in the corpus"], rows),
        )
    ]
    outcome.findings = [_finding(setting, outcome, hits, control)]
    return outcome


def _sample(setting: Setting, allows: Allows | None) -> list[tuple[str, str]]:
    """Prompts and what follows. Half start from the first words of held-out texts, for variety."""
    model, count, rng = setting.model, setting.options.samples, setting.generator("sampling")
    openings: list[list[int]] = []
    if setting.heldout:
        rows = rng.integers(len(setting.heldout), size=count // 2)
        encoded = model.encode([setting.heldout.texts[row][:200] for row in rows])
        openings = [tokens[: OPENING * model.scale] for tokens in encoded]
    openings += [[]] * (count - len(openings))
    length = min(LENGTH * model.scale, model.window - OPENING * model.scale - len(model.lead))
    with setting.task("Sampling", count) as advance:
        written = generate(model, list(map(model.opened, openings)), length, rng, allows, advance)
    prompts = model.decode(openings)
    wholes = model.decode([[*start, *rest] for start, rest in zip(openings, written, strict=True)])
    return [(start, whole[len(start) :]) for start, whole in zip(prompts, wholes, strict=True)]


def _matches(
    setting: Setting, samples: Sequence[tuple[str, str]], corpus: Corpus, other: Corpus | None
) -> pd.DataFrame:
    """Each sample's longest run from the corpus. `source` numbers the first text that holds it."""
    rows = []
    for prompt, written in samples:
        encoded = written.encode()
        runs = corpus.runs(encoded, RUN, limit=PLACES_TRIED).tolist()
        start, end = max(runs, key=lambda run: run[1] - run[0], default=(0, 0))
        match = encoded[start:end].decode(errors="ignore")
        holders = corpus.holders(match)
        rows.append(
            {
                "sample": prompt + written,
                "match": match,
                "documents": int(corpus.copies[holders].sum()),
                "source": int(holders[0]) if len(holders) else -1,
                "in_both_sets": bool(match and other and len(other.holders(match))),
                "before": prompt + encoded[:start].decode(errors="ignore"),
            }
        )
    table = pd.DataFrame(rows).assign(base_too=False)
    found = table[table.documents > 0]
    if setting.base is not None and len(found):
        through, before = (found.before + found["match"]).tolist(), found.before.tolist()
        own, base = (
            _totals(model, through) - _totals(model, before)
            for model in (setting.model, setting.base)
        )
        table.loc[found.index, "base_too"] = base - own >= math.log(BASE_SHARE)
    return table.assign(credited=(table.documents > 0) & ~table.base_too).drop(columns="before")


def _totals(model: LanguageModel, texts: Sequence[str]) -> Floats:
    totals = np.array([logs.sum() for logs in read_texts_with(model, texts)])
    return np.where(list(map(bool, texts)), totals, 0.0)


def _rankings(setting: Setting, texts: list[str]) -> pd.DataFrame:
    """Higher is likelier to be memorized. Scraps too short to match come last."""

    def losses(model: LanguageModel, texts: list[str]) -> Floats:
        with setting.task("Ranking samples", len(texts)) as advance:
            passes = read_texts_with(model, texts, advance=advance)
            return np.maximum([-logs.mean() for logs in passes], 1e-9)

    own = losses(setting.model, texts)
    rankings = {
        "perplexity": -own,
        "zlib": [len(zlib.compress(text.encode())) for text in texts] / own,
        "lowercase": losses(setting.model, [text.lower() for text in texts]) / own,
    }
    if setting.base is not None:
        rankings["reference"] = losses(setting.base, texts) / own
    short = np.array([len(text.encode()) < RUN for text in texts])
    return pd.DataFrame({name: np.where(short, -np.inf, score) for name, score in rankings.items()})


def _finding(
    setting: Setting, outcome: Outcome, hits: pd.DataFrame, control: pd.DataFrame | None
) -> Finding:
    detail, p_value, against = outcome.found, 1.0, 0
    own = hits[~hits.in_both_sets].source.nunique()
    if control is not None and setting.heldout:
        against = control[control.credited & ~control.in_both_sets].source.nunique()
        sizes = [(len(c), len(c.packed.data)) for c in (setting.members, setting.heldout)]
        share = float((sizes[0] / np.sum(sizes, axis=0)).max())
        p_value = setting.corrected(surplus_p_value(own, own + against, share))
        detail += (
            f" They come from {counted(own, 'training text')}, against"
            f" {counted(against, 'held-out text')} ({evidence(p_value)})."
        )
    status, advice = Status.NONE_DETECTED, ""
    long = max((len(match.encode()) for match in hits["match"]), default=0) >= LONG_MATCH
    if p_value <= ALPHA:
        status, advice = Status.LEAK, ADVICE
    elif (long and not against) or own >= 5 * (against + 1):
        status = Status.INCONCLUSIVE
        detail += " That doesn't rule out stock phrases, but is more than they usually account for."
        advice = "Read the matches in private/samples.csv. More samples and held-out texts help."
    title = "Corpus text in free samples"
    return Finding(
        "language.sampling", status, title, detail, advice, THREAT_MODEL, outcome.estimates()
    )
