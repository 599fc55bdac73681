"""A Hugging Face causal model, on whatever device it is on."""

import copy
import inspect
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from leakaudit.errors import InputError
from leakaudit.models.language.base import Contexts, LanguageModel
from leakaudit.models.language.predictions import Predictions, Tokens

LONGEST_WINDOW = 2048
CACHE_BYTES = 2**28
WHOLE_LOGITS = 2**26
# A CPU is fastest on tiles that stay in its cache, and an accelerator on few large ones.
CPU_TILE, ACCELERATOR_TILE = 2**18, 2**26
HALF_PRECISION_ROUNDING = 1.0
_TRIAL = "The 12 ships left port."


class HuggingFaceModel(LanguageModel):
    """Shortcuts are tried on a short text first, and used only if they give the model's logits.

    Args:
        network: A transformers or PEFT model. It is left as it was found.
        tokenizer: Its tokenizer.
        adapter_off: Whether to run a PEFT model without its adapter.
    """

    unit, scale, effort = "tokens", 1, 3000

    def __init__(self, network: Any, tokenizer: Any, adapter_off: bool = False) -> None:
        self.network, self.tokenizer, self._adapter_off = network, tokenizer, adapter_off
        self._inner = network.get_base_model() if hasattr(network, "get_base_model") else network
        self._device = self._inner.get_input_embeddings().weight.device
        self._backend = _own_backend(tokenizer)
        self._head: Any = None
        self._cache_bytes_per_token = 0
        # transformers renamed it during version 5.
        named = inspect.signature(self._inner.forward).parameters
        self._cache_name = "cache" if "cache" in named else "past_key_values"
        config = self._inner.config.get_text_config()
        self._vocabulary = int(config.vocab_size)
        self.window = min(getattr(config, "max_position_embeddings", 0) or 1024, LONGEST_WINDOW)
        self.tile = CPU_TILE if self._device.type == "cpu" else ACCELERATOR_TILE
        self.batch_tokens = 512 if self._device.type == "cpu" else 8192
        adapted = network is not self._inner and not adapter_off
        self.description = (
            f"{type(self._inner).__name__}{' with an adapter' * adapted},"
            f" {self._inner.num_parameters():,} parameters, on {self._device.type}"
        )
        self._is_precise = self._inner.dtype in (torch.float32, torch.float64)
        if not self._is_precise:
            self.rounding = HALF_PRECISION_ROUNDING
        self.turn_marker = _turn_marker(tokenizer) if tokenizer.chat_template else None
        self._find_special_tokens()
        self._try_shortcuts()

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        if self._backend is None:
            return list(self.tokenizer(list(texts), add_special_tokens=False)["input_ids"])
        return [e.ids for e in self._backend.encode_batch_fast(texts, add_special_tokens=False)]

    def decode(self, sequences: Sequence[Sequence[int]]) -> list[str]:
        decode = self._backend.decode_batch if self._backend else self.tokenizer.batch_decode
        return list(decode(sequences, skip_special_tokens=True)) if sequences else []

    def vocabulary_size(self) -> int:
        return min(self._vocabulary, len(self.tokenizer))

    def without_adapter(self) -> LanguageModel | None:
        is_adapted = self.network is not self._inner
        return HuggingFaceModel(self.network, self.tokenizer, True) if is_adapted else None

    def batch_rows(self, length: int) -> int:
        if not self._cache_bytes_per_token:
            return max(1, self.batch_tokens // length)
        fit = CACHE_BYTES // (self._cache_bytes_per_token * length)
        return max(1, min(self.batch_tokens, fit))

    def predict(self, sequences: Sequence[Sequence[int]], firsts: Sequence[int]) -> Predictions:
        # Padding comes last, where no scored token can see it, so its value doesn't matter.
        inputs = np.zeros((len(sequences), max(map(len, sequences)) - 1), np.int64)
        scored = np.zeros(inputs.shape, bool)
        for row, (tokens, first) in enumerate(zip(sequences, firsts, strict=True)):
            inputs[row, : len(tokens) - 1] = tokens[:-1]
            scored[row, first - 1 : len(tokens) - 1] = True
        states, _ = self._run(inputs, inputs.shape[1], use_cache=False)
        return _Predictions(self, states[torch.as_tensor(scored, device=states.device)])

    def begin(self, prompts: Tokens) -> Contexts:
        return _Contexts(self, prompts, None)

    def _run(self, inputs: Tokens, length: int, **caching: Any) -> tuple[torch.Tensor, Any]:
        """Hidden states, or logits where the head can't be applied apart, and the cache."""
        tokens = torch.as_tensor(inputs, device=self._device)
        mask = tokens.new_ones((len(tokens), length))
        with self._evaluating():
            if self._head is not None:
                output = self._inner.base_model(input_ids=tokens, attention_mask=mask, **caching)
                return output.last_hidden_state, output.get(self._cache_name)
            output = self.network(input_ids=tokens, attention_mask=mask, **caching)
            return output.logits, output.get(self._cache_name)

    @contextmanager
    def _evaluating(self) -> Iterator[None]:
        training = [module for module in self.network.modules() if module.training]
        for module in training:
            module.training = False
        # PEFT makes an adapter trainable when it turns it on again.
        weights = self.network.parameters() if self._adapter_off else ()
        frozen = [tensor for tensor in weights if not tensor.requires_grad]
        switch = self.network.disable_adapter if self._adapter_off else nullcontext
        try:
            with torch.no_grad(), switch():
                yield
        finally:
            for module in training:
                module.training = True
            for tensor in frozen:
                tensor.requires_grad_(False)

    def _find_special_tokens(self) -> None:
        bare, with_special = self.encode([_TRIAL])[0], self.tokenizer.encode(_TRIAL)
        if len(bare) < 4 or max(bare) >= self._vocabulary:
            raise InputError(
                "The tokenizer is missing, or doesn't fit the model. Save it in the model's folder"
                " with tokenizer.save_pretrained, or name it with --tokenizer."
            )
        self.lead = with_special[: with_special.index(bare[0])] if bare[0] in with_special else []
        marks = self.tokenizer.bos_token_id, self.tokenizer.eos_token_id, self.encode(["\n"])[0]
        self.start = next(iter([m for m in marks[:2] if m is not None] + marks[2] + bare))
        self.end = -1 if marks[1] is None else marks[1]

    def _try_shortcuts(self) -> None:
        trial = np.array([self.encode([_TRIAL])[0][:4]] * 2)
        trial[1, -1] = trial[1, 0]
        logits = self._run(trial, 4, use_cache=False)[0].float()
        tolerance = 2e-3 if self._is_precise else 0.5
        if not torch.allclose(logits[0, :-1], logits[1, :-1], rtol=0, atol=tolerance / 20):
            raise InputError(
                "This model reads ahead, or gives values that aren't numbers, so it is not a"
                " working causal language model. Give one such as GPT-2 or Llama."
            )
        if type(head := self._inner.get_output_embeddings()) is torch.nn.Linear:
            with suppress(Exception), torch.no_grad():
                self._head, separable = head, False
                try:
                    states = self._run(trial, 4, use_cache=False)[0]
                    separable = torch.allclose(head(states).float(), logits, rtol=1e-5, atol=1e-7)
                finally:
                    self._head = head if separable else None
        if self._head is None:
            self.batch_tokens = min(self.batch_tokens, max(2, WHOLE_LOGITS // logits.shape[-1]))
        self._cache_bytes_per_token, works = 1, False
        with suppress(Exception):
            parent = _Contexts(self, trial[:, :3], None)
            children = [parent.extend(np.array([row]), trial[row, 3:]) for row in (0, 1)]
            found = torch.cat([torch.hstack(list(c.predictions.tiles())) for c in children])
            works = torch.allclose(found, logits[:, -1].to(found.device), rtol=0, atol=tolerance)
            held = [v for layer in parent.cache.layers for v in vars(layer).values()]
            size = sum(v.nbytes for v in held if torch.is_tensor(v)) // trial[:, :3].size
        self._cache_bytes_per_token = size if works else 0


def _turn_marker(tokenizer: Any) -> str:
    """A template that can't be tried gets a marker that no text has, so it is never ruled out."""
    chat = [{"role": "user", "content": "ASKED"}, {"role": "assistant", "content": "ANSWERED"}]
    with suppress(Exception):
        written = str(tokenizer.apply_chat_template(chat, tokenize=False))
        return written.partition("ASKED")[2].partition("ANSWERED")[0].split()[0]
    return "\0"


def _own_backend(tokenizer: Any) -> Any:
    """Copy the fast tokenizer, since one saved after training often truncates and pads."""
    if (backend := getattr(tokenizer, "backend_tokenizer", None)) is None:
        return None
    backend = copy.deepcopy(backend)
    backend.no_truncation()
    backend.no_padding()
    return backend


class _Predictions(Predictions):
    arrays = torch

    def __init__(self, model: HuggingFaceModel, states: torch.Tensor) -> None:
        self._states, self._head = states, model._head
        self._width = max(512, model.tile // len(states))

    def tiles(self, wide: bool = False) -> Iterator[Any]:
        width = self._width * (8 if wide else 1)
        if self._head is None:
            for logits in torch.split(self._states, width, dim=1):
                yield logits.float().clamp(min=-1e9)
            return
        weight, bias = self._head.weight.detach(), self._head.bias
        states = self._states.to(weight.device)
        for first in range(0, len(weight), width):
            part = slice(first, first + width)
            offsets = None if bias is None else bias.detach()[part]
            yield torch.nn.functional.linear(states, weight[part], offsets).float()

    def largest(self, logits: Any, count: int) -> Any:
        return logits.topk(count, dim=1, sorted=False)

    def fetched(self, array: Any) -> NDArray[Any]:
        return np.asarray(array.cpu().numpy())


class _Contexts(Contexts):
    """`cache` holds the keys and values of all of `history` but its last token, or is None."""

    def __init__(self, model: HuggingFaceModel, history: Tokens, cache: Any) -> None:
        self._model, self._history = model, history
        unread = history if cache is None else history[:, -1:]
        caching = {model._cache_name: cache, "use_cache": True}
        if not model._cache_bytes_per_token:
            caching = {"use_cache": False}
        states, cache = model._run(unread, history.shape[1], **caching)
        self.cache: Any = cache if model._cache_bytes_per_token else None
        self.predictions = _Predictions(model, states[:, -1].clone())

    def extend(self, rows: Tokens, tokens: Tokens) -> Contexts:
        cache = copy.copy(self.cache)
        if cache is not None:
            # Layers replace their tensors and don't write into them, so shallow copies suffice.
            cache.layers = [copy.copy(layer) for layer in cache.layers]
            if not np.array_equal(rows, np.arange(len(self._history))):
                cache.reorder_cache(torch.as_tensor(rows))
        return _Contexts(self._model, np.column_stack([self._history[rows], tokens]), cache)
