import itertools
import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, Ridge, SGDClassifier
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from leakaudit import SISA, InputError, forget
from leakaudit.unlearning import folder as saving
from leakaudit.unlearning import load
from leakaudit.unlearning.sisa.estimator import EstimatorLearner
from tests.synthetic import forest, people, people_pipeline, records
from tests.unlearning.helpers import contents, take, without

SAVED = Path(__file__).parent / "saved" / "sisa-format-1"
GONE = [3, 77, 150]


def scaled(learner):
    return make_pipeline(StandardScaler(), learner)


def outputs(model, X):
    return model.predict_proba(X) if hasattr(model, "classes_") else model.predict(X)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "model", [SISA(LogisticRegression()), SISA(Ridge()), SISA(GaussianNB(), shards=2, slices=2)]
)
def test_it_passes_the_estimator_checks(model):
    check_estimator(model)


@pytest.mark.parametrize(
    ("learner", "slices"),
    [
        (scaled(LogisticRegression()), 1),
        (forest(5), 1),
        (scaled(Ridge()), 1),
        (scaled(SGDClassifier(loss="log_loss")), 3),
        (scaled(MLPClassifier((8,))), 3),
        (GaussianNB(), 3),
    ],
)
def test_forgetting_after_a_reload_equals_a_fit_without_the_rows(learner, slices, tmp_path):
    X, y = rows = records(300, classes=3)
    model = SISA(learner, shards=2, slices=slices, epochs=4).fit(X, y)
    model.save(tmp_path)
    loaded = load(tmp_path).forget(GONE)
    fresh = SISA(learner, shards=2, slices=slices, epochs=4).fit(*without(rows, GONE))
    assert not np.array_equal(outputs(model, X), outputs(fresh, X))
    assert np.array_equal(outputs(loaded, X), outputs(fresh, X))
    assert np.array_equal(outputs(model.forget(GONE), X), outputs(fresh, X))


@settings(max_examples=25)
@given(st.lists(st.integers(0, 59), min_size=1, max_size=12, unique=True), st.booleans())
def test_equal_rows_and_requests_one_by_one_give_the_same_fit(gone, with_ids):
    rng = np.random.default_rng(0)
    rows = X, y = rng.integers(2, size=(60, 2)), rng.integers(2, size=60)
    ids = np.arange(60) if with_ids else None
    model = SISA(MultinomialNB(), shards=3, slices=2).fit(X, y, ids=ids)
    for row in gone:
        model.forget(row)
    rest = np.delete(ids, gone) if with_ids else None
    fresh = SISA(MultinomialNB(), shards=3, slices=2).fit(*without(rows, gone), ids=rest)
    assert np.array_equal(model.predict_proba(X), fresh.predict_proba(X))
    for shard in model.kept_rows():
        at = shard.ids.astype(int)
        assert not set(at) & set(gone)
        assert np.array_equal(shard.X, X[at])


def test_only_what_saw_the_row_is_refitted():
    model = SISA(SGDClassifier(), shards=4, slices=4, epochs=2).fit(*records(400))
    old, shard = model.ensemble_.checkpoints, model.kept_rows()[2]
    new = model.forget(shard.ids[old[2][1].seen]).ensemble_.checkpoints
    same = [[a is b for a, b in zip(*pair, strict=True)] for pair in zip(old, new, strict=True)]
    assert same == [[True] * 4, [True] * 4, [True, True, False, False], [True] * 4]


def test_a_persons_rows_share_a_shard_and_all_go():
    X, y = records(200)
    model = SISA(LogisticRegression()).fit(X, y, ids=[f"p{row // 5}" for row in range(200)])
    assert sum("p7" in shard.ids for shard in model.kept_rows()) == 1
    assert sum(map(len, model.forget("p7").kept_rows())) == 195


def test_an_id_is_the_same_however_it_is_held():
    model = SISA(GaussianNB()).fit(*records(50), ids=["Zo\u00eb", "007", *range(2, 50)])
    model.forget(["Zoe\u0308"]).forget(7.0).forget("8")
    left = {name for shard in model.kept_rows() for name in shard.ids}
    assert len(left) == 47
    assert "007" in left


def test_a_frames_index_names_its_rows_and_their_order_is_immaterial():
    X, y = people(200)
    order = np.random.default_rng(0).permutation(200)
    model = SISA(people_pipeline(forest(3))).fit(X.iloc[order], y[order]).forget([5])
    fresh = SISA(people_pipeline(forest(3))).fit(pl.from_pandas(X.drop(5)), np.delete(y, 5))
    assert np.array_equal(model.predict_proba(X), fresh.predict_proba(X))


