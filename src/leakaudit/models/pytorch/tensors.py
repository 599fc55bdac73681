"""Records as the tensors that a module takes."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

from leakaudit.errors import InputError
from leakaudit.models.records import as_dense


def as_array(tensor: torch.Tensor) -> NDArray[Any]:
    tensor = tensor.detach().cpu()
    return (tensor.float() if tensor.dtype == torch.bfloat16 else tensor).numpy()


def as_input(X: Any, module: nn.Module) -> torch.Tensor:
    """Convert to the module's precision, but keep integers for a module with embeddings."""
    array = as_dense(X)
    array = array.astype(np.float64) if array.dtype == object else array
    tensor = torch.from_numpy(np.require(array, requirements=["C", "W"]))
    looks_up = (isinstance(part, nn.Embedding | nn.EmbeddingBag) for part in module.modules())
    if not tensor.is_floating_point() and any(looks_up):
        return tensor.long()
    return tensor.to(next(module.parameters(), torch.empty(0)).dtype)


def dataset_pair(dataset: Any) -> tuple[torch.Tensor, Any]:
    """Read a whole Dataset or DataLoader as (X, y), ignoring a loader's sampler and batches."""
    dataset = dataset.dataset if isinstance(dataset, DataLoader) else dataset
    if type(dataset) is TensorDataset:
        columns: Any = dataset.tensors
    else:
        with seeded(0):
            batches = list(DataLoader(dataset, batch_size=1024))
        pairs = batches and all(isinstance(batch, list | tuple) for batch in batches)
        columns = [_joined(parts) for parts in zip(*batches, strict=True)] if pairs else []
    if len(columns) != 2:
        raise InputError("A Dataset must give (input, label) pairs. Give one that does, or (X, y).")
    return columns[0], columns[1]


def _joined(parts: Any) -> Any:
    return torch.cat(parts) if torch.is_tensor(parts[0]) else np.concatenate(parts)


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed torch's global generators, which layers draw from, and restore them afterwards."""
    with torch.random.fork_rng(devices=range(torch.accelerator.device_count())):
        torch.manual_seed(seed)
        yield


def best_device() -> torch.device:
    return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")


def scores_of(output: Any) -> torch.Tensor:
    scores = output.get("logits") if isinstance(output, dict) else output
    if not isinstance(scores, torch.Tensor):
        raise InputError(
            f"The module returns a {type(output).__name__}. Wrap it in one that returns a tensor"
            " of logits, probabilities or values."
        )
    return scores.reshape(1) if scores.ndim == 0 else scores
