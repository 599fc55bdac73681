"""The models and texts of an audit, checked and indexed once."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from rich.progress import Progress

from leakaudit.language.canaries import Manifest
from leakaudit.language.corpus.index import Corpus
from leakaudit.language.filtering import VerbatimFilter
from leakaudit.language.options import CHECKS, Options
from leakaudit.language.probes import Lengths
from leakaudit.language.ranking import decoy_generator
from leakaudit.models.language.base import LanguageModel


@dataclass(frozen=True)
class Prepared:
    model: LanguageModel
    base: LanguageModel | None
    members: Corpus
    heldout: Corpus | None
    manifest: Manifest | None
    lengths: Lengths
    options: Options
    bar: Progress

    @property
    def share(self) -> float:
        """The checks that run share the error budget equally."""
        return 1 / len(set(self.options.checks))

    @cached_property
    def canary_texts(self) -> set[str]:
        return {canary.text for canary in self.manifest.canaries} if self.manifest else set()

    @property
    def output_filter(self) -> VerbatimFilter | None:
        run = self.options.filter_run
        return None if run is None else VerbatimFilter(self.members, run)

    def generator(self, check: str, *stream: int) -> np.random.Generator:
        """Each check has its own, so that leaving one out doesn't change the others."""
        return decoy_generator(self.options.seed, CHECKS.index(check), *stream)

    @contextmanager
    def task(self, name: str, total: int) -> Iterator[Callable[[int], None]]:
        task = self.bar.add_task(name, total=total)
        try:
            yield lambda done: self.bar.advance(task, done)
        finally:
            self.bar.remove_task(task)
