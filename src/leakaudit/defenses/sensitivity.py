"""Probes of what DP-SGD's accounting assumes: one row moves the clipped sum by at most the clip.

That holds if a row's gradient doesn't depend on the rest of its batch, and if the rows reach the
module through those gradients alone.
"""

import copy
import warnings
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from leakaudit.errors import InputError
from leakaudit.extras import require
from leakaudit.models import records
from leakaudit.models.pytorch.recipe import Loss, TorchRecipe
from leakaudit.models.pytorch.tensors import seeded

opacus = require("opacus", "dp")
BATCH, MOST_LABELS, TOLERANCE = 7, 1000, 1e-3
FALSE = "so the epsilon would be false"


def check_sensitivity(recipe: TorchRecipe, X: Any, y: Any) -> None:
    """Refuse a recipe that fails a probe. A copy is probed, since a backbone may be shared."""
    module, y = copy.deepcopy(recipe.new_module(0)), np.asarray(y)
    some = np.random.default_rng(0).choice(len(y), 2 * BATCH, replace=len(y) < 2 * BATCH)
    # A loss may treat any one label differently, so each is among the rows.
    rows = np.r_[some, np.unique(y, return_index=True)[1][:MOST_LABELS]]
    with seeded(0), torch.enable_grad(), warnings.catch_warnings(action="ignore"):
        for weights in module.parameters():
            # A layer that starts at zero would hide the gradients of those before it.
            if weights.requires_grad and not nn.parameter.is_lazy(weights):
                weights.data += 0.01 * torch.randn_like(weights)
        before = {
            name: None if nn.parameter.is_lazy(t) else t.clone() for name, t in _state(module)
        }
        inputs, labels, loss = recipe.tensors(records.take(X, rows), y[rows], module)
        with torch.no_grad():
            outputs = torch.cat([module(part) for part in torch.split(inputs, recipe.batch_size)])
        _check_loss(loss, outputs, labels)
        is_independent = _is_independent(recipe, module, inputs, labels, loss)
    for name, now in _state(module):
        if name not in before or not ((was := before[name]) is None or torch.equal(was, now)):
            raise InputError(
                f"The module's {name!r} changes with the rows without any noise, {FALSE}. Replace"
                " BatchNorm with GroupNorm, or override train() to keep a frozen part in eval mode."
            )
    if not is_independent:
        raise InputError(
            f"A row's gradient depends on the other rows of its batch, {FALSE}. The module and"
            " augment must treat each row by itself, keep the rows on the first axis, and draw any"
            " random numbers from torch."
        )


def _state(module: nn.Module) -> list[tuple[str, Tensor]]:
    attributes = [
        (f"{prefix}.{name}", value)
        for prefix, part in module.named_modules()
        for name, value in vars(part).items()
        if torch.is_tensor(value)
    ]
    return [*module.named_parameters(), *module.named_buffers(), *attributes]


def _agree(first: Tensor, second: Tensor) -> bool:
    return bool((first - second).norm() <= TOLERANCE * first.norm())


def _check_loss(loss: Loss, outputs: Tensor, labels: Tensor) -> None:
    def gradients(rows: list[int]) -> Tensor:
        given = outputs[rows].requires_grad_()
        return len(rows) * torch.autograd.grad(loss(given, labels[rows]), given)[0]

    together = gradients(list(range(len(labels))))
    if not all(_agree(one, gradients([row, row])[0]) for row, one in enumerate(together)):
        raise InputError(
            f"The loss is not a plain mean over the rows of a batch, {FALSE}. Give one that is. For"
            " class weights, use cross_entropy(outputs, y, weight, reduction='none').mean()."
        )


def _is_independent(
    recipe: TorchRecipe, module: nn.Module, inputs: Tensor, labels: Tensor, loss: Loss
) -> bool:
    """Replace every other row of a batch, and see whether the gradients of the rest stay."""
    watched, kept = opacus.GradSampleModule(module.train()), []
    trained: list[Any] = [weights for weights in module.parameters() if weights.requires_grad]
    for rows in (list(range(BATCH)), [row + BATCH * (row % 2) for row in range(BATCH)]):
        watched.zero_grad(set_to_none=True)
        with seeded(0):
            given = recipe.augment(inputs[rows]) if recipe.augment else inputs[rows]
            loss(watched(given), labels[rows]).backward()  # type: ignore[no-untyped-call]
        gradients = [weights.grad_sample for weights in trained if weights.grad_sample is not None]
        if any(len(one) != BATCH for one in gradients):
            return False
        kept.append([one[::2] for one in gradients])
    return all(map(_agree, *kept))
