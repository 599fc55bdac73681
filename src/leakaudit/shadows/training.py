"""Training shadows round by round: from the cache, in threads, or in processes."""

import time
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path

from joblib import Parallel, delayed
from rich.progress import Progress

from leakaudit.numerics.threads import in_threads, one_core_each
from leakaudit.shadows.cache import ShadowCache
from leakaudit.shadows.observation import Observation
from leakaudit.shadows.plan import Plan
from leakaudit.shadows.recipes import Recipe, Shadow

# Starting worker processes takes about this long, so less work than twice that stays here.
PROCESS_START_SECONDS = 1.5


class ShadowTrainer:
    """`observations` grows as rounds are asked for, and keeps what was finished before an error."""

    def __init__(
        self, recipe: Recipe, plan: Plan, cache: Path | None, workers: int, progress: Progress
    ) -> None:
        self.recipe, self.plan, self.workers = recipe, plan, workers
        self.cache = ShadowCache(cache, recipe, plan)
        self.shadows: list[Shadow] = []
        self.observations: dict[int, Observation] = {}
        self.trained, self.seconds = 0, 0.0
        self._progress, self._task = progress, progress.add_task("Training shadows")
        self._asked, self._prepared, self._in_processes = 0, False, False

    @property
    def rounds(self) -> int:
        """How many whole rounds are finished, counting from the first."""
        missing = (
            shadow.number for shadow in self.shadows if shadow.number not in self.observations
        )
        return min(self._asked, next(missing, len(self.shadows)) // self.plan.round_size)

    def extend_to(self, rounds: int) -> None:
        self._asked = rounds
        batches = self._missing_batches(rounds * self.plan.round_size)
        total = len(self.observations) + sum(map(len, batches))
        self._progress.update(self._task, total=total, completed=len(self.observations))
        if not batches:
            return
        start = time.perf_counter()
        try:
            if not self._prepared:
                self.recipe.prepare()
                self._prepared = True
            for batch, observations in zip(batches, self._train(batches), strict=True):
                for shadow, observation in zip(batch, observations, strict=True):
                    self.cache.put(shadow.number, observation)
                    self.observations[shadow.number] = observation
                self.trained += len(batch)
                self._progress.update(self._task, completed=len(self.observations))
        finally:
            self.seconds += time.perf_counter() - start
            self.cache.note_state_after_training()

    def _missing_batches(self, count: int) -> list[list[Shadow]]:
        """Batches are fixed and whole, so a shadow is the same however it was reached."""
        size = self.recipe.batch
        while len(self.shadows) < -(-count // size) * size:
            index = len(self.shadows) // self.plan.round_size
            thin = self.recipe.can_thin and self.plan.is_thin(index)
            masks = self.plan.masks(self.recipe.candidates.labels, index)
            for mask, seed in zip(masks, self.plan.seeds(index), strict=True):
                number = len(self.shadows)
                self.shadows.append(Shadow(number, mask, seed, thin))
                if (cached := self.cache.get(number)) is not None:
                    self.observations[number] = cached
        batches = [self.shadows[at : at + size] for at in range(0, count, size)]
        return [b for b in batches if any(shadow.number not in self.observations for shadow in b)]

    def _train(self, batches: list[list[Shadow]]) -> Iterator[list[Observation]]:
        if self.recipe.threaded or self.workers == 1:
            yield from in_threads(self.recipe.train, batches, self.workers)
            return
        waiting = batches[::-1]
        while waiting and not self._in_processes:
            start = time.perf_counter()
            observations = self.recipe.train(waiting.pop())
            left = (time.perf_counter() - start) * len(waiting)
            self._in_processes = left > 2 * PROCESS_START_SECONDS
            yield observations
        if waiting:
            parallel = Parallel(self.workers, return_as="generator", batch_size=1)
            yield from parallel(delayed(_in_worker)(self.recipe, batch) for batch in waiting[::-1])


def _in_worker(recipe: Recipe, batch: Sequence[Shadow]) -> list[Observation]:
    with warnings.catch_warnings(action="ignore"), one_core_each():
        return recipe.train(batch)
