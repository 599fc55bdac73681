"""A language-model audit's options, checked before any model is loaded."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from leakaudit.core.options import RunOptions, choice_problems, count_problems
from leakaudit.language.corpus.patterns import Pattern
from leakaudit.language.filtering import LONGEST_RUN, SHORTEST_RUN
from leakaudit.language.ranking import FIRST_DECOYS, MOST_DECOYS

CHECKS = ("canaries", "secrets", "extraction", "sampling", "membership")


@dataclass(frozen=True, kw_only=True)
class Options(RunOptions):
    checks: Sequence[str]
    patterns: list[Pattern]
    max_texts: int
    max_secrets: int
    decoys: int
    probes: int
    prefix_lengths: Sequence[int] | None
    suffix_length: int | None
    beams: int
    samples: int
    filter_run: int | None

    def problems(self) -> Iterator[str]:
        yield from super().problems()
        for name in self.checks or [""]:
            yield from choice_problems("An item of checks", name, CHECKS)
        yield from count_problems("max_texts", self.max_texts, 100, 10**8)
        yield from count_problems("max_secrets", self.max_secrets, 1, 10**6)
        yield from count_problems("decoys", self.decoys, FIRST_DECOYS, MOST_DECOYS)
        yield from count_problems("probes", self.probes, 10, 10**6)
        yield from count_problems("beams", self.beams, 1, 40)
        yield from count_problems("samples", self.samples, 10, 10**6)
        if isinstance(self.prefix_lengths, Sequence) and self.prefix_lengths:
            for length in self.prefix_lengths:
                yield from count_problems("An item of prefix_lengths", length, 1, 1000)
        elif self.prefix_lengths is not None:
            yield f"prefix_lengths is {self.prefix_lengths!r}. Give a list of whole numbers."
        if self.suffix_length is not None:
            yield from count_problems("suffix_length", self.suffix_length, 1, 1000)
        if self.filter_run is not None:
            yield from count_problems("filter_run", self.filter_run, SHORTEST_RUN, LONGEST_RUN)
        if self.policy.max_tpr is not None and "membership" not in self.checks:
            yield "max_tpr is about membership. Add that to the checks."
