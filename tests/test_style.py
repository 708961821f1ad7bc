"""The rules of style that ruff and mypy cannot hold."""

import ast
import inspect
import re

import torchq as tq

from support.commands import ROOT

SOURCES = {path.relative_to(ROOT).as_posix(): path.read_text("utf-8") for path in (ROOT / "torchq").rglob("*.py")}
MAX_ANY = 150  # outside the kernel, whose two back ends need it


def assigns_several(node):
    if isinstance(node, ast.Assign):
        target = node.targets[0]
        if isinstance(target, ast.Tuple) and isinstance(node.value, ast.Tuple):
            is_a_swap = list(map(ast.unparse, target.elts)) == list(map(ast.unparse, reversed(node.value.elts)))
            return not is_a_swap
        return len(node.targets) > 1
    return isinstance(node, ast.NamedExpr)


def public_objects():
    """By name, the classes and functions that `tq` offers, with the methods that torchq gives those classes."""
    offered = {name: getattr(tq, name) for name in tq.__all__}
    for module in filter(inspect.ismodule, list(offered.values())):
        offered |= {f"{module.__name__}.{name}": value for name, value in vars(module).items()}
    ours = {name: value for name, value in offered.items() if getattr(value, "__module__", "").startswith("torchq.")}
    for name, kind in list(ours.items()):
        for base in getattr(kind, "__mro__", ()):
            if base.__module__.startswith("torchq."):
                members = {
                    key for key, value in vars(base).items() if inspect.isroutine(value) or type(value) is property
                }
                ours |= {f"{name}.{key}": getattr(kind, key) for key in members}
    return {name: value for name, value in ours.items() if "._" not in name}


def test_a_statement_makes_one_assignment():
    trees = {name: ast.parse(text) for name, text in SOURCES.items()}
    assert [(name, node.lineno) for name in trees for node in ast.walk(trees[name]) if assigns_several(node)] == []


def test_any_is_rare_outside_the_kernel():
    outside = [text for name, text in SOURCES.items() if not name.startswith("torchq/kernel/")]
    assert sum(len(re.findall(r"\bAny\b", text)) for text in outside) <= MAX_ANY


def test_all_that_users_can_reach_has_a_docstring():
    reachable = public_objects()
    assert {"RelativeQ.q_values", "train", "torchq.theory.Prediction.rate"} <= set(reachable)
    assert [name for name, value in reachable.items() if not inspect.getdoc(value)] == []
