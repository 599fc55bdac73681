"""Does the model write text from the corpus when it is given none of it?"""

import math
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from leakaudit.core.description import Description, Metric
from leakaudit.findings import Estimate, SignificanceTest
from leakaudit.language.checks import extraction
from leakaudit.language.checks.common import Doubt, binomial_p_value, share_of
from leakaudit.language.corpus.index import Corpus
from leakaudit.language.decoding import TOP_K, Allows, generate
from leakaudit.language.filtering import RUN
from leakaudit.language.preparation import Prepared
from leakaudit.language.reading import log_likelihoods
from leakaudit.models.language.base import LanguageModel
from leakaudit.models.language.predictions import Floats
from leakaudit.report.sections import Section, Table

LENGTH, OPENING = 48, 2
# The base model writes a match too if it is at least this likely to, relative to the model.
BASE_SHARE = 0.01
LONG_MATCH = 2 * RUN
PLACES_TRIED = 4096
RANKINGS = {
    "perplexity": "perplexity",
    "zlib": "ratio to zlib size",
    "lowercase": "ratio to the lowercased text",
    "reference": "ratio to the base model",
}
ATTACK = replace(extraction.ATTACK, code="language.sampling", title="Corpus text in free samples")
SUSPECT = Doubt(
    "Free samples may repeat the corpus",
    "That doesn't rule out stock phrases, but is more than they usually account for.",
    "Read the matches in private/samples.csv. More samples and held-out texts help.",
)


@dataclass(frozen=True)
class Result:
    """Each table has a row for each sample, with its longest match.

    `control` matches the same samples with the held-out texts. `filtered` has new samples, written
    through the output filter.
    """

    table: pd.DataFrame
    control: pd.DataFrame | None
    filtered: pd.DataFrame | None
    test: SignificanceTest
    could_match: bool


def measure(prepared: Prepared, heldout: Corpus | None) -> Result:
    """`heldout` is given only if it is a fair control."""
    members, samples = prepared.members, _sample(prepared, None)
    table = _matches(prepared, samples, members, prepared.heldout)
    table = table.join(_rankings(prepared, table["sample"].tolist()))
    control, filtered, p_value = None, None, 1.0
    if heldout:
        control = _matches(prepared, samples, heldout, members)
        sizes = [(len(corpus), len(corpus.packed.data)) for corpus in (members, heldout)]
        share, own = float((sizes[0] / np.sum(sizes, axis=0)).max()), _sources(table)
        p_value = binomial_p_value(own, own + _sources(control), share)
    if output_filter := prepared.output_filter:
        allowed = _sample(prepared, output_filter.rule(prepared.model.decode))
        filtered = _matches(prepared, allowed, members, None)
    longest = max(len(written.encode()) for _, written in samples)
    could_match = min(longest, np.diff(members.packed.starts).max() - 1) >= RUN
    return Result(table, control, filtered, SignificanceTest(p_value, prepared.share), could_match)


def _sources(matches: pd.DataFrame) -> int:
    """Count the distinct texts matched. A run that is in both sets is evidence for neither."""
    return matches[matches.credited & ~matches.in_both_sets].source.nunique()


