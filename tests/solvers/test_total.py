"""Total reward: gamma = 1 in a model whose episodes end."""

import math

import pytest
from hypothesis import given

import torchq as tq

from support import close
from support.hard_models import LEFT, RIGHT, Outcome, as_mdp, corridor
from support.oracle import Oracle
from support.properties import models, seeded


@seeded
@given(models(episodic=True, whole=False))  # a cycle whose rewards cancel has a limit, but no total
def test_total_reward_is_the_limit_of_discounting(mdp):
    if mdp.episodic:
        patient = tq.solve(mdp, 1 - 1e-12).v
        if patient.abs().max() > 1e8:
            with pytest.raises(ValueError, match="at gamma = 1"):
                tq.solve(mdp, 1)
        else:
            close(tq.solve(mdp, 1).v, patient, 1e-4)


@pytest.fixture(scope="module", params=[20, 2000])
def cells(request):
    return request.param


@pytest.fixture(scope="module")
def crossing(cells):
    return tq.solve(as_mdp(corridor(cells, 0.1)), 1)


def test_a_slippery_corridor_costs_its_length_over_the_drift(cells, crossing):
    close(crossing.v[0], -(cells - 1.125) / 0.8, 1e-13)  # -23.59375 for 20 cells


def test_a_slippery_corridor_is_crossed_by_going_right(crossing):
    assert set(crossing.policy[:-1].tolist()) == {RIGHT}


def test_a_slippery_grid_has_the_limit_of_its_discounted_values():
    mdp = tq.problems.gridworld(["." * 19 + "S", *["." * 20] * 18, "G" + "." * 19], slip=0.1)
    close(tq.solve(mdp, 1).v, tq.solve(mdp, 1 - 1e-12).v, 1e-9)


def test_a_walk_against_the_drift_is_worth_taking_when_time_is_free():
    walking = [each for each in corridor(100, 0.1, lambda state, action, ended: 2 / 3 * ended) if each.action == LEFT]
    exact = tq.solve(as_mdp(walking + [Outcome(state, 1, state, 1.0, 1 / 3, True) for state in range(99)]), 1)
    close(exact.v[:-1], 2 / 3)


def test_a_gain_on_a_fine_scale_counts_beside_a_coarse_one():
    """Staying gains 1 a step for 1e40 steps, while the other action's terms are 1e20 in size."""
    outcomes = [
        *(Outcome(0, 0, to, p, 2.0) for to, p in ((1, 0.5), (2, 0.5))),
        Outcome(0, 1, 0, 1.0, 1.0),
        Outcome(0, 1, 0, 1e-40, 1.0, True),
        Outcome(1, 0, 1, 1.0, 0.0, True),
        Outcome(2, 0, 2, 1.0, 1e30, True),
    ]
    _, exact = Oracle(outcomes, 1).solve()
    close(tq.solve(as_mdp(outcomes), 1).v[0] / float(exact[0]), 1, 1e-12)


@pytest.mark.parametrize(("rewards", "total"), [([1, -3], -math.inf), ([3, -1], math.inf)])
def test_a_cycle_that_gains_and_loses_has_the_sign_of_its_average(rewards, total):
    mdp = as_mdp([Outcome(0, 0, 1, 1, rewards[0]), Outcome(1, 0, 0, 1, rewards[1]), Outcome(1, 1, 0, 1, 0, True)])
    assert tq.evaluate(mdp, [0, 0], 1).tolist() == [total] * 2


def loop_or_end(loop, end):
    """One state, in which action 0 stays and action 1 ends, with these rewards."""
    return tq.MDP.from_outcomes([0, 0], [0, 1], [0, 0], [1, 1], rewards=[loop, end], terminated=[False, True])


@pytest.mark.parametrize("end", [0, 2])
def test_a_policy_that_ends_wins_ties(end):
    assert tq.solve(loop_or_end(0, end), 1).policy.tolist() == [1]


def test_a_free_loop_beats_an_end_that_costs():
    exact = tq.solve(loop_or_end(0, -1), 1)
    assert (exact.policy.tolist(), exact.v.tolist()) == ([0], [0])


@pytest.mark.parametrize(("loop", "total"), [(-1, -math.inf), (0, 0), (1, math.inf)])
def test_looping_for_ever_has_the_sign_of_its_reward(loop, total):
    assert tq.evaluate(loop_or_end(loop, 2), [0], 1).item() == total


def test_an_unbounded_total_is_refused():
    with pytest.raises(ValueError, match="unbounded: from state 0"):
        tq.solve(loop_or_end(1, 0), 1)


def test_a_state_that_can_only_lose_for_ever_is_refused():
    mdp = tq.MDP.from_outcomes([0, 1], [0, 0], [0, 1], [1, 1], rewards=[0, -1], terminated=[True, False])
    with pytest.raises(ValueError, match="state 1 has no finite total"):
        tq.solve(mdp, 1)
