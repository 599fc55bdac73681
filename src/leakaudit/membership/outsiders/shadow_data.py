"""Training an outsider's shadows, none of them on an audited record."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from leakaudit.core.pool import candidates_of
from leakaudit.core.preparation import Prepared
from leakaudit.errors import InputError
from leakaudit.membership.options import Options
from leakaudit.membership.outsiders import synthetic
from leakaudit.membership.outsiders.settings import COMBINING, Outsider
from leakaudit.models import records
from leakaudit.models.features import as_numbers, comparable
from leakaudit.models.predictor import Predictor
from leakaudit.models.trainer import Trainer
from leakaudit.shadows.candidates import Candidates
from leakaudit.shadows.choosing import recipe_for
from leakaudit.shadows.clones import clone_recipe
from leakaudit.shadows.observation import MOST_OUTPUTS
from leakaudit.shadows.outside import Outside, Practice
from leakaudit.shadows.recipes import Recipe
from leakaudit.shadows.training import ShadowLoop

FEWEST_RECORDS, MOST_SYNTHESIZED = 20, 4000


@dataclass
class ShadowDataBuilder:
    """Builds what the outsiders' attacks need. `notes` say what each one's attacker had."""

    settings: Outsider
    target: Predictor
    trainer: Trainer | None
    candidates: Candidates
    loop_for: Callable[[Recipe], ShadowLoop]
    fleets: bool
    seed: int
    notes: dict[str, str] = field(default_factory=dict)
    synthesis_queries: int = 0

    @classmethod
    def of(
        cls, prepared: Prepared, options: Options, loop_for: Callable[[Recipe], ShadowLoop]
    ) -> "ShadowDataBuilder":
        settings = options.outsider if isinstance(options.outsider, Outsider) else Outsider()
        if settings.data:
            own = prepared.further_records(settings.data, "outsider's records")
            settings = replace(settings, data=(own.X, own.y))
        trainer, candidates = prepared.trainer, prepared.pool.candidates
        if settings.train is not None:
            trainer = None if settings.train == COMBINING else Trainer.of(settings.train)
        return cls(
            settings, prepared.target, trainer, candidates, loop_for, options.fleets, options.seed
        )

    def gather(self, attacks: Sequence[str], log_p: NDArray[np.float64]) -> Outside:
        settings, posteriors = self.settings, np.exp(log_p)
        single: list[Practice] = []
        many: list[Practice] = []
        transfer: list[Practice] = []
        random = posteriors[:0]
        if "ml_leaks_3" in attacks:
            X, predicted = self.candidates.X, log_p.argmax(axis=1)
            inputs = synthetic.random_inputs(X, predicted, settings.random_inputs, seed=self.seed)
            random = self._query(inputs)
            self.notes["ml_leaks_3"] = (
                f"Only queries: {len(random):,} made-up inputs set a threshold meant for"
                f" {settings.fpr:.0%} false accusations."
            )
        if "ml_leaks_2" in attacks:
            X, y = settings.transfer or synthetic.unrelated_data(log_p.shape[1], self.seed)
            unrelated = candidates_of(_encoded(records.as_table(X)), np.asarray(y), np.unique(y))
            transfer = self._train_shadows(clone_recipe(unrelated, _generic_models()[0]), 1)
            source = "an unrelated data set" if settings.transfer else "unrelated synthetic data"
            self.notes["ml_leaks_2"] = f"Queries, and one shadow trained on {source}."
        if asked := {"ml_leaks_1", "shokri"}.intersection(attacks):
            own, source = self._own_records()
            recipes, method = self._recipes(own)
            count = settings.shadows if "shokri" in asked else 1
            each = [self._train_shadows(recipe, -(-count // len(recipes))) for recipe in recipes]
            single = [shadows[0] for shadows in each]
            many = [shadow for shadows in each for shadow in shadows]
            self.notes["ml_leaks_1"] = f"Queries, {source}, and {method}."
            self.notes["shokri"] = f"The same, the suspect's label, and {len(many)} shadows."
        choices = settings.posteriors, settings.statistic, settings.fpr, self.seed
        return Outside(posteriors, single, many, transfer, random, *choices)

    def _query(self, X: Any) -> NDArray[np.float64]:
        return np.exp(self.candidates.query(self.target, X))

    def _own_records(self) -> tuple[Candidates, str]:
        candidates, source = self.candidates, "other records from the same source"
        if self.settings.data:
            X, y = self.settings.data
        else:
            assert self.target.classes is not None
            count = min(len(candidates.labels), MOST_SYNTHESIZED)
            X, labels, self.synthesis_queries = synthetic.synthesize(
                self._query, candidates.X, len(self.target.classes), count, self.seed
            )
            y = candidates.classes[labels]
            source = f"records made up with {self.synthesis_queries:,} queries"
        # Stacking gives both tables the same types, and so equal rows the same hashes.
        hashes = records.row_hashes(records.stack(X, candidates.X))
        is_new = ~pd.Index(hashes[: len(y)]).isin(hashes[len(y) :])
        rows = np.flatnonzero(is_new & pd.Index(y).isin(candidates.classes))
        most = MOST_OUTPUTS // len(candidates.classes)
        rows = np.random.default_rng(self.seed).permutation(rows)[:most]
        if len(rows) < FEWEST_RECORDS:
            raise InputError(
                f"Only {len(rows)} of the outsider's records are new, and its shadows may not train"
                " on audited ones. Give other records from the same source as Outsider(data=(X,"
                " y))."
            )
        X, y = records.take(X, rows), y[rows]
        own = candidates_of(X, y, candidates.classes, tensors=candidates.tensors)
        return own, f"{len(rows):,} {source}"

    def _recipes(self, own: Candidates) -> tuple[list[Recipe], str]:
        if self.trainer is None:
            encoded = Candidates(_encoded(own.X), own.labels, own.classes, own.hashes)
            recipes = [clone_recipe(encoded, one, fleets=self.fleets) for one in _generic_models()]
            return recipes, "three kinds of shadow in place of the training method"
        is_own = self.settings.train is not None
        method = "a training method of its own" if is_own else "the training method"
        return [recipe_for(own, self.trainer, self.target.classes, self.fleets)], method

    def _train_shadows(self, recipe: Recipe, count: int) -> list[Practice]:
        recipe.can_thin = False
        loop, labels = self.loop_for(recipe), recipe.candidates.labels
        loop.train_first(count)
        return [
            Practice(loop.observations[shadow.number].posteriors(labels), labels, shadow.mask)
            for shadow in loop.shadows[:count]
        ]


def _encoded(X: Any) -> Any:
    if isinstance(X, np.ndarray) and X.ndim == 1 and X.dtype.kind in "OU":
        from sklearn.feature_extraction.text import TfidfVectorizer

        return TfidfVectorizer(max_features=10_000).fit_transform(X)
    return comparable(as_numbers(X))


def _generic_models() -> list[Any]:
    """Return the sub-shadows of ML-Leaks' combining attack."""
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.linear_model import LogisticRegression
    from sklearn.neural_network import MLPClassifier

    return [
        MLPClassifier(128, "tanh", batch_size=100, max_iter=50, n_iter_no_change=50, alpha=1e-5),
        RandomForestClassifier(200),
        LogisticRegression(max_iter=200),
    ]
