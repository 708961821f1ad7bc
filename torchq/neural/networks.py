"""One network for each run, held as a row of numbers, and evaluated for all runs at once."""

import contextlib
import copy
import inspect
import itertools
from collections.abc import Callable, Iterator, Sequence

import torch
from torch import nn

from torchq import checks
from torchq.errors import InputError
from torchq.kernel import fold_in
from torchq.kernel.bits import INITIAL

type Factory = Callable[[int, int], nn.Module] | Callable[[], nn.Module]

TRIAL_BATCH = 3


class Architecture:
    """What the runs' networks share. A run's trained parameters are one row, and its other tensors are by name.

    The networks run in eval mode, so that their values depend on the input alone.
    """

    def __init__(self, factory: Factory, inputs: int, actions: int) -> None:
        self.factory = factory
        self.inputs = inputs
        self.actions = actions
        self.template = self._made(0)
        self.shapes = {name: tensor.shape for name, tensor in self.template.named_parameters() if tensor.requires_grad}
        self.sizes = [shape.numel() for shape in self.shapes.values()]
        self.size = sum(self.sizes)
        if not self.size:
            raise InputError("the network has no parameter to train")

    def initial(self, keys: torch.Tensor) -> tuple[torch.Tensor, dict[str, torch.Tensor]]:
        """[runs, size] parameters and the other tensors, which each run draws from its own key."""
        modules = [self._made(seed) for seed in fold_in(keys, INITIAL).tolist()]
        if set(self._trained(self.template)) & set(self._trained(modules[0])):
            raise InputError("network must make a new module at each call, but two of them share parameters")
        rows = torch.stack([nn.utils.parameters_to_vector(self._trained(module)) for module in modules]).detach()
        untrained = [dict(self._untrained(module)) for module in modules]
        fixed = {name: torch.stack([tensors[name] for tensors in untrained]).detach() for name in untrained[0]}
        self._try(rows, fixed)
        return rows, fixed

    def __call__(
        self, parts: Sequence[torch.Tensor], fixed: dict[str, torch.Tensor], inputs: torch.Tensor
    ) -> torch.Tensor:
        """[runs, batch, actions], from [runs, batch, inputs]. `parts` are the rows, split by `sizes`."""

        def of_one_run(tensors: dict[str, torch.Tensor], batch: torch.Tensor) -> torch.Tensor:
            return torch.func.functional_call(self.template, tensors, batch)

        with _differentiable_attention():
            return torch.func.vmap(of_one_run)(self._named(parts) | fixed, inputs)

    def module(self, row: torch.Tensor, fixed: dict[str, torch.Tensor]) -> nn.Module:
        """A run's network by itself, on the CPU."""
        module = copy.deepcopy(self.template).to(row.dtype)
        tensors = dict(itertools.chain(module.named_parameters(), module.named_buffers()))
        for name, values in (self._named(row.split(self.sizes)) | fixed).items():
            tensors[name].detach().copy_(values)
        return module

    def _named(self, parts: Sequence[torch.Tensor]) -> dict[str, torch.Tensor]:
        shaped = zip(self.shapes.items(), parts, strict=True)
        return {name: part.view(part.shape[:-1] + shape) for (name, shape), part in shaped}

    def _trained(self, module: nn.Module) -> list[torch.Tensor]:
        return [module.get_parameter(name) for name in self.shapes]

    def _untrained(self, module: nn.Module) -> Iterator[tuple[str, torch.Tensor]]:
        yield from ((name, tensor) for name, tensor in module.named_parameters() if name not in self.shapes)
        yield from module.named_buffers()

    def _made(self, seed: int) -> nn.Module:
        sizes = (self.inputs, self.actions) if _takes_sizes(self.factory) else ()
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            module = self.factory(*sizes)
            if not isinstance(module, nn.Module):
                raise InputError(f"network must return an nn.Module; got {checks.type_name(module)}")
            if any(map(nn.parameter.is_lazy, module.parameters())):
                module.eval()(torch.zeros(TRIAL_BATCH, self.inputs))
        return module.cpu().eval()

    def _try(self, rows: torch.Tensor, fixed: dict[str, torch.Tensor]) -> None:
        expected = f"the network must turn [batch, {self.inputs}] scaled inputs into [batch, {self.actions}] values"
        inputs = torch.linspace(-2, 2, TRIAL_BATCH)[:, None].repeat(len(rows), 1, self.inputs).to(rows)
        try:
            values, gradient_along, *_ = torch.func.vjp(lambda own: self(own.split(self.sizes, 1), fixed, inputs), rows)
            gradient_along(values)
        except (RuntimeError, ValueError, TypeError, IndexError) as error:
            raise InputError(f"{expected}, under torch.func.vmap; it failed with: {error}") from error
        if not isinstance(values, torch.Tensor):
            raise InputError(f"{expected}; it gave a {checks.type_name(values)}")
        if values.shape[1:] != (TRIAL_BATCH, self.actions):
            raise InputError(f"{expected}; for a batch of {TRIAL_BATCH} it gave {list(values.shape[1:])}")


@contextlib.contextmanager
def _differentiable_attention() -> Iterator[None]:
    """In eval mode torch's attention layers take a short cut that has no gradient."""
    was_enabled = torch.backends.mha.get_fastpath_enabled()
    torch.backends.mha.set_fastpath_enabled(False)
    try:
        yield
    finally:
        torch.backends.mha.set_fastpath_enabled(was_enabled)


def _takes_sizes(factory: Factory) -> bool:
    """Whether it is called with the numbers of inputs and actions, or else with nothing."""
    signature = inspect.signature(factory)
    positional = [p for p in signature.parameters.values() if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    needed = [p.name for p in positional if p.default is p.empty]
    if len(needed) not in (0, 2):
        raise InputError(f"network must take (inputs, actions), or nothing; it needs ({', '.join(needed)})")
    return bool(needed) or [p.name for p in positional[:2]] == ["inputs", "actions"]
