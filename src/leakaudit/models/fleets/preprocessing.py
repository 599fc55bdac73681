"""The part of a Pipeline's preprocessing that doesn't depend on the training rows, done once."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.base import clone

from leakaudit.models.outputs import is_exactly

ROW_WISE = ("Normalizer", "Binarizer", "HashingVectorizer", "FeatureHasher", "PolynomialFeatures")


def count_stateless(transformers: Sequence[Any]) -> int:
    """Count the leading steps that learn nothing from the rows."""
    learns = [not is_exactly(step, *ROW_WISE) for step in transformers]
    return learns.index(True) if any(learns) else len(learns)


def tokenize_once(X: Any, first_step: Any) -> tuple[Any, Any]:
    """Tokenize texts, and return a vectorizer that takes tokens. Other steps are unchanged."""
    if not is_exactly(first_step, "CountVectorizer", "TfidfVectorizer"):
        return X, first_step
    analyze = first_step.build_analyzer()
    terms = np.fromiter((analyze(text) for text in X), dtype=object, count=len(X))
    return terms, clone(first_step).set_params(analyzer=iter)
