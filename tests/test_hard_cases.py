"""Small models on which a solver can go wrong in silence, each with its answer worked out apart from torchq."""

import math
from fractions import Fraction

import numpy as np
import pytest

import torchq as tq
from torchq.errors import ConvergenceError, NoSolutionError
from torchq.solvers import elimination, refinement
from torchq.training.losses import losses

from support import close, simulate
from support.commands import run
from support.hard_models import Outcome, as_mdp, corridor
from support.oracle import Oracle

LEFT, RIGHT = 0, 1


@pytest.mark.parametrize("cells", [20, 2000])
def test_a_slippery_corridor_is_crossed(cells):
    exact = tq.solve(as_mdp(corridor(cells, 0.1)), 1)
    close(exact.v[0], -(cells - 1.125) / 0.8, 1e-13)  # -23.59375 for 20 cells
    assert set(exact.policy[:-1].tolist()) == {RIGHT}


@pytest.mark.parametrize("cells", [20, 200])
def test_a_policy_that_ends_only_by_slipping_has_its_huge_cost(cells):
    steps = sum(Fraction(10 * (9 ** (k + 1) - 1), 8) for k in range(cells - 1))  # from each cell to the next
    close(tq.evaluate(as_mdp(corridor(cells, 0.1)), [LEFT] * cells, 1)[0] / -float(steps), 1, 1e-12)


def test_a_value_past_the_range_of_floats_is_refused():
    with pytest.raises(NoSolutionError, match="state 0 is past the range of float64"):
        tq.evaluate(as_mdp(corridor(400, 0.1)), [LEFT] * 400, 1)


def test_a_model_too_large_for_decimals_is_refused(monkeypatch):
    monkeypatch.setattr(elimination, "MAX_OUTCOMES", 10)
    with pytest.raises(ConvergenceError, match="past the limit of 10 outcomes"):
        tq.evaluate(as_mdp(corridor(40, 0.1)), [LEFT] * 40, 1)


def test_a_log_of_the_corridor():
    rows = [outcome for outcome in corridor(20, 0.1) for _ in range(round(10 * outcome.probability))]
    state, action, next_state, _, _, terminated = zip(*rows, strict=True)
    fit = tq.fit(tq.Log(state, action, None, next_state, terminated, cost=np.ones(len(rows))), 1)
    close(fit.v[0], 23.59375)
    assert set(fit.policy[:-1].tolist()) == {RIGHT}


def test_a_slippery_grid_has_the_limit_of_its_discounted_values():
    mdp = tq.problems.gridworld(["." * 19 + "S", *["." * 20] * 18, "G" + "." * 19], slip=0.1)
    close(tq.solve(mdp, 1).v, tq.solve(mdp, 1 - 1e-12).v, 1e-9)


def test_a_walk_against_the_drift_is_worth_taking_when_time_is_free():
    walking = [each for each in corridor(100, 0.1, lambda state, action, ended: 2 / 3 * ended) if each.action == LEFT]
    exact = tq.solve(as_mdp(walking + [Outcome(state, 1, state, 1.0, 1 / 3, True) for state in range(99)]), 1)
    close(exact.v[:-1], 2 / 3)


def beside_a_trap(states):
    choices = [(0, False, 1.0), (1, False, 1.03), (2, True, 0.0)]
    outcomes = [
        Outcome(state, action, states if trapped else state, 1.0, reward)
        for state in range(states)
        for action, trapped, reward in choices
    ]
    return as_mdp([*outcomes, Outcome(states, 0, states, 1.0, -1e9)])


def test_a_huge_penalty_does_not_blur_the_other_states():
    exact = tq.solve(beside_a_trap(1), 0.9999)
    close(exact.v[0] * (1 - 0.9999), 1.03, 1e-14)
    assert exact.policy[0] == exact.q[0].argmax() == 1


