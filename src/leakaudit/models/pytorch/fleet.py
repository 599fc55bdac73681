"""One module, or many with their weights stacked, behind the same training step."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn, optim
from torch.func import functional_call, stack_module_state, vmap

# These update each weight by itself, so a stack of models trains as each would alone.
FUSED = (optim.Adam, optim.AdamW, optim.SGD)
ELEMENTWISE = (*FUSED, optim.Adadelta, optim.Adagrad, optim.Adamax, optim.NAdam, optim.RAdam)
ELEMENTWISE += (optim.RMSprop,)  # type: ignore[assignment]
# On a CPU, stacking models with more weights than this only overflows the cache.
MOST_STACKED_ON_CPU = 2**17
PER_UNIT = (nn.ReLU, nn.Tanh, nn.GELU, nn.SiLU, nn.Sigmoid, nn.LeakyReLU, nn.ELU, nn.Dropout)
CONVOLUTIONS = nn.Conv1d | nn.Conv2d | nn.Conv3d


def _fused(optimizer: optim.Optimizer) -> optim.Optimizer:
    """Switch to the fused kernel, which makes the same update in one pass over the weights."""
    for group in optimizer.param_groups if type(optimizer) in FUSED else ():
        if group["fused"] is None and not group["foreach"]:
            group["fused"] = True
    return optimizer


class Single:
    def __init__(self, module: nn.Module, loss: Callable[[Tensor, Tensor], Tensor]) -> None:
        self._module, self._loss = module.train(), loss
        self._has_images = any(isinstance(part, nn.Conv2d) for part in module.modules())
        self._has_sparse_gradients = any(getattr(p, "sparse", False) for p in module.modules())
        self._lay_out(torch.channels_last)

    def optimizer(self, make: Callable[..., optim.Optimizer]) -> optim.Optimizer:
        optimizer = make(self._module.parameters())
        return optimizer if self._has_sparse_gradients else _fused(optimizer)

    def loss(self, X: Tensor, y: Tensor) -> Tensor:
        """`X` and `y` have a first axis of models, as for a stack."""
        try:
            return self._loss(self._module(X[0]), y[0])
        except RuntimeError:
            # A module that calls `view` on its images needs the usual layout.
            if not self._has_images:
                raise
            self._lay_out(torch.contiguous_format)
            self._has_images = False
            return self.loss(X, y)

    def finish(self) -> None:
        self._lay_out(torch.contiguous_format)
        self._module.eval().zero_grad()

    def _lay_out(self, layout: torch.memory_format) -> None:
        if self._has_images:
            self._module.to(memory_format=layout)  # type: ignore[call-overload]


class Stacked:
    def __init__(self, modules: Sequence[nn.Module], loss: Callable[..., Tensor]) -> None:
        self._modules = [module.train() for module in modules]
        self._weights, self._buffers = stack_module_state(self._modules)
        # A linear layer's gradient is transposed, so storing its weights that way saves a copy.
        layers = (name for name, part in modules[0].named_modules() if type(part) is nn.Linear)
        self._transposed = {f"{name}.weight".lstrip(".") for name in layers} & self._weights.keys()
        for name in self._transposed:
            stack = self._weights[name]
            self._weights[name] = stack.detach().mT.contiguous().requires_grad_(stack.requires_grad)

        def one_loss(state: dict[str, Tensor], X: Tensor, y: Tensor) -> Tensor:
            return loss(functional_call(modules[0], state, (X,)), y)

        self._losses = vmap(one_loss, randomness="different")
        self._is_mlp, self._mlp_losses = (
            _is_plain_mlp(modules[0]),
            vmap(loss, randomness="different"),
        )

    def optimizer(self, make: Callable[..., optim.Optimizer]) -> optim.Optimizer:
        return _fused(make(iter(self._weights.values())))

    def loss(self, X: Tensor, y: Tensor) -> Tensor:
        if not (self._is_mlp and X.ndim == 3):
            return torch.sum(self._losses(self._state(), X, y))
        for name, part in self._modules[0]._modules.items():
            if isinstance(part, nn.Linear):
                bias, weight = self._weights[f"{name}.bias"], self._weights[f"{name}.weight"]
                X = torch.baddbmm(bias[:, None], X, weight)
            elif part is not None:
                X = part(X)
        return torch.sum(self._mlp_losses(X, y))

    def _state(self) -> dict[str, Tensor]:
        restored = {name: self._weights[name].mT for name in self._transposed}
        return self._weights | restored | self._buffers

    @torch.no_grad()
    def finish(self) -> None:
        stacked = self._state()
        for at, module in enumerate(self._modules):
            for name, tensor in (*module.eval().named_parameters(), *module.named_buffers()):
                tensor.copy_(stacked[name][at])


def _is_plain_mlp(module: nn.Module) -> bool:
    """Whether the stack can run without vmap, which takes a fifth of a small MLP's step."""
    parts = list(module.modules())
    return (
        type(module) is nn.Sequential
        and len(parts) == len(module) + 1
        and all(type(part) in PER_UNIT or type(part) is nn.Linear for part in module)
        and len(list(module.parameters())) == 2 * sum(type(part) is nn.Linear for part in parts)
        and not any(part._forward_hooks or part._forward_pre_hooks for part in parts)
    )


def can_stack(module: nn.Module, optimizer: Callable[..., Any], X: Tensor) -> bool:
    made = optimizer(module.parameters())
    if type(made) not in ELEMENTWISE or len(made.param_groups) > 1:
        return False
    if X.device.type == "cpu" and (
        any(isinstance(part, CONVOLUTIONS) for part in module.modules())
        or sum(weights.numel() for weights in module.parameters()) > MOST_STACKED_ON_CPU
    ):
        return False
    try:
        stack, both = Stacked([module, module], lambda out, _: out.sum()), torch.stack([X, X])
        stack.loss(both, both).backward()  # type: ignore[no-untyped-call]
    except RuntimeError:  # Recurrent layers, and branches on values, have no batched form.
        return False
    return True
