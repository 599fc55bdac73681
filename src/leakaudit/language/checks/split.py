"""Can members be told from held-out texts without the model? Then attacks on it prove nothing."""

import zlib
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from leakaudit.findings import SMALLEST_GROUP, Estimate, Finding, Status
from leakaudit.language.checks.common import Outcome, Setting, counted
from leakaudit.language.models.predictions import Floats
from leakaudit.report import numbers
from leakaudit.report.sections import Section, Table
from leakaudit.stats.figures import AUC
from leakaudit.stats.roc import Roc
from leakaudit.stats.shift import column_shift_p_value
from leakaudit.stats.significance import separation_p_value

SHIFT_ALPHA = 0.02
ENOUGH_TEXTS = 100
CLASSIFIED, CHARACTERS, SHUFFLES = 1500, 4000, 999
COPIED = 0.8
MOST_COPIED = 0.1


@dataclass(frozen=True)
class Split:
    """Distinct texts from each set, members first. `shared` held-out texts were in both."""

    texts: list[str]
    rows: NDArray[np.int64]
    is_member: NDArray[np.bool_]
    shared: int

    @classmethod
    def drawn(cls, setting: Setting) -> "Split":
        assert setting.heldout is not None
        corpora = setting.members, setting.heldout
        shared = set(setting.heldout.texts).intersection(setting.members.texts)
        skipped, most = shared | setting.canary_texts(), setting.options.max_texts
        rng, texts, rows = setting.generator("membership"), [], []
        for corpus in corpora:
            order = rng.permutation(len(corpus))[: most + len(skipped)].tolist()
            rows.append(sorted([row for row in order if corpus.texts[row] not in skipped][:most]))
            texts += [corpus.texts[row] for row in rows[-1]]
        is_member = np.arange(len(texts)) < len(rows[0])
        return cls(texts, np.array(rows[0] + rows[1], np.int64), is_member, len(shared))

    @property
    def sizes(self) -> tuple[int, int]:
        return int(self.is_member.sum()), int((~self.is_member).sum())


def check_split(setting: Setting, split: Split, base_loss: Floats | None) -> Outcome:
    """The first finding is about shift, and is "none detected" only for a fair split."""
    if min(split.sizes) < SMALLEST_GROUP:
        return Outcome([_size(split)])
    member = split.is_member
    overlap = np.array(
        [
            setting.members.coverage(text[:CHARACTERS], row if own else -1)
            for text, row, own in zip(split.texts, split.rows.tolist(), member, strict=True)
        ]
    )
    encoded = [text.encode() for text in split.texts]
    length = np.array(list(map(len, encoded)), float)
    signals = {
        "Length": length,
        "Compressibility": np.array([len(zlib.compress(text)) for text in encoded]) / length,
    }
    if base_loss is not None:
        signals["The base model's loss"] = base_loss
    rocs = {name: Roc.of(values, member) for name, values in signals.items()}
    tests: dict[str, tuple[Estimate | str, float]]
    tests = {name: (AUC.estimate(roc), _either_way(roc)) for name, roc in rocs.items()}
    # Deduplicating the members lowers their overlap, which can hide a leak but not fake one.
    roc = Roc.of(overlap, member)
    tests["Overlap with the (other) members"] = AUC.estimate(roc), _more_overlap(overlap, member)
    tests["Pairs of characters"] = "", column_shift_p_value(_pairs(encoded), member)
    # The classifier sees most kinds of shift, so it gets half of the error rate.
    tests = {name: (auc, min(1.0, 2 * len(tests) * p)) for name, (auc, p) in tests.items()}
    auc, p_value = _classifier(split, setting.generator("membership", 1))
    tests = {"A classifier on words": (auc, min(1.0, 2 * p_value))} | tests

    failed = [name.lower() for name, (_, p) in tests.items() if p <= SHIFT_ALPHA]
    title = "Members and held-out texts look alike"
    shift = Finding(
        "language.split", Status.NONE_DETECTED, title, "No model-blind test tells them apart."
    )
    if failed:
        shift = Finding(
            "language.split",
            Status.INCONCLUSIVE,
            "Members and held-out texts differ",
            f"They can be told apart without the model, by: {'; '.join(failed)}. An attack may be"
            " finding that difference, so the held-out texts were not used as a control.",
            "Hold out texts at random from the same source and period, and prepare both sets"
            " alike.",
        )
    rows: list[list[str | Estimate]] = [
        [name, auc, f"p {numbers.p_value(p)}"] for name, (auc, p) in tests.items()
    ]
    section = Section(
        "Is the split fair?",
        "None of these uses the audited model. An AUC near 0.5 means that the sets look alike. The"
        f" p-values allow for the number of tests, and one at or below {SHIFT_ALPHA} counts as a"
        f" shift. Overlap is the share of a text in runs of {setting.members.shortest_run} bytes"
        " that another member also has.",
        Table(["Test", "AUC", "Against a random split"], rows),
    )
    copies = _copies(setting, split, int((overlap[~member] >= COPIED).sum()))
    return Outcome([shift, copies, _size(split)], sections=[section])


