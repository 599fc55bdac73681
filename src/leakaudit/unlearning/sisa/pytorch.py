"""SISA as a torch recipe."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any, Self

import msgspec
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from leakaudit.core.inputs import unpack
from leakaudit.errors import InputError
from leakaudit.models import records
from leakaudit.models.pytorch.recipe import TorchRecipe
from leakaudit.models.pytorch.tensors import scores_of
from leakaudit.models.pytorch.weights import with_weights
from leakaudit.unlearning import folder as saving
from leakaudit.unlearning import guarantees
from leakaudit.unlearning.rows import Rows
from leakaudit.unlearning.sisa.shards import Ensemble, Layout, Scheme, Sharded, epochs_per_slice


@dataclass(frozen=True)
class ModuleLearner:
    """Each slice starts a new optimizer, so a checkpoint is the weights alone."""

    recipe: TorchRecipe
    suffix = "safetensors"

    def for_rows(self, parts: Sequence[Rows]) -> Self:
        return self

    def advance(self, checkpoint: Any, rows: Rows, seen: int, seed: int) -> nn.Module:
        module = self.recipe.new_module(seed) if checkpoint is None else copy.deepcopy(checkpoint)
        data = self.recipe.tensors(rows.X, rows.y, module)
        self.recipe.fit([module], *data, [np.arange(len(rows))], [seed])
        return module

    def read(self, path: Path) -> nn.Module:
        return with_weights(self.recipe.new_module(0), path).eval()


@dataclass(frozen=True)
class SISARecipe:
    """A `train(X, y, seed)` that returns a `SISAModule`: `recipe`, once on each shard.

    The recipe's epochs are spread over the `slices`, each of which leaves a checkpoint.
    """

    recipe: TorchRecipe
    shards: int = 4
    slices: int = 1

    def __post_init__(self) -> None:
        if not isinstance(self.recipe, TorchRecipe):
            raise InputError("SISA needs a TorchRecipe, so that it can train from a checkpoint.")

    def __call__(self, X: Any, y: Any, seed: int = 0, *, ids: Any = None) -> "SISAModule":
        """`ids` are as for `SISA.fit`."""
        given = unpack((X, y), "training rows")
        X = given.X if records.as_frame(given.X) is None else records.as_pandas(given.X)
        scheme = Scheme(self.shards, self.slices, seed, by_id=ids is not None)
        ensemble = Ensemble.fit(self.learner, scheme, Rows.of(X, given.y, ids), n_jobs=1)
        return SISAModule(self, ensemble)

    @property
    def learner(self) -> ModuleLearner:
        epochs = epochs_per_slice(self.recipe.epochs, self.slices)
        return ModuleLearner(replace(self.recipe, epochs=epochs))


class SISAModule(nn.Module, Sharded):
    """Its output is the log of the shards' mean probabilities, or their mean single output.

    It keeps its training rows, though not in its `state_dict`.
    """

    def __init__(self, recipe: SISARecipe, ensemble: Ensemble) -> None:
        super().__init__()
        self.recipe = recipe
        self._adopt(ensemble)

    def _adopt(self, ensemble: Ensemble) -> None:
        # These are copies, so that training or converting this module can't change a checkpoint.
        self.members = nn.ModuleList(copy.deepcopy(ensemble.models))
        self.ensemble_ = ensemble
        self.eval()

    def forward(self, X: Tensor) -> Tensor:
        scores = torch.stack([scores_of(member(X)) for member in self.members])
        if scores.ndim == 2 or scores.shape[2] == 1:
            return scores.mean(dim=0)
        return scores.log_softmax(dim=2).logsumexp(dim=0) - float(np.log(len(scores)))

    @property
    def guarantee(self) -> str:
        return guarantees.unless_frozen(guarantees.EXACT_SHARDS, self)

    def remove(self, marked: NDArray[np.bool_]) -> None:
        self._adopt(self.ensemble_.without(marked, n_jobs=1))

    def released(self) -> Self:
        """Return a copy that predicts the same, without the rows and the checkpoints."""
        return type(self)(self.recipe, self.ensemble_.released())

    def save(self, folder: str | PathLike[str]) -> None:
        """Write a folder, and delete from it whatever has been forgotten since the last save."""
        ensemble = self.ensemble_
        layout, files = ensemble.layout(), ensemble.files()
        saving.write(Path(folder), "torch sisa", ensemble.history, layout, files)

    @classmethod
    def load(cls, folder: str | PathLike[str], recipe: TorchRecipe | SISARecipe) -> Self:
        """A folder holds no code, so `recipe` must be the one that it was trained by."""
        with saving.opened(folder := Path(folder)) as manifest:
            layout = msgspec.convert(manifest.layout, Layout)
            inner = recipe.recipe if isinstance(recipe, SISARecipe) else recipe
            sharded = SISARecipe(inner, layout.scheme.shards, layout.scheme.slices)
            return cls(sharded, Ensemble.read(folder, layout, sharded.learner, manifest.history))
