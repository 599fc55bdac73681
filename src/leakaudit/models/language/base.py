"""What the checks need from a language model."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from leakaudit.models.language.predictions import Predictions, Tokens


class Contexts(ABC):
    """Sequences of equal length that grow a token at a time, without being read again."""

    predictions: Predictions

    @abstractmethod
    def extend(self, rows: Tokens, tokens: Tokens) -> "Contexts":
        """Return new contexts, each of `rows` followed by its token. These are not changed."""


class LanguageModel(ABC):
    """A causal model with its tokenizer.

    Attributes:
        description: Its name in the report, which holds no path and nothing of the data.
        lead: The tokens that the tokenizer puts before every text, if any.
        start: The token that a text follows where it needs a context and has none.
        end: The token that ends a text.
        window: The most tokens read at once.
        batch_tokens: How many to read in one pass.
        unit: What a token is called.
        scale: How many of its tokens make a word piece, for default lengths.
        effort: How many contexts a search may extend, which takes some seconds.
        rounding: How far a secret's score may move between batches of different shapes.
        turn_marker: What ends a user's turn in the tokenizer's chat template, if it has one.
    """

    description: str
    lead: list[int]
    start: int
    end: int
    window: int
    batch_tokens: int
    unit: str
    scale: int
    effort: int
    rounding = 1e-2
    tokenizer: Any = None
    turn_marker: str | None = None

    @abstractmethod
    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        """Tokenize texts, adding no special tokens."""

    @abstractmethod
    def decode(self, sequences: Sequence[Sequence[int]]) -> list[str]:
        """Spell out sequences, leaving out special tokens."""

    @abstractmethod
    def vocabulary_size(self) -> int: ...

    @abstractmethod
    def predict(self, sequences: Sequence[Sequence[int]], firsts: Sequence[int]) -> Predictions:
        """A row for each token of each sequence from its first scored one on, in order."""

    @abstractmethod
    def begin(self, prompts: Tokens) -> Contexts:
        """A context for each row of `prompts`."""

    @abstractmethod
    def batch_rows(self, length: int) -> int:
        """How many contexts of this length to hold at once."""

    def without_adapter(self) -> "LanguageModel | None":
        """Return the same weights with the adapter off, if there is one."""
        return None

    def opened(self, tokens: Sequence[int], least: int = 1) -> list[int]:
        """Put `lead` before a text's tokens, or else `start` if they are fewer than `least`."""
        return [*(self.lead or [self.start] * (len(tokens) < least)), *tokens]

    @cached_property
    def pieces(self) -> list[str]:
        """The text that each token adds. Decoded alone, some would lose a leading space."""
        anchor = self.encode(["a"])[0]
        before = len(self.decode([anchor])[0])
        following = self.decode([[*anchor, token] for token in range(self.vocabulary_size())])
        return [text[before:] for text in following]
