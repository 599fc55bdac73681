"""The exact rank of a secret, by branch and bound over tokens.

A path's log-probability only falls as it grows, so one that is already below the secret's can be
dropped with all that it leads to. What is left is small if the secret is memorized.
"""

import re
from collections.abc import Sequence

import numpy as np

from leakaudit.language.templates import Space
from leakaudit.language.tree import PAST_THE_END, Tree
from leakaudit.models.language.base import Contexts
from leakaudit.models.language.predictions import Floats, Tokens

# Scores this close count as tied, and a tie counts against the secret.
TIE = 1e-5
MOST_PICKS = 2**20
MOST_OUTRANKING = 200_000


def exact_rank(tree: Tree, secret: str, score: float, space: Space, effort: int) -> int | None:
    """Return None if it takes more than `effort` contexts, or tokens don't spell the text."""
    model, floor = tree.model, score - tree.model.rounding
    # A token may begin at the space before the secret, or anywhere in the word that it ends.
    boundary = re.search(r"\s*\S*\Z", tree.prefix)[0]  # type: ignore[index]
    trials = [secret, *space.sample(200, np.random.default_rng(0))]
    stem = _stem(tree, boundary, trials)
    if stem is None:
        return None
    lengths = np.array(list(map(len, model.pieces)))
    allowed = _allowed_tokens(model.pieces, [*boundary, *map("".join, space.slots)])
    width = model.batch_rows(len(stem) + len(allowed))
    width = max(1, min(width, MOST_PICKS // max(map(len, allowed))))
    pending: list[tuple[Contexts, Tokens, Tokens, Tokens, Floats]] = []
    outranking: dict[tuple[int, ...], float] = {}

    def expand(contexts: Contexts, paths: Tokens, filled: Tokens, scores: Floats) -> int:
        """Returns the number of contexts that this adds to the work."""
        options = [allowed[at] for at in filled.tolist()]
        rows = np.repeat(np.arange(len(options)), list(map(len, options)))
        tokens = np.concatenate(options)
        totals = scores[rows] + contexts.predictions.reduce(rows, tokens).picked
        above = totals >= floor
        rows, tokens, totals = rows[above], tokens[above], totals[above]
        paths, filled = np.column_stack([paths[rows], tokens]), filled[rows] + lengths[tokens]
        done = filled == len(allowed)
        outranking.update(zip(map(tuple, paths[done].tolist()), totals[done].tolist(), strict=True))
        going = np.flatnonzero(~done)
        for first in range(0, len(going), width):
            part = going[first : first + width]
            pending.append((contexts, rows[part], paths[part], filled[part], totals[part]))
        return len(going)

    root, total = tree.trunk(stem)
    empty = np.full((1, 0), PAST_THE_END)
    work = expand(root, empty, np.zeros(1, np.int64), np.array([total]))
    while pending:
        if work > effort or len(outranking) > MOST_OUTRANKING:
            return None
        parent, rows, paths, filled, scores = pending.pop()
        tree.extended += len(rows)
        work += expand(parent.extend(rows, paths[:, -1]), paths, filled, scores)

    # A text has many paths, and is scored by the one that the tokenizer gives it.
    texts = ["".join(model.pieces[token] for token in path)[len(boundary) :] for path in outranking]
    found = {
        text: outranking[path]
        for text, path, tokens in zip(texts, outranking, tree.sequences(texts), strict=True)
        if tuple(tokens[len(stem) :]) == path
    }
    if secret not in found:
        return None
    return sum(other >= found[secret] - TIE for other in found.values())


def _stem(tree: Tree, boundary: str, trials: Sequence[str]) -> list[int] | None:
    """Find the tokens before the boundary, if all trials share them and are spelled by the rest."""
    sequences, pieces = tree.sequences(trials), tree.model.pieces
    split, spelled = len(sequences[0]), ""
    while split > 1 and len(spelled) < len(boundary + trials[0]):
        split -= 1
        spelled = pieces[sequences[0][split]] + spelled
    stem = sequences[0][:split]
    agree = all(
        tokens[:split] == stem and "".join(pieces[t] for t in tokens[split:]) == boundary + trial
        for trial, tokens in zip(trials, sequences, strict=True)
    )
    return stem if agree else None


def _allowed_tokens(pieces: Sequence[str], slots: Sequence[str]) -> list[Tokens]:
    """For each number of slots filled, the tokens that can come next."""
    alphabet = frozenset("".join(slots))
    usable = [
        (token, piece) for token, piece in enumerate(pieces) if piece and alphabet.issuperset(piece)
    ]
    by_rest: dict[tuple[str, ...], Tokens] = {}
    longest = max(len(piece) for _, piece in usable)
    rests = [tuple(slots[at : at + longest]) for at in range(len(slots))]
    for rest in set(rests):
        fits = [
            token
            for token, piece in usable
            if len(piece) <= len(rest) and all(map(str.__contains__, rest, piece))
        ]
        by_rest[rest] = np.array(fits, np.int64)
    return [by_rest[rest] for rest in rests]
