"""What a module's weights show beyond its outputs: gradients, and its last hidden layer."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.func import functional_call, grad, vmap

from leakaudit.models.pytorch.tensors import as_array, scores_of
from leakaudit.models.reading import Kind

MOST_GRADIENT_CELLS = 2**23
Loss = Callable[[Tensor, Tensor], Tensor]


def white_box_features(
    module: nn.Module, batches: Iterable[Tensor], y: NDArray[Any], kind: Kind | None
) -> list[NDArray[Any]]:
    """Return the fields of `WhiteBoxFeatures`. `kind` is None for a regression."""
    layers = [part for part in module.modules() if isinstance(part, nn.Linear)]
    loss, norms, at = _loss(kind), [], 0
    hidden: list[Tensor] = []
    for batch in batches:
        labels = torch.tensor(y[at : at + len(batch)], device=batch.device)
        norms.append(_gradient_norms(module, loss, batch, labels))
        at += len(batch)
        if layers and kind:
            keep = layers[-1].register_forward_pre_hook(lambda _, seen: hidden.append(seen[0]))
            with keep, torch.no_grad():
                module(batch)
    gradient_norms = as_array(torch.cat(norms))
    if sum(part.shape[:-1].numel() for part in hidden) != len(y):
        return [gradient_norms]
    with torch.no_grad():
        last = torch.cat(hidden).flatten(1)
        return [gradient_norms, as_array(last), as_array(layers[-1](last))]


def _loss(kind: Kind | None) -> Loss:
    def of_one_record(scores: Tensor, label: Tensor) -> Tensor:
        scores = scores.flatten().double()
        if kind is None:
            return (scores[0] - label) ** 2
        if len(scores) == 1:
            scores = torch.cat([0 * scores if kind == "logits" else 1 - scores, scores])
        logits = scores if kind == "logits" else scores.clamp(min=1e-30).log()
        is_label = torch.arange(len(logits), device=logits.device) == label
        return -(logits.log_softmax(0) * is_label).sum()

    return of_one_record


def _gradient_norms(module: nn.Module, loss: Loss, X: Tensor, y: Tensor) -> Tensor:
    weights = {name: tensor.detach() for name, tensor in module.named_parameters()}

    def record_loss(weights: dict[str, Tensor], record: Tensor, label: Tensor) -> Tensor:
        return loss(scores_of(functional_call(module, weights, (record[None],))), label)

    def norm(record: Tensor, label: Tensor) -> Tensor:
        gradients = grad(record_loss)(weights, record, label).values()
        return torch.stack([torch.linalg.vector_norm(part) for part in gradients]).square().sum()

    size = max(1, MOST_GRADIENT_CELLS // sum(tensor.numel() for tensor in weights.values()))
    try:
        squares: Tensor = vmap(norm, chunk_size=size)(X, y)
    except RuntimeError:  # Some layers have no batched form.
        squares = torch.stack([norm(*record) for record in zip(X, y, strict=True)])
    return squares.double().sqrt().clamp(min=float(np.finfo(np.float32).tiny))
