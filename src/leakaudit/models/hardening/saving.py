"""A hardened model as a file of the kind that it came in."""

import io
import tempfile
from pathlib import Path
from typing import Any

import joblib

from leakaudit.errors import InputError
from leakaudit.models.files import BOOSTER_FILES


def saved_like(model: Any, original: Path) -> tuple[str, bytes]:
    """Return a name and the contents. A pickle stays one only if skops can't hold the model."""
    import skops.io

    suffix = original.suffix.lower()
    if not hasattr(model, "get_params"):
        # A booster that came in a pickle has its library's own format too.
        suffix = (
            suffix if suffix in BOOSTER_FILES else ".ubj" if hasattr(model, "save_raw") else ".txt"
        )
    if suffix in BOOSTER_FILES:
        with tempfile.TemporaryDirectory() as folder:
            model.save_model(str(path := Path(folder) / f"model{suffix}"))
            return path.name, path.read_bytes()
    try:
        contents = skops.io.dumps(model)
        skops.io.loads(contents, trusted=skops.io.get_untrusted_types(data=contents))
    except Exception:
        if suffix == ".skops" or not original.is_file():
            raise InputError("skops can't save this model. Harden it from Python.") from None
        joblib.dump(model, pickled := io.BytesIO())
        return "model.joblib", pickled.getvalue()
    return "model.skops", contents
