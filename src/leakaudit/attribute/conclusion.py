"""From the guesses and the true split to a report."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leakaudit.attribute import wording
from leakaudit.attribute.attacks import Guesses
from leakaudit.attribute.secret import Secret
from leakaudit.core.pool import Pool
from leakaudit.core.preparation import Prepared
from leakaudit.failures import Failures
from leakaudit.findings import Estimate, Finding, Status, verdict_of
from leakaudit.membership import checks
from leakaudit.membership.options import Options
from leakaudit.membership.provenance import origin_of
from leakaudit.report.contents import Contents
from leakaudit.report.document import Report
from leakaudit.report.sections import Section, Table
from leakaudit.stats.comparisons import Difference
from leakaudit.stats.figures import proportion

ATTACKS = ("fredrikson", "learned")
CONTROLS = ("reference", "no_model", "marginal")
ALPHA, SHIFT_ALPHA = 0.05, 0.01


@dataclass(frozen=True)
class Success:
    """Whether each way of guessing was right: one row for each person whose secret is known."""

    right: dict[str, NDArray[np.float64]]
    is_member: NDArray[np.bool_]

    @classmethod
    def of(cls, pool: Pool, secret: Secret, guesses: dict[str, Guesses]) -> "Success":
        rows = np.flatnonzero(secret.known)
        if (people := pool.candidates.people) is not None:
            # A member is asked about a row that was trained on.
            rows = rows[pool.is_member[rows] == pool.person_is_member[people[rows]]]
            rows = rows[np.unique(people[rows], return_index=True)[1]]
        right = {
            name: secret.is_right(guess)[rows].astype(float) for name, guess in guesses.items()
        }
        return cls(right, pool.is_member[rows])

    def rate(self, name: str, members: bool) -> Estimate:
        right = self.right[name][self.is_member == members]
        return proportion(int(right.sum()), len(right))

    def gap(self, name: str, control: str | None = None) -> Difference:
        values = self.right[name] - (self.right[control] if control else 0)
        return Difference.between(values[self.is_member], values[~self.is_member])

    def gain(self, name: str, over: str) -> Difference:
        """On the non-members, so that it owes nothing to training."""
        return Difference.paired((self.right[name] - self.right[over])[~self.is_member])


def conclude(
    prepared: Prepared,
    secret: Secret,
    guesses: dict[str, Guesses],
    options: Options,
    failures: Failures,
) -> Report:
    pool, seen = prepared.pool, Success.of(prepared.pool, secret, guesses)
    best, main, split = _member_gap(seen, secret)
    sizes = int(seen.is_member.sum()), int((~seen.is_member).sum())
    doubts = [checks.sample_size(*sizes, audit="attribute"), split, *failures.findings]
    if main.status != Status.LEAK:
        main = replace(main, status=verdict_of([main, *doubts]))
    metrics = main.estimates | {
        name: seen.rate(name, members=False) for name in (*CONTROLS, "score") if name in guesses
    }
    others = [
        wording.population(
            secret, seen.gain("fredrikson", "marginal"), seen.rate("fredrikson", False), metrics
        ),
        wording.published_score(secret, seen.gain("score", "marginal"), metrics),
    ]
    rows: list[list[str | Estimate]] = [
        [title, seen.rate(name, True), seen.rate(name, False), seen.gap(name).estimate]
        for name, title in wording.GUESSERS.items()
        if name in guesses
    ]
    table = Table(["Guess", "Right on members", "Right on non-members", "Member gap"], rows)
    findings = [main, *others, *doubts]
    contents = Contents(
        kind="attribute",
        question=f"Does this model give away the {secret.name} of those in its training data?",
        verdict=main.status,
        summary=wording.summary(findings, secret),
        policy=options.policy.judge([main], {}),
        metrics=metrics,
        metric_titles={name: wording.METRICS[name] for name in metrics},
        findings=findings,
        sections=[Section("The attacks and their controls", wording.TABLE, table)],
        untested=wording.untested(secret, has_reference="reference" in guesses),
        provenance=origin_of(prepared, options.seed, secret=secret.name, headline_attack=best),
    )
    return Report.of(contents, _per_record(pool, secret, guesses) | failures.private())


def _member_gap(seen: Success, secret: Secret) -> tuple[str, Finding, Finding]:
    """Where the controls have a gap too, the sets differ, and only the excess counts."""
    controls = [name for name in CONTROLS if name in seen.right]
    shifts = {name: seen.gap(name) for name in controls}
    shifted = [name for name in controls if shifts[name].p_either * len(controls) < SHIFT_ALPHA]
    names = [name for name in ATTACKS if name in seen.right]
    against: list[Any] = shifted or [None]
    p_values = {name: max(seen.gap(name, control).p_above for control in against) for name in names}
    best = min(names, key=p_values.__getitem__)
    p_value = min(1.0, p_values[best] * len(names))
    estimates = {
        "member_gap": seen.gap(best).estimate,
        "members": seen.rate(best, True),
        "nonmembers": seen.rate(best, False),
    }
    # Halved, so that a leak's interval never includes 0.
    main = wording.member_gap(secret, best, estimates, p_value, leaks=p_value <= ALPHA / 2)
    return best, main, wording.split({name: shifts[name].estimate for name in shifted})


def _per_record(pool: Pool, secret: Secret, guesses: dict[str, Guesses]) -> dict[str, Any]:
    columns: dict[str, Any] = {}
    for name, guess in guesses.items():
        columns |= {name: secret.spelled(guess), f"{name}_right": secret.is_right(guess)}
    table = pool.by_input_row(columns)
    table.insert(0, "id", pool.notes.ids.array)
    return {"guesses.csv": ("Each attack's guess of each record's secret", table)}
