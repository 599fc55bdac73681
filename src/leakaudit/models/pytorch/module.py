"""A torch module as a target."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from leakaudit.models import records
from leakaudit.models.adapters import Adapter
from leakaudit.models.pytorch.tensors import as_array, as_input, scores_of
from leakaudit.models.pytorch.white_box import white_box_features
from leakaudit.models.reading import Kind

# These count input values per batch. A CPU is fastest while activations fit in its cache.
BATCH_CELLS = {"cpu": 2**18}
ACCELERATOR_BATCH_CELLS = 2**22


@dataclass
class TorchModel(Adapter):
    module: nn.Module
    access, libraries = "model", ("torch",)

    def __post_init__(self) -> None:
        self.name = f"torch module {type(self.module).__name__}"

    def raw(self, X: Any) -> Any:
        with self.evaluating(), torch.no_grad():
            parts = [scores_of(self.module(part)) for part in self.batches(X)]
        return as_array(torch.cat(parts) if len(parts) > 1 else parts[0])

    def white_box(self, X: Any, y: NDArray[Any], kind: Kind | None) -> list[NDArray[Any]]:
        with self.evaluating():
            return white_box_features(self.module, self.batches(X), y, kind)

    def batches(self, X: Any) -> Iterator[Tensor]:
        X = X if records.as_frame(X) is None else records.as_dense(X)
        device = next(self.module.parameters(), torch.empty(0)).device
        cells = BATCH_CELLS.get(device.type, ACCELERATOR_BATCH_CELLS)
        size = min(max(cells // math.prod(X.shape[1:]), 16), 8192)
        for at in range(0, X.shape[0], size):
            yield as_input(X[at : at + size], self.module).to(device)

    @contextmanager
    def evaluating(self) -> Iterator[None]:
        """Switch to evaluation mode, and restore each submodule's mode afterwards."""
        modes = {part: part.training for part in self.module.modules()}
        if not any(modes.values()):
            yield
            return
        self.module.eval()
        try:
            yield
        finally:
            for part, was_training in modes.items():
                part.training = was_training