@pytest.mark.parametrize("slices", [1, 2])
def test_a_class_goes_with_its_last_row(slices):
    X, y = records(100)
    y[0] = 7
    model = SISA(GaussianNB(), slices=slices).fit(X, y).forget(0)
    fresh = SISA(GaussianNB(), slices=slices).fit(X[1:], y[1:])
    assert model.classes_.tolist() == [0, 1]
    assert np.array_equal(model.predict_proba(X), fresh.predict_proba(X))


@pytest.mark.parametrize("form", ["texts", "sparse"])
def test_texts_and_sparse_rows_survive_a_reload(form, tmp_path):
    X, y = records(80)
    texts = [f"word{row % 7} own{row} class{y[row]}" for row in range(80)]
    X = texts if form == "texts" else sparse.csr_array(X * (X > 0))
    steps = [TfidfVectorizer()] if form == "texts" else []
    model = SISA(make_pipeline(*steps, MultinomialNB()), shards=2).fit(X, y)
    model.save(tmp_path)
    load(tmp_path).forget(0).save(tmp_path)
    assert np.array_equal(load(tmp_path).predict_proba(X), model.forget(0).predict_proba(X))
    assert b"own0" not in contents(tmp_path)


@pytest.mark.parametrize(("learner", "slices"), [(KNeighborsClassifier(), 1), (GaussianNB(), 3)])
def test_nothing_of_a_forgotten_row_survives(learner, slices, tmp_path):
    X, y = people(150)
    X = X[["age", "postcode"]].astype({"age": float})
    X.loc[9] = 123456.789, "MARKERTOWN"
    X = X.astype({"postcode": "category"})
    encoder = make_column_transformer(
        (OneHotEncoder(sparse_output=False), ["postcode"]), remainder="passthrough"
    )
    # Already fitted, so it has the row's category too.
    pipeline = make_pipeline(encoder, learner).fit(X, y)
    model = SISA(pipeline, shards=2, slices=slices).fit(X, y, [f"id-{at}-" for at in range(150)])
    model.save(tmp_path)
    traces = b"MARKERTOWN", b"id-9-", b"123456.789"
    assert all(trace in contents(tmp_path) for trace in traces)
    stale = [
        point.token
        for shard, own in zip(model.kept_rows(), model.ensemble_.checkpoints, strict=True)
        for point in own
        if "id-9-" in shard.ids[: point.seen]
    ]

    model.forget("id-9-").save(tmp_path)
    everything = contents(tmp_path) + pickle.dumps([model.ensemble_, model.released()])
    for trace in (*traces, np.float64(123456.789).tobytes()):
        assert trace not in everything
    assert stale
    assert not any(path.stem in stale for path in tmp_path.rglob("*"))


def test_without_its_private_folder_it_predicts_and_has_no_rows(tmp_path):
    X, y = records(100)
    model = SISA(GaussianNB(), slices=2).fit(X, y, ids=[f"MARKER{row}" for row in range(100)])
    model.save(tmp_path)
    assert (tmp_path / "private").stat().st_mode & 0o077 == 0
    with pytest.raises(InputError, match="would delete"):
        model.released().save(tmp_path)
    shutil.rmtree(tmp_path / "private")
    assert b"MARKER" not in contents(tmp_path) + pickle.dumps(model.released())
    assert X[0, 0].tobytes() not in contents(tmp_path)
    for copy in (load(tmp_path), model.released()):
        assert np.array_equal(copy.predict_proba(X), model.predict_proba(X))
        with pytest.raises(InputError, match="only predict"):
            copy.forget("MARKER1")


def test_a_removal_that_is_interrupted_changes_nothing(monkeypatch):
    X, y = rows = records(200)
    model = SISA(GaussianNB()).fit(X, y)
    before, advance, calls = model.predict_proba(X), EstimatorLearner.advance, itertools.count()

    def interrupted(*arguments):
        if next(calls) == 1:
            raise KeyboardInterrupt
        return advance(*arguments)

    monkeypatch.setattr(EstimatorLearner, "advance", interrupted)
    with pytest.raises(KeyboardInterrupt):
        model.forget(range(20))
    assert np.array_equal(model.predict_proba(X), before)
    fresh = SISA(GaussianNB()).fit(*take(rows, slice(20, None)))
    assert np.array_equal(model.forget(range(20)).predict_proba(X), fresh.predict_proba(X))


