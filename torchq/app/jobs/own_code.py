"""Takes a rule, a network, a model or a simulator from a user's Python file.

That runs the file, so only a command may name one, never a checkpoint.
"""

import contextlib
import functools
import hashlib
import importlib.util
import re
import sys
import traceback
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import torch

from torchq import checks
from torchq.algorithms.agent import Agent
from torchq.app.settings.overrides import is_code
from torchq.app.settings.schema import Settings, Tree
from torchq.errors import InputError, TorchqError
from torchq.mdp.model import MDP
from torchq.neural.networks import Factory
from torchq.sources.simulator.simulator import Simulator
from torchq.training.encoding import USERS_MODULE

FILE_AND_NAME = re.compile(r"(.*?)(?::(\w+))?", re.DOTALL)
MDPS_IN_CODE = "own", "simulator"  # the choices of `mdp` that run a file


class Executed(NamedTuple):
    """A file that has been run."""

    names: dict[str, object]
    digest: str  # of its text at that time


def forget() -> None:
    """Each job runs a file once, and for itself."""
    _executed.cache_clear()


def algorithm(path: str) -> type[Agent]:
    """`path` is `file.py:Name`, or only the file if it defines one agent class."""
    file, name = _parted(path, "algo=rule.py:MyQ")

    def is_an_agent(value: object) -> bool:
        return isinstance(value, type) and issubclass(value, Agent)

    with _at_the_line(file):
        chosen = _chosen(file, name, "agent classes", lambda value: is_an_agent(value) and _is_theirs(value))
    if not (isinstance(chosen, type) and issubclass(chosen, Agent) and hasattr(chosen, "rule_type")):
        raise InputError(f"{name or 'the class'} in {file} must be a subclass of tq.Agent that has a rule_type")
    return chosen


def network(algo: Tree) -> Factory | None:
    """What `algo.network` names, if anything: `file.py:name`, or only the file if it defines one module class."""
    if algo.get("network") is None:
        return None
    file, name = _parted(str(algo["network"]), "algo.network=net.py:make")

    def is_a_module(value: object) -> bool:
        return (
            isinstance(value, type) and issubclass(value, torch.nn.Module) and value.__module__.startswith(USERS_MODULE)
        )

    with _at_the_line(file):
        chosen = _chosen(file, name, "module classes", is_a_module)
    if isinstance(chosen, torch.nn.Module) or not callable(chosen):
        raise InputError(f"{name} in {file} must be a function or a class that makes a module")

    @functools.wraps(chosen, updated=())
    def make(*sizes: int) -> torch.nn.Module:
        with _at_the_line(file):
            return chosen(*sizes)

    return make


def problem(path: str, options: Tree | None = None) -> MDP | Simulator:
    """`path` is `file.py:name`, or only the file if it has one model or simulator. A function gets the options."""
    file, name = _parted(path, "mdp.path=shop.py:shop")
    if not isinstance(options, dict | None):
        raise InputError(f"mdp.options must be settings, as in +mdp.options.price=5; got {options!r}")
    with _at_the_line(file):
        chosen = _chosen(file, name, "simulators or models", lambda value: isinstance(value, MDP | Simulator))
        if callable(chosen):
            chosen = chosen(**options or {})
        elif options:
            raise InputError("mdp.options are for a function that makes a simulator, but mdp.path names no function")
    if not isinstance(chosen, MDP | Simulator):
        raise InputError(
            f"{name} in {file} must be a tq.Simulator or a tq.MDP, or make one; got {checks.type_name(chosen)}"
        )
    return chosen


def digests(settings: Settings) -> dict[str, str | None]:
    """Of the simulator's "file", the "rule_file" and the "network_file" that the job has run, as they were then."""
    simulator = settings.mdp.get("path") if settings.mdp["name"] in MDPS_IN_CODE and not settings.log else None
    rule = settings.algo["name"] if is_code(settings.algo["name"]) else None
    network = None if rule else settings.algo.get("network")  # a user's rule may have an option of that name
    paths = {"file": simulator, "rule_file": rule, "network_file": network}
    return {key: _executed(_parted(path, "")[0]).digest if path else None for key, path in paths.items()}


def _parted(path: str, example: str) -> tuple[Path, str | None]:
    match = FILE_AND_NAME.fullmatch(path)
    assert match
    if not is_code(path):
        raise InputError(f"there is no Python file at {match[1]}; write {example}")
    return Path(match[1]), match[2]


@contextlib.contextmanager
def _at_the_line(file: Path) -> Iterator[None]:
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The simulator runs as Python")  # the output says so
            yield
    except Exception as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(file)]
        if isinstance(error, TorchqError) and not lines:
            raise
        kind = "" if isinstance(error, TorchqError) else f"{type(error).__name__}: "
        raise InputError(f"{file}{f', line {lines[-1]}' if lines else ''}: {kind}{error}") from error


@functools.cache
def _executed(file: Path) -> Executed:
    """As in a script, it can import its neighbours."""
    if not file.is_file():
        raise InputError(f"there is no Python file at {file}")
    spec = importlib.util.spec_from_file_location(USERS_MODULE + file.stem, file)
    assert spec
    module = importlib.util.module_from_spec(spec)
    sys.modules[spec.name] = module
    if str(file.parent) not in sys.path:
        sys.path.append(str(file.parent))
    text = file.read_bytes()
    exec(compile(text, str(file), "exec"), vars(module))  # an import could take stale bytecode
    return Executed(vars(module), hashlib.sha256(text).hexdigest())


def _chosen(file: Path, name: str | None, kinds: str, fits: Callable[[object], bool]) -> object:
    names = _executed(file).names
    found = [key for key, value in names.items() if fits(value)]
    if name is None and len(found) != 1:
        example = found[0] if found else "name"
        raise InputError(f"{file} has {len(found) or 'no'} {kinds}; name one, as in {file.name}:{example}")
    if name is not None and name not in names:
        raise InputError(f"{file} has nothing named {name}; its {kinds} are {', '.join(found) or 'none'}")
    return names[name or found[0]]


def _is_theirs(kind: object) -> bool:
    return not kind.__module__.startswith("torchq.")
