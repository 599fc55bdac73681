"""The one-sided Kolmogorov-Smirnov distance between each record's IN and OUT values."""

import numpy as np
from numpy.typing import NDArray

CHUNK_CELLS = 2**20


def ks_advantage(values: NDArray[np.floating], inside: NDArray[np.bool_]) -> NDArray[np.float64]:
    """Return each record's largest TPR minus FPR. Both arrays are models by records."""
    step, parts = max(1, CHUNK_CELLS // len(values)), []
    for at in range(0, values.shape[1], step):
        own, mask = (np.ascontiguousarray(a[:, at : at + step].T) for a in (values, inside))
        order = np.argsort(own, axis=1)
        own, mask = (np.take_along_axis(a, order, axis=1) for a in (own, mask))
        ins, outs = mask.cumsum(axis=1), (~mask).cumsum(axis=1)
        lead = outs / outs[:, -1:] - ins / ins[:, -1:]
        # No threshold can fall between tied values.
        parts.append(np.max(lead[:, :-1], axis=1, where=own[:, 1:] > own[:, :-1], initial=0.0))
    return np.concatenate(parts)
