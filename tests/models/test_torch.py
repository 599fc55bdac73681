import copy
from functools import partial

import numpy as np
import pytest
import torch
from safetensors.torch import save_model
from scipy.special import log_softmax
from torch import nn
from torch.utils.data import DataLoader, Subset, TensorDataset

from leakaudit import InputError, Report, TorchRecipe, audit_model
from leakaudit.cli import main
from tests.synthetic import assert_found, finding, halves, records, split

torch.set_num_threads(1)
MEMBERS, NONMEMBERS = split(600, features=30, classes=3)


def network(outputs=3, *last):
    return nn.Sequential(nn.Linear(30, 48), nn.ReLU(), nn.Linear(48, outputs), *last)


ADAM = partial(torch.optim.Adam, lr=0.02)
RECIPE = TorchRecipe(network, ADAM, epochs=12, batch_size=100)


def train(X, y, seed):
    return RECIPE(X, y, seed)


@pytest.fixture(scope="module")
def model():
    return RECIPE(*MEMBERS)


def plain_loop(recipe, X, y, rows, seed):
    module = recipe.new_module(seed).train()
    optimizer, rng = recipe.optimizer(module.parameters()), np.random.default_rng(seed)
    scheduler = recipe.scheduler(optimizer) if recipe.scheduler else None
    for _ in range(recipe.epochs):
        for batch in torch.tensor(rng.permutation(rows)).split(recipe.batch_size):
            optimizer.zero_grad()
            nn.functional.cross_entropy(module(X[batch]), y[batch]).backward()
            optimizer.step()
        if scheduler:
            scheduler.step()
    return module.eval()


class Viewer(nn.Module):
    def __init__(self):
        super().__init__()
        self.convolution, self.last = nn.Conv2d(2, 4, 2), nn.Linear(32, 3)

    def forward(self, X):
        return self.last(self.convolution(X.view(-1, 2, 3, 5)).relu().view(len(X), -1))


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.memory, self.last = nn.LSTM(10, 8, batch_first=True), nn.Linear(8, 3)

    def forward(self, X):
        return self.last(self.memory(X.view(-1, 3, 10))[0][:, -1])


def normalized():
    return nn.Sequential(
        nn.Linear(30, 8, bias=False), nn.BatchNorm1d(8), nn.Tanh(), nn.Linear(8, 3)
    )


@pytest.mark.parametrize(
    ("recipe", "stacks"),
    [
        (TorchRecipe(network, epochs=3), True),
        (
            TorchRecipe(
                normalized, partial(torch.optim.SGD, lr=0.1, momentum=0.9, weight_decay=0.01), 3
            ),
            True,
        ),
        (
            TorchRecipe(
                network,
                torch.optim.RMSprop,
                3,
                scheduler=lambda o: torch.optim.lr_scheduler.StepLR(o, 1),
            ),
            True,
        ),
        (TorchRecipe(network, torch.optim.Adafactor, 2), False),
        (TorchRecipe(Viewer, epochs=2), False),
        (TorchRecipe(Recurrent, epochs=2), False),
    ],
)
def test_a_fleet_gives_the_models_of_a_plain_loop(recipe, stacks):
    X, y = torch.tensor(MEMBERS[0]).float(), torch.tensor(MEMBERS[1])
    rows, seeds = [np.arange(0, 200), np.arange(100, 300)], [5, 6]
    assert recipe.stacks(X.numpy()) == stacks
    for ours, own, seed in zip(recipe.train_many(X, y, rows, seeds), rows, seeds, strict=True):
        torch.testing.assert_close(
            ours(X), plain_loop(recipe, X, y, own, seed)(X), atol=2e-4, rtol=0
        )


def test_a_declared_recipe(model, tmp_path):
    module = copy.deepcopy(model).train()
    state = torch.get_rng_state()
    report = audit_model(module, MEMBERS, NONMEMBERS, train=RECIPE, cache=tmp_path)
    assert_found(report)
    assert "fleet" in report.provenance["shadows"]["recipe"]
    assert report.attacks["white_box"].metrics["auc"].low > 0.6
    assert report.attacks["gradient_norm"].metrics["auc"].low > 0.6
    assert module.training and torch.equal(state, torch.get_rng_state())
    assert all(weights.grad is None for weights in module.parameters())
    again = audit_model(module, MEMBERS, NONMEMBERS, train=RECIPE, cache=tmp_path)
    assert again.provenance["shadows"]["trained_in_this_run"] == 0
    assert again.scores.equals(report.scores)


