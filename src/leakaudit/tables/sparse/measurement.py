"""Runs the stated attacker, its variants and the controls."""

import os
from dataclasses import dataclass, replace

from scipy import special

from leakaudit.findings import Estimate, SignificanceTest
from leakaudit.numerics.threads import in_threads
from leakaudit.tables.sparse.events import Events, with_planted_person
from leakaudit.tables.sparse.simulation import Attacker, Simulation, Trials

PLANTED_TRIALS = 100


@dataclass(frozen=True)
class SparseResult:
    """The controls run only if the stated attacker shows no leak.

    Attributes:
        test: Whether the stated attacker identifies more than `max_share` of people.
        planted: How often it identifies a planted person, whose items nobody else has.
        boldest: The share identified from the same facts by always naming the best score.
    """

    stated: Trials
    variants: list[Trials]
    max_share: float
    test: SignificanceTest
    most_events: int
    planted: Estimate | None = None
    boldest: Estimate | None = None


def measure(
    events: Events, attacker: Attacker, trials: int, max_share: float, seed: int
) -> SparseResult:
    attackers = [attacker]
    if attacker.window is not None:
        attackers.append(replace(attacker, window=None))
    if attacker.wrong + 2 < attacker.facts:
        attackers.append(replace(attacker, wrong=attacker.wrong + 2))
    attackers.append(replace(attacker, by_rarity=not attacker.by_rarity))
    simulation = Simulation(events, attacker.facts, trials, seed)
    stated, *variants = in_threads(simulation.run, attackers, os.cpu_count() or 1)
    hits = int((stated.named[:, -1] == stated.targets).sum())
    # With half of the budget, the test rejects just when the 95% interval is above max_share.
    test = SignificanceTest(float(special.bdtrc(hits - 1, trials, max_share)), share=0.5)
    most_events = int((events.person_starts[1:] - events.person_starts[:-1]).max())
    result = SparseResult(stated, variants, max_share, test, most_events)
    if test.rejects:
        return result
    boldest = simulation.run(replace(attacker, eccentricity=0.0, by_rarity=True))
    with_planted, who = with_planted_person(events, attacker.facts), len(events.person_starts) - 1
    planted = Simulation(with_planted, attacker.facts, PLANTED_TRIALS, seed, who).run(attacker)
    return replace(result, planted=planted.identified, boldest=boldest.identified)
