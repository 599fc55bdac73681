"""What each kind of audit gives to the suite in test_verdicts.py."""

from collections.abc import Callable
from dataclasses import dataclass

# It writes its inputs into the current folder, may break a step with the `monkeypatch` that it is
# given, and returns a command line with a policy and without --out.
Scenario = Callable[..., str]


@dataclass(frozen=True)
class Scenarios:
    """`damaged` has, by name, scenarios that must not pass although they show no leak."""

    leaking: Scenario
    clean: Scenario
    damaged: dict[str, Scenario]