def _either_way(roc: Roc) -> float:
    return 2 * min(separation_p_value(roc), separation_p_value(Roc(roc.nonmembers, roc.members)))


def _more_overlap(overlap: Floats, member: NDArray[np.bool_]) -> float:
    """Near copies are left out: they come in pairs, and repeating some members is no shift."""
    partly = np.where(overlap < COPIED, overlap, 0.0)
    return separation_p_value(Roc.of(partly, member))


def _pairs(texts: list[bytes]) -> sparse.csr_array:
    """Which pairs of bytes each text has, ends included: sets prepared apart differ in a few."""
    found = [np.frombuffer(b"\0" + text[:CHARACTERS] + b"\0", np.uint8) for text in texts]
    pairs = [np.unique(codes[:-1].astype(np.int32) << 8 | codes[1:]) for codes in found]
    _, columns = np.unique(np.concatenate(pairs), return_inverse=True)
    starts = np.cumsum([0, *map(len, pairs)])
    return sparse.csr_array((np.ones(len(columns)), columns, starts))


def _classifier(split: Split, rng: np.random.Generator) -> tuple[Estimate | str, float]:
    """Nearest centroid on word counts: its AUC on a held-out half, and an exact p-value on all."""
    from sklearn.feature_extraction.text import TfidfVectorizer

    sides = np.flatnonzero(split.is_member), np.flatnonzero(~split.is_member)
    rows = np.concatenate([rng.permutation(side)[:CLASSIFIED] for side in sides])
    member = split.is_member[rows]
    # Punctuation and odd spacing count as words, since a change of source often shows there first.
    words = TfidfVectorizer(
        token_pattern=r"[^\W\u2e80-\uffff]+|\S|[^\S ]|  ",
        lowercase=False,
        sublinear_tf=True,
        dtype=np.float32,
    )
    X = words.fit_transform([split.texts[row][:CHARACTERS] for row in rows])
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
    auc = AUC.estimate(Roc.of(scores, member[~fitted]))
    return "too few texts" if auc.value is None else auc, p_value


def _copies(setting: Setting, split: Split, near: int) -> Finding:
    assert setting.heldout is not None
    share = split.shared / len(setting.heldout)
    share += (1 - share) * near / split.sizes[1]
    detail = (
        f"{counted(split.shared, 'text')} in both sets were left out. Of the other held-out texts,"
        f" {near:,} are largely made of runs from the members."
    )
    advice = "Deduplicate before splitting: a copy of a member is no non-member, and hides leakage."
    status = Status.INCONCLUSIVE if share > MOST_COPIED else Status.NONE_DETECTED
    title = "Held-out texts that repeat members"
    return Finding("language.shared_texts", status, title, detail, advice if share else "")


def _size(split: Split) -> Finding:
    detail = "{:,} distinct members and {:,} held-out texts were compared.".format(*split.sizes)
    if split.shared:
        detail += f" That leaves out {counted(split.shared, 'text')} in both sets."
    if min(split.sizes) >= ENOUGH_TEXTS:
        return Finding("language.sample_size", Status.NONE_DETECTED, "Number of texts", detail)
    advice = (
        f"With under {ENOUGH_TEXTS} of either, a serious leak can go unseen. Give more, or cut long"
        " texts into parts before splitting them."
    )
    return Finding("language.sample_size", Status.INCONCLUSIVE, "Too few texts", detail, advice)
