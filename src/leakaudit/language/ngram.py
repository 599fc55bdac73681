"""A character n-gram model: a fast and transparent memorizer whose capacity is its order."""

import zipfile
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leakaudit.errors import InputError
from leakaudit.io.atomic import replacing
from leakaudit.language.corpus.packed import Packed
from leakaudit.language.inputs import check_whole, checked_texts
from leakaudit.models.language.base import Contexts, LanguageModel
from leakaudit.models.language.predictions import Predictions, Tokens
from leakaudit.numerics.compiled import compiled

FORMAT_VERSION = 1
MAX_ORDER = 32
MAX_ENTRIES = 2**28
BOUNDARY, SYMBOLS = 0, 256
_MIX = np.uint64(0x9E3779B97F4A7C15)
_SYMBOL = np.uint64(SYMBOLS - 1)
Keys = NDArray[np.uint64]
Counts = NDArray[np.uint32]


class NGramModel(LanguageModel):
    """Predicts each character from the `order - 1` before it, with Witten-Bell smoothing.

    A character outside ASCII counts as its UTF-8 bytes, so every text has a probability.
    """

    start = end = BOUNDARY
    window = batch_tokens = 2048
    unit, scale, effort = "characters", 4, 200_000

    def __init__(self, order: int, keys: Keys, counts: Counts) -> None:
        """Use `train` or `load`. A key is a context's hash, with the next byte in its lowest."""
        self.order, self._keys, self._counts = order, keys, counts
        self.description = f"character {order}-gram"
        self.lead = [BOUNDARY]
        bits = max(1, len(keys).bit_length() - 2)
        self._shift = np.uint64(64 - bits)
        firsts = np.arange(2**bits, dtype=np.uint64) << self._shift
        self._directory = np.append(np.searchsorted(keys, firsts), len(keys))

    @classmethod
    def train(cls, texts: Iterable[str], order: int = 7) -> "NGramModel":
        check_whole("order", order, 1, MAX_ORDER)
        data = Packed(checked_texts(texts)).data
        if len(data) * order > MAX_ENTRIES:
            raise InputError(
                f"An n-gram model of order {order} takes at most {MAX_ENTRIES // order:,} bytes of"
                " text. Give less, or a lower order."
            )
        keys = _all_keys(data, order)
        keys.sort()
        firsts = np.flatnonzero(np.append(True, keys[1:] != keys[:-1]))
        return cls(order, keys[firsts], np.diff(firsts, append=len(keys)).astype(np.uint32))

    def save(self, path: str | PathLike[str]) -> None:
        """As `.npz`, readable by its owner only: it holds much of its corpus."""
        with replacing(Path(path), private=True) as file:
            header = np.array([FORMAT_VERSION, self.order])
            np.savez(file, header=header, keys=self._keys, counts=self._counts)

    @classmethod
    def load(cls, path: str | PathLike[str]) -> "NGramModel":
        try:
            with zipfile.ZipFile(path) as archive:
                if sum(part.file_size for part in archive.infolist()) > 13 * MAX_ENTRIES:
                    raise ValueError("it is too large")
            with np.load(path, allow_pickle=False) as saved:
                (version, order), keys, counts = saved["header"], saved["keys"], saved["counts"]
            if version > FORMAT_VERSION:
                raise ValueError("it is from a newer leakaudit")
            typed = (keys.dtype, counts.dtype, keys.shape) == (np.uint64, np.uint32, (counts.size,))
            if not (typed and 1 <= order <= MAX_ORDER and (keys[1:] > keys[:-1]).all()):
                raise ValueError("it is damaged")
        except (OSError, EOFError, KeyError, TypeError, ValueError, zipfile.BadZipFile) as problem:
            raise InputError(
                f"Can't open {path} as an n-gram model ({problem}). Give a file from `leakaudit"
                " ngram`, or the folder of a Hugging Face model."
            ) from None
        return cls(int(order), keys, counts.ravel())

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        return [list(text.encode()) for text in texts]

    def decode(self, sequences: Sequence[Sequence[int]]) -> list[str]:
        return [bytes(filter(None, tokens)).decode(errors="replace") for tokens in sequences]

    def vocabulary_size(self) -> int:
        return SYMBOLS

    def batch_rows(self, length: int) -> int:
        return self.batch_tokens

    def predict(self, sequences: Sequence[Sequence[int]], firsts: Sequence[int]) -> Predictions:
        tokens = np.fromiter(chain.from_iterable(sequences), np.int64)
        lengths = np.array(list(map(len, sequences)))
        begins = np.repeat(np.cumsum(lengths) - lengths, lengths)
        ends = np.flatnonzero(np.arange(len(tokens)) - begins >= np.repeat(firsts, lengths))
        return self._after(tokens, begins[ends], ends)

    def begin(self, prompts: Tokens) -> Contexts:
        return _Contexts(self, prompts)

    def _after(self, tokens: Tokens, begins: Tokens, ends: Tokens) -> Predictions:
        table = self._keys, self._counts, self._directory, self._shift
        return _Predictions(_probabilities(*table, self.order, tokens, begins, ends))