def test_a_save_cut_off_at_any_step_leaves_the_old_model_or_the_new(tmp_path, monkeypatch):
    X, y = records(60)
    model = SISA(GaussianNB(), shards=2, slices=2).fit(X, y, [f"id-{at}-" for at in range(60)])
    model.save(tmp_path / "old")
    old, new = model.predict_proba(X), model.forget("id-4-").predict_proba(X)
    outcomes = set()
    for cut in itertools.count():
        folder, steps = shutil.copytree(tmp_path / "old", tmp_path / str(cut)), itertools.count()

        def dying(real, cut=cut, steps=steps):
            def step(*arguments, **options):
                # As after a kill, the clean-up doesn't run either.
                if next(steps) >= cut:
                    raise KeyboardInterrupt
                return real(*arguments, **options)

            return step

        with monkeypatch.context() as patch:
            patch.setattr(Path, "replace", dying(Path.replace))
            patch.setattr(Path, "unlink", dying(Path.unlink))
            try:
                model.save(folder)
                break
            except KeyboardInterrupt:
                pass
        loaded = load(folder)
        outcomes.add(is_new := np.array_equal(loaded.predict_proba(X), new))
        if not is_new:
            assert np.array_equal(loaded.predict_proba(X), old)
            loaded.forget("id-4-").save(folder)
        assert b"id-4-" not in contents(folder)
        assert not list(folder.rglob("*.part"))
    assert outcomes == {False, True}


def test_a_stale_copy_cannot_bring_rows_back(tmp_path):
    SISA(GaussianNB()).fit(*records(100)).save(tmp_path)
    first, second = load(tmp_path), load(tmp_path)
    first.forget(1).save(tmp_path)
    with pytest.raises(InputError, match="bring them back"):
        second.forget(2).save(tmp_path)


def test_other_peoples_files_are_left_alone(tmp_path):
    model = SISA(GaussianNB()).fit(*records(100))
    model.save(tmp_path / "model")
    for folder in (tmp_path, tmp_path / "model"):
        (folder / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="holds something else"):
        model.save(tmp_path)
    model.forget(1).save(tmp_path / "model")
    assert (tmp_path / "model" / "notes.txt").read_text() == "mine"


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_a_model_of_format_1_loads_and_forgets():
    """It has the first 60 rows of `sample`, in two shards of two slices."""
    X, y = sample()
    model = SISA.load(SAVED)
    assert json.loads((SAVED / "model.json").read_text())["format_version"] == 1
    for gone in ([], [11, 40]):
        fresh = SISA(scaled(GaussianNB()), shards=2, slices=2).fit(*without((X, y), gone))
        assert model.forget(gone).predict_proba(X) == pytest.approx(fresh.predict_proba(X))
    assert b"sklearn" in contents(SAVED)


def sample():
    rows = np.arange(60)
    X = pd.DataFrame({"a": rows * 37 % 61 / 8, "b": rows * 11 % 59})
    return X, np.where(X["a"] + rows % 3 > 5, "yes", "no")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": saving.FORMAT_VERSION + 1}, "newer leakaudit"),
        ({"obsolete": ["../outside.txt"]}, "Can't open"),
        ({"history": ["../../etc"]}, "Can't open"),
        ({"layout": {}}, "Can't open"),
    ],
)
def test_a_damaged_manifest_is_refused(change, message, tmp_path):
    manifest = shutil.copytree(SAVED, tmp_path / "model") / "model.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | change))
    with pytest.raises(InputError, match=message):
        load(manifest.parent)


def test_bad_requests_are_refused_whole():
    X, y = rows = records(100)
    X[1], y[1] = X[0], y[0]
    model = SISA(GaussianNB()).fit(X, y, ids=range(100))
    for request, message in {
        lambda: model.forget([1, 1000]): r"^(?!.*1000).*no row for 1 of the 2 ids.* number 2 in",
        lambda: model.forget(range(100)): "every row",
        lambda: forget(model, (X[5:7] + 1, y[5:7])): "not among the model's",
        lambda: forget(model, take(rows, [0])): "equal rows with other ids",
        lambda: SISA(forest(), slices=2).fit(X, y): "partial_fit",
        lambda: SISA(forest(), shards=0).fit(X, y): "shards is 0",
        lambda: SISA(forest()).fit(X, y, ids=[1]): "1 ids for 100 rows",
    }.items():
        with pytest.raises(InputError, match=message):
            request()
    assert sum(map(len, model.kept_rows())) == 100
