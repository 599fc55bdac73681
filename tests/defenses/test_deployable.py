"""The defenses that users train with."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks
from torch import nn
from torch.nn.functional import cross_entropy

from leakaudit import (
    InputError,
    PrivateRecipe,
    StackedClassifier,
    TorchRecipe,
    audit_epsilon,
    audit_model,
    with_dropout,
)
from leakaudit.cli import main
from leakaudit.defenses.masking import Mask
from leakaudit.stats.epsilon import one_run_bound
from tests.synthetic import forest, halves, people, people_pipeline, split

pytestmark = pytest.mark.filterwarnings("ignore")
MEMBERS, NONMEMBERS = split(600, features=100)


def network():
    return nn.Sequential(nn.Linear(100, 32), nn.Tanh(), nn.Linear(32, 2))


RECIPE = TorchRecipe(network, partial(torch.optim.Adam, lr=0.01), epochs=15, batch_size=100)


def loss_auc(model):
    report = audit_model(model, MEMBERS, NONMEMBERS, attacks="loss", access="scores")
    return report.metrics["auc"].value


@parametrize_with_checks([StackedClassifier(second=forest(5))])
def test_stacking_is_an_estimator(estimator, check):
    check(estimator)


class Spy(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.rows_, self.classes_ = np.asarray(X), np.unique(y)
        return self

    def predict_proba(self, X):
        return np.c_[X[:, 0], 1000 - X[:, 0]] / 1000


def test_each_stacked_model_has_its_own_rows():
    stack = StackedClassifier(Spy(), Spy(), Spy()).fit(np.arange(90.0)[:, None], np.arange(90) % 2)
    rows = [*(model.rows_[:, 0] for model in stack.first_layer_), stack.final_.rows_[:, 0] * 1000]
    assert sorted(np.concatenate(rows).round()) == list(range(90))


def test_stacking_takes_frames_and_torch_recipes_and_leaks_less():
    (X, y), (others, truth) = halves(*people(900))
    stack = StackedClassifier(people_pipeline(), people_pipeline(), random_state=0).fit(X, y)
    assert stack.score(others, truth) > 0.58
    stack = StackedClassifier(RECIPE, forest(), random_state=0).fit(*MEMBERS)
    assert loss_auc(stack) < loss_auc(forest().fit(*MEMBERS)) - 0.15


def test_dropout_acts_only_in_training_and_keeps_the_weights_names():
    plain, X = network(), torch.ones(500, 100)
    dropped = with_dropout(plain, 0.5, 0.0)
    assert torch.equal(dropped.eval()(X), plain(X))
    assert len(dropped.train()(X).unique(dim=0)) == 500
    assert len(with_dropout(plain, 0.0, 0.5)(X).unique(dim=0)) > 400
    assert torch.allclose(plain(X), plain(X[:1]), atol=1e-5)
    plain.load_state_dict(dropped.state_dict())
    assert loss_auc(with_dropout(RECIPE)(*MEMBERS)) < loss_auc(RECIPE(*MEMBERS)) - 0.03


def test_masks():
    p = np.array([[0.04, 0.47, 0.49]])
    np.testing.assert_allclose(Mask(decimals=1)(p), [[0, 0.5, 0.5]], atol=1e-8)
    assert Mask(decimals=1)(p).argmax() == 2
    np.testing.assert_allclose([Mask(top=1)(p)[0], Mask(top=0)(p)[0]], [[0, 0, 0.49], [0, 0, 1]])


def test_the_one_run_bound_is_valid_and_not_far_off():
    rng, bounds = np.random.default_rng(0), []
    for _ in range(100):
        planted = rng.random(1000) < 0.5
        told = planted ^ (rng.random(1000) < 1 / (1 + np.e))  # randomized response: epsilon 1
        bounds.append(one_run_bound(told + rng.random(1000) / 2, planted))
    assert np.mean(np.array(bounds) > 1) <= 0.05
    assert np.median(bounds) > 0.7


class Broken(PrivateRecipe):
    """Divides the noise by the batch size twice."""

    def noise_multiplier(self, rate, steps):
        return super().noise_multiplier(rate, steps) / self.recipe.batch_size


BROKEN = Broken(RECIPE, 0.2, clip=5)


def test_a_sound_mechanism_keeps_its_claim_and_a_broken_one_is_refuted():
    sound = audit_epsilon(PrivateRecipe(RECIPE, 0.2, clip=5), MEMBERS)
    assert (sound.verdict, sound.policy.passed) == ("none detected", True)
    broken = audit_epsilon(BROKEN, MEMBERS)
    assert (broken.verdict, broken.policy.passed) == ("leak", False)
    assert audit_epsilon(RECIPE, MEMBERS, claimed_epsilon=8).verdict == "inconclusive"


def test_an_unrefuted_claim_is_not_called_a_guarantee():
    report = audit_epsilon(LogisticRegression(), split(600)[0], claimed_epsilon=1)
    assert report.policy.passed
    assert "no guarantee" in report.summary.found
    assert "scores alone" in report.findings[0].threat_model


def test_canaries_that_cannot_be_told_apart_have_no_power():
    X, y = split(600, features=2)[0]
    report = audit_epsilon(forest(), ((X > 0).astype(int), y), claimed_epsilon=1)
    assert (report.verdict, report.findings[1].code) == ("inconclusive", "epsilon.power")


def test_a_solvers_epsilon_is_not_taken_for_a_claim():
    with pytest.raises(InputError, match="claimed_epsilon"):
        audit_epsilon(MLPClassifier(), MEMBERS)


def test_the_epsilon_command(tmp_path):
    np.savez(tmp_path / "rows.npz", X=MEMBERS[0], y=MEMBERS[1])
    with pytest.raises(SystemExit, match="1"):
        options = f"--members {tmp_path}/rows.npz --label y --out {tmp_path}/audit"
        main(f"epsilon {__name__}:BROKEN {options}".split())
    assert "refuted" in (tmp_path / "audit" / "report.html").read_text()


def test_private_training_learns_and_has_secret_noise_unless_seeded():
    (X, y), (others, truth) = split(4000)
    recipe = PrivateRecipe(TorchRecipe(partial(nn.Linear, 6, 2), RECIPE.optimizer, 6, 100), 8)
    first, second, *seeded = (recipe(X, y, seed) for seed in (None, None, 1, 1))
    assert (first(torch.tensor(others).float()).argmax(1).numpy() == truth).mean() > 0.63
    assert not torch.equal(first.weight, second.weight)
    assert torch.equal(seeded[0].weight, seeded[1].weight)
    with pytest.raises(InputError, match="Opacus can't train"):
        PrivateRecipe(TorchRecipe(lambda: nn.Sequential(nn.Linear(3, 3), nn.BatchNorm1d(3))), 1)


class StaysInEval(nn.BatchNorm1d):
    def train(self, mode=True):
        return super().train(False)


def after(*frozen):
    return lambda: nn.Sequential(*(part.requires_grad_(False) for part in frozen), network())


def per_token():
    """Opacus takes each half of a row for a row, and clips it by itself."""
    halves = nn.Unflatten(1, (2, 50)), nn.Flatten(0, 1)
    return nn.Sequential(*halves, nn.Linear(50, 1), nn.Unflatten(0, (-1, 2)), nn.Flatten())


WEIGHTS = torch.tensor([1.0, 10.0])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"model": after(nn.BatchNorm1d(100))}, "'0.running_mean' changes"),
        ({"model": after(nn.BatchNorm1d(100, track_running_stats=False))}, "other rows"),
        ({"model": per_token}, "first axis"),
        ({"augment": lambda X: (X + X.roll(1, 0)) / 2}, "other rows"),
        ({"loss": nn.CrossEntropyLoss(WEIGHTS)}, "plain mean"),
        ({"loss": nn.CrossEntropyLoss(reduction="sum")}, "plain mean"),
        ({"loss": nn.CrossEntropyLoss(ignore_index=1)}, "plain mean"),
    ],
)
def test_private_training_refuses_what_would_make_its_epsilon_false(change, message):
    recipe = replace(RECIPE, **change)
    with pytest.raises(InputError, match=message):
        PrivateRecipe(recipe, 1)(*MEMBERS)
    assert not any(t.any() for name, t in recipe.model().named_buffers() if "mean" in name)


@pytest.mark.parametrize(
    "change",
    [
        {"model": after(StaysInEval(100))},
        {"model": with_dropout(network), "augment": lambda X: X + torch.randn_like(X)},
        {"model": lambda: nn.Sequential(nn.GroupNorm(4, 100), nn.Linear(100, 1))},
        {"loss": lambda out, y: cross_entropy(out, y, WEIGHTS, reduction="none").mean()},
    ],
)
def test_private_training_accepts_sound_recipes(change):
    recipe = PrivateRecipe(replace(RECIPE, epochs=1, **change), 1)
    trained, fresh = recipe(*MEMBERS, seed=0), recipe.model()
    assert all(map(torch.equal, trained.buffers(), fresh.buffers()))
    assert not all(map(torch.equal, trained.parameters(), fresh.parameters()))