class _Predictions(Predictions):
    def __init__(self, probabilities: NDArray[np.float32]) -> None:
        self._probabilities = probabilities

    def tiles(self, wide: bool = False) -> Iterator[Any]:
        yield np.log(self._probabilities)


class _Contexts(Contexts):
    def __init__(self, model: NGramModel, history: Tokens) -> None:
        self._model, self._history = model, history[:, -model.order :]
        count, length = self._history.shape
        begins = np.arange(count) * length
        self.predictions = model._after(self._history.flatten(), begins, begins + length)

    def extend(self, rows: Tokens, tokens: Tokens) -> Contexts:
        return _Contexts(self._model, np.column_stack([self._history[rows], tokens]))


@compiled
def _longer(context: np.uint64, symbol: int) -> np.uint64:
    mixed = (context + np.uint64(symbol + 1)) * _MIX
    return (mixed ^ (mixed >> np.uint64(32))) * _MIX


@compiled
def _all_keys(data: NDArray[np.uint8], order: int) -> Keys:
    keys, used = np.empty(len(data) * order, np.uint64), 0
    for at in range(len(data)):
        context, symbol = _MIX, -1
        for back in range(1, order + 1):
            keys[used] = context & ~_SYMBOL | np.uint64(data[at])
            used += 1
            if symbol == BOUNDARY:
                break
            symbol = data[at - back] if at >= back else BOUNDARY
            context = _longer(context, symbol)
    return keys[:used]


@compiled
def _probabilities(
    keys: Keys,
    counts: Counts,
    directory: Tokens,
    shift: np.uint64,
    order: int,
    tokens: Tokens,
    begins: Tokens,
    ends: Tokens,
) -> NDArray[np.float32]:
    """The distribution after each `tokens[begin:end]`, from its longest known context down."""
    out = np.zeros((len(ends), SYMBOLS), np.float32)
    spans = np.empty((order, 2), np.int64)
    for row in range(len(ends)):
        context, known = _MIX, 0
        while known < order:
            key, bucket = context & ~_SYMBOL, np.int64(context >> shift)
            first, limit = directory[bucket], directory[bucket + 1]
            while first < limit and keys[first] < key:
                first += 1
            last = first
            while last < limit and keys[last] <= key | _SYMBOL:
                last += 1
            if first == last:
                break
            spans[known, 0], spans[known, 1] = first, last
            known += 1
            if ends[row] - known < begins[row]:
                break
            context = _longer(context, tokens[ends[row] - known])
        left = 1.0
        for level in range(known - 1, -1, -1):
            first, last = spans[level, 0], spans[level, 1]
            share = left / (np.float64(counts[first:last].sum()) + last - first)
            for at in range(first, last):
                out[row, keys[at] & _SYMBOL] += share * counts[at]
            left = share * (last - first)
        out[row] += np.float32(max(left / SYMBOLS, 1e-37))
    return out
