"""Membership scores of texts, from one pass per model. Higher means member."""

import zlib
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from leakaudit.language.inputs import checked_texts
from leakaudit.language.loading import load_pair
from leakaudit.language.reading import log_likelihoods, read_texts_with
from leakaudit.models.language.base import LanguageModel
from leakaudit.models.language.predictions import Floats, Reduced, Tokens

LOWEST_SHARE = 0.2
SMALLEST_DEVIATION = 1e-6
ATTACKS = {
    "loss": ("Loss", "How well the model predicts the text."),
    "zlib": ("Zlib ratio", "The loss, relative to how well the text compresses."),
    "reference": ("Reference model", "How much better than the base model it predicts the text."),
    "min_k": ("Min-K%", "How well it predicts the text's least likely fifth."),
    "min_k_plus_plus": ("Min-K%++", "The same, with each token set against its alternatives."),
}


def membership_scores(
    model: Any, texts: Iterable[str], *, base: Any = None, tokenizer: Any = None
) -> pd.DataFrame:
    """A row per text and a column per attack. `reference` needs a base model."""
    texts = checked_texts(texts)
    model, base = load_pair(model, base, tokenizer, None, False)
    return score_texts(model, texts, log_likelihoods(base, texts)[0] if base else None)


def score_texts(
    model: LanguageModel,
    texts: Sequence[str],
    base_totals: Floats | None,
    advance: Callable[[int], None] = lambda _: None,
) -> pd.DataFrame:
    passes = read_texts_with(model, texts, _standardized, moments=True, advance=advance)
    loss, length, min_k, min_k_plus_plus = np.reshape(list(map(_per_text, passes)), (-1, 4)).T
    scores = {"loss": loss, "zlib": loss / [len(zlib.compress(text.encode())) for text in texts]}
    if base_totals is not None:
        # Both totals are divided by one length, since the two models' tokens may differ.
        # The result is rounded, so that floating-point error can't separate a model from itself.
        scores["reference"] = (loss - base_totals / length).round(4)
    return pd.DataFrame(scores | {"min_k": min_k, "min_k_plus_plus": min_k_plus_plus})


def _standardized(reduced: Reduced, _: Tokens) -> list[Floats]:
    spread = np.maximum(reduced.deviation, SMALLEST_DEVIATION)
    return [reduced.picked, (reduced.picked - reduced.mean) / spread]


def _per_text(measures: Floats) -> list[float]:
    length = measures.shape[1]
    lowest = np.sort(measures)[:, : max(1, int(LOWEST_SHARE * length))]
    return [measures[0].mean(), length, *lowest.mean(axis=1)]
