"""Rare categories and words lose their names, and so are treated like any unknown one."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from leakaudit.models import records
from leakaudit.models.outputs import is_a

NAMELESS = "(removed)"


def merge_rare(step: Any, X: Any, fewest: int) -> int:
    """Change the encoders in `step`, which is given `X`. Return how many names were dropped."""
    if "feature_names_in_" in getattr(step, "__dict__", {}) and (frame := records.as_frame(X)):
        # An earlier encoder may have named these columns after its categories.
        step.feature_names_in_ = np.array(frame.columns, object)
    if is_a(step, "Pipeline"):
        dropped = 0
        for _, inner in step.steps:
            dropped += merge_rare(inner, X, fewest)
            X = inner.transform(records.copied(X)) if hasattr(inner, "transform") else X
        return dropped
    if is_a(step, "ColumnTransformer"):
        table, places = records.as_pandas(X), step._transformer_to_input_indices
        return sum(
            merge_rare(inner, table.iloc[:, at[0] if np.isscalar(chosen) else at], fewest)
            for name, inner, chosen in step.transformers_
            if (at := places[name])
        )
    if is_a(step, "FeatureUnion"):
        return sum(merge_rare(inner, X, fewest) for _, inner in step.transformer_list)
    if is_a(step, "CountVectorizer") and step.vocabulary is None:
        return _merge_words(step, X, fewest)
    if is_a(step, "_BaseEncoder") and isinstance(step.categories, str):
        return _merge_categories(step, records.as_pandas(X), fewest)
    # Trees that take categories keep an encoder of their own.
    inner = getattr(step, "_preprocessor", None)
    return merge_rare(inner, X, fewest) if inner is not None else 0


def merge_rare_in_lightgbm(booster: Any, X: Any, fewest: int) -> int:
    if not booster.pandas_categorical:
        return 0
    columns = records.as_pandas(X).select_dtypes("category").items()
    merged = [
        _without_rare(pd.Index(known).to_numpy(), column, fewest)
        for known, (_, column) in zip(booster.pandas_categorical, columns, strict=True)
    ]
    booster.pandas_categorical = [known.tolist() for known, _ in merged]
    return sum(count for _, count in merged)


def _merge_words(vectorizer: Any, texts: Any, fewest: int) -> int:
    analyze = vectorizer.build_analyzer()
    counts = Counter(word for text in texts for word in set(analyze(text)))
    # The words are in the order in which the members' texts first used them.
    words = sorted(vectorizer.vocabulary_.items(), key=lambda item: item[1])
    vectorizer.vocabulary_ = {
        word if counts[word] >= fewest else f"{NAMELESS} {at}": at for word, at in words
    }
    return sum(counts[word] < fewest for word, _ in words)


def _merge_categories(encoder: Any, table: pd.DataFrame, fewest: int) -> int:
    merged = [
        _without_rare(known, column, fewest)
        for known, (_, column) in zip(encoder.categories_, table.items(), strict=True)
    ]
    if not (dropped := sum(count for _, count in merged)):
        return 0
    encoder.categories_ = [known for known, _ in merged]
    if is_a(encoder, "OneHotEncoder") and encoder.handle_unknown in ("error", "ignore"):
        # That is the same as "ignore", unless it has a column for infrequent categories.
        encoder.handle_unknown = "infrequent_if_exist"
    elif is_a(encoder, "OrdinalEncoder") and encoder.handle_unknown == "error":
        encoder.handle_unknown, encoder.unknown_value = "use_encoded_value", -2
    return dropped


def _without_rare(known: NDArray[Any], column: Any, fewest: int) -> tuple[NDArray[Any], int]:
    """Each rare one is replaced by a stand-in, so that the others keep their codes."""
    counts = column.astype(object).value_counts()
    is_rare = ~pd.Index(known, dtype=object).isin(counts.index[counts >= fewest]) & pd.notna(known)
    if not (count := int(is_rare.sum())) or known.dtype == bool:
        return known, 0
    places = np.arange(len(known))
    if known.dtype.kind not in "iuf":
        stand_ins = np.array([f"{NAMELESS} {at}" for at in places], object)
        return np.where(is_rare, stand_ins, known.astype(object)), count
    # Numbers are looked up by bisection, so theirs stay in order. The shift keeps them unround.
    common = np.flatnonzero(~is_rare & pd.notna(known))
    values = known[common].astype(float) if len(common) else np.zeros(1)
    anchors = np.r_[-1, common if len(common) else -1, len(known)]
    between = np.interp(places + np.pi / 10, anchors, np.r_[values[0] - 1, values, values[-1] + 1])
    return np.where(is_rare, between, known), count
