"""Gradient ascent and fine-tuning for torch modules. Neither has a guarantee."""

import copy
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from leakaudit.models import records
from leakaudit.models.predictor import Predictor
from leakaudit.models.pytorch.module import TorchModel
from leakaudit.models.pytorch.recipe import Loss, TorchRecipe

Labelled = tuple[Any, NDArray[Any]]
ASCENT_BATCH = 1024


def ascended(
    module: nn.Module, rows: Labelled, steps: int, learning_rate: float, loss: Loss | None
) -> nn.Module:
    """Return a copy after steps of a fixed length up the gradient of the rows' mean loss.

    A fitted row's gradient is near zero and grows fast, so plain steps do nothing or explode.
    """
    module = copy.deepcopy(module).eval()
    inputs, labels, loss = _recipe(module, loss).tensors(*rows, module)
    weights = [tensor for tensor in module.parameters() if tensor.requires_grad]
    for _ in range(steps):
        module.zero_grad()
        with torch.enable_grad():
            for at in range(0, len(labels), ASCENT_BATCH):
                X, y = inputs[at : at + ASCENT_BATCH], labels[at : at + ASCENT_BATCH]
                (loss(module(X), y) * len(y)).backward()  # type: ignore[no-untyped-call]
        gradients = [(tensor, tensor.grad) for tensor in weights if tensor.grad is not None]
        length = float(nn.utils.get_total_norm([gradient for _, gradient in gradients]))
        with torch.no_grad():
            for tensor, gradient in gradients if length else ():
                tensor.add_(gradient, alpha=learning_rate / length)
    module.zero_grad()
    return module


def fine_tuned(
    module: nn.Module,
    rows: Labelled,
    epochs: int,
    learning_rate: float,
    batch_size: int,
    loss: Loss | None,
    seed: int,
) -> nn.Module:
    module, optimizer = copy.deepcopy(module), partial(torch.optim.Adam, lr=learning_rate)
    recipe = replace(
        _recipe(module, loss), optimizer=optimizer, epochs=epochs, batch_size=batch_size
    )
    recipe.fit([module], *recipe.tensors(*rows, module), [np.arange(len(rows[1]))], [seed])
    return module


def with_class_indices(module: nn.Module, rows: Labelled, others: NDArray[Any]) -> Labelled:
    """Turn labels into positions among the module's outputs. `others` are the other labels."""
    X, y = rows
    classes = Predictor.of(TorchModel(module), X, np.concatenate([y, others])).classes
    return rows if classes is None else (X, records.positions(y, classes))


def _recipe(module: nn.Module, loss: Loss | None) -> TorchRecipe:
    return TorchRecipe(lambda: module, loss=loss, device=str(next(module.parameters()).device))