@pytest.mark.parametrize(("wrong", "optimal"), [(0, 1), (1, 0)])
def test_a_huge_penalty_does_not_make_a_wrong_policy_optimal(wrong, optimal):
    mdp, table = beside_a_trap(20), np.tile([0.0, 1e3, -1e3], (21, 1))
    table[:wrong, 0] = 2e3
    assert tq.train(tq.QLearning(mdp, 0.9999, init=table, step=1e-30), mdp, 1)["optimal"][-1] == optimal


def test_a_huge_penalty_is_no_reason_to_see_ties():
    assert tq.theory.predict(tq.QLearning(beside_a_trap(1), 0.9999), beside_a_trap(1)).assumptions["Q2"]


@pytest.mark.filterwarnings("ignore:The log never shows")
@pytest.mark.parametrize("gamma", [0.99999, 1])
def test_a_last_row_into_a_new_state_changes_nothing(gamma):
    for seed in range(10):
        state, action, next_state, reward, *_ = simulate(tq.problems.garnet(5, 2, 3, seed=seed), 300, seed).columns
        whole = tq.fit(tq.Log([*state, next_state[-1]], [*action, 0], [*reward, 1], [*next_state, 5]), gamma)
        without = tq.fit(tq.Log(state, action, reward, next_state), gamma)
        close([*whole.v[:5], whole.average], [*without.v, without.average])


END_STATES = {
    "a free self-loop": lambda: tq.MDP.from_arrays([[[0.5, 0.5]], [[0, 1]]], rewards=[[3.5], [0]], start=0),
    "a row of zeros": lambda: tq.MDP.from_arrays([[[0.5, 0.5]], [[0, 0]]], rewards=[3.5, 0], start=0),
    "an empty pair": lambda: tq.MDP.from_pairs([0, 1], [0, 0], [[0.5, 0.5], [0, 0]], [3.5, 0]),
}


@pytest.mark.parametrize("form", END_STATES)
def test_an_end_state_in_the_solvers(form):
    close(tq.solve(END_STATES[form](), 1).v, [7, 0])
    for policy in [0, 0], [0, -1], [0, None], [[1], [0]], {0: 0}:
        close(tq.evaluate(END_STATES[form](), policy, 1), [7, 0])


@pytest.mark.parametrize("kind", [tq.QLearning, tq.RelativeQ, tq.RelativeZapQ, tq.TD])
@pytest.mark.parametrize("form", END_STATES)
def test_an_end_state_in_the_learners(form, kind):
    mdp = END_STATES[form]()
    agent = kind(mdp, 1, runs=8)
    tq.train(agent, mdp, 200_000)
    close(agent.q_values().mean(0).flatten().numpy() - [7, 0], 0, 0.05)


@pytest.mark.parametrize(
    ("P", "rewards"),
    [([[[0.5, 0.5]] * 2, [[0, 1], [0, 0]]], [[1, 1], [0, 0]]), ([[[0.5, 0.5]] * 2, [[0, 0]] * 2], [[1, 1], [0, 3]])],
    ids=["beside a proper row", "with a reward"],
)
def test_any_other_row_of_zeros_is_refused(P, rewards):
    with pytest.raises(ValueError, match=r"\(1,[01]\) sum to 0"):
        tq.MDP.from_arrays(P, rewards=rewards)


@pytest.mark.parametrize("algo", [None, "q", "relzap"])
def test_an_end_state_in_a_log(algo):
    log = tq.Log(*(5000 * column for column in ([0, 0, 1], [0, 0, 0], [3.5, 3.5, 0], [0, 1, 1])))
    close(tq.fit(log, 1, algo, **{"gain": 5} if algo == "q" else {}).v.numpy() - [7, 0], 0, 0.05)


def test_the_loss_of_a_policy_that_floats_cannot_evaluate_is_huge():
    mdp = as_mdp(corridor(100, 0.1))
    assert losses(mdp, 1, np.zeros((1, 100), int)).lost[0] > 1e11


