"""Opening a saved model that can forget."""

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from leakaudit.errors import InputError
from leakaudit.extras import require
from leakaudit.unlearning.folder import opened
from leakaudit.unlearning.newton.certified import CertifiedLinear
from leakaudit.unlearning.sisa.estimator import SISA

if TYPE_CHECKING:
    from leakaudit.unlearning.sisa.pytorch import SISAModule


def load(
    folder: str | PathLike[str], *, train: Any = None, trust: bool = False
) -> "SISA | SISAModule | CertifiedLinear":
    """Open the folder that a model's `save` wrote.

    Args:
        folder: Without its `private/`, the model can predict but not forget.
        train: For torch, the recipe that it was trained by.
        trust: Whether to allow types that skops doesn't know to be harmless.
    """
    with opened(Path(folder)) as manifest:
        kind = manifest.kind
    if kind != "torch sisa":
        return (SISA if kind == "sisa" else CertifiedLinear).load(folder, trust=trust)
    if train is None:
        raise InputError(
            f"{folder} has torch weights but no code. Give its TorchRecipe as train, or --train."
        )
    require("torch", "torch")
    from leakaudit.unlearning.sisa.pytorch import SISAModule

    return SISAModule.load(folder, train)
