"""Output masking: a served model that answers with less than it knows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leakaudit.models.predictor import Predictor


@dataclass(frozen=True)
class Mask:
    """Round to `decimals`, and keep the `top` largest probabilities, or with 0 only the label."""

    decimals: int | None = None
    top: int | None = None

    def __call__(self, p: NDArray[np.float64]) -> NDArray[np.float64]:
        rank = np.argsort(np.argsort(-p, axis=1, kind="stable"), axis=1)
        if self.top == 0:
            return np.asarray(rank == 0, dtype=np.float64)
        kept = np.where(rank < (self.top or p.shape[1]), p, 0)
        # The predicted label is still given, so a tie from rounding mustn't hide it.
        return kept if self.decimals is None else kept.round(self.decimals) + 1e-9 * (rank == 0)


class Masked:
    """A model behind a mask, to be served. It holds the whole model, so its file hides nothing."""

    def __init__(self, inner: Predictor, mask: Mask) -> None:
        assert inner.classes is not None
        self.inner, self.mask, self.classes_ = inner, mask, inner.classes

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        ask = self.inner.served_labels if self.mask.top == 0 else self.inner.outputs
        return self.mask(np.exp(ask(X)))

    def predict(self, X: Any) -> Any:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]
