"""A hardened model as a file of the kind that it came in."""

import io
import tempfile
from pathlib import Path
from typing import Any

import joblib

from leakaudit.errors import InputError
from leakaudit.models.boosters import library_of
from leakaudit.models.files import BOOSTER_FILES


def saved_like(model: Any, original: Path) -> tuple[str, bytes]:
    """Return a name and the contents. A pickle stays one only if skops can't hold the model."""
    import skops.io

    suffix = original.suffix.lower()
    is_native = BOOSTER_FILES.get(suffix) == library_of(model)
    # A bare booster has its library's own format, even if it came in a pickle.
    if is_native or not hasattr(model, "get_params"):
        suffix = suffix if is_native else ".ubj" if library_of(model) == "xgboost" else ".txt"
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
