"""Model inversion: the input that a classifier is surest of (Fredrikson et al. 2015)."""

import io
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image

from leakaudit.models.predictor import Predictor
from leakaudit.models.pytorch.tensors import scores_of
from leakaudit.models.reading import Kind

# The change from the start is held to this share of a typical record's distance from it.
REACH, STEPS, TILE = 0.5, 40, 64


def invert(predictor: Predictor, X: NDArray[Any]) -> NDArray[np.float64]:
    """Return each class's change from the mean picture, flat. `X` gives that mean and a scale."""
    assert predictor.classes is not None
    # The first query settles whether the outputs are logits or probabilities.
    predictor.outputs(X[:64])
    model, kind, classes = predictor.model, predictor.kind, len(predictor.classes)
    mean = X.mean(axis=0, dtype=np.float64)
    pictures: list[NDArray[np.float64]] = []
    radius = REACH * float(np.sqrt(X.var(axis=0, dtype=np.float64).sum()))
    with model.evaluating(), torch.enable_grad():
        for start in model.batches(np.broadcast_to(mean, (classes, *mean.shape))):
            wanted = torch.arange(len(start), device=start.device) + len(pictures)
            change = torch.zeros_like(start, requires_grad=True)
            for _ in range(STEPS):
                odds = _log_odds(scores_of(model.module(start + change)), kind, wanted)
                (gradient,) = torch.autograd.grad(odds.sum(), change)
                with torch.no_grad():
                    change += torch.renorm(gradient * 1e12, 2, 0, radius / 8)
                    change.copy_(torch.renorm(change, 2, 0, radius))
            pictures.extend(change.detach().double().cpu().numpy())
    return np.nan_to_num(pictures).reshape(classes, -1)


def _log_odds(outputs: torch.Tensor, kind: Kind | None, wanted: torch.Tensor) -> torch.Tensor:
    """Return the wanted classes' log-odds, which unlike probabilities don't saturate."""
    outputs = outputs.reshape(len(outputs), -1)
    if outputs.shape[1] == 1:
        return outputs[:, 0] * (2 * wanted - 1)
    logits = outputs.clamp_min(1e-30).log() if kind == "probabilities" else outputs
    own = logits.gather(1, wanted[:, None])[:, 0]
    return own - logits.scatter(1, wanted[:, None], -torch.inf).logsumexp(1)


def contact_sheet(columns: Sequence[NDArray[Any]], shape: Sequence[int]) -> bytes:
    """Draw a PNG with a row per class. In a picture's `shape`, channels are first or last."""
    tiles = np.stack(columns, axis=1).reshape(-1, len(columns), *shape)
    if len(shape) == 2:
        tiles = tiles[..., None]
    elif shape[0] < shape[-1]:
        tiles = np.moveaxis(tiles, 2, -1)
    low, high = np.quantile(tiles, [0.005, 0.995], axis=(2, 3, 4), keepdims=True)
    tiles = np.clip((tiles - low) / np.maximum(high - low, 1e-12), 0, 1)
    tiles = np.pad(tiles, [(0, 0), (0, 0), (1, 1), (1, 1), (0, 0)], constant_values=1)
    sheet = np.concatenate(np.concatenate(tiles, axis=1), axis=1)
    pixels = sheet if sheet.shape[2] == 3 else sheet.mean(axis=2)
    zoom, file = max(1, TILE // tiles.shape[2]), io.BytesIO()
    picture = Image.fromarray((255 * pixels).astype(np.uint8).repeat(zoom, 0).repeat(zoom, 1))
    picture.save(file, "PNG")
    return file.getvalue()
