"""Joins the rules of a grid's settings into one, for all the runs."""

from collections.abc import Collection, Sequence

import numpy as np
import torch

from torchq.errors import InputError
from torchq.kernel.parts import Part, tensors
from torchq.kernel.varying import ByRun


def names_by_run(rule: Part, with_more_runs: Part) -> set[str]:
    """The tensors that have rows for each run, as the same rule for more runs shows."""
    both = zip(tensors(rule), tensors(with_more_runs), strict=True)
    return {name for (name, tensor, _), (_, larger, _) in both if tensor.shape != larger.shape}


def stacked[Tree](parts: Sequence[Tree], setting: torch.Tensor, by_run: Collection[str] = (), prefix: str = "") -> Tree:
    """Tensors that are `by_run` are put end to end, and any other field in which the parts differ becomes a `ByRun`."""
    first = parts[0]
    other = next((part for part in parts if type(part) is not type(first)), None)
    if other is not None:
        raise _mismatch(prefix.rstrip("_"), type(first).__name__, type(other).__name__)
    whole = object.__new__(type(first))
    for name in vars(first):
        vars(whole)[name] = _field([vars(part)[name] for part in parts], setting, by_run, prefix + name)
    return whole


def _field(values: list[object], setting: torch.Tensor, by_run: Collection[str], name: str) -> object:
    first = values[0]
    if any(isinstance(value, Part) for value in values):
        return stacked(values, setting, by_run, f"{name}_")
    arrays = [value for value in values if isinstance(value, torch.Tensor)]
    if arrays:
        shapes = sorted({str(list(array.shape[name in by_run :])) for array in arrays})
        if len(shapes) > 1:
            raise _mismatch(name, *shapes[:2])
        if name in by_run:
            return torch.cat(arrays)
        is_shared = all(array is first or torch.equal(array, arrays[0]) for array in arrays)
        return first if is_shared else ByRun(torch.stack(arrays), setting)
    if all(value == first for value in values):
        return first
    if all(isinstance(value, int | float) for value in values):
        return ByRun(torch.from_numpy(np.array(values)), setting)
    raise _mismatch(name, first, next(value for value in values if value != first))


def _mismatch(name: str, first: object, second: object) -> InputError:
    return InputError(
        f"the settings of one batch may differ only in their numbers, but their {name.replace('_', ' ')} is "
        f"{first} for one and {second} for another; make an agent for each kind"
    )
