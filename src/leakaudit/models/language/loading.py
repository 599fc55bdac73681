"""Loading a Hugging Face model or adapter, without running its code unless it is trusted."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from leakaudit.errors import InputError, listing
from leakaudit.extras import require
from leakaudit.models.language.base import LanguageModel

TOKENIZER_FILES = ("tokenizer.json", "tokenizer_config.json", "tokenizer.model", "vocab.json")
_HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")


def is_named(*models: Any) -> bool:
    return all(isinstance(model, str | os.PathLike) for model in models)


def has_tokenizer(name: Any) -> bool:
    return not Path(name).is_dir() or any((Path(name) / file).exists() for file in TOKENIZER_FILES)


def load_huggingface(
    model: Any, base: Any, tokenizer: Any, device: str | None, trust: bool
) -> LanguageModel:
    if is_named(model):
        model, tokenizer = _from_files(_checked_name(model), base, tokenizer, device, trust)
    elif not hasattr(model, "get_input_embeddings"):
        raise InputError(
            f"A {type(model).__name__} is not a language model. Give a Hugging Face causal model,"
            " its name or folder, or an NGramModel."
        )
    elif tokenizer is None:
        raise InputError("A model object needs its tokenizer. Give tokenizer= too.")
    if model.config.is_encoder_decoder or not model.can_generate():
        raise InputError("This is not a causal language model. Give one such as GPT-2 or Llama.")
    if getattr(getattr(model, "active_peft_config", None), "is_prompt_learning", False):
        raise InputError("Prompt and prefix tuning can't be audited. LoRA and IA3 adapters can.")
    from leakaudit.models.language.huggingface import HuggingFaceModel

    if is_named(tokenizer):
        tokenizer = _tokenizer(_checked_name(tokenizer), trust, local=False)
    return HuggingFaceModel(model, tokenizer)


def _checked_name(name: Any) -> str:
    """A mistyped folder shouldn't turn into a request to the hub, where that can be told."""
    path, text = Path(name), os.fspath(name)
    like_path = isinstance(name, os.PathLike) or (path.parent != Path() and path.parent.is_dir())
    if not path.is_dir() and (like_path or not _HUB_NAME.fullmatch(text)):
        raise InputError(f"There is no folder {text}. Give a model's folder, or its hub name.")
    return str(text)


def _from_files(
    name: str, base: Any, tokenizer: Any, device: str | None, trust: bool
) -> tuple[Any, Any]:
    torch, transformers = require("torch", "lm"), require("transformers", "lm")
    place = _device(torch, device)
    weights, local = name, False
    with _wrap_loading_errors(name):
        adapter = transformers.utils.find_adapter_config_file(name)
    if adapter:
        peft = require("peft", "lm")
        # The adapter's file names its base, but only a name that the user gives may be fetched.
        local = not is_named(base)
        with _wrap_loading_errors(name):
            recorded = peft.PeftConfig.from_pretrained(name).base_model_name_or_path
        weights = recorded if local else _checked_name(base)
    remedy = "It is the adapter's base model: name it with --base." if local else ""
    with _wrap_loading_errors(weights, remedy):
        network, loaded = transformers.AutoModelForCausalLM.from_pretrained(
            weights,
            dtype=torch.float32 if place.type == "cpu" else "auto",
            use_safetensors=None if trust else True,
            trust_remote_code=trust,
            local_files_only=local,
            output_loading_info=True,
        )
    if missing := sorted(loaded["missing_keys"]):
        raise InputError(
            f"{weights} lacks the weights {listing(missing, 3)}, which would be random and hide any"
            " leak. Give a whole causal language model."
        )
    if tokenizer is None:
        spare = weights if adapter else base if is_named(base) else name
        source = name if has_tokenizer(name) else os.fspath(spare)
        tokenizer = _tokenizer(source, trust, local and source != name)
    if adapter:
        network = _with_adapter(peft, network, name, trust)
    return network.to(place).eval(), tokenizer


def _with_adapter(peft: Any, network: Any, name: str, trust: bool) -> Any:
    with _wrap_loading_errors(name):
        if not trust:
            require("transformers", "lm").utils.cached_file(name, "adapter_model.safetensors")
        adapted = peft.PeftModel.from_pretrained(network, name)
        unused = adapted.load_adapter(name, "default").unexpected_keys
    if unused:
        raise InputError(
            f"The adapter's weights {listing(unused, 2)} have no place in the base model, so it"
            " would not be audited whole. Name the model that it was trained on with --base."
        )
    return adapted


def _tokenizer(name: str, trust: bool, local: bool) -> Any:
    with _wrap_loading_errors(
        name, "Save the tokenizer with the model, or name it with --tokenizer."
    ):
        return require("transformers", "lm").AutoTokenizer.from_pretrained(
            name, trust_remote_code=trust, local_files_only=local
        )


def _device(torch: Any, device: str | None) -> Any:
    try:
        place = device or torch.accelerator.current_accelerator(check_available=True) or "cpu"
        return torch.zeros(1, device=place).device
    except (RuntimeError, AssertionError, ImportError):
        raise InputError(f"There is no device {device!r} here. Give 'cpu' or 'cuda'.") from None


@contextmanager
def _wrap_loading_errors(name: str, remedy: str = "") -> Iterator[None]:
    """The libraries raise many types for a bad file, and their advice names their own options."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as problem:
        cause = str(problem).strip().partition("\n")[0][:300]
        if "trust_remote_code" in str(problem):
            cause = "it comes with code of its own, which could do anything"
            remedy = "If you trust its source, add --trust."
        elif "model.safetensors" in cause:
            cause = "it has no safetensors weights"
            remedy = "Pickled weights can run code when loaded. If you trust them, add --trust."
        remedy = remedy or "Give the folder or hub name of a causal language model."
        raise InputError(f"Can't load {name}: {cause.rstrip('.')}. {remedy}") from None
