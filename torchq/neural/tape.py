"""Repeats a function of fixed tensors without the cost of vmap, autograd and allocation.

For a small network those take longer than the arithmetic. This is to the CPU what a CUDA graph is to a GPU.
"""

import contextlib
import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch._ops import OpOverload
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only


class Tape:
    """The operations that a function carried out. A call does them again, on what their tensors hold by then.

    The function must do the same whatever the values, as vmap demands too. Recording it leaves `written` as they were.
    """

    def __init__(self, function: Callable[[], None], written: Sequence[torch.Tensor] = ()) -> None:
        before = [tensor.clone() for tensor in written]
        with _Recording() as recording:
            function()
        for tensor, values in zip(written, before, strict=True):
            tensor.copy_(values)
        self.calls = recording.calls

    @torch.inference_mode()
    def __call__(self) -> None:
        for call in self.calls:
            call()


class _Recording(TorchDispatchMode):
    """Each result keeps its memory, so a view of it stays right and needs no repeating."""

    def __init__(self) -> None:
        super().__init__()
        self.calls: list[Callable[[], object]] = []

    def __torch_dispatch__(self, operation: OpOverload, types: object, args: Any = (), kwargs: Any = None) -> Any:
        if operation is torch.ops.aten.lift_fresh.default:  # `torch.tensor`, whose result may be written to
            operation = torch.ops.aten.clone.default
        result = operation(*args, **(kwargs or {}))
        # Aliases keep their shapes, even if the tensors themselves are reshaped in place later.
        args, kwargs, outputs = tree_map_only(torch.Tensor, torch.Tensor.detach, (args, kwargs or {}, result))
        if operation._schema.is_mutable:
            if torch.Tag.inplace_view not in operation.tags:
                self.calls.append(functools.partial(operation.op, *args, **kwargs))
        elif _memory_of(outputs) - _memory_of((args, kwargs)):
            self.calls.append(_writing_to(tree_leaves(outputs), operation, args, kwargs))
        return result


def _memory_of(tree: object) -> set[int]:
    return {leaf.untyped_storage().data_ptr() for leaf in tree_leaves(tree) if isinstance(leaf, torch.Tensor)}


def _writing_to(outputs: list[Any], operation: OpOverload, args: Any, kwargs: Any) -> Callable[[], object]:
    """The call, with its results put in `outputs`: by its `out=` form if it has one, and otherwise by a copy."""
    with contextlib.suppress(AttributeError, TypeError):  # `torch.add` takes half the time of `torch.ops.aten.add`
        call = functools.partial(
            getattr(torch._C._VariableFunctions, operation._opname), *args, **kwargs, out=outputs[0]
        )
        call()
        return call
    inputs = [(argument.name, argument.type) for argument in operation._schema.arguments]
    for name in operation.overloadpacket.overloads():
        form = getattr(operation.overloadpacket, name)
        outs = [argument.name for argument in form._schema.arguments if argument.is_out]
        others = [(argument.name, argument.type) for argument in form._schema.arguments if not argument.is_out]
        if others == inputs and len(outs) == len(outputs) and all(output is not None for output in outputs):
            return functools.partial(form.op, *args, **kwargs, **dict(zip(outs, outputs, strict=True)))

    def copied() -> None:
        for output, values in zip(outputs, tree_leaves(operation(*args, **kwargs)), strict=True):
            if isinstance(output, torch.Tensor):
                output.copy_(values)

    return copied
