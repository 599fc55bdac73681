"""Shards, slices and checkpoints, for any learner.

A row's shard, slice and place in the order depend on that row and the seed alone. So the shards
that are left after a removal are the very ones that a fit without those rows would make.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from numpy.typing import NDArray

from leakaudit.errors import InputError
from leakaudit.unlearning import rows as kept
from leakaudit.unlearning.folder import Files, Token, has_private, new_token, write_model
from leakaudit.unlearning.rows import Hashes, KeepsRows, Rows

MOST_SHARDS, MOST_SLICES = 4096, 256


class Learner(Protocol):
    @property
    def suffix(self) -> str: ...

    def for_rows(self, parts: Sequence[Rows]) -> "Learner":
        """Return a new learner if it must be told the classes and they changed, else itself."""

    def advance(self, checkpoint: Any, rows: Rows, seen: int, seed: int) -> Any:
        """Return a model trained on `rows`, from a checkpoint trained on the first `seen`."""

    def read(self, path: Path) -> Any: ...


@dataclass(frozen=True)
class Checkpoint:
    """`seen` is the number of the shard's rows that it has learned."""

    model: Any
    seen: int
    token: str = field(default_factory=new_token)


@dataclass(frozen=True)
class Scheme:
    """With `by_id`, the rows of one id stay together. Otherwise they are placed by content."""

    shards: int
    slices: int
    seed: int
    by_id: bool

    def __post_init__(self) -> None:
        for name, most in (("shards", MOST_SHARDS), ("slices", MOST_SLICES)):
            if not (isinstance(count := getattr(self, name), Integral) and 1 <= int(count) <= most):
                raise InputError(f"{name} is {count!r}. Give a whole number from 1 to {most}.")

    def keys(self, ids: NDArray[np.object_], content: Hashes) -> Hashes:
        # Equal rows are numbered, or data with few distinct rows would crowd into a few shards.
        own = pd.util.hash_array(ids) if self.by_id else content + kept.occurrences(content)
        return pd.util.hash_array(own ^ pd.util.hash_array(np.array([self.seed], np.uint64)))

    def shard_of(self, keys: Hashes) -> NDArray[np.intp]:
        return (keys % np.uint64(self.shards)).astype(np.intp)

    def slice_of(self, keys: Hashes) -> NDArray[np.intp]:
        return (keys // np.uint64(self.shards) % np.uint64(self.slices)).astype(np.intp)


@dataclass(frozen=True)
class Layout:
    """The tokens of each shard's rows and checkpoints. Its last checkpoint is its model."""

    scheme: Scheme
    rows: list[Token]
    checkpoints: list[list[Token]]


@dataclass(frozen=True)
class Ensemble:
    """`rows` and `checkpoints` have an entry per shard. A copy for release has no rows."""

    learner: Learner
    scheme: Scheme
    rows: list[Rows]
    checkpoints: list[list[Checkpoint]]
    history: list[str]

    @classmethod
    def fit(cls, learner: Learner, scheme: Scheme, rows: Rows, n_jobs: int | None) -> "Ensemble":
        rows = replace(rows, keys=scheme.keys(rows.ids, rows.content))
        shard = scheme.shard_of(rows.keys)
        order = np.lexsort((rows.content, rows.keys, scheme.slice_of(rows.keys), shard))
        cuts = np.searchsorted(shard[order], np.arange(1, scheme.shards))
        parts = [rows.take(at) for at in np.split(order, cuts)]
        untrained = cls(learner.for_rows(parts), scheme, parts, [[] for _ in parts], [new_token()])
        return untrained._trained(n_jobs)

    @property
    def models(self) -> list[Any]:
        return [own[-1].model for own in self.checkpoints if own]

    def without(self, marked: NDArray[np.bool_], n_jobs: int | None) -> "Ensemble":
        kept.refuse_emptying(marked)
        ids, marked = self._renumbered(marked)
        parts, checkpoints = [], []
        each = (kept.by_part(self.rows, values) for values in (ids, marked))
        for rows, own, names, gone in zip(self.rows, self.checkpoints, *each, strict=True):
            first = self.scheme.slice_of(rows.keys[gone]).min(initial=MOST_SLICES)
            untouched = np.count_nonzero(self.scheme.slice_of(rows.keys) < first)
            checkpoints.append([point for point in own if point.seen <= untouched])
            if gone.any() or (not self.scheme.by_id and (names != rows.ids).any()):
                rows = replace(rows, ids=names).take(np.flatnonzero(~gone))
            parts.append(rows)
        learner = self.learner.for_rows(parts)
        if learner is not self.learner:
            checkpoints = [[] for _ in parts]
        history = [*self.history, new_token()]
        return Ensemble(learner, self.scheme, parts, checkpoints, history)._trained(n_jobs)

    def _renumbered(self, marked: NDArray[np.bool_]) -> tuple[NDArray[Any], NDArray[np.bool_]]:
        """Remove the last of equal rows, as a new fit would lack it, and move the ids up."""
        ids = np.concatenate([rows.ids for rows in self.rows])
        if self.scheme.by_id:
            return ids, marked
        content = np.concatenate([rows.content for rows in self.rows])
        equal = np.flatnonzero(np.isin(content, content[marked]))
        if not (staying := equal[~marked[equal]]).size:
            return ids, marked
        keys = pd.Index(np.concatenate([rows.keys for rows in self.rows])[equal])
        places = equal[keys.get_indexer(pd.Index(self.scheme.keys(ids[staying], content[staying])))]
        ids[places], marked = ids[staying], marked.copy()
        marked[equal], marked[places] = True, False
        return ids, marked

    def _trained(self, n_jobs: int | None) -> "Ensemble":
        checkpoints = list(self.checkpoints)
        behind = [
            at
            for at, (rows, own) in enumerate(zip(self.rows, checkpoints, strict=True))
            if (own[-1].seen if own else 0) < len(rows)
        ]
        caught_up = Parallel(n_jobs if len(behind) > 1 else 1)(
            delayed(_continued)(self.learner, self.scheme, at, self.rows[at], checkpoints[at])
            for at in behind
        )
        for at, own in zip(behind, caught_up, strict=True):
            checkpoints[at] = own
        return replace(self, checkpoints=checkpoints)

    def released(self) -> "Ensemble":
        return replace(self, rows=[], checkpoints=[own[-1:] for own in self.checkpoints])

    def layout(self) -> Layout:
        tokens = [[point.token for point in own] for own in self.checkpoints]
        return Layout(self.scheme, [rows.token for rows in self.rows], tokens)

    def files(self) -> Files:
        files: Files = {name: file for rows in self.rows for name, file in rows.files().items()}
        for own in self.checkpoints:
            for point in own:
                name = _file_name(point.token, self.learner, is_last=point is own[-1])
                files[name] = partial(write_model, point.model)
        return files

    @classmethod
    def read(cls, folder: Path, layout: Layout, learner: Learner, history: list[str]) -> "Ensemble":
        parts = [Rows.read(folder, token) for token in layout.rows if has_private(folder)]
        checkpoints = []
        for at, tokens in enumerate(layout.checkpoints):
            ends = _slice_ends(layout.scheme, parts[at]) if parts else [0] * len(tokens[-1:])
            own = []
            for token, seen in zip(tokens if parts else tokens[-1:], ends, strict=True):
                name = _file_name(token, learner, is_last=token == tokens[-1])
                own.append(Checkpoint(learner.read(folder / name), seen, token))
            checkpoints.append(own)
        learner = learner.for_rows(parts) if parts else learner
        return cls(learner, layout.scheme, parts, checkpoints, history)


class Sharded(KeepsRows):
    """What a SISA estimator and a SISA module have in common."""

    ensemble_: Ensemble

    @property
    def has_ids(self) -> bool:
        return self.ensemble_.scheme.by_id

    def kept_rows(self) -> Sequence[Rows]:
        if not self.ensemble_.rows:
            raise InputError(kept.NO_ROWS)
        return self.ensemble_.rows


def _file_name(token: str, learner: Learner, is_last: bool) -> str:
    # Two checkpoints of a shard tell which slice a row is in, so only the last is public.
    return f"{'' if is_last else 'private/'}{token}.{learner.suffix}"


def _slice_ends(scheme: Scheme, rows: Rows) -> list[int]:
    """Count the rows up to the end of each slice that has any."""
    counts = np.bincount(scheme.slice_of(rows.keys))
    return [int(end) for end in counts.cumsum()[counts > 0]]


def _continued(
    learner: Learner, scheme: Scheme, shard: int, rows: Rows, done: list[Checkpoint]
) -> list[Checkpoint]:
    own = list(done)
    for end in _slice_ends(scheme, rows)[len(done) :]:
        seed = int(np.random.default_rng([scheme.seed, shard, len(own)]).integers(2**31 - 1))
        model, seen = (own[-1].model, own[-1].seen) if own else (None, 0)
        own.append(Checkpoint(learner.advance(model, rows.take(np.arange(end)), seen, seed), end))
    return own


def epochs_per_slice(epochs: int, slices: int) -> int:
    """Each slice is learned with all before it. This keeps the total work that of `epochs`."""
    return max(1, round(2 * epochs / (slices + 1)))
