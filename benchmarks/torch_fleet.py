"""A declared torch recipe beside a plain training loop, per model, on a GPU if there is one."""

import numpy as np
import pandas as pd
import torch
from torch.utils.data import DataLoader, TensorDataset

from benchmarks.timing import fastest
from leakaudit.shadows.recipes import STACK
from studies.ml_leaks import data, networks
from studies.results import markdown

# Data, training rows, epochs, hidden units.
CASES = [
    ("adult", 2000, 20, 128),
    ("adult", 20_000, 3, 128),
    ("adult", 2000, 20, 32),
    ("location", 2000, 20, 128),
    ("face", 500, 2, 128),
    ("cifar10", 2000, 1, 128),
]


def plain_loop(recipe, X, y):
    module = recipe.model().to(recipe.place)
    optimizer = recipe.optimizer(module.parameters())
    rows = TensorDataset(torch.tensor(X, dtype=torch.float32), torch.tensor(y))
    for _ in range(recipe.epochs):
        for inputs, labels in DataLoader(rows, recipe.batch_size, shuffle=True):
            optimizer.zero_grad()
            outputs = module(inputs.to(recipe.place))
            torch.nn.functional.cross_entropy(outputs, labels.to(recipe.place)).backward()
            optimizer.step()
    return [module]


def finished(modules):
    """Reading a weight waits for the accelerator."""
    return next(modules[-1].parameters()).sum().item()


def measure(name, size, epochs, hidden):
    records = data.load(name).sample(2 * size)
    X, y = records.X, records.y
    recipe = networks.recipe(records, X, epochs, hidden=hidden)
    count = STACK if recipe.stacks(X) else 1
    rows = [np.random.default_rng(seed).permutation(len(y))[:size] for seed in range(count)]
    loop, fleet = fastest(
        lambda: finished(plain_loop(recipe, X[:size], y[:size])),
        lambda: finished(recipe.train_many(X, y, rows, range(count))),
        repeats=3,
    )
    network = "CNN" if records.image else f"MLP, {hidden} units"
    times = {"loop, s": loop, "ours, s": fleet / count, "times faster": loop * count / fleet}
    return {"data": name, "network": network, "rows": size, "epochs": epochs} | times


if __name__ == "__main__":
    torch.set_num_threads(1)
    print(markdown(pd.DataFrame([measure(*case) for case in CASES])))
