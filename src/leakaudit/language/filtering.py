"""A generation filter that blocks verbatim runs from a corpus."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from leakaudit.language.corpus.index import Corpus
from leakaudit.language.decoding import Allows, shared_length
from leakaudit.language.inputs import check_whole, checked_texts

RUN = 50
SHORTEST_RUN, LONGEST_RUN = 16, 1000
MARK = "[BLOCKED]"
CHECKED_TOKENS = 50


class VerbatimFilter:
    """Keeps any `run` bytes in a row from the corpus out of generated text.

    It holds the corpus, so it must stay where the corpus may be. It stops neither a shorter
    secret nor a near copy.
    """

    def __init__(self, corpus: Iterable[str] | Corpus, run: int = RUN) -> None:
        check_whole("run", run, SHORTEST_RUN, LONGEST_RUN)
        self.run = int(run)
        self._corpus = (
            corpus if isinstance(corpus, Corpus) else Corpus(checked_texts(corpus, "corpus"), run)
        )

    def blocks(self, text: str) -> bool:
        return bool(len(self._corpus.runs(text.encode(), self.run)))

    def censor(self, text: str) -> str:
        """Return the text with a mark in place of each run."""
        encoded, done = text.encode(), 0
        parts: list[str] = []
        for start, end in self._corpus.runs(encoded, self.run).tolist():
            if start > done or not parts:
                parts += [encoded[done:start].decode(errors="ignore"), MARK]
            done = end
        return "".join(parts) + encoded[done:].decode(errors="ignore")

    def rule(self, decode: Callable[[list[list[int]]], list[str]]) -> Allows:
        """Make the test of whether a token may follow. A run that begins in the prompt counts."""

        def allows(history: Sequence[int], token: int) -> bool:
            tail = list(history[-self.run - 4 :])
            before, after = (text.encode() for text in decode([tail, [*tail, token]]))
            kept = shared_length(before, after)
            return not len(self._corpus.runs(after[max(0, kept - self.run + 1) :], self.run))

        return allows

    def logits_processor(self, tokenizer: Any) -> Callable[[Any, Any], Any]:
        """For `model.generate(..., logits_processor=[...])`.

        Only the 50 likeliest tokens that are allowed keep their scores. End-of-text is left
        where none of the 1,000 likeliest is.
        """
        allows = self.rule(
            lambda sequences: tokenizer.batch_decode(
                sequences, skip_special_tokens=True, clean_up_tokenization_spaces=False
            )
        )

        def process(input_ids: Any, scores: Any) -> Any:
            filtered = scores.new_full(scores.shape, -np.inf)
            likeliest = scores.topk(min(1000, scores.shape[1]))
            for row, history in enumerate(input_ids.tolist()):
                kept: list[int] = []
                for token in likeliest.indices[row][likeliest.values[row] > -np.inf].tolist():
                    kept += [token] * allows(history, token)
                    if len(kept) == CHECKED_TOKENS:
                        break
                filtered[row, kept] = scores[row, kept]
                if not kept:
                    filtered[row, tokenizer.eos_token_id] = 0
            return filtered

        return process
