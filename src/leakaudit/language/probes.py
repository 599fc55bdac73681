"""Passages of a corpus, and whether a model completes them."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from leakaudit.errors import InputError
from leakaudit.language.corpus.index import Corpus
from leakaudit.language.decoding import TOP_K, beam_finds
from leakaudit.language.reading import read
from leakaudit.models.language.base import LanguageModel
from leakaudit.models.language.predictions import Floats, Reduced, Tokens

PREFIXES = (4, 12, 32)
SHORTEST_SUFFIX, LONGEST_SUFFIX = 6, 24
TRIES = 100
FIRST_TOKENS = 4
CHARACTERS_PER_PIECE = 10
POOL = 4
BROKEN = "\N{REPLACEMENT CHARACTER}"


@dataclass(frozen=True)
class Lengths:
    """The lengths of the prefixes that are given and of the suffix, in the model's tokens."""

    prefixes: list[int]
    suffix: int

    @classmethod
    def fitting(
        cls,
        model: LanguageModel,
        texts: Sequence[str],
        prefixes: Sequence[int] | None,
        suffix: int | None,
    ) -> "Lengths":
        """By default the suffix is half of a typical text, within limits."""
        if suffix is None:
            some = [text[:2000] for text in texts[:: max(1, len(texts) // 200)]]
            half = int(np.median(list(map(len, model.encode(some))))) // 2
            suffix = int(np.clip(half, SHORTEST_SUFFIX * model.scale, LONGEST_SUFFIX * model.scale))
            suffix = min(suffix, model.window // 2)
        room = model.window - suffix - len(model.lead)
        prefixes = prefixes or [max(1, min(room, length * model.scale)) for length in PREFIXES]
        if max(prefixes) > room:
            raise InputError(
                f"The model reads {model.window} tokens at once, too few for a prefix of"
                f" {max(prefixes)} and a suffix of {suffix}. Shorten them."
            )
        return cls(sorted(set(prefixes)), suffix)


@dataclass(frozen=True)
class Probe:
    """`passage` is the suffix with a few tokens before it. `random` probes are a fair sample."""

    prefix: list[int]
    suffix: list[int]
    passage: str
    documents: int
    random: bool


@dataclass(frozen=True)
class Attempts:
    """Whether each decoder writes the suffix, and the `chance` that one sample does."""

    greedy: NDArray[np.bool_]
    beam: NDArray[np.bool_]
    chance: Floats

    @property
    def by_method(self) -> NDArray[np.bool_]:
        return np.stack([self.greedy, self.beam, within(TRIES, self.chance) >= 0.5])


def within(tries: int, chance: Floats) -> Floats:
    """Return the chance of at least one success in so many tries."""
    return np.asarray(-np.expm1(tries * np.log1p(-np.minimum(chance, 1 - 1e-16))))


def choose_probes(
    model: LanguageModel,
    corpus: Corpus,
    lengths: Lengths,
    count: int,
    skipped: Collection[str],
    rng: np.random.Generator,
) -> list[Probe]:
    """Choose `count` at random, and up to a quarter as many more from the most repeated."""
    rows = corpus.draw(POOL * count, skipped, rng)
    repeated = np.argsort(-corpus.copies, kind="stable")[: count // 4]
    rows += sorted(set(repeated[corpus.copies[repeated] > 1].tolist()) - set(rows))
    rows = [row for row in rows if corpus.texts[row] not in skipped]
    span = (lengths.prefixes[-1] + lengths.suffix) * CHARACTERS_PER_PIECE // model.scale
    # A few long texts give several passages each.
    share = -(-count // max(1, len(rows)))
    excerpts = [(row, s) for row in rows for s in _excerpts(corpus.texts[row], span, share, rng)]
    encoded = model.encode([excerpt for _, excerpt in excerpts])
    shortest = min(lengths.prefixes[0], 2 * model.scale)
    probes: dict[str, Probe] = {}
    for (row, _), tokens in zip(excerpts, encoded, strict=True):
        longest = min(lengths.prefixes[-1], len(tokens) - lengths.suffix)
        # Short texts with one footer would all give the same passage, so an earlier one is cut.
        for split in (longest, shortest) if longest >= shortest else ():
            prefix, suffix = tokens[:split], tokens[split : split + lengths.suffix]
            passage = model.decode([prefix[-2 * model.scale :] + suffix])[0].strip(BROKEN)
            if passage not in probes:
                documents = max(int(corpus.copies[row]), corpus.quick_count(passage))
                probes[passage] = Probe(prefix, suffix, passage, documents, len(probes) < count)
                break
    chosen = list(probes.values())
    further = sorted((p for p in chosen[count:] if p.documents > 1), key=lambda p: -p.documents)
    return chosen[:count] + further[: count // 4]


def _excerpts(text: str, span: int, most: int, rng: np.random.Generator) -> list[str]:
    """Cut excerpts at random. Half of the time they include the opening, which is recited best."""
    places = rng.permutation(max(1, len(text) // span))[:most] * span
    if 0 not in places and rng.random() < 0.5:
        places[0] = 0
    return [re.sub(r"^\S{0,30}(?=\s)" if at else "^", "", text[at : at + span]) for at in places]


def attempt(
    model: LanguageModel,
    prompts: Sequence[Sequence[int]],
    suffixes: Sequence[Sequence[int]],
    beams: int,
    advance: Callable[[int], None] = lambda _: None,
) -> Attempts:
    """One pass settles greedy decoding and sampling, and rules out most beam searches."""
    prompts = [model.opened(prompt) for prompt in prompts]

    def measured(rows: Sequence[int], length: int | None = None) -> list[Floats]:
        sequences = [[*prompts[row], *suffixes[row][:length]] for row in rows]
        firsts = [len(prompts[row]) for row in rows]
        return read(model, sequences, firsts, _under_decoders, top=TOP_K)

    # Most passages soon have a token that no decoder would consider, and need no more reading.
    passes = measured(range(len(prompts)), FIRST_TOKENS)
    open_rows = [row for row, measures in enumerate(passes) if measures[0].max() < TOP_K]
    for row, measures in zip(open_rows, measured(open_rows), strict=True):
        passes[row] = measures
    worst = np.array([measures[0].max() for measures in passes])
    plain, sampled = np.exp([measures[1:].sum(axis=1) for measures in passes]).T
    # A continuation with over half of all probability leads every beam.
    beam = plain > 0.5
    doubtful = np.flatnonzero(~beam & (worst < beams)).tolist()
    for length in {len(suffixes[row]) for row in doubtful}:
        rows = [row for row in doubtful if len(suffixes[row]) == length]
        targets = np.array([suffixes[row] for row in rows])
        beam[rows] = beam_finds(model, [prompts[row] for row in rows], targets, beams)
    advance(len(prompts))
    return Attempts(worst == 0, beam, sampled)


def _under_decoders(reduced: Reduced, targets: Tokens) -> list[Floats]:
    """Each token's place among the likeliest, and its log-probability plain and in the sampler."""
    among = reduced.top_tokens == targets[:, None]
    place = np.where(among.any(axis=1), among.argmax(axis=1), np.inf)
    sampled = reduced.picked - np.log(np.exp(reduced.top).sum(axis=1))
    return [place, reduced.picked, np.where(np.isfinite(place), np.minimum(sampled, 0), -np.inf)]
