"""The package as a stranger gets it: its wheel, its examples, its docs and its layers."""

import collections
import doctest
import importlib
import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
import tomllib

import pytest
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

import torchq as tq

from support.commands import ROOT, call, summary

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_wheel_runs_outside_the_checkout(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, ROOT],
        check=True,
        capture_output=True,
    )
    (wheel,) = tmp_path.glob("*.whl")
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "--no-deps", "--no-index", "--target", tmp_path / "site", wheel],
        check=True,
        capture_output=True,
    )
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    command = [tmp_path / "site" / "bin" / "torchq", "algo=relq", "gamma=0.9999", "steps=1e4", "hydra.run.dir=out"]
    subprocess.run(command, cwd=tmp_path, env=environment, check=True, capture_output=True)
    assert summary(tmp_path / "out")["policy"]["optimal_share"] == 1
    assert (tmp_path / "site" / "torchq" / "py.typed").exists() and list(
        (tmp_path / "site").glob("torchq/engine/__pycache__/*.nbi")
    )


def test_every_public_name_works_first_in_a_new_process():
    code = """
import os, numba, scipy.optimize, scipy.integrate, scipy.sparse.csgraph, torch, torchq as tq
for name in tq.__all__:
    if not os.fork():
        os._exit(not hasattr(tq, name))
    if os.wait()[1]:
        print(name)
"""
    assert subprocess.run([sys.executable, "-c", code], check=True, capture_output=True, text=True).stdout == ""


def test_an_edit_to_a_rule_anywhere_in_the_package_is_compiled(tmp_path):
    shutil.copytree(ROOT / "torchq", tmp_path / "torchq", ignore=shutil.ignore_patterns("__pycache__"))
    rule = """
import torchq as tq
class EditedRule(tq.Rule):
    def lookahead(self, now, next_state):
        return {}
class Edited(tq.Agent):
    rule_type = EditedRule
log = tq.Log([0], [0], [1], [0])
agent = Edited(log, 0.5, step=1.0)
tq.train(agent, log)
print(agent.estimate().item())
"""
    for value in 1.0, 25.0:
        (tmp_path / "torchq" / "problems" / "edited.py").write_text(rule.format(value))
        command = [sys.executable, "-c", "import torchq.problems.edited"]
        assert (
            subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, text=True).stdout == f"{1 + value}\n"
        )


def test_dependencies_exclude_the_versions_that_are_known_to_fail():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    for extra in "cuda12", "cuda13":
        needs = map(Requirement, project["dependencies"] + project["optional-dependencies"][extra])
        allowed = collections.defaultdict(SpecifierSet)
        for need in needs:
            allowed[need.name] &= need.specifier
        for name, version in ("gymnasium", "1.3"), ("safetensors", "0.5.3"), ("numpy", "2.5"):
            assert version not in allowed[name]


def test_inventory_example():
    names = runpy.run_path(str(ROOT / "examples" / "inventory.py"))
    assert names["history"]["optimal"][-1] > 0.9 and names["agent"].average_reward().mean() == pytest.approx(
        names["exact"].average, abs=0.01
    )


def test_maintenance_example(capsys):
    runpy.run_path(str(ROOT / "examples" / "maintenance.py"))
    assert {"new: run", "broken: replace"} <= set(capsys.readouterr().out.splitlines())


def test_taxi_example():
    names = runpy.run_path(str(ROOT / "examples" / "taxi.py"))
    assert names["learned"] == pytest.approx(float(names["mdp"].start @ tq.solve(names["mdp"], 0.99).v))


@pytest.mark.parametrize("module", ["q_learning", "double"])
def test_docstring_examples(module):
    result = doctest.testmod(importlib.import_module(f"torchq.algorithms.{module}"))
    assert result.attempted and not result.failed


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name)
def test_python_in_the_docs(page, checkout):
    """A line `print(...)  # text` must print that text."""
    code, printed = "\n".join(blocks(page, "python")), []
    exec(
        compile(code, page.name, "exec"),
        {"__name__": "__main__", "print": lambda *values: printed.append(" ".join(map(str, values)))},
    )
    assert printed == re.findall(r"^print\(.*\)  # (.*)$", code, re.MULTILINE) != []


COMMANDS = [
    line
    for page in PAGES
    for block in blocks(page, "sh")
    for line in block.splitlines()
    if re.match(r"(torchq|python run.py) ", line)
]


@pytest.mark.parametrize(
    "line", [line for line in dict.fromkeys(COMMANDS) if not re.search("resume=|launcher=|online|--help", line)]
)
def test_commands_in_the_docs(line, checkout, monkeypatch):
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda _, path, **__: path.touch())
    arguments = shlex.split(re.sub(r"^(torchq|python run.py)", "", line), comments=True)
    assert (
        call(
            "wandb.mode=disabled",
            "steps=200",
            "runs=4",
            *(argument for argument in arguments if not argument.startswith(("steps=", "runs="))),
        )
        is None
    )


def test_links_in_the_docs():
    links = [
        (page, target) for page in PAGES for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8"))
    ]
    assert links and not [(page.name, target) for page, target in links if not (page.parent / target).exists()]
