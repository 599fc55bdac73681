"""Training as a given SISA model was: with its seed, and each row in the shard that it had.

Its scheme is no secret, and new shards for each shadow would drown one row's effect in noise.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from leakaudit.core.inputs import unpack
from leakaudit.unlearning.rows import content_hashes, occurrences
from leakaudit.unlearning.sisa.shards import Ensemble, Scheme


@dataclass(frozen=True)
class Replay:
    """A `train(X, y, seed)`. `ids` are by content, with equal rows numbered."""

    blank: Any
    scheme: Scheme
    ids: "pd.Series[Any] | None"

    @classmethod
    def of(cls, before: Any, after: Any) -> "Replay | None":
        """None unless both are SISA models with one scheme that can be repeated."""
        old, new = ensemble_of(before), ensemble_of(after)
        if old is None or new is None or old.scheme != new.scheme:
            return None
        blank = clone(before) if hasattr(before, "get_params") else before.recipe
        if not old.scheme.by_id:
            return cls(blank, old.scheme, None)
        if not (old.rows and new.rows):
            return None
        ids = np.concatenate([rows.ids for rows in old.rows])
        content = np.concatenate([rows.content for rows in old.rows])
        # Of equal rows, those that stay come first, so that the retained rows get their ids.
        is_gone = ~pd.Index(ids).isin(np.concatenate([rows.ids for rows in new.rows]))
        order = np.argsort(is_gone, kind="stable")
        numbered = content[order] + occurrences(content[order])
        return cls(blank, old.scheme, pd.Series(ids[order], numbered, dtype=object))

    def __call__(self, X: Any, y: Any, seed: int) -> Any:
        ids = None
        if self.ids is not None:
            given = unpack((X, y), "rows")
            content = content_hashes(given.X, given.y)
            numbered = pd.Index(content + occurrences(content))
            known = self.ids.reindex(numbered)
            ids = np.where(known.isna(), numbered.astype(str), known)
        if hasattr(self.blank, "get_params"):
            model = clone(self.blank).set_params(random_state=self.scheme.seed, n_jobs=1)
            return model.fit(X, y, ids=ids)
        return self.blank(X, y, self.scheme.seed, ids=ids)


def ensemble_of(model: Any) -> Ensemble | None:
    ensemble = getattr(model, "ensemble_", None)
    return ensemble if isinstance(ensemble, Ensemble) else None
