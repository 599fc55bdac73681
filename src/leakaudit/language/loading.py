"""From a name, a path or an object to a language model, and its base model if there is one."""

from pathlib import Path
from typing import Any

from leakaudit.language.ngram import NGramModel
from leakaudit.models.language.base import LanguageModel
from leakaudit.models.language.loading import has_tokenizer, is_named, load_huggingface


def load_language_model(
    model: Any, *, tokenizer: Any = None, device: str | None = None, trust: bool = False
) -> LanguageModel:
    """Load a model once, to use it in several calls. The arguments are those of the audit."""
    return _load(model, None, tokenizer, device, trust)


def load_pair(
    model: Any, base: Any, tokenizer: Any, device: str | None, trust: bool
) -> tuple[LanguageModel, LanguageModel | None]:
    """The base of a PEFT model is the same weights with the adapter off."""
    target = _load(model, base, tokenizer, device, trust)
    own_base = target.without_adapter() if base is None or is_named(model, base) else None
    if own_base or base is None:
        return target, own_base
    tokenizer = tokenizer if target.tokenizer is None else target.tokenizer
    own_tokenizer = is_named(base) and has_tokenizer(base)
    return target, _load(base, None, None if own_tokenizer else tokenizer, device, trust)


def _load(model: Any, base: Any, tokenizer: Any, device: str | None, trust: bool) -> LanguageModel:
    if isinstance(model, tuple) and len(model) == 2:
        model, tokenizer = model
    if isinstance(model, LanguageModel):
        return model
    if is_named(model) and (Path(model).is_file() or Path(model).suffix == ".npz"):
        return NGramModel.load(model)
    return load_huggingface(model, base, tokenizer, device, trust)
