"""Writes docs/reference.md from the docstrings. A test checks that the page is current."""

import functools
import inspect
import re
from annotationlib import Format
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType

import torch

import torchq as tq

PAGE = Path(__file__).with_name("reference.md")
HEADING = "# Reference\n\nAll that `import torchq as tq` offers. `make reference` writes this page from the docstrings."
MODULES = "problems", "exploration", "steps", "bases", "theory", "errors"
WITH_MEMBERS = {"Agent", "Comparison", "DeepQ", "Environment", "Fit", "History", "HorizonSolution", "LinearFit", "Log"}
WITH_MEMBERS |= {"MDP", "Prediction", "Simulator", "Solution", "Space"}
SETTINGS = tq.steps.Schedule, tq.exploration.Exploration, tq.bases.Basis
PROTOCOLS = tq.Learner, tq.Source  # docs/architecture.md describes their methods
EXAMPLE_OR_TABLE = re.compile(r"^(>>>|\w+:$|    )", re.MULTILINE)


def page() -> str:
    """The whole of it."""
    parts = [HEADING]
    for name in sorted(tq.__all__):
        if name not in MODULES and not name.startswith("_"):
            parts += _entry(f"tq.{name}", getattr(tq, name), "##")
    for module in MODULES:
        parts += [f"## tq.{module}", _text(getattr(tq, module))]
        for name, value in _offered(getattr(tq, module)):
            parts += _entry(f"tq.{module}.{name}", value, "###")
    return "\n\n".join(parts) + "\n"


def _offered(module: ModuleType) -> Iterator[tuple[str, object]]:
    listed = getattr(module, "__all__", None)
    for name in sorted(listed or vars(module)):
        value = getattr(module, name)
        is_a_setting = isinstance(value, type) and issubclass(value, SETTINGS) and not inspect.isabstract(value)
        if listed or is_a_setting or name == "RescaledLinear" or (module is tq.errors and name.endswith("Error")):
            yield name, value


def _entry(name: str, value: object, level: str) -> Iterator[str]:
    yield f"{level} {name}"
    if value not in PROTOCOLS and not (isinstance(value, type) and issubclass(value, Exception)):
        yield f"`{name}{_signature(value)}`"
    yield _text(value)
    if isinstance(value, type) and value.__name__ in WITH_MEMBERS:
        yield "\n".join(_members(value))


def _members(kind: type) -> Iterator[str]:
    """Those that it does not have from a protocol, or from a class with an entry of its own."""
    bases = [base for base in kind.__mro__ if base.__module__.startswith("torchq.") and base not in PROTOCOLS]
    names = {name for base in bases if base is kind or base.__name__ not in WITH_MEMBERS for name in vars(base)}
    for name in sorted(names - {name for known in (*PROTOCOLS, torch.nn.Module) for name in vars(known)}):
        member = getattr(kind, name)
        is_property = isinstance(member, property | functools.cached_property)
        if not name.startswith("_") and (is_property or inspect.isroutine(member)) and inspect.getdoc(member):
            summary = " ".join(inspect.getdoc(member).partition(">>>")[0].split())
            yield f"- `{name}{'' if is_property else _signature(member)}`: {_escaped(summary)}"


def _signature(value: object) -> str:
    function = value.__init__ if isinstance(value, type) and inspect.isfunction(value.__init__) else value
    signature = inspect.signature(function, annotation_format=Format.STRING)
    kept = [each.replace(annotation=each.empty) for each in signature.parameters.values() if each.name != "self"]
    return str(signature.replace(parameters=kept, return_annotation=signature.empty))


def _text(value: object) -> str:
    """Examples, equations and lists of arguments keep their layout."""
    paragraphs = (inspect.getdoc(value) or "").split("\n\n")
    return "\n\n".join(
        f"```text\n{text}\n```" if EXAMPLE_OR_TABLE.search(text) else _escaped(text) for text in paragraphs
    )


def _escaped(text: str) -> str:
    """Outside its code spans, Markdown would read * as emphasis and < as a tag."""
    return re.sub(r"(`[^`]*`)|[*<]", lambda found: found[1] or f"\\{found[0]}", text)


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
