"""A model as a file that is not a pickle."""

from typing import Any

from leakaudit.models.parts import parts


def model_file(model: Any) -> tuple[str, bytes] | None:
    """Return a file's name and contents, or None if the model has no safe format."""
    if hasattr(model, "state_dict"):
        import safetensors.torch

        weights = {name: t.cpu().contiguous().clone() for name, t in model.state_dict().items()}
        return "model.safetensors", safetensors.torch.save(weights)
    if hasattr(model, "get_params") and not any(hasattr(p, "state_dict") for p in parts(model)):
        import skops.io

        return "model.skops", skops.io.dumps(model)
    return None
