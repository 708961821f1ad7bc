"""A sequence gives each run its own setting, and each run is what it would be alone."""

import copy
import pickle

import numpy as np
import pytest
import torch
from hypothesis import given, strategies

import torchq as tq
from torchq.errors import DivergenceError, InputError, TooLargeError
from torchq.runtime import sequences
from torchq.training.shards import merged

from support import close, same_state, small_model
from support.properties import seeded
from support.simulators import drift

MDP = small_model()
SIX = tq.problems.six_state()
EXPLORE = tq.exploration
GRIDS = {  # the class, its problem, the option that varies, its values, and the other options
    "gain": (tq.RelativeQ, SIX, "gain", [1, 10, 100], {}),
    "constant step": (tq.DoubleQ, MDP, "step", [0.1, 0.5], {"init": "random"}),
    "exponent": (tq.QLearning, MDP, "step", tq.steps.Polynomial([0.6, 0.8]), {}),
    "epsilon": (tq.Sarsa, MDP, "exploration", EXPLORE.EpsilonGreedy([0, 0.3]), {"step": 0.5}),
    "temperature": (tq.ExpectedSarsa, MDP, "exploration", EXPLORE.Softmax([0.5, 2]), {"step": 0.5}),
    "falling epsilon": (
        tq.QLearning,
        MDP,
        "exploration",
        EXPLORE.EpsilonGreedy(tq.steps.Linear(1, 0.1, [50, 900])),
        {},
    ),
    "delta, tuning itself": (tq.RelativeQ, SIX, "delta", [0, 0.5, 2], {}),
    "delta, episodic": (tq.RelativeQ, MDP, "delta", [0, 0.5, 2], {}),
    "delta, counting": (tq.EmpiricalQ, SIX, "delta", [0.5, 2], {}),
    "delta, blocks": (tq.RelativeZapQ, SIX, "delta", [0, 2], {"block": 1}),
    "gain, features": (tq.RelativeQ, MDP, "gain", [1, 4], {"features": tq.bases.Fourier(2)}),
    "lambda": (tq.SarsaLambda, MDP, "lam", [0, 0.5, 0.9], {}),
    "soft": (tq.SoftQ, MDP, "temperature", [0.1, 1], {"gain": 3}),
    "lambda, simulator": (tq.RelativeQLambda, drift, "lam", [0.3, 0.9], {}),
}
every_grid = pytest.mark.parametrize("name", GRIDS)


def made(name, **changes):
    kind, problem, option, values, options = GRIDS[name]
    problem = problem() if callable(problem) else problem
    return kind(problem, 0.9, **{"runs": 2 * len(values), option: values} | options | changes), problem


@every_grid
def test_each_run_equals_the_same_run_made_with_its_value_alone(name):
    grid, problem = made(name)
    history = tq.train(grid, problem, 3000)
    _, _, option, values, _ = GRIDS[name]
    for k, value in enumerate(values):
        alone, _ = made(name, runs=2, first_run=2 * k, **{option: value})
        own = tq.train(alone, problem, 3000)
        rounding = 1e-12 if (option, value) == ("delta", 0) else 0  # alone, its loop subtracts no baseline
        close(grid.weights()[2 * k : 2 * k + 2], alone.weights(), rounding)
        for measure in set(own.measures) - {"greedy_return", "greedy_reward"}:  # a batch's runs play equally long
            close(history[measure][:, k].nan_to_num(), own[measure].nan_to_num())
    assert not torch.equal(grid.weights()[0], made(name, runs=1, **{option: values[-1]})[0].weights()[0])


@pytest.mark.parametrize("each", [17, 64])
@pytest.mark.parametrize("name", ["gain", "falling epsilon", "delta, tuning itself"])
def test_so_does_each_run_where_a_setting_fills_whole_batches(name, each):
    _, _, option, values, _ = GRIDS[name]
    grid, problem = made(name, runs=each * len(values))
    alone, _ = made(name, runs=each, first_run=each, **{option: values[1]})
    for agent in grid, alone:
        tq.train(agent, problem, 3000, record=False)
    assert torch.equal(grid.weights()[each : 2 * each], alone.weights())


@pytest.mark.parametrize("name", ["gain", "falling epsilon", "delta, tuning itself", "lambda"])
def test_torch_equals_fused(name):
    agents = [made(name) for _ in range(2)]
    for (agent, problem), backend in zip(agents, ("fused", "torch"), strict=True):
        tq.train(agent, problem, 60, backend=backend)
    close(agents[0][0].q_values(), agents[1][0].q_values(), 1e-8)


@pytest.mark.parametrize("backend", ["fused", "torch"])
def test_sweeps_take_a_grid(backend):
    grid = tq.RelativeQ(SIX, 0.9, gain=[1, 5], delta=[1, 0.5])
    alone = tq.RelativeQ(SIX, 0.9, gain=5, delta=0.5, first_run=1)
    for agent in grid, alone:
        tq.train(agent, SIX, 20, sampling="sync", backend=backend)
    close(grid.q_values()[1], alone.q_values()[0], 1e-12)


def test_a_step_by_hand():
    agent = tq.QLearning(tq.Space(1, 1), 0, runs=4, step=np.array([0.25, 0.5]))
    agent.update(0, 0, 8.0, 0)
    assert agent.estimate().flatten().tolist() == [2, 2, 4, 4]


