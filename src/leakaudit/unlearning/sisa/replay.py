"""Training as a given SISA model was: with its seed, and each row in the shard that it had.

Its scheme is no secret, and new shards for each shadow would drown one row's effect in noise.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from leakaudit.core.inputs import unpack
from leakaudit.errors import InputError
from leakaudit.models.refitting import is_estimator
from leakaudit.unlearning.rows import content_hashes, occurrences
from leakaudit.unlearning.sisa.estimator import SISA
from leakaudit.unlearning.sisa.shards import Scheme, Sharded


@dataclass(frozen=True)
class Replay:
    """A `train(X, y, seed)`. `ids` is indexed by content hash, with equal rows numbered."""

    blank: Any
    scheme: Scheme
    ids: "pd.Series[Any] | None"

    @classmethod
    def of(cls, before: Any, after: Any) -> "Replay | None":
        """Return None unless both are SISA models with one scheme that can be repeated."""
        if not (isinstance(before, Sharded) and isinstance(after, Sharded)):
            return None
        old, new, blank = before.ensemble_, after.ensemble_, own_recipe(before)
        if old.scheme != new.scheme:
            return None
        blank = clone(blank) if isinstance(blank, SISA) else blank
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
        if isinstance(self.blank, SISA):
            model = clone(self.blank).set_params(random_state=self.scheme.seed, n_jobs=1)
            return model.fit(X, y, ids=ids)
        return self.blank(X, y, self.scheme.seed, ids=ids)


def own_recipe(model: Any) -> Any:
    """Return an estimator, which can be cloned, or the recipe of a SISA module."""
    if is_estimator(model):
        return model
    if isinstance(model, Sharded):
        return vars(model)["recipe"]
    raise InputError(
        f"A {type(model).__name__} doesn't say how it was trained. Give train(X, y, seed) or a"
        " TorchRecipe as train, or with --train."
    )
