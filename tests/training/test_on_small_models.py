"""Learners on small models of the kinds that break MDP libraries, each with a known answer."""

import math

import numpy as np
import pytest
import scipy.optimize

import torchq as tq
from torchq.algorithms import catalog

from support import close
from support.worked_models import (
    END_STATE_TOTALS,
    END_STATES,
    ENDING_MOVE_VALUES,
    MASKED_Q,
    NOW_OR_LATER_Q,
    ending_move,
    masked,
    now_or_later,
    periodic,
)

CONTROL = [kind for name, kind in catalog().items() if "td" not in name and "sarsa" not in name]


@pytest.fixture(scope="module", params=["trajectory", "sync"])
def sampling(request):
    return request.param


@pytest.fixture(scope="module", params=[tq.RelativeQ, tq.RelativeDoubleQ, tq.RelativeZapQ])
def relative_on_episodes(request, sampling):
    mdp = now_or_later()
    agent = request.param(mdp, 0.9)
    tq.train(agent, mdp, 100_000, sampling=sampling)
    return agent


def test_a_relative_rule_learns_the_values_of_episodes(relative_on_episodes):
    close(relative_on_episodes.q_values()[0, 0], NOW_OR_LATER_Q, 1e-2)


def test_a_relative_rule_waits_for_the_better_end(relative_on_episodes):
    assert relative_on_episodes.policy()[0, 0] == 1


def soft_masked_q():
    """At the temperature 1. Only staying in state 0 leads to a choice, and so gains from the entropy."""
    staying = scipy.optimize.brentq(lambda q: -3 + 0.5 * np.logaddexp(-3, q) - q, -10, 0)
    return [[-3, staying], MASKED_Q[1]]


@pytest.mark.parametrize("kind", CONTROL)
def test_no_learner_uses_an_inadmissible_action(kind):
    mdp = masked()
    agent = kind(mdp, 0.5)
    tq.train(agent, mdp, 100_000)  # state 1 absorbs, so this also needs the trajectory to restart
    close(agent.q_values()[0], soft_masked_q() if issubclass(kind, tq.SoftQ) else MASKED_Q, 1e-2)


@pytest.mark.parametrize("kind", CONTROL)
def test_an_update_of_an_inadmissible_action_is_refused(kind):
    agent = kind(masked(), 0.5)
    with pytest.raises(ValueError, match=r"\(1,1\) is inadmissible"):
        agent.update(1, 1, 0.0, 0)


@pytest.mark.parametrize("kind", [tq.QLearning, tq.RelativeQ])
def test_a_learner_takes_termination_from_the_transition(kind):
    mdp = ending_move()
    agent = kind(mdp, 0.5)
    tq.train(agent, mdp, 100_000)
    close(agent.q_values().flatten(), ENDING_MOVE_VALUES, 1e-3)


@pytest.mark.parametrize("kind", [tq.QLearning, tq.RelativeQ, tq.RelativeZapQ, tq.TD])
@pytest.mark.parametrize("form", END_STATES)
def test_an_end_state_ends_a_learners_total(form, kind):
    mdp = END_STATES[form]()
    agent = kind(mdp, 1, runs=8)
    tq.train(agent, mdp, 200_000)
    close(agent.q_values().mean(0).flatten().numpy() - END_STATE_TOTALS, 0, 0.05)


RUNS = 4000


@pytest.fixture
def undecided():
    """A model of four equal actions, and an untrained agent that explores greedily."""
    mdp = tq.MDP.from_arrays(np.ones((1, 4, 1)), rewards=np.ones((1, 4)))
    return mdp, tq.QLearning(mdp, 0.5, runs=RUNS, exploration=tq.exploration.EpsilonGreedy(0))


def test_the_reported_policy_breaks_ties_by_the_first_action(undecided):
    _, agent = undecided
    assert not agent.policy().any()


@pytest.mark.parametrize("backend", ["fused", "torch"])
def test_greedy_exploration_breaks_ties_at_random(undecided, backend):
    mdp, agent = undecided
    tq.train(agent, mdp, 1, backend=backend)
    times_taken = (agent.estimate() > 0).sum((0, 1))
    deviation = math.sqrt(RUNS * 0.25 * 0.75)  # binomial
    assert (times_taken - RUNS / 4).abs().max() < 4 * deviation


@pytest.fixture(scope="module")
def relative_on_a_period():
    mdp = periodic()
    agent = tq.RelativeQ(mdp, 1)
    tq.train(agent, mdp, 100_000)
    return agent


def test_the_average_of_a_periodic_chain_is_learnt(relative_on_a_period):
    close(relative_on_a_period.average_reward().item(), 3, 1e-3)


def test_the_relative_values_of_a_periodic_chain_are_learnt(relative_on_a_period):
    close(relative_on_a_period.estimate().flatten().diff().item(), 3, 1e-3)


def test_plain_q_learning_of_an_average_is_refused():
    with pytest.raises(ValueError, match="a relative rule"):
        tq.QLearning(tq.problems.six_state(), 1)


def test_an_agent_that_is_saved_over_and_over_keeps_its_running_mean(tmp_path):
    agent = tq.QLearning(tq.Space(1, 1), 0, step=tq.steps.Harmonic(1, offset=0))
    for reward, mean in (2, 2), (4, 3), (9, 5):
        agent.update(0, 0, reward, 0)
        tq.save(agent, tmp_path / "agent")
        agent = tq.load(tmp_path / "agent")
        close(agent.estimate(), mean)