@pytest.mark.parametrize("name", ["gain", "epsilon", "delta, tuning itself", "delta, counting", "soft"])
def test_a_grid_that_is_saved_or_copied_goes_on_as_it_would_have(name, tmp_path):
    whole, problem = made(name)
    tq.train(whole, problem, 1000, record=False)
    agent, _ = made(name)
    labels = agent.grouping.settings
    for again in copy.deepcopy, lambda agent: pickle.loads(pickle.dumps(agent)), lambda agent: tq.load(tmp_path / "a"):
        tq.train(agent, problem, 250)
        tq.save(agent, tmp_path / "a")
        agent = again(agent)
    tq.train(agent, problem, 250)
    assert same_state(whole, agent)
    assert torch.equal(whole.q_values(), agent.q_values())
    assert agent.grouping.settings == labels


@pytest.mark.parametrize("name", ["gain", "delta, episodic", "lambda"])
def test_split_gives_ordinary_agents_with_copies_of_the_runs(name):
    grid, problem = made(name)
    tq.train(grid, problem, 500)
    parts = grid.split()
    close(torch.cat([part.q_values() for part in parts]), grid.q_values(), 1e-12)
    tq.train(parts[-1], problem, 100)
    assert grid.steps == 500
    tq.train(grid, problem, 100)
    assert torch.equal(parts[-1].weights(), grid.weights()[-2:])


def test_a_grids_settings_share_their_random_streams():
    grid = tq.RelativeQ(SIX, 0.9, init="random", **tq.grid(3, gain=[2, 7], delta=[0.5, 1]))
    alone = tq.RelativeQ(SIX, 0.9, init="random", runs=3, gain=7, delta=0.5)
    history = tq.train(grid, SIX, 500)
    tq.train(alone, SIX, 500)
    assert history.settings[2] == {"gain": 7, "delta": 0.5}
    assert torch.equal(grid.estimate()[6:9], alone.estimate())


def test_shards_of_a_grid_merge_to_the_whole():
    agents = [
        tq.Sarsa(MDP, 0.9, first_run=first, **tq.grid(runs, step=[0.1, 0.5]))
        for runs, first in [(3, 0), (1, 0), (2, 1)]
    ]
    whole, *histories = [tq.train(agent, MDP, 300) for agent in agents]
    history = tq.History.merged(histories)
    assert same_state(agents[0], merged(agents[1:]))
    close(history.per_run("regret"), whole.per_run("regret"))
    close(history.standard_error("sup"), whole.standard_error("sup"))
    close(history.episodes().nan_to_num(), whole.episodes().nan_to_num())


@seeded
@given(strategies.lists(strategies.sampled_from([1, 2.0, 5]), min_size=1, max_size=8), strategies.integers(1, 3))
def test_equal_values_are_one_group_wherever_they_are(gains, each):
    agent = tq.QLearning(tq.Space(1, 1), 0, runs=each * len(gains), gain=gains)
    settings, of_run = agent.grouping
    assert [settings[number]["gain"] for number in of_run] == np.repeat(gains, each).tolist()
    assert len(settings) == len(set(gains))
    assert [part.runs for part in agent.split()] == np.bincount(of_run).tolist()


def test_a_grid_from_a_bare_space_takes_on_the_models_mask():
    agents = [tq.RelativeQ(space, 0.9, gain=[1, 3]) for space in (SIX, tq.Space(*SIX.shape))]
    for agent in agents:
        tq.train(agent, SIX, 200)
    assert same_state(*agents)


def test_a_setting_that_diverges_costs_only_itself():
    grid = tq.QLearning(MDP, 0.9, runs=4, step=[0.1, 30.0])
    with pytest.warns(UserWarning, match="With step = 30 the measures are NaN, since a run diverged.*overshoots"):
        history = tq.train(grid, MDP, 5000)
    close(history["sup"][:, 0], tq.train(tq.QLearning(MDP, 0.9, runs=2, step=0.1), MDP, 5000)["sup"])
    assert history["sup"][-1, 1].isnan()
    with pytest.raises(DivergenceError):
        tq.train(tq.QLearning(MDP, 0.9, step=[20.0, 30.0]), MDP, 5000)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"gain": [1, 2], "runs": 3}, "gain has 2 values, so runs must be 2 or a multiple"),
        ({"gain": [1, 2], "delta": [1, 2, 3]}, "gain has 2, delta has 3; tq.grid"),
        ({"gain": []}, "gain is an empty sequence"),
        ({"gain": [1, -2]}, "gain must be a finite number, above 0; got -2"),
        ({"delta": [1, "big"]}, "delta must be a finite number"),
        ({"gain": [1, "auto"]}, "may differ only in their numbers"),
        ({"step": [0.1, tq.steps.Harmonic()]}, "step is Constant for one and Harmonic for another"),
        ({"exploration": [EXPLORE.Softmax(), EXPLORE.EpsilonGreedy()]}, "exploration is Softmax for one"),
    ],
)
def test_sequences_that_make_no_batch_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        tq.RelativeQ(SIX, 0.9, **options)


def test_settings_that_work_in_blocks_of_different_lengths_are_refused():
    with pytest.raises(InputError, match="blocks of different lengths"):
        tq.VarianceReducedQ(SIX, 0.9, gain=[3, 30])


def test_too_many_settings_are_refused_at_once():
    with pytest.raises(TooLargeError, match=f"{sequences.MAX_SETTINGS:,} settings"):
        tq.grid(gain=range(1, 10**4), delta=range(10**4))


def test_a_repeated_value_in_a_paired_grid_is_refused():
    with pytest.raises(InputError, match="lists a value twice"):
        tq.grid(4, gain=[1, 1.0])


def test_a_prediction_is_for_one_setting():
    grid = tq.RelativeQ(SIX, 0.9, gain=[2, 5])
    with pytest.raises(InputError, match=r"agent.split\(\)"):
        tq.theory.predict(grid, SIX)
    assert [tq.theory.predict(part, SIX).gain for part in grid.split()] == [2, 5]