def _sample(prepared: Prepared, allows: Allows | None) -> list[tuple[str, str]]:
    """Return prompts and what follows. For variety, half are the openings of held-out texts."""
    model, count, rng = prepared.model, prepared.options.samples, prepared.generator("sampling")
    openings: list[list[int]] = []
    if prepared.heldout:
        rows = rng.integers(len(prepared.heldout), size=count // 2)
        encoded = model.encode([prepared.heldout.texts[row][:200] for row in rows])
        openings = [tokens[: OPENING * model.scale] for tokens in encoded]
    openings += [[]] * (count - len(openings))
    length = min(LENGTH * model.scale, model.window - OPENING * model.scale - len(model.lead))
    with prepared.task("Sampling", count) as advance:
        written = generate(model, list(map(model.opened, openings)), length, rng, allows, advance)
    prompts = model.decode(openings)
    wholes = model.decode([[*start, *rest] for start, rest in zip(openings, written, strict=True)])
    return [(start, whole[len(start) :]) for start, whole in zip(prompts, wholes, strict=True)]


def _matches(
    prepared: Prepared, samples: Sequence[tuple[str, str]], corpus: Corpus, other: Corpus | None
) -> pd.DataFrame:
    """Find each sample's longest run from the corpus. `source` is the first text that holds it."""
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
    if prepared.base is not None and len(found):
        through, before = (found.before + found["match"]).tolist(), found.before.tolist()
        own, base = (
            log_likelihoods(model, through)[0] - log_likelihoods(model, before)[0]
            for model in (prepared.model, prepared.base)
        )
        table.loc[found.index, "base_too"] = base - own >= math.log(BASE_SHARE)
    return table.assign(credited=(table.documents > 0) & ~table.base_too).drop(columns="before")


def _rankings(prepared: Prepared, texts: list[str]) -> pd.DataFrame:
    """A higher score is likelier to be memorized. Samples too short to match come last."""

    def losses(model: LanguageModel, texts: list[str]) -> Floats:
        with prepared.task("Ranking samples", len(texts)) as advance:
            totals, tokens = log_likelihoods(model, texts, advance)
        return np.maximum(-totals / tokens, 1e-9)

    own = losses(prepared.model, texts)
    rankings = {
        "perplexity": -own,
        "zlib": [len(zlib.compress(text.encode())) for text in texts] / own,
        "lowercase": losses(prepared.model, [text.lower() for text in texts]) / own,
    }
    if prepared.base is not None:
        rankings["reference"] = losses(prepared.base, texts) / own
    short = np.array([len(text.encode()) < RUN for text in texts])
    return pd.DataFrame({name: np.where(short, -np.inf, score) for name, score in rankings.items()})


def describe(result: Result) -> Description:
    if not result.could_match:
        why = f"Either the samples or the corpus's texts are all under the {RUN} bytes of a match."
        return ATTACK.not_applicable(why)
    table, hits = result.table, result.table[result.table.credited]
    rate, top = share_of(table.credited, False), max(10, len(table) // 10)
    metrics = {"samples_matching": Metric("Free samples that repeat the corpus", rate)}
    rows: list[list[str | Estimate]] = [["All samples", rate]]
    for name in filter(table.columns.__contains__, RANKINGS):
        best = table.nlargest(top, name).credited
        rows.append([f"Top {top}: {RANKINGS[name]}", share_of(best, False)])
    own, against, comparison = _sources(table), 0, "There was no fair held-out set to compare with"
    if result.control is not None:
        rows.append(["Matching held-out texts (control)", share_of(result.control.credited, False)])
        against = _sources(result.control)
        comparison = f"Distinct texts matched: {own} of the members, and {against} held out"
    if result.filtered is not None:
        rate = share_of(result.filtered.credited, False)
        metrics["filtered_samples"] = Metric("Samples through the filter that repeat it", rate)
        rows.append(["Sampled through the output filter", rate])
    is_long = any(len(match.encode()) >= LONG_MATCH for match in hits["match"])
    is_suspect = (is_long and not against) or own >= 5 * (against + 1)
    described = ATTACK.describe(
        f"Of {len(table):,} texts that the model wrote freely, {len(hits)} repeat at least {RUN}"
        " bytes in a row from the corpus.",
        comparison,
        result.test,
        metrics,
        None,
        SUSPECT if is_suspect and not result.test.rejects else None,
    )
    text = (
        f"The model wrote {len(table):,} texts from its {TOP_K} likeliest tokens, and each was"
        " searched for in the corpus. Matches that any base model writes too don't count."
        f" {(hits.documents == 1).sum()} of the matches occur in one text only. An attacker has no"
        " corpus to check against, and ranks the samples instead: the table shows how often the top"
        " of each ranking is real."
    )
    columns = ["Samples", "Found in the corpus"]
    described.sections = [Section("Extraction by sampling", text, Table(columns, rows))]
    described.private["samples.csv"] = "The model's samples, with their matches", table
    return described
