"""Scoring many endings of one prefix. What they share is computed once."""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any

import numpy as np

from leakaudit.errors import InputError
from leakaudit.language.inputs import checked_texts
from leakaudit.language.loading import load_language_model
from leakaudit.language.reading import read
from leakaudit.models.language.base import Contexts, LanguageModel
from leakaudit.models.language.predictions import Floats, Tokens

PAST_THE_END = -1


def score_candidates(
    model: Any, prefix: str, candidates: Iterable[str], *, tokenizer: Any = None
) -> Floats:
    """The summed log-probability of `prefix + candidate`, tokenized together, for each."""
    candidates = checked_texts(candidates, "candidates")
    return Tree(load_language_model(model, tokenizer=tokenizer), prefix).score(candidates)


class Tree:
    """A prefix tree of candidates. `extended` counts the contexts that the model has run on."""

    def __init__(self, model: LanguageModel, prefix: str) -> None:
        self.model, self.prefix, self.extended = model, prefix, 0
        # Without a word before it, a candidate's first token would have no context to be scored in.
        self._lead = model.lead or [model.start] * (len(prefix.split()) < 2 - prefix[-1:].isspace())
        self._trunks: dict[tuple[int, ...], tuple[Contexts, float]] = {}

    def sequences(self, candidates: Sequence[str]) -> list[list[int]]:
        encoded = self.model.encode([self.prefix + candidate for candidate in candidates])
        return [self._lead + tokens for tokens in encoded] if self._lead else encoded

    def trunk(self, tokens: Sequence[int]) -> tuple[Contexts, float]:
        """The context after these tokens, and their log-probability."""
        if (key := tuple(tokens)) not in self._trunks:
            first = max(1, len(self._lead))
            total = read(self.model, [key], [first])[0].sum() if len(key) > first else 0.0
            self._trunks[key] = self.model.begin(np.array([key])), float(total)
        return self._trunks[key]

    def score(self, candidates: Sequence[str], floor: float = -np.inf) -> Floats:
        """A candidate is dropped once it is below `floor`, and its score is then an upper bound."""
        paths = _padded(self.sequences(candidates))
        if paths.shape[1] > self.model.window + 1:
            raise InputError(
                f"The prefix and a candidate take {paths.shape[1] - 1} tokens, but the model reads"
                f" {self.model.window}. Shorten them."
            )
        shortest = int((paths != PAST_THE_END).sum(axis=1).min())
        shared = int(np.argmin(np.append((paths == paths[0]).all(axis=0), False)))
        depth = max(1, min(shared, shortest - 1))
        root, total = self.trunk(paths[0, :depth].tolist())
        scores = np.full(len(paths), total)
        width = self.model.batch_rows(paths.shape[1])

        # Depth first, a batch of nodes at a time, so that few contexts are held at once.
        pending: list[tuple[Contexts, Tokens, Tokens, Tokens, Tokens, int]] = []

        def descend(contexts: Contexts, live: Tokens, node: Tokens, depth: int) -> None:
            """Each of the `live` candidates has reached that `node` of the contexts."""
            tokens = paths[live, depth]
            scores[live] += contexts.predictions.reduce(node, tokens).picked
            going = (paths[live, depth + 1] != PAST_THE_END) & (scores[live] >= floor)
            edges = node[going] << 32 | tokens[going]
            order = np.argsort(edges)
            edges, child = np.unique(edges[order], return_inverse=True)
            live = live[going][order]
            size = max(1, -(-len(edges) // max(1, -(-len(edges) // width))))
            for first in range(0, len(edges), size):
                part = edges[first : first + size]
                under = slice(*np.searchsorted(child, [first, first + size]))
                step = part >> 32, part & (2**32 - 1), live[under], child[under] - first
                pending.append((contexts, *step, depth + 1))

        unfinished = np.flatnonzero(paths[:, depth] != PAST_THE_END)
        descend(root, unfinished, np.zeros_like(unfinished), depth)
        while pending:
            parent, rows, tokens, live, node, depth = pending.pop()
            self.extended += len(rows)
            descend(parent.extend(rows, tokens), live, node, depth)
        return scores


def _padded(sequences: list[list[int]]) -> Tokens:
    lengths = np.array(list(map(len, sequences)))
    paths = np.full((len(sequences), lengths.max() + 1), PAST_THE_END)
    filled = np.arange(paths.shape[1]) < lengths[:, None]
    paths[filled] = np.fromiter(chain.from_iterable(sequences), np.int64)
    return paths
