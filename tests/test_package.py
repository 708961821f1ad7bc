"""The package as a stranger gets it: its wheel, its names and its dependencies."""

import collections
import os
import subprocess
import sys
import tomllib

import pytest
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

import torchq as tq

from support.commands import ROOT, summary
from support.copies import copy_of_the_package, output_of


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """A folder with the wheel installed in `site`, and the results of one of its jobs in `out`."""
    folder = tmp_path_factory.mktemp("wheel")
    output_of(folder, "-m", "build", "--wheel", "--no-isolation", "--outdir", folder, ROOT)
    (wheel,) = folder.glob("*.whl")
    output_of(folder, "-m", "pip", "install", "--no-deps", "--no-index", "--target", folder / "site", wheel)
    command = [folder / "site" / "bin" / "torchq", "algo=relq", "gamma=0.9999", "steps=1e4", "hydra.run.dir=out"]
    environment = os.environ | {"PYTHONPATH": str(folder / "site")}
    subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True)
    return folder


def test_the_wheel_learns_outside_the_checkout(installed):
    assert summary(installed / "out")["policy"]["optimal_share"] == 1


def test_the_wheel_is_marked_as_typed(installed):
    assert (installed / "site" / "torchq" / "py.typed").exists()


def test_the_wheel_caches_its_compiled_loop(installed):
    assert list((installed / "site").glob("torchq/engine/__pycache__/*.nbi"))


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


@pytest.mark.parametrize("name", ["RelativeQQ", "trian"])
def test_a_misspelt_name_is_an_attribute_error(name):
    with pytest.raises(AttributeError, match=name):
        getattr(tq, name)


def test_an_edit_to_a_rule_anywhere_in_the_package_is_compiled(tmp_path):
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
    package = copy_of_the_package(tmp_path)
    for value in 1.0, 25.0:
        (package / "problems" / "edited.py").write_text(rule.format(value))
        assert output_of(tmp_path, "-c", "import torchq.problems.edited") == f"{1 + value}\n"


@pytest.mark.parametrize("extra", ["cuda12", "cuda13"])
@pytest.mark.parametrize(("name", "version"), [("gymnasium", "1.3"), ("safetensors", "0.5.3"), ("numpy", "2.5")])
def test_dependencies_exclude_a_version_that_is_known_to_fail(name, version, extra):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    allowed = collections.defaultdict(SpecifierSet)
    for need in map(Requirement, project["dependencies"] + project["optional-dependencies"][extra]):
        allowed[need.name] &= need.specifier
    assert version not in allowed[name]
