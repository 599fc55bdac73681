import importlib
import os
import sys
import threading

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

from leakaudit import audit_model
from leakaudit.io.fingerprint import fingerprint
from leakaudit.shadows import training, workers
from tests.synthetic import forest, split


def trained(report):
    return report.provenance["shadows"]["trained_in_this_run"]


@pytest.fixture
def audit(tmp_path, leaky):
    def run(*inputs, **options):
        return audit_model(
            *(inputs or leaky), **{"shadows": 4, "cache": tmp_path / "cache"} | options
        )

    return run


@pytest.mark.parametrize("model", [forest(), LogisticRegression()])
def test_a_rerun_trains_nothing_and_more_shadows_add_to_those_there(audit, model):
    members, nonmembers = split(400, classes=3, features=60)
    inputs = model.fit(*members), members, nonmembers
    first, again, more = (audit(*inputs, shadows=count) for count in (8, 8, 16))
    assert list(map(trained, (first, again, more))) == [8, 0, 8]
    assert again.scores.equals(first.scores)
    assert more.scores.equals(audit(*inputs, shadows=16, cache=None).scores)
    assert audit(*inputs, shadows=8).scores.equals(first.scores)


def test_nothing_stale_is_used(audit, leaky):
    model, members, nonmembers = leaky
    audit()
    other = split(1200, seed=1)
    relabelled = nonmembers[0], np.r_[1 - nonmembers[1][:1], nonmembers[1][1:]]
    for inputs, options in [
        ((forest().fit(*other[0]), *other), {}),
        ((forest(max_depth=3).fit(*members), members, nonmembers), {}),
        ((model, members, relabelled), {}),
        (leaky, {"seed": 1}),
        (leaky, {"fleets": False}),
    ]:
        report = audit(*inputs, **options)
        assert trained(report) == 4
        assert report.scores.equals(audit(*inputs, **options, cache=None).scores)


def test_a_retrained_target_is_queried_again(audit, leaky):
    _, members, nonmembers = leaky
    first, retrained = audit(), (forest().fit(*nonmembers), members, nonmembers)
    assert audit(*retrained).scores.equals(audit(*retrained, cache=None).scores)
    assert not audit(*retrained).scores.equals(first.scores)


def test_a_train_function_is_known_by_what_it_holds(audit):
    settings, log = {"max_depth": 9}, []

    def train(X, y, seed):
        log.append(seed)
        return DecisionTreeClassifier(random_state=seed, **settings).fit(X, y)

    assert [trained(audit(train=train, n_jobs=1)) for _ in range(2)] == [4, 0]
    assert len(set(log)) == len(log) == 4
    settings["max_depth"] = 2
    assert trained(audit(train=train, n_jobs=1)) == 4


@pytest.mark.parametrize(
    "source",
    [
        "def helper():\n    return {n}\ndef subject():\n    return helper()",
        "LIMIT = {n}\ndef subject():\n    return [LIMIT for _ in 'a']",
        "def subject(depth={n}):\n    return depth",
        "class Model:\n    @property\n    def depth(self):\n        return {n}\nsubject = Model()",
        "import sys\nme = sys.modules[__name__]\nLIMIT = {n}\ndef subject():\n    return me.LIMIT",
        (
            "import functools\n@functools.cache\ndef f():\n    return {n}\nsubject ="
            " functools.partial(lambda: f())"
        ),
    ],
)
def test_editing_the_users_code_changes_its_fingerprint(tmp_path, monkeypatch, source):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    prints = []
    for n in (1, 2, 1):
        (tmp_path / "users_code.py").write_text(source.format(n=n))
        monkeypatch.delitem(sys.modules, "users_code", raising=False)
        prints.append(fingerprint(importlib.import_module("users_code").subject))
    assert prints[0] == prints[2] != prints[1]


def test_a_recipe_that_cannot_be_hashed_is_not_cached(audit):
    lock = threading.Lock()

    def train(X, y, seed):
        with lock:
            return DecisionTreeClassifier(random_state=seed).fit(X, y)

    reports = [audit(train=train, n_jobs=1) for _ in range(2)]
    assert list(map(trained, reports)) == [4, 4]
    assert "can't be hashed" in reports[0].provenance["shadows"]["cache"]


def test_an_interrupted_audit_resumes(audit, monkeypatch):
    put = training.ShadowCache.put

    def interrupt_at_the_fourth(cache, number, observation):
        if number == 3:
            raise KeyboardInterrupt
        put(cache, number, observation)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(training.ShadowCache, "put", interrupt_at_the_fourth)
        audit(shadows=8)
    resumed = audit(shadows=8)
    assert trained(resumed) == 5
    assert resumed.scores.equals(audit(shadows=8, cache=None).scores)


def test_damaged_files_are_trained_again(audit, tmp_path):
    first = audit()
    files = sorted(tmp_path.rglob("*.npz"))
    files[3].write_bytes(files[0].read_bytes())
    files[0].write_bytes(b"")
    files[1].write_bytes(files[1].read_bytes()[:500])
    flipped = bytearray(files[2].read_bytes())
    flipped[2000] ^= 1
    files[2].write_bytes(flipped)
    again = audit()
    assert trained(again) == 4
    assert again.scores.equals(first.scores)
    assert all(path.stat().st_mode & 0o077 == 0 for path in (tmp_path / "cache").rglob("*"))


def test_worker_processes_give_the_same_result(audit, monkeypatch, tmp_path):
    def train(X, y, seed):
        (tmp_path / f"{os.getpid()}.pid").touch()
        return DecisionTreeClassifier(random_state=seed).fit(X, y)

    monkeypatch.setattr(workers, "PROCESS_START_SECONDS", 0)
    serial, parallel = (audit(train=train, cache=None, n_jobs=n) for n in (1, 2))
    assert len(list(tmp_path.glob("*.pid"))) > 1
    assert parallel.scores.equals(serial.scores)