def test_gradient_norms_equal_those_of_one_record_at_a_time(model):
    scores = audit_model(model, MEMBERS, NONMEMBERS, attacks="gradient_norm").scores.loc[
        "non-member"
    ]
    for row, (X, y) in enumerate(zip(*(part[:9] for part in NONMEMBERS), strict=True)):
        loss = nn.functional.cross_entropy(model(torch.tensor(X).float()).double(), torch.tensor(y))
        gradient = torch.cat([g.flatten() for g in torch.autograd.grad(loss, model.parameters())])
        assert -scores["gradient_norm"][row] == pytest.approx(gradient.norm().item(), rel=1e-3)


def test_tensors_datasets_and_loaders_give_one_result(model):
    tensors = [(torch.tensor(X), torch.tensor(y)) for X, y in (MEMBERS, NONMEMBERS)]
    sets = [TensorDataset(*pair) for pair in tensors]
    expected = audit_model(model, MEMBERS, NONMEMBERS, attacks="loss").scores
    for given in (
        tensors,
        sets,
        [Subset(s, range(300)) for s in sets],
        [DataLoader(s, 7, True) for s in sets],
    ):
        assert audit_model(model, *given, attacks="loss").scores.equals(expected)

    def on_tensors(X, y, seed):
        assert torch.is_tensor(X) and torch.is_tensor(y)
        return RECIPE(X, y, seed)

    assert_found(audit_model(model, *sets, train=on_tensors, shadows=4))


@pytest.mark.parametrize("last", [nn.Identity(), nn.Softmax(1), nn.LogSoftmax(1)])
def test_logits_and_probabilities(model, last):
    X, y = MEMBERS
    truth = log_softmax(model(torch.tensor(X).float()).double().detach(), axis=1)[np.arange(300), y]
    report = audit_model(nn.Sequential(model, last), MEMBERS, NONMEMBERS)
    np.testing.assert_allclose(report.scores.loc["member", "loss"], truth, atol=1e-5)
    assert "lower bounds" in report.summary.certainty


@pytest.mark.parametrize("last", [nn.Identity(), nn.Sigmoid(), nn.Flatten(0)])
def test_a_single_output(last):
    members, nonmembers = split(600, features=30)
    recipe = TorchRecipe(partial(network, 1), ADAM, epochs=8, batch_size=100)
    model = recipe(*members)
    logits = model(torch.tensor(members[0]).float()).double().detach()[:, 0]
    truth = nn.functional.logsigmoid(logits * torch.tensor(2 * members[1] - 1))
    report = audit_model(nn.Sequential(model, last), members, nonmembers, train=recipe)
    np.testing.assert_allclose(report.scores.loc["member", "loss"], truth, atol=1e-5)
    assert_found(report)


def test_regression():
    X = records(600, features=30)[0]
    members, nonmembers = halves(X, X[:, 0] + np.random.default_rng(1).normal(size=600))
    recipe = TorchRecipe(partial(network, 1), ADAM, epochs=15, batch_size=100)
    assert_found(audit_model(recipe(*members), members, nonmembers, train=recipe))


def test_augmented_queries_are_averaged():
    recipe = TorchRecipe(network, ADAM, 12, 100, augment=lambda X: X + 0.2 * torch.randn_like(X))
    model = recipe(*MEMBERS)
    assert_found(audit_model(model, MEMBERS, NONMEMBERS, train=recipe, augment=2))
    X, y = torch.tensor(MEMBERS[0]).float(), MEMBERS[1]
    truth = log_softmax(((model(X) + model(X / 2)) / 2).detach(), axis=1)[np.arange(300), y]
    report = audit_model(model, MEMBERS, NONMEMBERS, augment=[lambda X: X / 2], attacks="loss")
    np.testing.assert_allclose(report.scores.loc["member", "loss"], truth, atol=1e-4)


def test_rows_kept_in_a_buffer_are_found(model):
    module = copy.deepcopy(model)
    module.register_buffer("prototypes", torch.tensor(MEMBERS[0][:7]).float())
    report = audit_model(module, MEMBERS, NONMEMBERS, attacks="loss")
    assert finding(report, "stored_rows").status == "leak"
    assert list(np.flatnonzero(report.risk["stored"])) == list(range(7))


@pytest.mark.parametrize("name", ["RECIPE", "train"])
def test_safetensors_through_the_command(model, name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_model(model, "m.safetensors")
    for file, (X, y) in (("in.npz", MEMBERS), ("out.npz", NONMEMBERS)):
        np.savez(file, X=X, y=y)
    command = "model m.safetensors --members in.npz --nonmembers out.npz --label y --shadows 4"
    with pytest.raises(SystemExit, match="2"):
        main(command.split())
    with pytest.raises(SystemExit, match="0"):
        main([*command.split(), "--train", f"{__name__}:{name}"])
    assert_found(report := Report.load("audit"))
    assert report.scores[["loss"]].equals(
        audit_model(model, MEMBERS, NONMEMBERS, attacks="loss").scores
    )


def test_a_recipe_needs_a_factory(model):
    with pytest.raises(InputError, match="new module each time"):
        TorchRecipe(model)
