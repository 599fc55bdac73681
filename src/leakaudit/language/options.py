"""A language-model audit's options, checked before any model is loaded."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real

from leakaudit.core.policy import Policy
from leakaudit.errors import InputError, listing
from leakaudit.language.corpus.patterns import Pattern
from leakaudit.language.filtering import LONGEST_RUN, SHORTEST_RUN
from leakaudit.language.inputs import check_whole, check_wholes
from leakaudit.language.ranking import FIRST_DECOYS, MOST_DECOYS

CHECKS = ("canaries", "secrets", "extraction", "sampling", "membership")


@dataclass(frozen=True, kw_only=True)
class Options:
    """`checks` is None unless the caller chose them."""

    checks: Sequence[str] | None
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
    policy: Policy
    seed: int

    def __post_init__(self) -> None:
        if self.checks is not None and (not self.checks or set(self.checks) - set(CHECKS)):
            unknown = [name for name in self.checks if name not in CHECKS] or [""]
            raise InputError(
                f"There is no check {listing(unknown)}. Choose from {listing(CHECKS)}."
            )
        check_whole("max_texts", self.max_texts, 100, 10**8)
        check_whole("max_secrets", self.max_secrets, 1, 10**6)
        check_whole("decoys", self.decoys, FIRST_DECOYS, MOST_DECOYS)
        check_whole("probes", self.probes, 10, 10**6)
        check_whole("beams", self.beams, 1, 40)
        check_whole("samples", self.samples, 10, 10**6)
        check_whole("seed", self.seed, 0, 2**63)
        if self.prefix_lengths is not None:
            check_wholes("prefix_lengths", self.prefix_lengths, 1, 1000)
        if self.suffix_length is not None:
            check_whole("suffix_length", self.suffix_length, 1, 1000)
        if self.filter_run is not None:
            check_whole("filter_run", self.filter_run, SHORTEST_RUN, LONGEST_RUN)
        if self.policy.max_tpr is not None:
            rates = self.policy.at_fpr, self.policy.max_tpr
            if not (all(isinstance(rate, Real) for rate in rates) and 0 < rates[0] < rates[1] < 1):
                raise InputError(
                    "Give max_tpr and at_fpr as fractions, such as 0.05 and 0.01, with max_tpr the"
                    " larger: guessing alone finds at_fpr of the members."
                )
            if not self.wants("membership"):
                raise InputError("max_tpr is about membership. Add that to the checks.")

    def wants(self, check: str) -> bool:
        return self.checks is None or check in self.checks
