"""What is kept of a model once it has been queried."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp

# Whole outputs are kept while records times classes stay below this.
MOST_OUTPUTS = 2**22


@dataclass(frozen=True)
class Observation:
    """Per record: the true label's log-odds, and whether it was the prediction.

    `log_p` has every class. It is empty where there are two, or too many to keep.
    """

    phi: NDArray[np.floating]
    correct: NDArray[np.bool_]
    log_p: NDArray[np.float32]

    @classmethod
    def of(
        cls, log_p: NDArray[np.float64], labels: NDArray[np.intp], dtype: type = np.float32
    ) -> "Observation":
        if np.isnan(log_p).any():
            raise ValueError("Some outputs are NaN, or negative probabilities.")
        rows, classes = np.arange(len(labels)), log_p.shape[1]
        if classes == 2:
            rest = log_p[rows, 1 - labels]
        else:
            rest = logsumexp(
                np.where(np.arange(classes) == labels[:, None], -np.inf, log_p), axis=1
            )
        whole = classes > 2 and log_p.size <= MOST_OUTPUTS
        return cls(
            (log_p[rows, labels] - rest).astype(dtype),
            log_p.argmax(axis=1) == labels,
            log_p[:, : classes * whole].astype(np.float32),
        )
