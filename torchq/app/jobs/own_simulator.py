"""Takes a simulator from a user's Python file. That runs it, so only a command may name one, never a checkpoint."""

import hashlib
import importlib.util
import re
import sys
import traceback
import warnings
import weakref
from pathlib import Path

from torchq import checks
from torchq.app.settings.schema import Tree
from torchq.errors import InputError, TorchqError
from torchq.protocols import Source
from torchq.sources.simulating import simulate
from torchq.sources.simulator.simulator import Simulator

FILE_AND_NAME = re.compile(r"(.*?)(?::(\w+))?", re.DOTALL)
# Of random play. A continuous trajectory may be chaotic, so a long one could differ from one machine to another.
FINGERPRINT_STEPS = {"compiled": 200_000, "interpreted": 5000, "continuous": 100}

_FINGERPRINTS: weakref.WeakKeyDictionary[Simulator, str | None] = weakref.WeakKeyDictionary()
_FILE_DIGESTS: weakref.WeakKeyDictionary[Source, str] = weakref.WeakKeyDictionary()


def simulator(path: str, options: Tree | None = None) -> Simulator:
    """`path` is `file.py:name`, or only the file if it has one simulator. A function gets the options."""
    match = FILE_AND_NAME.fullmatch(path)
    assert match
    file = Path(match[1])
    if not file.is_file() or file.suffix != ".py":
        raise InputError(f"there is no Python file at {file}; write mdp.path=shop.py:shop")
    if not isinstance(options, dict | None):
        raise InputError(f"mdp.options must be settings, as in +mdp.options.price=5; got {options!r}")
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The simulator runs as Python")  # the output says so
            chosen = _chosen(_run(file), file, match[2], options or {})
    except Exception as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(file)]
        if isinstance(error, TorchqError) and not lines:
            raise
        kind = "" if isinstance(error, TorchqError) else f"{type(error).__name__}: "
        raise InputError(f"{file}{f', line {lines[-1]}' if lines else ''}: {kind}{error}") from error
    _FILE_DIGESTS[chosen] = hashlib.sha256(file.read_bytes()).hexdigest()
    return chosen


def file_digest(source: Source) -> str | None:
    """That of the file that the source came from, as it was then."""
    return _FILE_DIGESTS.get(source) if isinstance(source, Simulator) else None


def fingerprint(source: Simulator) -> str | None:
    """A digest of some of its steps, by which a change is noticed. None if it does not repeat them."""
    if source not in _FINGERPRINTS:
        first = _digest(source)
        _FINGERPRINTS[source] = first if first == _digest(source) else None
    return _FINGERPRINTS[source]


def _digest(source: Simulator) -> str:
    kind = "continuous" if not source.space.finite else "compiled" if source.compiled else "interpreted"
    rows = simulate(source, None, FINGERPRINT_STEPS[kind]).columns
    steps = [rows.reward.astype("f4"), rows.terminated, *([rows.next_state] if source.space.finite else [])]
    return hashlib.sha256(b"".join(column.tobytes() for column in steps)).hexdigest()  # in float32, for any machine


def _run(file: Path) -> dict[str, object]:
    """The file's names. As in a script, it can import its neighbours."""
    spec = importlib.util.spec_from_file_location(f"users_{file.stem}", file)
    assert spec
    module = importlib.util.module_from_spec(spec)
    sys.modules[spec.name] = module
    if str(file.parent) not in sys.path:
        sys.path.append(str(file.parent))
    exec(compile(file.read_bytes(), str(file), "exec"), vars(module))  # an import could take stale bytecode
    return vars(module)


def _chosen(names: dict[str, object], file: Path, name: str | None, options: Tree) -> Simulator:
    found = [key for key, value in names.items() if isinstance(value, Simulator)]
    if name is None and len(found) != 1:
        raise InputError(f"{file} has {len(found) or 'no'} simulators; name one, as in mdp.path={file.name}:shop")
    if name is not None and name not in names:
        raise InputError(f"{file} has nothing named {name}; its simulators are {', '.join(found) or 'none'}")
    chosen = names[name or found[0]]
    if callable(chosen):
        chosen = chosen(**options)
    elif options:
        raise InputError("mdp.options are for a function that makes a simulator, but mdp.path names no function")
    if not isinstance(chosen, Simulator):
        raise InputError(f"{name} in {file} must be a tq.Simulator, or make one; got {checks.type_name(chosen)}")
    return chosen
