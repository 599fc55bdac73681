"""How a module is trained, declared so that many copies can be trained at once."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from leakaudit.errors import InputError
from leakaudit.models.pytorch.fleet import Single, Stacked, can_stack
from leakaudit.models.pytorch.tensors import as_array, as_input, best_device, seeded

Loss = Callable[[Tensor, Tensor], Tensor]


@dataclass(frozen=True)
class TorchRecipe:
    """A training loop. It is itself a `train(X, y, seed)` that returns the trained module.

    Attributes:
        model: Returns a new, untrained module.
        optimizer: Takes the parameters and returns their optimizer.
        augment: Takes a batch of inputs and returns a randomly changed one.
        loss: Takes a batch's outputs and labels. By default it is cross-entropy on
            logits; for one output, its binary form, or squared error if `y` isn't 0 and 1.
        scheduler: Takes the optimizer and returns a scheduler, which steps after each epoch.
        device: By default, the accelerator if there is one.
    """

    model: Callable[[], nn.Module]
    optimizer: Callable[..., torch.optim.Optimizer] = torch.optim.Adam
    epochs: int = 10
    batch_size: int = 128
    augment: Callable[[Tensor], Tensor] | None = None
    loss: Loss | None = None
    scheduler: Callable[[torch.optim.Optimizer], Any] | None = None
    device: str | None = None

    def __post_init__(self) -> None:
        if isinstance(self.model, nn.Module) or not callable(self.model):
            raise InputError("model must make a new module each time. Give a class or a function.")
        if not callable(self.optimizer):
            raise InputError(
                "optimizer must make a new optimizer each time. Give a function such as"
                " lambda parameters: torch.optim.SGD(parameters, lr=0.1)."
            )
        if self.epochs < 1 or self.batch_size < 1:
            raise InputError("epochs and batch_size must each be 1 or more.")

    def __call__(self, X: Any, y: Any, seed: int = 0) -> nn.Module:
        return self.train_many(X, y, [np.arange(len(y))], [seed])[0]

    @property
    def place(self) -> torch.device:
        return torch.device(self.device) if self.device else best_device()

    def new_module(self, seed: int) -> nn.Module:
        with seeded(seed):
            return self.model().to(self.place)

    def augmented(self, X: Any, seed: int) -> NDArray[Any]:
        """Apply the augmentation once to every record."""
        assert self.augment is not None
        inputs = as_input(X, self.new_module(0)).clone()
        with seeded(seed):
            batches = inputs.split(self.batch_size)  # type: ignore[no-untyped-call]
            return np.concatenate([as_array(self.augment(part.to(self.place))) for part in batches])

    def stacks(self, X: Any) -> bool:
        """Whether copies can be trained together with stacked weights, and would gain by it."""
        module = self.new_module(0)
        with seeded(0):
            return can_stack(module, self.optimizer, as_input(X[:2], module).to(self.place))

    def train_many(
        self, X: Any, y: Any, rows: Sequence[NDArray[np.intp]], seeds: Sequence[int]
    ) -> list[nn.Module]:
        """Train a module for each set of rows and its seed."""
        modules = [self.new_module(seed) for seed in seeds]
        X, y = (as_array(part) if torch.is_tensor(part) else part for part in (X, y))
        together = len(modules) > 1 and self.stacks(X)
        data = self.tensors(X, y, modules[0])
        size = len(modules) if together else 1
        for group in (slice(at, at + size) for at in range(0, len(modules), size)):
            self.fit(modules[group], *data, rows[group], seeds[group])
        return modules

    def tensors(self, X: Any, y: Any, module: nn.Module) -> tuple[Tensor, Tensor, Loss]:
        """Return the inputs and labels on the device, and the loss that suits them."""
        inputs = as_input(X, module).to(self.place)
        with torch.no_grad(), seeded(0):
            outputs = module.eval()(inputs[:2])
        y = np.asarray(y)
        if y.dtype.kind not in "biuf":
            raise InputError("A torch recipe needs numbers as labels. Number the classes from 0.")
        labels = torch.tensor(y, device=self.place)
        if outputs.numel() > len(outputs):
            return inputs, labels.long(), self.loss or functional.cross_entropy
        is_binary = np.isin(y, (0, 1)).all()
        loss = functional.binary_cross_entropy_with_logits if is_binary else functional.mse_loss
        labels = labels.to(outputs.dtype).reshape(-1, *outputs.shape[1:])
        return inputs, labels, self.loss or loss

    def fit(
        self,
        modules: Sequence[nn.Module],
        inputs: Tensor,
        labels: Tensor,
        loss: Loss,
        rows: Sequence[NDArray[np.intp]],
        seeds: Sequence[int],
    ) -> None:
        """Train the modules in place, from their present weights."""
        trainee = Stacked(modules, loss) if len(modules) > 1 else Single(modules[0], loss)
        optimizer = trainee.optimizer(self.optimizer)
        scheduler = self.scheduler(optimizer) if self.scheduler else None
        with seeded(seeds[0] + 1), torch.enable_grad():
            for order in self._orders(rows, seeds):
                for batch in order.split(self.batch_size, dim=1):  # type: ignore[no-untyped-call]
                    X = torch.unflatten(inputs.index_select(0, batch.flatten()), 0, batch.shape)
                    if self.augment:
                        X = torch.stack([self.augment(own) for own in X])
                    optimizer.zero_grad()
                    trainee.loss(X, labels[batch]).backward()  # type: ignore[no-untyped-call]
                    optimizer.step()
                if scheduler:
                    scheduler.step()
        trainee.finish()

    def _orders(self, rows: Sequence[NDArray[np.intp]], seeds: Sequence[int]) -> Iterator[Tensor]:
        """Yield each epoch's row order for each module. Shorter sets are padded with repeats."""
        longest = max(map(len, rows))
        # Batch normalization can't train on a last batch of one.
        longest += longest % self.batch_size == 1
        generators = [np.random.default_rng(seed) for seed in seeds]
        for _ in range(self.epochs):
            orders = [
                np.resize(rng.permutation(own), longest)
                for own, rng in zip(rows, generators, strict=True)
            ]
            yield torch.from_numpy(np.array(orders)).to(self.place)
