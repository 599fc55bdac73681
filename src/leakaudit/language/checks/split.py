"""Can members be told from held-out texts without the model? Then attacks on it prove nothing."""

import zlib
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from leakaudit.core.controls import sample_size
from leakaudit.core.description import Description
from leakaudit.core.split_control import BlindTest, SplitControl
from leakaudit.findings import SMALLEST_GROUP, Finding, doubt_if
from leakaudit.language.corpus.index import Corpus
from leakaudit.language.preparation import Prepared
from leakaudit.language.reading import log_likelihoods
from leakaudit.models.language.predictions import Floats
from leakaudit.stats.roc import Roc
from leakaudit.stats.shift import column_shift_p_value
from leakaudit.stats.significance import separation_p_value

# How many texts of each set, and characters of each text, the tests on words read.
CLASSIFIED, CHARACTERS, SHUFFLES = 1500, 4000, 999
# A text is a near copy if this share of it is in runs from the members.
NEAR_COPY, MOST_COPIES = 0.8, 0.1


@dataclass(frozen=True)
class Result:
    """A sample of each set's distinct texts, members first, and how alike the two are.

    Attributes:
        shared: The number of texts in both sets, which are left out.
        copied: The share of held-out texts that are exact or near copies of members.
        base_totals: The base model's log-probability of each text, if membership is checked.
        control: It is None with too few texts.
    """

    texts: list[str]
    is_member: NDArray[np.bool_]
    shared: int
    copied: float
    base_totals: Floats | None = None
    control: SplitControl | None = None

    @property
    def is_fair(self) -> bool:
        return self.control is not None and not self.control.shifted


def measure(prepared: Prepared, heldout: Corpus) -> Result:
    members, most = prepared.members, prepared.options.max_texts
    shared = set(heldout.texts).intersection(members.texts)
    skipped, rng = shared | prepared.canary_texts, prepared.generator("membership")
    rows, others = (sorted(c.draw(most, skipped, rng)[:most]) for c in (members, heldout))
    texts = [members.texts[row] for row in rows] + [heldout.texts[row] for row in others]
    is_member, copied = np.arange(len(texts)) < len(rows), len(shared) / len(heldout)
    if min(len(rows), len(others)) < SMALLEST_GROUP:
        return Result(texts, is_member, len(shared), copied)

    openings, encoded = [text[:CHARACTERS] for text in texts], list(map(str.encode, texts))
    overlap = np.array(list(map(members.coverage, openings, rows + [-1] * len(others))))
    copied += (1 - copied) * float(np.mean(overlap[~is_member] >= NEAR_COPY))
    # Repeating or deduplicating members is no shift, so near copies and less overlap don't count.
    partly = Roc.of(np.where(overlap < NEAR_COPY, overlap, 0.0), is_member)
    length = np.array(list(map(len, encoded)), float)
    compressed = np.array([len(zlib.compress(text)) for text in encoded])
    tests = {
        "their length": BlindTest.of(length, is_member),
        "how well they compress": BlindTest.of(compressed / length, is_member),
        "their overlap with other members": BlindTest(separation_p_value(partly), partly),
        "pairs of characters": BlindTest(column_shift_p_value(_byte_pairs(encoded), is_member)),
    }
    totals = None
    if prepared.base and "membership" in prepared.options.checks:
        with prepared.task("Scoring texts with the base model", len(texts)) as advance:
            totals, tokens = log_likelihoods(prepared.base, texts, advance)
        tests["the base model's loss"] = BlindTest.of(totals / tokens, is_member)
    # The classifier sees most kinds of shift, so it is weighted to get half of the error rate.
    words, weight = _classifier(openings, is_member, rng), 2 / (len(tests) + 1)
    tests = {"a classifier on words": replace(words, p_value=weight * words.p_value)} | {
        name: replace(one, p_value=weight * len(tests) * one.p_value) for name, one in tests.items()
    }
    return Result(texts, is_member, len(shared), copied, totals, SplitControl(tests))


def _byte_pairs(texts: list[bytes]) -> sparse.csr_array:
    """Mark the pairs that each text has, ends included. Sets prepared apart differ in a few."""
    found = [np.frombuffer(b"\0" + text[:CHARACTERS] + b"\0", np.uint8) for text in texts]
    pairs = [np.unique(codes[:-1].astype(np.int32) << 8 | codes[1:]) for codes in found]
    _, columns = np.unique(np.concatenate(pairs), return_inverse=True)
    starts = np.cumsum([0, *map(len, pairs)])
    return sparse.csr_array((np.ones(len(columns)), columns, starts))


def _classifier(
    texts: list[str], is_member: NDArray[np.bool_], rng: np.random.Generator
) -> BlindTest:
    """Nearest centroid on words gives a permutation p-value, and a ROC on a held-out half."""
    from sklearn.feature_extraction.text import TfidfVectorizer

    sides = np.flatnonzero(is_member), np.flatnonzero(~is_member)
    rows = np.concatenate([rng.permutation(side)[:CLASSIFIED] for side in sides])
    member = is_member[rows]
    # Punctuation and odd spacing count as words, since a change of source often shows there first.
    pattern = r"[^\W\u2e80-\uffff]+|\S|[^\S ]|  "
    words = TfidfVectorizer(token_pattern=pattern, lowercase=False, sublinear_tf=True)
    X = words.fit_transform([texts[row] for row in rows]).astype(np.float32)
    similarity = (X @ X.T).toarray()
    np.fill_diagonal(similarity, 0)
    # Repeated members are near copies of each other, which says nothing about the source.
    similarity = np.minimum(similarity, np.quantile(similarity[::7], 0.99))
    similarity -= similarity.sum(axis=0) / (len(rows) - 1)
    similarity -= similarity.mean(axis=1, keepdims=True)
    np.fill_diagonal(similarity, 0)
    sign = (member - member.mean()).astype(np.float32)
    labels = np.vstack([sign, rng.permuted(np.tile(sign, (SHUFFLES, 1)), axis=1)])
    margins = np.einsum("sn,sn->s", labels @ similarity, labels)
    p_value = float((margins >= margins[0] - 1e-6).mean())

    fitted = np.arange(len(rows)) % 2 == 0
    scores = similarity[~fitted][:, fitted] @ (member[fitted] - member[fitted].mean())
    return BlindTest(p_value, Roc.of(scores, member[~fitted]))


def describe(result: Result) -> Description:
    members, too_many = int(result.is_member.sum()), result.copied > MOST_COPIES
    remedy = "Give more distinct texts, or cut long texts into parts before splitting them."
    copies = Finding(
        "language.shared_texts",
        doubt_if(too_many),
        f"{'Many' if too_many else 'Few or no'} held-out texts repeat members",
        f"{result.copied:.0%} of them are exact or near copies of a member. The exact ones"
        f" ({result.shared:,}) were left out.",
        "Deduplicate before splitting: a copy of a member is no non-member, and hides leakage."
        * bool(result.copied),
        checks="data",
    )
    findings = [result.control.finding("language")] if result.control else []
    size = sample_size("language", members, len(result.texts) - members, remedy)
    return Description(findings=[*findings, copies, size])
