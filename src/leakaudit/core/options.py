"""The options that audits share. All of their problems are reported at once."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from numbers import Integral
from os import PathLike
from pathlib import Path

from joblib import cpu_count

from leakaudit.core.policy import Policy
from leakaudit.errors import InputError, listing

MAX_SHADOWS = 4096


def count_problems(name: str, count: object, least: int, most: int) -> Iterator[str]:
    if not (isinstance(count, Integral) and least <= int(count) <= most):
        yield f"{name} is {count!r}. Give a whole number from {least} to {most}."


def choice_problems(name: str, given: object, choices: Sequence[str]) -> Iterator[str]:
    if given not in (None, *choices):
        yield f"{name} is {given!r}. Choose from {listing(choices)}."


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """They mean what `audit_model` says. A subclass adds its own options and `problems`."""

    policy: Policy = field(default_factory=Policy)
    cache: str | PathLike[str] | None = None
    seed: int = 0
    n_jobs: int | None = -1
    cluster: object = None
    progress: bool = True

    def __post_init__(self) -> None:
        if problems := list(self.problems()):
            raise InputError(" ".join(problems))

    def problems(self) -> Iterator[str]:
        yield from self.policy.problems()
        yield from count_problems("seed", self.seed, 0, 2**63)
        if self.n_jobs is not None and not (isinstance(self.n_jobs, Integral) and self.n_jobs != 0):
            yield f"n_jobs is {self.n_jobs!r}. Give a number of cores, or -1 for all."

    @property
    def cores(self) -> int:
        wanted = self.n_jobs or -1
        return max(1, wanted if wanted > 0 else int(cpu_count()) + 1 + wanted)

    @property
    def cache_folder(self) -> Path | None:
        return None if self.cache is None else Path(self.cache)
