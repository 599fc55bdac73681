import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from leakaudit import InputError, audit_sparse
from leakaudit.tables.coding import code
from leakaudit.tables.sparse.events import days_of, index_events
from leakaudit.tables.sparse.simulation import Attacker, Simulation
from tests.tables.synthetic import finding, ratings, values

ROLES = {"person": "user", "item": "film", "value": "stars", "time": "day"}


def named_naively(events, people, facts, attacker):
    scores = np.zeros(people.max() + 1)
    events = events[np.isin(events[:, 0], people)]
    for item, value, day in facts:
        rows = events[events[:, 1] == item]
        near = (abs(rows[:, 2] - value) <= attacker.tolerance) & ~(
            abs(rows[:, 3] - day) > (attacker.window or 0)
        )
        weight = 1 / np.log(max(2, len(set(rows[:, 0])))) if attacker.by_rarity else 1
        scores[np.unique(rows[near, 0])] += weight
    second, best = np.sort(scores[people])[-2:]
    return scores.argmax() if best - second > max(1e-9, 1.5 * scores[people].std()) else -1


@given(st.integers(0, 2**16), st.integers(0, 2), st.sampled_from([None, 3.0]), st.booleans())
def test_the_scoreboard_equals_its_definition(seed, wrong, window, by_rarity):
    events = np.random.default_rng(seed).integers([12, 15, 5, 20], size=(70, 4))
    events[:12, 0], events[:15, 1] = range(12), range(15)
    person, item, value, time = (code(pd.Series(column), None) for column in events.T)
    simulation = Simulation(index_events(person, item, value, time, days_of(time)[0]), 4, 5, seed)
    attacker = Attacker(4, wrong, 0.3, 1.0, window, by_rarity, 1.5)
    trials, known = simulation.run(attacker), np.stack(simulation.knowledge(attacker)[:3], axis=2)
    everyone = np.arange(12)
    for trial, target in enumerate(trials.targets):
        for n in range(4):
            facts, others = known[trial, : n + 1], everyone[everyone != target]
            assert trials.named[trial, n] == named_naively(events, everyone, facts, attacker)
            assert trials.named_when_absent[trial, n] == named_naively(
                events, others, facts, attacker
            )


def test_more_and_better_facts_identify_more():
    def share(**options):
        return values(audit_sparse(ratings(), **ROLES | {"facts": 3} | options))["identified"]

    report = audit_sparse(ratings(), **ROLES)
    found = values(report)
    assert report.verdict == "leak"
    assert found["identified@1"] < 0.9 < found["identified@2"] <= found["identified"]
    assert found["misidentified"] == 0
    assert share(facts=2) > share(facts=2, window=200) > share(facts=2, time=None)
    assert share() > share(wrong=1) > share(wrong=2)
    assert share(facts=1, tolerance=0) > share(facts=1)
    assert share(eccentricity=50) == 0


def test_rare_items_help_where_popularity_varies():
    rng = np.random.default_rng(0)
    events = pd.DataFrame(
        {"user": rng.integers(1000, size=30_000), "film": rng.zipf(1.3, 30_000) % 300}
    )
    weighed, plain = (
        audit_sparse(events, person="user", item="film", rarity=rarity, facts=6, wrong=2).metrics[
            "identified"
        ]
        for rarity in (True, False)
    )
    assert weighed.value > plain.value


def test_people_with_twins_are_never_identified_but_the_control_names_the_twin():
    events = pd.concat([ratings(), ratings().assign(user=lambda t: t["user"] + 1000)])
    report = audit_sparse(events, **ROLES)
    assert report.verdict == "none detected"
    assert (values(report)["identified"], values(report)["abstained"]) == (0, 1)
    assert values(report)["named_when_absent"] > 0.99
    assert audit_sparse(events, **ROLES, trials=20).verdict == "inconclusive"


def test_an_attack_that_is_too_cautious_or_could_name_nobody_does_not_pass():
    def doubts(events, **options):
        report = audit_sparse(events, person="user", item="film", **options)
        assert values(report)["identified"] == 0
        assert report.verdict == "inconclusive"
        return {
            one.code for one in report.findings if one.status == "inconclusive" and not one.test
        }

    assert doubts(ratings(), eccentricity=12) == {"sparse.stronger_attack"}
    assert "sparse.planted_person" in doubts(ratings(), eccentricity=50)


@pytest.mark.parametrize("max_share", [0.5, 0.6, 0.65, 0.7, 0.8])
def test_it_is_a_leak_just_when_the_interval_is_above_the_threshold(max_share):
    report = audit_sparse(ratings(), **ROLES, facts=1, trials=200, max_share=max_share)
    found = finding(report, "sparse.reidentification")
    assert (found.status == "leak") == (found.exposure.low > max_share)


def test_order_and_the_unit_of_time_change_nothing():
    events = ratings()
    seconds = (events["day"] - pd.Timestamp(0)) // pd.Timedelta("1s")
    expected = audit_sparse(events, **ROLES).metrics
    for days in (events["day"].dt.strftime("%d %b %Y"), seconds, seconds * 1000, seconds // 86400):
        shuffled = events.assign(day=days).sample(frac=1, random_state=0)
        assert audit_sparse(shuffled, **ROLES).metrics == expected
    assert audit_sparse(events, **ROLES, seed=1).metrics != expected


def test_movielens(data_folder):
    path = data_folder / "movielens" / "ratings.csv.gz"
    found = values(
        audit_sparse(path, person="userId", item="movieId", value="rating", time="timestamp")
    )
    assert found["identified@2"] > 0.8
    assert found["identified"] > 0.98
    assert found["misidentified"] < 0.005


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"user": 1}, {}, "events of 1 people"),
        ({"film": None}, {}, "no value in 'film'"),
        ({"day": 20200101}, {}, "not a time"),
        ({"day": "01/02/2020"}, {}, "day and month could be swapped"),
        ({}, {"wrong": 8}, "from 0 to 7"),
        ({}, {"item": "user"}, "both person and item"),
    ],
)
def test_bad_requests(change, options, message):
    with pytest.raises(InputError, match=message):
        audit_sparse(ratings(20).assign(**change), **ROLES | options)
