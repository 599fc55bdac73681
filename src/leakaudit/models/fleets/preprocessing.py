"""The part of a Pipeline's preprocessing that doesn't depend on the training rows, done once."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.base import clone

from leakaudit.models.outputs import is_exactly

ROW_WISE = ("Normalizer", "Binarizer", "HashingVectorizer", "FeatureHasher", "PolynomialFeatures")


def leading_row_wise(transformers: Sequence[Any]) -> int:
    """How many of the first steps learn nothing from the rows."""
    learns = [not is_exactly(step, *ROW_WISE) for step in transformers]
    return learns.index(True) if any(learns) else len(learns)


def read_once(X: Any, first_step: Any) -> tuple[Any, Any]:
    """Texts already split into terms, and a first step that takes them. Else both unchanged."""
    if not is_exactly(first_step, "CountVectorizer", "TfidfVectorizer"):
        return X, first_step
    analyze = first_step.build_analyzer()
    terms = np.fromiter((analyze(text) for text in X), dtype=object, count=len(X))
    return terms, clone(first_step).set_params(analyzer=iter)