def test_a_policy_may_not_be_empty_where_it_matters():
    with pytest.raises(ValueError, match="takes no action in state 0"):
        tq.evaluate(END_STATES["a free self-loop"](), [-1, 0], 1)


@pytest.mark.parametrize("depth", [12, 20, 150, 400])
def test_two_deep_wells_have_one_average(depth):
    """The left well is one cell deeper, so it holds nine times the mass."""
    cells = 2 * depth + 1
    outcomes = corridor(cells, 0.1, lambda state, action, ended: float(state <= depth), ends=False)
    policy = [LEFT] * (depth + 1) + [RIGHT] * depth
    up = [Fraction(1 if action == LEFT else 9, 10) for action in policy]
    law = [Fraction(1)]
    for state in range(cells - 1):
        law.append(law[-1] * up[state] / (1 - up[state + 1]))
    close(tq.evaluate(as_mdp(outcomes), policy, 1).average, float(sum(law[: depth + 1]) / sum(law)), 1e-12)


def test_a_gain_on_a_fine_scale_counts_beside_a_coarse_one():
    """Staying gains 1 a step for 1e40 steps, while the other action's terms are 1e20 in size."""
    outcomes = [
        *(Outcome(0, 0, to, p, 2.0) for to, p in ((1, 0.5), (2, 0.5))),
        Outcome(0, 1, 0, 1.0, 1.0),
        Outcome(0, 1, 0, 1e-40, 1.0, True),
        Outcome(1, 0, 1, 1.0, 0.0, True),
        Outcome(2, 0, 2, 1.0, 1e30, True),
    ]
    close(tq.solve(as_mdp(outcomes), 1).v[0] / float(Oracle(outcomes, 1).solve()[1][0]), 1, 1e-12)


@pytest.mark.parametrize(("rewards", "total"), [([1, -3], -math.inf), ([3, -1], math.inf)])
def test_a_cycle_that_gains_and_loses_has_the_sign_of_its_average(rewards, total):
    mdp = as_mdp([Outcome(0, 0, 1, 1, rewards[0]), Outcome(1, 0, 0, 1, rewards[1]), Outcome(1, 1, 0, 1, 0, True)])
    assert tq.evaluate(mdp, [0, 0], 1).tolist() == [total] * 2


def test_an_answer_that_fails_its_proof_is_not_returned(monkeypatch):
    def spoiled(evaluate):
        def call(self, policy, rough):
            exact = evaluate(self, policy, rough)
            self.values[0, 0] *= self.number(1 + 1e-9)
            return exact

        return call

    for kind in refinement.Refinement, elimination.Elimination:
        monkeypatch.setattr(kind, "evaluate", spoiled(kind.evaluate))
    with pytest.raises(ConvergenceError, match="does not hold in state 0"):
        tq.evaluate(beside_a_trap(1), [1, 0], 0.9999)


def test_a_run_that_never_ends_is_not_optimal():
    mdp = tq.MDP.from_gymnasium("FrozenLake-v1")
    exact = tq.solve(mdp, 1)
    for action, optimal in (exact.policy[0], 1), (3, 0):  # going up all along the top row ties, and never ends
        table = exact.q.clone()
        table[range(16), exact.policy] += 1
        table[0, action] += 2
        agent = tq.QLearning(mdp, 1, init=table, step=1e-30)
        assert tq.train(agent, mdp, 1)["optimal"][-1] == optimal
        close(losses(mdp, 1, agent.policy().numpy()).lost, 14 / 17 * (1 - optimal))


def test_the_share_of_optimal_runs_is_that_of_their_values(tmp_path):
    result = run(tmp_path, "mdp=gym mdp.id=FrozenLake-v1 gamma=1 runs=50")
    mdp = tq.MDP.from_gymnasium("FrozenLake-v1")
    worth = [(tq.evaluate(mdp, policy, 1) > tq.solve(mdp, 1).v - 1e-9).all() for policy in tq.load(tmp_path).policy()]
    assert result["policy"]["optimal_share"] == pytest.approx(np.mean(worth))
