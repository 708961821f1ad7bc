"""Learners on models whose states and actions have labels, or numbers with gaps."""

import pytest

import torchq as tq

from support import SIGMAS, close
from support.worked_models import NUMBERED_MACHINES, labelled_table, machine

RUNS = 8


@pytest.fixture(scope="module", params=NUMBERED_MACHINES)
def trained(request):
    """An agent that was trained on one numbering of the machine, and its history."""
    mdp = NUMBERED_MACHINES[request.param]()
    agent = tq.RelativeQ(mdp, 1, runs=RUNS, gain=10)
    return agent, tq.train(agent, mdp, 200_000)


def test_any_numbering_learns_the_same_average(trained):
    agent, _ = trained
    averages = agent.average_reward()
    assert abs(averages.mean() - 2) < SIGMAS * averages.std() / RUNS**0.5


def test_any_numbering_learns_the_optimal_policy(trained):
    _, history = trained
    assert history["optimal"][-1] == 1


def test_initial_values_are_matched_by_label():
    mdp, table = labelled_table()
    close(tq.QLearning(mdp, 0.5, init=table).estimate()[0], [[1, 2], [3, 4]])


def test_an_exploring_policy_by_label_is_saved(tmp_path):
    mdp = machine("new", "worn", "run", "replace")
    exploration = tq.exploration.Randomized({"worn": "replace", "new": "run"})
    tq.save(tq.QLearning(mdp, 0.5, exploration=exploration), tmp_path / "agent")
    assert tq.load(tmp_path / "agent").act(1).tolist() == [1]
