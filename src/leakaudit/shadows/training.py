"""The loop that trains shadows round by round, and skips those that are cached."""

import time
from pathlib import Path

from rich.progress import Progress

from leakaudit.shadows.cache import ShadowCache
from leakaudit.shadows.observation import Observation
from leakaudit.shadows.plan import Plan
from leakaudit.shadows.recipes import Recipe, Shadow
from leakaudit.shadows.workers import Batch, Workers


class ShadowLoop:
    """Collects `observations` as shadows finish, so that an error doesn't lose earlier ones.

    `kind` is the class of the recipe's observations, which the cache needs to read them back.
    """

    def __init__(
        self,
        recipe: Recipe,
        plan: Plan,
        cache: Path | None,
        workers: Workers,
        progress: Progress,
        kind: type[Observation] = Observation,
    ) -> None:
        self.recipe, self.plan, self.workers = recipe, plan, workers
        self.cache = ShadowCache(cache, recipe, plan, kind)
        self.shadows: list[Shadow] = []
        self.observations: dict[int, Observation] = {}
        self.trained, self.seconds = 0, 0.0
        self._progress, self._task = progress, progress.add_task("Training shadows")
        self._asked, self._prepared = 0, False

    @property
    def rounds(self) -> int:
        """How many whole rounds are finished, counting from the first."""
        missing = (one.number for one in self.shadows if one.number not in self.observations)
        return min(self._asked, next(missing, len(self.shadows)) // self.plan.round_size)

    def extend_to(self, rounds: int) -> None:
        self._asked = rounds
        self.train_first(rounds * self.plan.round_size)

    def train_first(self, count: int) -> None:
        batches = self._missing_batches(count)
        total = len(self.observations) + sum(map(len, batches))
        self._progress.update(self._task, total=total, completed=len(self.observations))
        if not batches:
            return
        start = time.perf_counter()
        try:
            if not self._prepared:
                self.recipe.prepare()
                self._prepared = True
            for batch, observations in self.workers.train(self.recipe, batches):
                for shadow, observation in zip(batch, observations, strict=True):
                    self.cache.put(shadow.number, observation)
                    self.observations[shadow.number] = observation
                self.trained += len(batch)
                self._progress.update(self._task, completed=len(self.observations))
        finally:
            self.seconds += time.perf_counter() - start
            self.cache.alias_changed_recipe()

    def _missing_batches(self, count: int) -> list[Batch]:
        """List the batches left to train. They are fixed, so resuming changes no shadow."""
        size, candidates = self.recipe.batch, self.recipe.candidates
        while len(self.shadows) < -(-count // size) * size:
            index = len(self.shadows) // self.plan.round_size
            thin = self.recipe.can_thin and self.plan.is_thin(index)
            masks = self.plan.masks(candidates.strata, index, candidates.people)
            for mask, seed in zip(masks, self.plan.seeds(index), strict=True):
                number = len(self.shadows)
                self.shadows.append(Shadow(number, mask, seed, thin))
                if (cached := self.cache.get(number)) is not None:
                    self.observations[number] = cached
        batches = [self.shadows[at : at + size] for at in range(0, count, size)]
        return [b for b in batches if any(shadow.number not in self.observations for shadow in b)]
