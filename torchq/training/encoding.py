"""Settings as JSON and named tensors, and back. Classes go by name, and reading one imports nothing."""

import dataclasses
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

from torchq import algorithms, checks
from torchq.errors import InputError
from torchq.neural import deep_q  # noqa: F401  (it defines learners that a file may name)
from torchq.protocols import Learner
from torchq.rules.averaging import Averaging
from torchq.rules.exploration import Exploration
from torchq.rules.steps import Schedule
from torchq.runtime.tuning import Tuning
from torchq.values.bases import Basis

USERS_MODULE = "torchq_users_"  # before the name of a file that the command line runs, so that it hides no other module
SETTING_TYPES = Schedule, Exploration, Basis, Averaging, Tuning
FAMILY_NAMES = {Learner: "Agent"} | {family: family.__name__ for family in SETTING_TYPES}


def encode(value: object, tensors: dict[str, torch.Tensor]) -> object:
    """The value for `json.dumps`. Its arrays are added to `tensors`."""
    if isinstance(value, torch.Tensor | np.ndarray):
        name = f"setting.{len(tensors)}"
        tensors[name] = torch.from_numpy(checks.array("a setting", value).copy())
        return {"array": name}
    if isinstance(value, SETTING_TYPES):
        fields = [field.name for field in dataclasses.fields(value) if field.init]
        encoded = {name: encode(getattr(value, name), tensors) for name in fields}
        return {"class": class_name(type(value)), "fields": encoded}
    if isinstance(value, dict):
        return {"fields": {key: encode(item, tensors) for key, item in value.items()}}
    if isinstance(value, list | tuple):
        items = [encode(item, tensors) for item in value]
        return items if isinstance(value, list) else {"tuple": items}
    return value.item() if isinstance(value, np.generic) else value


def decode(value: object, tensors: dict[str, torch.Tensor]) -> Any:
    """Undoes `encode`. Arrays come back as NumPy's."""
    if isinstance(value, list):
        return [decode(item, tensors) for item in value]
    if not isinstance(value, dict):
        return value
    if "array" in value:
        return tensors[value["array"]].numpy()
    if "tuple" in value:
        return tuple(decode(value["tuple"], tensors))
    fields = {key: decode(item, tensors) for key, item in value["fields"].items()}
    return _defined(value["class"], SETTING_TYPES)(**fields) if "class" in value else fields


def class_name(kind: type) -> str:
    """Our own classes go by family and name, so that moving one breaks no file."""
    family = next(name for base, name in FAMILY_NAMES.items() if base in kind.__mro__)
    module = kind.__module__.removeprefix(USERS_MODULE)
    ours = kind.__module__.startswith("torchq.")
    return f"{family}:{kind.__name__}" if ours else f"{family}:{module}.{kind.__qualname__}"


def learner_class(name: str) -> type[Learner]:
    """The learner that `class_name` gave this name."""
    algorithms.catalog()  # which defines torchq's own
    return _defined(name, (Learner,))


def _defined(name: str, families: tuple[type, ...]) -> type[Any]:
    kinds = {class_name(kind): kind for family in families for kind in _descendants(family)}
    if name not in kinds:
        raise InputError(f"it uses the class {name.split(':')[-1]}, which is not defined; import or define it first")
    return kinds[name]


def _descendants(kind: type) -> Iterator[type]:
    yield kind
    children: list[type] = kind.__subclasses__()
    for child in children:
        yield from _descendants(child)
