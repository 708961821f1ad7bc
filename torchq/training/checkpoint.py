"""Saves and loads learners as safetensors files, which hold only arrays and JSON. The format is in docs/formats.md."""

import contextlib
import json
import numbers
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import safetensors
import safetensors.torch
import torch

from torchq.errors import InputError
from torchq.files.writing import replacing
from torchq.hints import FilePath
from torchq.mdp.space import Space
from torchq.neural.networks import Factory
from torchq.protocols import Learner, Stored
from torchq.runtime.remaking import CALLABLE
from torchq.training import migrations, stored_history
from torchq.training.encoding import class_name, decode, encode, learner_class
from torchq.training.history import History
from torchq.values.features import Features

FORMAT = "torchq-agent"
VERSION = 4
FILE_NAME = "checkpoint.safetensors"
DTYPES = {str(dtype): dtype for dtype in (torch.float64, torch.float32)}
SIGNS_OF_DAMAGE = safetensors.SafetensorError, OSError, LookupError, TypeError, ValueError, RuntimeError, AttributeError


def save(agent: Learner, path: FilePath, attachment: object = None, *, history: History | None = None) -> None:
    """Writes the agent's settings and whole state, atomically, with a history if one is given.

    `attachment` is any JSON value to keep with them.
    """
    stored = agent.stored()
    tensors = {f"state.{name}": tensor.cpu().contiguous() for name, tensor in stored.state.items()}
    space = json.dumps(encode(agent.space.description(), tensors), default=str)
    tensors["space"] = _as_text(space)
    described = {
        "algorithm": class_name(type(agent)),
        "settings": stored.settings,
        "asked": stored.asked,
        "dtype": str(stored.dtype),
    }
    metadata = {
        "format": FORMAT,
        "version": str(VERSION),
        "agent": json.dumps(encode(described, tensors), default=_as_number),
        "attachment": json.dumps(attachment),
    }
    if history is not None:
        curves, arrays = stored_history.encoded(history)
        tensors |= arrays | {"history": _as_text(json.dumps(curves))}
    with replacing(path, safetensors.SafetensorError) as temporary:
        safetensors.torch.save_file(tensors, temporary, metadata)


def _as_text(text: str) -> torch.Tensor:
    """For what can outgrow the header."""
    return torch.frombuffer(bytearray(text.encode()), dtype=torch.uint8)


def _as_number(option: object) -> float:
    if not isinstance(option, numbers.Real):
        raise InputError(f"cannot save the option {option!r}: a checkpoint holds numbers, text and arrays, never code")
    return float(option)


def load(path: FilePath, *, features: Features | None = None, network: Factory | None = None) -> Any:
    """The agent in a file that `save` wrote, or in a run's folder, on the CPU.

    Pass `features` again if they were a callable on continuous observations, and `network` if it was your own.
    A class of your own must already be defined: loading imports nothing.
    """
    return load_with_attachment(path, features=features, network=network)[0]


def load_history(path: FilePath) -> History:
    """The history in a run's folder, or in a file to which `save` was given one."""
    with _opened(path) as contents:
        if "history" in contents.tensors:
            return stored_history.decoded(json.loads(contents.tensors["history"].numpy().tobytes()), contents.tensors)
        described = migrations.history_in(contents.attachment) if contents.version < 4 else None
        if described is None:
            raise InputError("it has no history; give one to tq.save(agent, path, history=...)")
        return stored_history.decoded(described, {})


def load_attachment(path: FilePath) -> Any:
    """What was given to `save`. It needs none of the user's classes."""
    with _opened(path, with_tensors=False) as contents:
        return contents.attachment


def load_with_attachment(path: FilePath, **code: object) -> tuple[Learner, Any]:
    """`load`, and the attachment that was given to `save`. `code` has the settings that no file holds."""
    with _opened(path) as contents:
        return _learner(contents, code), contents.attachment


class _Contents(NamedTuple):
    version: int
    agent: str
    attachment: Any
    tensors: dict[str, torch.Tensor]


@contextlib.contextmanager
def _opened(path: FilePath, with_tensors: bool = True) -> Iterator[_Contents]:
    """Whatever goes wrong in making sense of the file is blamed on it."""
    path = Path(path) / FILE_NAME if Path(path).is_dir() else Path(path)
    if not path.is_file():
        raise InputError(f"there is no checkpoint at {path}")
    try:
        yield _read(path, with_tensors)
    except InputError as error:
        raise type(error)(f"cannot load {path}: {error}") from None
    except SIGNS_OF_DAMAGE as error:
        reason = " ".join(str(error).split())
        raise InputError(f"cannot load {path}: it is cut off, damaged or no checkpoint ({reason:.200})") from None


def _read(path: Path, with_tensors: bool) -> _Contents:
    """The default back end opens the path twice, and so can mix two files if a running job replaces it."""
    with safetensors.safe_open(path, "pt", backend="pread") as file:
        metadata = file.metadata() or {}
        tensors = {name: file.get_tensor(name) for name in file.offset_keys() if with_tensors}
    if metadata.get("format") != FORMAT:
        raise InputError("it was not written by torchq")
    version = int(metadata["version"])
    if version > VERSION:
        raise InputError(f"it has format version {version}, and this torchq reads up to {VERSION}; upgrade torchq")
    attachment = json.loads(metadata["attachment"])
    if version == 1:
        attachment = migrations.attachment_from_version_1(attachment)
    return _Contents(version, metadata["agent"], attachment, tensors)


def _learner(contents: _Contents, code: dict[str, object]) -> Learner:
    version, agent, _, tensors = contents
    described = decode(json.loads(agent), tensors)
    if version == 1:
        described = migrations.agent_from_version_1(described, str(tensors["state.values_weights"].dtype))
    else:
        described["space"] = decode(json.loads(tensors["space"].numpy().tobytes()), tensors)
    if version < 3:
        described = migrations.agent_from_version_2(described)

    settings = described["settings"]
    for name, what in ("features", "features were"), ("network", "network was"):
        if isinstance(settings.get(name), str) and settings[name] == CALLABLE:
            settings[name] = code.get(name)
            if settings[name] is None:
                raise InputError(
                    f"its {what} a callable, which is not stored; pass it again with tq.load(path, {name}=...)"
                )
    state = {name.removeprefix("state."): tensor for name, tensor in tensors.items() if name.startswith("state.")}
    stored = Stored(settings, described["asked"], DTYPES[described["dtype"]], state)
    return learner_class(described["algorithm"]).restored(Space(**described["space"]), stored)
