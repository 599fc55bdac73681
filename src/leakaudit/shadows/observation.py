"""What is kept of a model once it has been queried."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logsumexp

from leakaudit.errors import InputError

# All classes' outputs are kept only if records times classes is at most this.
MOST_OUTPUTS = 2**22
# A predicted value counts as correct within this many standard deviations of the labels.
CLOSE = 0.25


@dataclass(frozen=True)
class Observation:
    """For each record, `phi` is the true label's log-odds, or a regression's residual.

    `log_p` has every class. It is empty if there are two classes, or too many to keep.
    `robustness` is the log-odds that a noisy copy gets the true label, if copies were queried.
    """

    phi: NDArray[np.floating]
    correct: NDArray[np.bool_]
    log_p: NDArray[np.float32]
    robustness: NDArray[np.float32] = field(default_factory=lambda: np.empty(0, np.float32))

    @classmethod
    def of_residuals(cls, residuals: NDArray[np.floating], dtype: type) -> "Observation":
        if not np.isfinite(residuals).all():
            raise InputError("Some predictions are NaN or infinite. Check the model.")
        is_close = np.abs(residuals) < CLOSE
        return cls(residuals.astype(dtype), is_close, np.empty((len(residuals), 0), np.float32))

    @classmethod
    def of(
        cls,
        log_p: NDArray[np.float64],
        labels: NDArray[np.intp],
        dtype: type = np.float32,
        robustness: NDArray[np.floating] | None = None,
    ) -> "Observation":
        if np.isnan(log_p).any():
            raise InputError("Some outputs are NaN or negative probabilities. Check the model.")
        rows, classes = np.arange(len(labels)), log_p.shape[1]
        if classes == 2:
            rest = log_p[rows, 1 - labels]
        else:
            is_label = np.arange(classes) == labels[:, None]
            rest = logsumexp(np.where(is_label, -np.inf, log_p), axis=1)
        whole = classes > 2 and log_p.size <= MOST_OUTPUTS
        return cls(
            (log_p[rows, labels] - rest).astype(dtype),
            log_p.argmax(axis=1) == labels,
            log_p[:, : classes * whole].astype(np.float32),
            np.asarray([] if robustness is None else robustness, np.float32),
        )

    def by_labels(self) -> "Observation":
        return Observation(self.robustness, self.correct, self.log_p[:, :0].copy())

    def posteriors(self, labels: NDArray[np.intp]) -> NDArray[np.float64]:
        """Return every class's probability. This needs two classes, or `log_p`."""
        if self.log_p.size:
            return np.asarray(np.exp(self.log_p, dtype=np.float64))
        signs = np.where(np.arange(2) == labels[:, None], 1.0, -1.0)
        return np.asarray(expit(self.phi[:, None] * signs))
