"""What is earned while learning: rewards, episodes and regret."""

import numpy as np
import pytest
import torch

import torchq as tq
from torchq.engine import ledger

from support import SIGMAS, close, same_state, small_model
from support.simulators import ladder, ladder_model

GREEDY = tq.exploration.EpsilonGreedy(0.1)
SLOW = tq.exploration.Randomized([[0, 1], [1, 0], [1, 0]])
every_backend = pytest.mark.parametrize("backend", ["fused", "torch"])


def corridor(**paid):
    """From state 0, action 0 ends at once. Action 1 takes three steps, through states 1 and 2."""
    return tq.MDP.from_outcomes(
        [0, 0, 1, 2], [0, 1, 0, 0], [0, 1, 2, 2], [1] * 4, terminated=[1, 0, 0, 1], start=0, **paid
    )


def walked(steps, record, backend="fused", paid="rewards"):
    mdp = corridor(**{paid: [10, 1, 2, 4]})
    return tq.train(
        tq.QLearning(mdp, 0.9, runs=2, gain=1, exploration=SLOW), mdp, steps, record=record, backend=backend
    )


@every_backend
def test_a_walk_by_hand(backend):
    """It earns 1, 2, 4, 1, 2, 4, 1, and each episode's first step loses 3."""
    history = walked(7, [2, 3, 7], backend)
    close(history["reward"], [1.5, 4, 2])
    close(history["regret"], [3, 3, 9])
    assert history["return"].tolist()[1:] == [7, 7]
    assert history["length"].tolist()[1:] == [3, 3]
    assert history["return"][0].isnan()
    assert history.episodes().tolist() == [[7, 7]] * 2


def test_costs_keep_their_sign_and_regret_is_what_was_overpaid():
    history = walked(6, [6], paid="costs")
    assert (history["return"].item(), history["regret"].item()) == (7, 0)
    mdp = corridor(costs=[5, 1, 2, 4])
    assert tq.train(tq.QLearning(mdp, 0.9, gain=1, exploration=SLOW), mdp, 6, record=1)["regret"].item() == 4


def test_where_nothing_ends_regret_is_the_best_average_less_what_was_earned():
    mdp = tq.problems.river()
    history = tq.train(tq.RelativeQ(mdp, 0.99, runs=3, exploration=GREEDY), mdp, 1000, record=10)
    earned = (100 * history.per_run("reward")).cumsum(1)
    close(history.per_run("regret"), history.steps.double() * tq.solve(mdp, 1).average - earned)
    assert "return" not in history.measures


@pytest.mark.parametrize("source", [ladder_model, ladder])
def test_a_fixed_policys_episodes_have_its_exact_return_and_length(source):
    history = tq.train(tq.QLearning(source(), 0.9, runs=50, exploration=SLOW), source(), 2000, earnings=True)
    exact = {"return": tq.evaluate(ladder_model(), SLOW.policy, 1)[0], "length": 1 / 0.6 + 1 / 0.5 + 1 / 0.7}
    for name, mean in exact.items():
        values = history.episodes(name)[:, :300]
        assert abs(values.mean() - mean) < SIGMAS * values.std() / values.numel() ** 0.5


@pytest.mark.parametrize("source", [small_model, ladder])
def test_a_history_that_goes_on_equals_the_unbroken_one(source, tmp_path):
    problem = source()
    agent = tq.Sarsa(problem, 0.9, runs=3, step=0.5)
    whole = tq.train(agent.remade(), problem, 300, record=[100, 200, 300])
    history = tq.train(agent, problem, 155, record=[100])
    tq.save(agent, tmp_path / "agent", history=history)
    history = tq.load_history(tmp_path / "agent")
    tq.train(tq.load(tmp_path / "agent"), problem, 145, record=[200, 300], history=history)
    for name in {"reward", "return", "length", "regret"} & set(whole.measures):
        close(history.per_run(name), whole.per_run(name))
    close(history.episodes().nan_to_num(), whole.episodes().nan_to_num())


def test_an_episode_whose_start_was_not_seen_is_not_counted():
    mdp = corridor(rewards=[10, 1, 2, 4])
    agent = tq.QLearning(mdp, 0.9, gain=1, exploration=SLOW)
    tq.train(agent, mdp, 1)
    history = tq.train(agent, mdp, 5, record=1)
    assert (history.episodes().tolist(), history["regret"].item()) == ([[7]], 3)
    close(history["reward"], 13 / 5)


def test_recording_leaves_the_agent_as_it_would_be():
    agents = [tq.Sarsa(small_model(), 0.9, runs=3, step=0.5) for _ in range(2)]
    for agent, earnings in zip(agents, (True, False), strict=True):
        tq.train(agent, small_model(), 500, earnings=earnings)
    assert same_state(*agents)


def test_a_run_that_does_not_ask_records_none_and_is_told_how():
    history = tq.train(tq.RelativeQ(small_model(), 0.9), small_model(), 100)
    with pytest.raises(KeyError, match="earnings=True"):
        history["reward"]


def test_a_run_that_is_taken_out_of_traps_gets_no_regret():
    mdp = tq.MDP.from_arrays([[[0.5, 0.5]], [[0, 1]]], rewards=[1, 2], start=0)
    history = tq.train(tq.QLearning(mdp, 0.9, gain=1), mdp, 100, earnings=True)
    assert 1 < history["reward"].mean() < 2
    with pytest.raises(KeyError, match="trap"):
        history["regret"]


def test_episodes_past_the_room_still_count_in_the_means(monkeypatch):
    monkeypatch.setattr(ledger, "KEPT_EPISODES", 10)
    history = walked(300, 2)
    assert history.episodes().shape == (2, 5)
    assert (history["return"].tolist(), history["regret"].tolist()) == ([7, 7], [150, 300])


def test_a_vector_environments_resets_are_no_steps_of_an_episode():
    import gymnasium

    environment = tq.Environment(gymnasium.make_vec("CartPole-v1", 2, vectorization_mode="sync"))
    history = tq.train(tq.QLearning(environment, 0.9, runs=2), environment, 200, record=False, earnings=True)
    assert history["reward"].item() == 1
    assert torch.equal(history.episodes("length").nan_to_num(), history.episodes("return").nan_to_num())
    assert history.episodes().shape[1] > 1


@pytest.mark.parametrize(("kind", "expected"), [(tq.Sarsa, -27.5), (tq.QLearning, -50)])
def test_the_cliff_walk_of_sutton_and_barto(kind, expected):
    cliff = tq.problems.gridworld()
    history = tq.train(kind(cliff, 1, runs=100, step=0.5, exploration=GREEDY), cliff, 20_000)
    assert history.backend == "fused-cpu"
    assert len(history.steps) > 20
    assert np.isclose(history.episodes()[:, 100:500].mean(), expected, atol=2)
