from functools import partial

import numpy as np
import pandas as pd

from leakaudit.tables.anonymization.mondrian import Mondrian
from leakaudit.tables.risk import population
from tests.earned.scenarios import Scenarios
from tests.tables.synthetic import patients, ratings

COARSE = patients()[["sex", "zip", "diagnosis"]]
ROLES = "--quasi sex,zip --sensitive diagnosis --fail-on-leak"
TWINS = pd.concat([ratings(), ratings().assign(user=lambda events: events["user"] + 1000)])


def table(monkeypatch, rows=COARSE, command="table", flags=""):
    rows.to_csv("rows.csv", index=False)
    return f"{command} rows.csv {ROLES} {flags}"


def failed_estimate(monkeypatch):
    monkeypatch.setattr(population, "population_uniques", None)
    return table(monkeypatch, flags="--sampling-fraction 0.1")


def failed_trade_off(monkeypatch):
    solve = Mondrian.solve
    monkeypatch.setattr(Mondrian, "solve", lambda self, k: solve(self, k) if k == 5 else 1 / 0)
    return table(monkeypatch, command="anonymize")


def of_rows(command, failed_step, visits_flags=""):
    run = partial(table, command=command)
    damaged = {
        "failed step": failed_step,
        "a blank column": partial(run, rows=COARSE.assign(zip=None)),
        "constant columns": partial(run, rows=COARSE.assign(zip="02139", sex="F")),
        "visits counted as people": partial(
            run, rows=COARSE.assign(patient_id=np.arange(600) // 3), flags=visits_flags
        ),
    }
    return Scenarios(partial(run, rows=COARSE.assign(diagnosis=COARSE["sex"])), run, damaged)


def link(monkeypatch, release=COARSE, outside=COARSE, on="sex,zip"):
    release.to_csv("release.csv", index=False)
    outside.to_csv("outside.csv", index=False)
    return f"link release.csv outside.csv --on {on} --fail-on-leak"


def with_one_from(town):
    return pd.concat([COARSE, COARSE[:1].assign(zip=town)])


def sparse(monkeypatch, events=TWINS, flags=""):
    events.to_csv("events.csv", index=False)
    return f"sparse events.csv --person user --item film --value stars --fail-on-leak {flags}"


KINDS = {
    "table": of_rows("table", failed_estimate, "--withheld patient_id"),
    "anonymize": of_rows("anonymize", failed_trade_off),
    "link": Scenarios(
        partial(link, release=patients(), outside=patients(), on="sex,zip,born"),
        link,
        {
            "too few records": partial(link, outside=COARSE[:9], on="sex"),
            "another spelling": partial(link, outside=COARSE.replace({"F": "2", "M": "1"})),
            "a rare value misspelled": partial(
                link, release=with_one_from("Zürich"), outside=with_one_from("Zurich")
            ),
            "a blank column": partial(
                link,
                release=COARSE.assign(zip=COARSE["zip"].mask(COARSE.index < 100)),
                outside=COARSE.assign(zip=None),
            ),
        },
    ),
    "sparse": Scenarios(
        partial(sparse, events=ratings()),
        sparse,
        {
            "too few trials": partial(sparse, flags="--trials 20"),
            "nobody could be named": partial(sparse, events=ratings(), flags="--eccentricity 50"),
            "blank values": partial(sparse, events=TWINS.assign(stars=None)),
            "events numbered as people": partial(sparse, events=TWINS.assign(user=range(8000))),
        },
    ),
}
