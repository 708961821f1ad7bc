"""Turns Numba's report on a rule or a simulator that it cannot compile into one line about the user's code."""

import contextlib
import dis
import inspect
import itertools
import linecache
import re
import traceback
from annotationlib import Format
from collections.abc import Iterator
from types import FunctionType

from numba.core.errors import NumbaError, UnsupportedBytecodeError

from torchq.errors import InputError, TorchqError

PLACE = re.compile(r'File "([^"]+)", line (\d+)')
REASON = re.compile(
    r"Error: Failed in [^\n]*\n\s*(?!No implementation|- Resolution|Internal error|Failed in)(\S[^\n]*)"
)


@contextlib.contextmanager
def explained(users_parts: list[type]) -> Iterator[None]:
    """For compiling a loop with these classes of the user's. Numba's own report stays as the error's cause."""
    try:
        yield
    except (NumbaError, UnsupportedBytecodeError) as error:
        if not users_parts:
            raise
        raise InputError(_use_of_super(users_parts) or _first_fault(users_parts, str(error))) from error


@contextlib.contextmanager
def at_the_users_line(kind: type) -> Iterator[None]:
    """For running a class's methods as Python. An error that passes through one of the user's gets that line."""
    try:
        yield
    except Exception as error:
        theirs = {method.__code__ for _, _, method in _methods([kind])}
        places = [
            (frame.f_code, line) for frame, line in traceback.walk_tb(error.__traceback__) if frame.f_code in theirs
        ]
        if not places or isinstance(error, TorchqError):
            raise
        code, line = places[-1]
        reason = " ".join(str(error).split())
        raise InputError(
            f"{kind.__name__} failed at {_place(code.co_filename, line)}: {type(error).__name__}: {reason:.200}"
        ) from error


def check_methods(kind: type) -> None:
    """Refuses a user's method that does not take or return what the one that it replaces does.

    Such a mistake shows only in torchq's code that calls it.
    """
    for owner, name, method in _methods([kind]):
        ours = next((vars(base)[name] for base in kind.__mro__ if _is_ours(base) and name in vars(base)), None)
        if not inspect.isfunction(ours):
            continue
        code = method.__code__
        place = _place(code.co_filename, code.co_firstlineno)
        expected = inspect.signature(ours, annotation_format=Format.STRING)
        try:
            inspect.signature(method, annotation_format=Format.STRING).bind(*expected.parameters)
        except TypeError:
            raise InputError(
                f"{owner.__name__}.{name} must take ({', '.join(expected.parameters)}), at {place}"
            ) from None
        if expected.return_annotation == "Num" and _returns_nothing(method):
            raise InputError(f"{owner.__name__}.{name} returns nothing, at {place}")


def _returns_nothing(method: FunctionType) -> bool:
    pairs = itertools.pairwise(dis.get_instructions(method))
    returned = [before for before, instruction in pairs if instruction.opname == "RETURN_VALUE"]
    return bool(returned) and all(load.argrepr == "None" for load in returned)


def _is_ours(kind: type) -> bool:
    return kind.__module__.startswith("torchq.")


def _place(file: str, line: int) -> str:
    return f"{file}, line {line} ({linecache.getline(file, line).strip()})"


def _methods(parts: list[type]) -> list[tuple[type, str, FunctionType]]:
    return [
        (kind, name, method)
        for part in parts
        for kind in part.__mro__
        for name, method in vars(kind).items()
        if inspect.isfunction(method) and not name.startswith("__") and not _is_ours(kind)
    ]


def _use_of_super(parts: list[type]) -> str | None:
    for kind, name, method in _methods(parts):
        if "super" in method.__code__.co_names:
            return (
                f"{kind.__name__}.{name} calls super(), which cannot be compiled; write "
                f"`inherited_{name} = {kind.__mro__[1].__name__}.{name}` in the class, "
                f"and call self.inherited_{name}(...)"
            )
    return None


def _first_fault(parts: list[type], report: str) -> str:
    files = {method.__code__.co_filename for _, _, method in _methods(parts)}
    fault = place_and_reason(files, report)
    return f"{parts[0].__name__} cannot be compiled{fault}; docs/new-rule.md says what a rule may use"


def place_and_reason(files: set[str], report: str) -> str:
    """The first line of those files that Numba's report names, and its complaint, to end a sentence with."""
    place = ""
    for shown, line in PLACE.findall(report):  # Numba shows paths from the working folder
        file = next((file for file in files if file.endswith(shown.lstrip("./"))), None)
        if file and not place:
            place = f" at {_place(file, int(line))}"
    reason = REASON.search(report)
    because = f": {reason[1].split(' of type ')[0][:200]}" if reason else ""
    return place + because
