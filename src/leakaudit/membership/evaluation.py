"""Running the attacks, choosing the headline, and measuring it on the shadows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from leakaudit.core.pool import Pool
from leakaudit.failures import Failures
from leakaudit.findings import Estimate
from leakaudit.membership.attacks import ATTACKS
from leakaudit.membership.attacks.base import Need, Scorer, Scores
from leakaudit.membership.schedule import cross_validate
from leakaudit.numerics.threads import in_threads
from leakaudit.shadows.signals import Signals
from leakaudit.stats.figures import Figure, quoted_fpr
from leakaudit.stats.roc import Roc

SELECTION_EXAMPLES = 64_000
MOST_KEPT_SCORES = 2**21
# The order of preference when there are no shadows to choose on.
USUAL_STRENGTH = (
    *("rmia", "calibrated", "rmia_offline", "lira", "lira_offline", "learned", "label_only"),
    *(
        "tree_file",
        "white_box",
        "quantile",
        "loss",
        "entropy",
        "gradient_norm",
        "ml_leaks_1",
        "shokri",
    ),
    *("ml_leaks_3", "ml_leaks_2", "gap"),
)


@dataclass(frozen=True)
class Run:
    """An attack's scores for the target, and its strength on shadows if any could play it."""

    scorer: Scorer
    scores: Scores
    strength: float | None


def run_attacks(
    names: Sequence[str], signals: Signals, hashes: NDArray[np.uint64], failures: Failures
) -> dict[str, Run]:
    """Run the attacks that these signals allow. None of this sees the true split."""
    # Identical records can't be told apart, and which came first mustn't decide their scores.
    first_copy = np.searchsorted(hashes, hashes)
    rounds = signals.validation_rounds[
        : -(-SELECTION_EXAMPLES // (signals.round_size * len(hashes)))
    ]
    target, trials = signals.trial(), [signals.trial(index) for index in rounds]
    runs: dict[str, Run] = {}
    for name in names:
        attack = ATTACKS[name]
        # A step that gathers for it may have failed, and has its own finding.
        lacks = (
            (attack.runs == "for outsiders" and signals.outside is None)
            or (Need.WEIGHTS in attack.needs and signals.white_box is None)
            or (Need.TREES in attack.needs and not signals.tree_files)
        )
        if Need.TREES in attack.needs and "learned" in runs:
            target = replace(signals, learned_scores=runs["learned"].scores).trial()
        if signals.rounds >= attack.rounds and not lacks:
            with failures.of(f"The attack {name!r}"):
                scorer = attack.prepare(signals)
                scores = scorer(target)[0, first_copy].astype(np.float64)
                if not np.isfinite(scores).all():
                    raise FloatingPointError("Some scores are not finite.")
                strength = (
                    cross_validate(scorer, trials) if trials and attack.cross_validates else None
                )
                runs[name] = Run(scorer, scores, strength)
    return runs


def pick_on_shadows(runs: Mapping[str, Run], shadows_are_alike: bool) -> str:
    """The learned attack leans hardest on the shadows, so it isn't trusted with unlike ones."""
    names = [name for name in runs if shadows_are_alike or name != "learned"] or list(runs)
    order = {name: at for at, name in enumerate(USUAL_STRENGTH)}
    return max(names, key=lambda name: (runs[name].strength or 0, -order.get(name, len(order))))


@dataclass(frozen=True)
class CrossValidation:
    """An attack with each full shadow in turn as its target.

    `metrics` are the recipe's figures, and `found` is how often each candidate is found. `scores`
    and `inside` have a row for each of the first shadows, and a column per person.
    """

    attack: str
    metrics: dict[str, Estimate]
    found: NDArray[np.float64]
    scores: Scores
    inside: NDArray[np.bool_]

    @classmethod
    def of(
        cls, name: str, scorer: Scorer, signals: Signals, figures: Mapping[str, Figure], pool: Pool
    ) -> "CrossValidation":
        first, people, rounds = pool.one_row_each, pool.candidates.people, signals.validation_rounds
        kept = rounds[: max(2, MOST_KEPT_SCORES // (signals.round_size * len(first)))]

        def attack(index: int) -> tuple[Scores, NDArray[np.uint16], Scores]:
            trial, values, found = signals.trial(index), [], np.zeros(len(first), np.uint16)
            scores = np.array([pool.per_person(row) for row in scorer(trial)])
            for own, mask in zip(scores, signals.masks[trial.rows][:, first], strict=True):
                roc = Roc.of(own, mask)
                values.append([figure.value(roc) for figure in figures.values()])
                found += mask & (own > roc.threshold(quoted_fpr(pool.sizes[1])))
            return (
                np.mean(values, axis=0),
                found,
                scores[: len(scores) * (index in kept)].astype(np.float32),
            )

        values, found, scores = zip(*in_threads(attack, rounds, signals.workers), strict=True)
        share = np.sum(found, axis=0) / (len(found) * signals.masks[signals.rows(0), 0].sum())
        like = Roc.of(signals.phi[0, first], signals.masks[0, first])
        metrics = {
            metric: figure.average(column, like)
            for (metric, figure), column in zip(figures.items(), np.transpose(values), strict=True)
            if len(rounds) > 1
        }
        inside = np.concatenate([signals.masks[signals.rows(index)][:, first] for index in kept])
        return cls(
            name, metrics, share if people is None else share[people], np.vstack(scores), inside
        )

    def held_out_scores(self, among: NDArray[np.bool_]) -> Scores:
        """Return these people's scores in the shadows that didn't train on them."""
        return np.asarray(self.scores[:, among][~self.inside[:, among]])
