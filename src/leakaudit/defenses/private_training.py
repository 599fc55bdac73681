"""DP-SGD (Abadi et al. 2016) for a torch recipe, through Opacus."""

import secrets
import warnings
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import nn

from leakaudit.defenses.seeds import DrawsOwnSeed
from leakaudit.defenses.sensitivity import check_sensitivity, opacus
from leakaudit.errors import InputError
from leakaudit.models import records
from leakaudit.models.pytorch.recipe import TorchRecipe
from leakaudit.models.pytorch.tensors import seeded
from leakaudit.stats.epsilon import DELTA

# Any orders of Renyi divergence give a valid bound. Opacus's own 151 take seconds to search.
ORDERS = [1.5, 2, 2.5, 3, 4, 5, 6, 8, 10, 13, 16, 20, 26, 32, 48, 64, 128, 256]


@dataclass(frozen=True)
class PrivateRecipe(DrawsOwnSeed):
    """`recipe`, with each record's gradient clipped and noise added, for `epsilon` per row.

    It is a `train(X, y, seed)`. Whoever knows the seed can take the noise out again, so leave
    the seed out for a model to be released. Before training it refuses a module or loss through
    which one row could have more effect than the accounting allows.
    """

    recipe: TorchRecipe
    epsilon: float
    clip: float = 1.0

    def __post_init__(self) -> None:
        if not isinstance(self.recipe, TorchRecipe):
            raise InputError("DP-SGD needs to own the training loop. Give a TorchRecipe.")
        if not (self.epsilon > 0 and self.clip > 0):
            raise InputError("Give an epsilon and a clip above 0.")
        if problems := opacus.validators.ModuleValidator.validate(self.model().train()):
            raise InputError(f"Opacus can't train this module. {problems[0]}")

    def model(self) -> nn.Module:
        return self.recipe.new_module(0)

    def noise_multiplier(self, rate: float, steps: int) -> float:
        return _noise_multiplier(self.epsilon, rate, steps)

    def __call__(self, X: Any, y: Any, seed: int | None = None) -> nn.Module:
        seed, recipe = secrets.randbits(63) if seed is None else seed, self.recipe
        X, y, module = records.as_table(X), records.as_table(y), recipe.new_module(seed)
        check_sensitivity(recipe, X, y)
        inputs, labels, loss = recipe.tensors(X, y, module)
        per_epoch = -(-len(labels) // recipe.batch_size)
        watched = opacus.GradSampleModule(module.train())
        plain = recipe.optimizer(module.parameters())
        scheduler = recipe.scheduler(plain) if recipe.scheduler else None
        optimizer = opacus.optimizers.DPOptimizer(
            plain,
            noise_multiplier=self.noise_multiplier(1 / per_epoch, per_epoch * recipe.epochs),
            max_grad_norm=self.clip,
            expected_batch_size=len(labels) / per_epoch,
        )
        rng = np.random.default_rng(seed)
        with seeded(seed + 1), torch.enable_grad(), warnings.catch_warnings(action="ignore"):
            for _ in range(recipe.epochs):
                for _ in range(per_epoch):
                    # The accounting assumes that each row joins each batch by itself.
                    batch = np.flatnonzero(rng.random(len(labels)) < 1 / per_epoch)
                    given = recipe.augment(inputs[batch]) if recipe.augment else inputs[batch]
                    optimizer.zero_grad()
                    loss(watched(given), labels[batch]).backward()  # type: ignore[no-untyped-call]
                    optimizer.step()
                if scheduler:
                    scheduler.step()
        watched.to_standard_module()
        module.eval().zero_grad()
        return module


@cache
def _noise_multiplier(epsilon: float, rate: float, steps: int) -> float:
    from opacus.accountants.utils import get_noise_multiplier

    with warnings.catch_warnings(action="ignore"):
        noise = get_noise_multiplier(
            target_epsilon=epsilon, target_delta=DELTA, sample_rate=rate, steps=steps, alphas=ORDERS
        )
    return float(noise)
