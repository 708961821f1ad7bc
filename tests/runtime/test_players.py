"""`act` and `update` keep a compiled loop, which must follow all that happens to the agent."""

import copy
import math
import pickle

import numpy as np
import pytest
import torch

import torchq as tq

from support import close, same_state, small_model
from support.rules import with_rule

MDP = small_model()


def loop(agent, steps, form=int):
    random = np.random.default_rng(agent.steps)
    for state, after, end in random.integers(5, size=(steps, 3)).tolist():
        agent.update(form(state), agent.act(form(state)), state - 0.5, form(after), end == 0)
    return agent


@pytest.mark.parametrize("kind", [tq.RelativeQ, tq.EmpiricalQ, tq.Sarsa])
def test_plain_numbers_give_what_arrays_give(kind):
    quick = loop(kind(MDP, 0.9), 400)
    general = loop(kind(MDP, 0.9), 400, lambda number: np.array([number]))
    assert quick.steps == 400
    assert same_state(quick, general)


def reloaded(agent):
    agent.load_state_dict(copy.deepcopy(agent.state_dict()), assign=True)
    return agent


@pytest.mark.parametrize(
    "change", [copy.deepcopy, lambda agent: pickle.loads(pickle.dumps(agent)), reloaded, tq.Agent.share_memory]
)
def test_a_loop_goes_on_alike_after_the_buffers_move(change):
    moved = change(loop(tq.RelativeQ(MDP, 0.9), 30))
    assert same_state(loop(moved, 30), loop(loop(tq.RelativeQ(MDP, 0.9), 30), 30))


def test_a_copy_leaves_the_original_alone():
    agent = loop(tq.RelativeQ(MDP, 0.9), 30)
    before = agent.estimate()
    loop(copy.deepcopy(agent), 30)
    assert torch.equal(agent.estimate(), before)


def test_a_loop_and_train_take_turns():
    kept = loop(tq.RelativeQ(MDP, 0.9), 30)
    fresh = copy.deepcopy(kept)
    for agent in kept, fresh:
        tq.train(agent, MDP, 20_000, seed=4, record=False)
    assert same_state(loop(kept, 30), loop(fresh, 30))


def test_a_new_epsilon_counts_at_once():
    agent = tq.Sarsa(tq.Space(1, 50), 0.9, init=[np.arange(50)], exploration=tq.exploration.EpsilonGreedy(1))
    assert agent.act(0) != 49
    agent.exploration = tq.exploration.EpsilonGreedy(0)
    assert agent.act(0) == 49


def test_an_action_is_not_overwritten_by_the_next():
    agent = tq.Sarsa(tq.Space(2, 2), 0.9, init=np.eye(2), exploration=tq.exploration.EpsilonGreedy(0))
    assert [action.item() for action in [agent.act(0), agent.act(1)]] == [0, 1]


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ((6, 0, 0, 0), "state must be an index"),
        ((-1, 0, 0, 0), "state must be an index"),
        ((0, 3, 0, 0), "inadmissible"),
        ((0, 0.5, 0, 0), "action must be an index"),
        ((0, 0, math.inf, 0), "reward"),
        ((0, 0, 0, 6), "next_state"),
        ((0, 0, 0, 0, 2), "terminated"),
    ],
)
def test_a_bad_update_of_one_run_changes_nothing(step, message):
    agent = tq.RelativeQ(tq.problems.six_state(), 0.9)
    with pytest.raises(ValueError, match=message):
        agent.update(*step)
    assert same_state(agent, agent.remade())


@pytest.mark.parametrize("point", [(0.5, math.nan), [0.5], np.array([0.5, math.inf]), ("a", "b")])
def test_a_bad_point_is_refused(point):
    with pytest.raises(ValueError, match="state"):
        tq.QLearning(tq.Space(None, 2, bounds=([0, 0], [1, 1])), 0.9).act(point)


def test_a_rule_that_cannot_be_compiled_still_updates():
    class Sorting(tq.Rule):
        def lookahead(self, now, next_state):
            return self.values.weights[now.run].sort().values[:, -1] + 2

    agent = with_rule(Sorting)
    agent.update(0, agent.act(0) * 0, 4.0, 0)
    close(agent.estimate()[0, 0, 0], 3)


def test_rare_rewards_after_a_resume_are_not_taken_for_divergence(tmp_path):
    agent = tq.QLearning(tq.Space(1, 1), 0.9, step=0.5)
    agent.update(0, 0, 1.0, 0)
    tq.save(agent, tmp_path / "agent")
    loaded = tq.load(tmp_path / "agent")
    tq.train(loaded, tq.Log([0], [0], [0.0], [0]))
    close(loaded.estimate(), 0.475)
