"""Saves and loads agents as safetensors files, which hold only arrays and JSON. The format is in docs/formats.md."""

import dataclasses
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.torch
import torch

from torchq import checks
from torchq.algorithms import catalog
from torchq.algorithms.agent import Agent
from torchq.algorithms.averaging import Averaging
from torchq.algorithms.exploration import Exploration
from torchq.algorithms.steps import Schedule
from torchq.algorithms.tuning import Tuning
from torchq.errors import InputError
from torchq.files.writing import replacing
from torchq.mdp.space import Space
from torchq.training import migrations
from torchq.values.bases import Basis

FORMAT, VERSION = "torchq-agent", 2
FILE_NAME = "checkpoint.safetensors"
DTYPES = {str(dtype): dtype for dtype in (torch.float64, torch.float32)}
SETTING_TYPES = Schedule, Exploration, Basis, Averaging, Tuning


def save(agent: Agent, path: str | os.PathLike[str], attachment: Any = None) -> None:
    """Writes the agent's settings and whole state, atomically. `attachment` is any JSON value to keep with them."""
    tensors = {f"state.{name}": tensor.cpu().contiguous() for name, tensor in agent.state_dict().items()}
    settings = agent.settings()
    if not isinstance(settings["features"], Basis | None):  # their values, since code is never stored
        settings["features"] = agent.layout.sample if agent.space.finite else "callable"
    space = json.dumps(_encode(agent.space.description(), tensors), default=str)
    tensors["space"] = torch.frombuffer(bytearray(space.encode()), dtype=torch.uint8)  # labels can outgrow the header
    described = _encode(
        {"algorithm": _name(type(agent)), "settings": settings, "asked": agent.asked, "dtype": str(agent.dtype)},
        tensors,
    )
    metadata = {
        "format": FORMAT,
        "version": str(VERSION),
        "agent": json.dumps(described, default=str),
        "attachment": json.dumps(attachment),
    }
    with replacing(path, safetensors.SafetensorError) as temporary:
        safetensors.torch.save_file(tensors, temporary, metadata)


def load(path: str | os.PathLike[str], *, features: Any = None) -> Agent:
    """The agent in a file that `save` wrote, or in a run's folder, on the CPU.

    Pass `features` again if they were a callable on continuous observations. A class of your own must
    already be defined: loading imports nothing.
    """
    return load_with_attachment(path, features)[0]


def load_with_attachment(path: str | os.PathLike[str], features: Any = None) -> tuple[Agent, Any]:
    path = Path(path) / FILE_NAME if Path(path).is_dir() else Path(path)
    if not path.is_file():
        raise InputError(f"there is no checkpoint at {path}")
    try:
        with safetensors.safe_open(path, "pt") as file:
            metadata, tensors = file.metadata() or {}, {name: file.get_tensor(name) for name in file.offset_keys()}
        if metadata.get("format") != FORMAT:
            raise InputError("it was not written by torchq")
        if int(metadata["version"]) > VERSION:
            raise InputError(
                f"it has format version {metadata['version']}, and this torchq reads up to {VERSION}; upgrade torchq"
            )
        described = _decode(json.loads(metadata["agent"]), tensors)
        attachment = json.loads(metadata["attachment"])
        if metadata["version"] == "1":
            described = migrations.agent_from_version_1(described, str(tensors["state.values_weights"].dtype))
            attachment = migrations.attachment_from_version_1(attachment)
        else:
            described["space"] = _decode(json.loads(tensors["space"].numpy().tobytes()), tensors)
        return _rebuild(described, tensors, features), attachment
    except InputError as error:
        raise type(error)(f"cannot load {path}: {error}") from None
    except (
        safetensors.SafetensorError,
        OSError,
        LookupError,
        TypeError,
        ValueError,
        RuntimeError,
        AttributeError,
    ) as error:
        raise InputError(
            f"cannot load {path}: it is cut off, damaged or no checkpoint ({' '.join(str(error).split())[:200]})"
        ) from None


def merged(agents: list[Agent]) -> Agent:
    """One agent with all the runs of agents that differ only in which runs they hold, given in order."""
    first, states = agents[0], [agent.state_dict() for agent in agents]
    whole = first.remade(runs=sum(agent.runs for agent in agents)).to(first.dtype)
    shared = {
        name: tensor
        for name, tensor in states[0].items()
        if name in ("stream", "replay", "allowed") or tensor.shape == whole.state_dict()[name].shape
    }
    whole.load_state_dict(
        {name: shared[name] if name in shared else torch.cat([state[name] for state in states]) for name in states[0]}
    )
    whole.allowed &= torch.stack([agent.allowed for agent in agents]).all(0)
    return whole


def _rebuild(described: dict[str, Any], tensors: dict[str, torch.Tensor], features: Any) -> Agent:
    settings = described["settings"]
    if isinstance(settings["features"], str):
        if features is None:
            raise InputError(
                "its features were a callable, which is not stored; pass it again with tq.load(path, features=...)"
            )
        settings["features"] = features
    state = {name.removeprefix("state."): tensor for name, tensor in tensors.items() if name.startswith("state.")}
    agent = _known(described["algorithm"], Agent)(Space(**described["space"]), **settings)
    agent.asked = described["asked"]
    agent.load_state_dict(state)
    return agent.to(DTYPES.get(described["dtype"], torch.float32))  # version 1 allowed half precision


def _name(kind: type) -> str:
    """Our own classes go by family and name, so that moving one breaks no file."""
    family = next(base.__name__ for base in (Agent, *SETTING_TYPES) if issubclass(kind, base))
    return (
        f"{family}:{kind.__name__}"
        if kind.__module__.startswith("torchq.")
        else f"{family}:{kind.__module__}.{kind.__qualname__}"
    )


def _known(name: str, *families: type) -> Any:
    def descendants(kind: Any) -> Iterator[type]:
        yield kind
        for child in kind.__subclasses__():
            yield from descendants(child)

    kinds = {
        _name(kind): kind
        for family in (*families, *catalog.ALGORITHMS.values())
        for kind in descendants(family)
        if issubclass(kind, families)
    }
    if name not in kinds:
        raise InputError(f"it uses the class {name.split(':')[-1]}, which is not defined; import or define it first")
    return kinds[name]


def _encode(value: Any, tensors: dict[str, torch.Tensor]) -> Any:
    if isinstance(value, torch.Tensor | np.ndarray):
        tensors[name := f"setting.{len(tensors)}"] = torch.from_numpy(checks.array("a setting", value).copy())
        return {"array": name}
    if isinstance(value, SETTING_TYPES):
        fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value) if field.init}
        return {"class": _name(type(value))} | _encode(fields, tensors)
    if isinstance(value, dict):
        return {"fields": {key: _encode(item, tensors) for key, item in value.items()}}
    if isinstance(value, list | tuple):
        items = [_encode(item, tensors) for item in value]
        return items if isinstance(value, list) else {"tuple": items}
    return value.item() if isinstance(value, np.generic) else value


def _decode(value: Any, tensors: dict[str, torch.Tensor]) -> Any:
    if not isinstance(value, dict):
        return [_decode(item, tensors) for item in value] if isinstance(value, list) else value
    if "fields" not in value:
        return tensors[value["array"]].numpy() if "array" in value else tuple(_decode(value["tuple"], tensors))
    fields = {key: _decode(item, tensors) for key, item in value["fields"].items()}
    return _known(value["class"], *SETTING_TYPES)(**fields) if "class" in value else fields
