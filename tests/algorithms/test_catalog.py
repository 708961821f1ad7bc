"""An algorithm is one file and one YAML, and shows few names."""

import json

import pytest
import torch
import yaml

import torchq as tq
from torchq.algorithms import catalog
from torchq.errors import InputError
from torchq.neural.deep_q import NETWORKS

from support.commands import ROOT, summary
from support.copies import copy_of_the_package, output_of

MAX_PUBLIC_NAMES = 30
NEW_ALGORITHM = """
from dataclasses import dataclass

from torchq.algorithms.agent import Agent
from torchq.rules.rule import Rule
from torchq.runtime.options import Options
from torchq.runtime.traits import Traits


class TippedRule(Rule):
    tip: float

    def lookahead(self, now, next_state):
        return self.tip


@dataclass(frozen=True, kw_only=True)
class TippedOptions(Options):
    tip: float = 1.0


class Tipped(Agent):
    rule_type = TippedRule
    traits = Traits(name="tipped", options=TippedOptions)

    def own_fields(self, weights):
        return {"tip": self.options.tip}
"""
USE_IT = """
import json, sys, torchq as tq
from torchq.app import cli
open("log.csv", "w").write("state,action,next_state,reward\\na,x,a,10\\n")
sys.argv = ["torchq", *"log=log.csv algo=tipped algo.tip=2.5 step=constant step.alpha=1 wandb.mode=disabled".split()]
sys.argv.append("hydra.run.dir=out")
cli.main()
log = tq.Log.load("log.csv")
print(json.dumps({
    "loaded": [tq.load("out").options.tip, tq.load("out").estimate().item()],
    "fitted": tq.fit(log, 0.5, "tipped", step=1.0).q.item(),
    "by class": tq.Tipped(log, 0.5, tip=3.0).options.tip,
}))
"""


@pytest.fixture(scope="module")
def extended(tmp_path_factory):
    """The folder of a copy of the package with one more algorithm, and what came of using that."""
    folder = tmp_path_factory.mktemp("extended")
    (copy_of_the_package(folder) / "algorithms" / "tipped.py").write_text(NEW_ALGORITHM)
    (folder / "conf" / "algo" / "tipped.yaml").write_text("name: tipped\ntip: 1.0\n")
    return folder, json.loads(output_of(folder, "-c", USE_IT).splitlines()[-1])


def test_a_new_algorithm_runs_from_the_command_line(extended):
    folder, _ = extended
    assert summary(folder / "out")["algorithm"] == "Tipped"


@pytest.mark.parametrize(("use", "expected"), [("loaded", [2.5, 12.5]), ("fitted", 11), ("by class", 3)])
def test_a_new_algorithm_is_found_from_python(use, expected, extended):
    _, results = extended
    assert results[use] == expected


def test_each_algorithm_has_its_yaml():
    files = {path.stem: yaml.safe_load(path.read_text())["name"] for path in (ROOT / "conf" / "algo").glob("*.yaml")}
    assert files == {name: name for name in [*catalog(), *NETWORKS, "auto", "exact"]}


@pytest.mark.parametrize("name", catalog())
def test_an_agent_shows_few_names_of_its_own(name):
    agent = catalog()[name](tq.Space(2, 2), 0.5)
    own = set(dir(agent)) - set(dir(torch.nn.Module())) - set(dict(agent.named_buffers()))
    assert len([attribute for attribute in own if not attribute.startswith("_")]) <= MAX_PUBLIC_NAMES


def test_a_hook_that_is_no_longer_read_is_refused():
    class Outdated(tq.QLearning):
        default_delta = 1.0

    with pytest.raises(InputError, match="defines default_delta"):
        Outdated(tq.Space(2, 2), 0.5)


def test_an_option_of_another_algorithm_is_refused():
    with pytest.raises(TypeError, match="QLearning got an unexpected keyword argument 'lam'"):
        tq.QLearning(tq.Space(2, 2), 0.5, lam=0.5)
