"""Draws what an attacker knows about random people, and runs the attack on it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from leakaudit.findings import Estimate
from leakaudit.stats.figures import proportion
from leakaudit.tables.coding import Floats, Integers
from leakaudit.tables.sparse.events import Events
from leakaudit.tables.sparse.scoreboard import NOBODY, scoreboard


@dataclass(frozen=True)
class Attacker:
    """A `noise` share of values are off by `tolerance`, and every day by up to `window`.

    `wrong` facts are someone else's events. A `window` of None means that days are unknown.
    """

    facts: int
    wrong: int
    noise: float
    tolerance: float
    window: float | None
    by_rarity: bool
    eccentricity: float


@dataclass(frozen=True)
class Trials:
    """Who was named, by trial and number of facts: with the target there, and without."""

    attacker: Attacker
    targets: Integers
    named: Integers
    named_when_absent: Integers

    @property
    def identified(self) -> Estimate:
        return self.shares[self.attacker.facts]["identified"]

    @cached_property
    def shares(self) -> dict[int, dict[str, Estimate]]:
        """The share of trials with each outcome, by the number of facts known."""
        right, silent = self.named == self.targets[:, None], self.named == NOBODY
        outcomes = {"identified": right, "misidentified": ~right & ~silent, "abstained": silent}
        outcomes["named_when_absent"] = self.named_when_absent != NOBODY
        return {
            facts: {
                name: proportion(int(flags[:, facts - 1].sum()), len(flags), of_people=False)
                for name, flags in outcomes.items()
            }
            for facts in range(self.attacker.wrong + 1, self.attacker.facts + 1)
        }


class Simulation:
    """Every attacker gets the same targets and events, so that they can be compared.

    The targets are random people, unless `who` names the one to attack in every trial.
    """

    def __init__(
        self, events: Events, facts: int, trials: int, seed: int, who: int = NOBODY
    ) -> None:
        rng = np.random.default_rng(seed)
        self._events, starts = events, events.person_starts
        self.targets = rng.integers(len(starts) - 1, size=trials)
        if who != NOBODY:
            self.targets[:] = who
        self._own = np.full((trials, facts), -1)
        # Someone else's events: positions in `by_person` that skip the target's.
        lengths = np.diff(starts)[self.targets, None]
        others = rng.integers(starts[-1] - lengths, size=(trials, facts))
        self._others = events.by_person[others + lengths * (others >= starts[self.targets, None])]
        self._has_other = np.zeros((trials, facts), np.int64)
        for trial, target in enumerate(self.targets):
            own = events.by_person[starts[target] : starts[target + 1]]
            drawn = rng.choice(len(own), min(facts, len(own)), replace=False)
            self._own[trial, : len(drawn)] = own[drawn]
            items, wanted = events.item[own], events.item[self._others[trial]]
            nearest = items.searchsorted(wanted).clip(max=len(own) - 1)
            self._has_other[trial] = items[nearest] == wanted
        self._chance, self._shift = rng.random((trials, facts)), rng.uniform(-1, 1, (trials, facts))
        self._sign = rng.choice([-1, 1], (trials, facts))
        self._range = np.fmin.reduce(events.value), np.fmax.reduce(events.value)

    def knowledge(self, attacker: Attacker) -> tuple[Integers, Floats, Floats, Integers]:
        """Return each fact's item, value and day, and whether the target has the item."""
        events, wrong = self._events, attacker.wrong
        known = np.hstack([self._others[:, :wrong], self._own])[:, : attacker.facts]
        has_item = np.hstack([self._has_other[:, :wrong], self._own >= 0])[:, : attacker.facts]
        error = attacker.tolerance * self._sign * (self._chance < attacker.noise)
        values = np.clip(events.value[known] + error, *self._range)
        window = np.nan if attacker.window is None else attacker.window
        days = events.day[known] + window * self._shift
        return np.where(known < 0, -1, events.item[known]), values, days, has_item.copy()

    def run(self, attacker: Attacker) -> Trials:
        matching = attacker.tolerance, attacker.window or 0.0
        scoring = attacker.by_rarity, attacker.eccentricity
        named = scoreboard(
            self._events, self.targets, *self.knowledge(attacker), *matching, *scoring
        )
        return Trials(attacker, self.targets, named[0], named[1])
