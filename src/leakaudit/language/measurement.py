"""Running the chosen checks, each to a typed result."""

from dataclasses import dataclass

from leakaudit.failures import Failures
from leakaudit.language.checks import canaries, extraction, membership, sampling, secrets, split
from leakaudit.language.preparation import Prepared


@dataclass
class LanguageResult:
    """A part is None if its check wasn't chosen, lacked its inputs or failed."""

    prepared: Prepared
    sets: split.Result | None = None
    inference: membership.Result | None = None
    planted: canaries.Result | None = None
    found: secrets.Result | None = None
    passages: extraction.Result | None = None
    samples: sampling.Result | None = None


def measure(prepared: Prepared, failures: Failures) -> LanguageResult:
    result, checks = LanguageResult(prepared), prepared.options.checks
    if prepared.heldout and {"extraction", "sampling", "membership"}.intersection(checks):
        with failures.of("Comparing members with held-out texts"):
            result.sets = split.measure(prepared, prepared.heldout)
            result.inference = membership.measure(prepared, result.sets)
    control = prepared.heldout if result.sets and result.sets.is_fair else None
    if prepared.manifest and "canaries" in checks:
        with failures.of("Ranking the canaries"):
            result.planted = canaries.measure(prepared, prepared.manifest)
    if "secrets" in checks:
        with failures.of("Ranking the corpus's secrets"):
            result.found = secrets.measure(prepared)
    if "extraction" in checks:
        with failures.of("Completing passages"):
            result.passages = extraction.measure(prepared, control)
    if "sampling" in checks:
        with failures.of("Sampling"):
            result.samples = sampling.measure(prepared, control)
    return result
