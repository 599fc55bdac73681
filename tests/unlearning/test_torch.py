from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from torch import nn
from torch.utils.data import TensorDataset

from leakaudit import InputError, SISARecipe, TorchRecipe, forget
from leakaudit.numerics.threads import one_core_each
from leakaudit.unlearning import GradientAscent, Retrain, load
from tests.synthetic import records
from tests.unlearning.helpers import audit, contents, failed, parted, statuses, without

ROWS = records(700, features=60, classes=4)
MEMBERS, SETS = parted(ROWS, 40, 300)


def network():
    return nn.Sequential(nn.Linear(60, 24), nn.ReLU(), nn.Linear(24, 4))


RECIPE = TorchRecipe(network, partial(torch.optim.Adam, lr=0.03), epochs=20, batch_size=300)


@pytest.fixture(scope="module", autouse=True)
def one_thread():
    with one_core_each():
        yield


@pytest.fixture(scope="module")
def before():
    return RECIPE(*MEMBERS, 0)


def outputs(module, X=ROWS[0]):
    with torch.no_grad():
        return module(torch.tensor(X, dtype=torch.float32))


def loss(module, rows):
    return nn.functional.cross_entropy(outputs(module, rows[0]), torch.tensor(rows[1]))


def erased(model, method, **settings):
    return forget(model, SETS["forgotten"], SETS["retained"], method=method, **settings)


def test_ascent_raises_the_forgotten_rows_loss_and_leaves_the_model_alone(before):
    old = outputs(before)
    after = erased(before, "ascent", learning_rate=0.1)
    assert torch.equal(outputs(before), old)
    assert loss(after, SETS["forgotten"]) > 3 * loss(after, SETS["retained"]) > 0
    assert GradientAscent().guarantee(before).startswith("None")


def test_fine_tuning_sees_only_the_retained_rows_and_takes_any_labels(before):
    after = erased(before, "finetune", epochs=5)
    assert loss(after, SETS["retained"]) < loss(before, SETS["retained"])
    (X, y), names = SETS["retained"], np.array(list("abcd"))
    other = forget(before, (X[:1] + 1, names[y[:1]]), (X, names[y]), method="finetune", epochs=5)
    assert torch.equal(outputs(other), outputs(after))


def test_retraining_passes_and_doing_nothing_fails(before):
    sets = {name: TensorDataset(*map(torch.tensor, rows)) for name, rows in SETS.items()}
    retrained = erased(before, "retrain", train=RECIPE)
    report = audit(before, retrained, sets, train=RECIPE, unlearn="retrain")
    assert report.verdict == "none detected"
    assert 1 in failed(audit(before, before, SETS, train=RECIPE))


@pytest.mark.parametrize(("rate", "fails", "passes"), [(0.25, 3, 1), (0.5, 2, 1)])
def test_mild_ascent_slips_past_1_but_not_3_and_strong_ascent_fails_2(before, rate, fails, passes):
    ascent = GradientAscent(learning_rate=rate)
    report = audit(before, erased(before, ascent), SETS, unlearn=ascent, train=RECIPE)
    assert fails in failed(report)
    assert passes not in failed(report)
    assert report.provenance["procedure"]["guarantee"].startswith("None")


def test_sisa_forgets_exactly_after_a_reload_and_leaves_nothing(tmp_path):
    (X, y), ids = MEMBERS, np.array([f"id-{row}-" for row in range(300)])
    recipe = SISARecipe(RECIPE, shards=3, slices=2)
    model = recipe(X, y, 5, ids=ids)
    model.save(tmp_path)
    assert X[7].tobytes() in contents(tmp_path)
    load(tmp_path, train=RECIPE).forget(ids[[7, 8]]).save(tmp_path)
    fresh = recipe(*without(MEMBERS, [7, 8]), 5, ids=np.delete(ids, [7, 8]))
    assert not torch.equal(outputs(model), outputs(fresh))
    assert torch.equal(outputs(load(tmp_path, train=RECIPE)), outputs(fresh))
    assert torch.equal(outputs(fresh.released()), outputs(fresh))
    assert outputs(fresh).exp().sum(dim=1) == pytest.approx(1, abs=1e-5)
    assert X[7].tobytes() not in contents(tmp_path)
    assert len(list(tmp_path.rglob("*.safetensors"))) == 6
    with pytest.raises(InputError, match="TorchRecipe"):
        load(tmp_path)


def test_a_sisa_module_brings_its_own_recipe_and_procedure():
    model = SISARecipe(replace(RECIPE, epochs=4), shards=2)(*MEMBERS)
    report = audit(model, forget(model, SETS["forgotten"]), SETS, shadows=8)
    assert not failed(report)
    assert statuses(report)["controls"] == statuses(report)["recipe"] == "none detected"
    with pytest.raises(InputError, match="would keep the rows"):
        erased(model, "ascent")


def test_frozen_weights_are_not_called_exact():
    recipe = TorchRecipe(
        lambda: nn.Sequential(network().requires_grad_(False), nn.Linear(4, 4)), epochs=1
    )
    assert SISARecipe(recipe, shards=2)(*MEMBERS).guarantee.startswith("None")
    assert Retrain(recipe).guarantee(recipe(*MEMBERS)).startswith("None")


def test_a_module_needs_its_recipe(before):
    with pytest.raises(InputError, match="how it was trained"):
        erased(before, None)
    with pytest.raises(InputError, match="how it was trained"):
        audit(before, before, SETS)
