"""Step sizes, exploration, sampling, averaging and the primitives under them."""

import math
import subprocess
import sys

import numba
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import torchq as tq
from torchq.engine.alias import alias_tables
from torchq.kernel import bits, fast_math

from support import SIGMAS, close
from support.properties import seeded

ONE = tq.MDP.from_arrays([[[1]]], rewards=[[1]])


@pytest.mark.parametrize("backend", ["fused", "torch"])
@pytest.mark.parametrize(
    ("options", "size"),
    [
        ({"gain": 3}, lambda n: 3 / (n + 3)),
        ({"step": tq.steps.RescaledLinear(5)}, lambda n: 1 / (1 + 5 * n)),
        ({"step": tq.steps.Polynomial(0.8, 0.1)}, lambda n: 0.1 * n**-0.8),
        ({"step": tq.steps.Switch(tq.steps.Harmonic(0.5, 0), 0.01, at=4)}, lambda n: 0.5 / n if n < 4 else 0.01),
    ],
)
def test_step_sizes(options, size, backend):
    agent = tq.QLearning(ONE, 0, **options)
    tq.train(agent, ONE, 20, backend=backend)
    close(agent.estimate(), 1 - math.prod(1 - size(n) for n in range(1, 21)), 1e-13)


def test_the_global_clock_counts_every_step():
    agent = tq.QLearning(tq.Space(2, 1), 0, gain=1, clock="global")
    agent.update(0, 0, 6, 0)
    agent.update(1, 0, 6, 0)
    close(agent.estimate().flatten(), [6 / 2, 6 / 3])


def test_a_sweep_reads_before_it_writes():
    mdp = tq.MDP.from_arrays([[[0, 1]], [[1, 0]]], rewards=[[1], [2]])
    agent = tq.RelativeQ(mdp, 0.5, step=1.0, init=[[4], [8]])
    tq.train(agent, mdp, 1, sampling="sync")
    close(agent.estimate().flatten(), [1 + 4 - 6, 2 + 2 - 6])


@pytest.mark.parametrize(("mu", "level"), [((1, 0), 4), ([[0.5, 0], [0.25, 0.25]], 3.5), ("uniform", 3.75)])
def test_mu_and_the_recovery_of_q(mu, level):
    agent = tq.RelativeQ(tq.Space(2, 2), 0.9, delta=2, mu=mu, init=[[1, 2], [4, 8]])
    close(agent.q_values() - agent.estimate(), 2 * level / 0.1)


def test_averaging_is_the_mean_of_the_iterates():
    mdp, iterates = tq.problems.garnet(3, 2, 2), []
    plain, averaged = (
        tq.RelativeQ(mdp, 0.9, step=0.3, averaging=averaging) for averaging in (None, tq.Averaging(burn_in=7))
    )
    for _ in range(30):
        tq.train(plain, mdp, 1)
        iterates.append(plain.q_values())
    tq.train(averaged, mdp, 30)
    close(averaged.q_values(), torch.stack(iterates[7:]).mean(0))


@pytest.mark.parametrize("backend", ["fused", "torch"])
@pytest.mark.parametrize(
    ("exploration", "expected"),
    [
        (tq.exploration.Uniform(), [1 / 3, 0, 1 / 3, 1 / 3]),
        (tq.exploration.Randomized([[0.7, 0, 0.1, 0.2]]), [0.7, 0, 0.1, 0.2]),
        (tq.exploration.EpsilonGreedy(0.3), [0.1, 0, 0.45, 0.45]),
        (tq.exploration.Softmax(1 / math.log(2)), [0.2, 0, 0.4, 0.4]),
    ],
)
def test_exploration_frequencies(exploration, expected, backend):
    mdp = tq.MDP.from_arrays(np.ones((1, 4, 1)), costs=np.ones((1, 4)), mask=[[1, 0, 1, 1]])
    agent = tq.QLearning(mdp, 0.5, runs=20_000, exploration=exploration, init=[[1, 0, 0, 0]])
    asked = torch.bincount(agent.act(0), minlength=4)
    tq.train(agent, mdp, 1, backend=backend)
    for counts in asked, agent.gain_visits[:, :4].sum(0):
        assert counts[1] == 0 and (counts / 20_000 - torch.tensor(expected)).abs().max() < SIGMAS * 0.5 / 20_000**0.5


def test_sarsa_takes_the_action_it_bootstrapped_from():
    agent = tq.Sarsa(
        tq.Space(2, 2), 1, runs=50, step=1.0, init=[[0, 0], [10, 20]], exploration=tq.exploration.Uniform()
    )
    agent.update(0, 0, 0, 1)
    close(agent.estimate()[:, 0, 0], 10 + 10 * agent.act(1))
    assert 0 < agent.act(1).sum() < 50


@seeded
@given(
    st.lists(
        st.lists(st.floats(0, 1), min_size=1, max_size=9).filter(lambda row: sum(row) > 1e-3), min_size=1, max_size=4
    )
)
def test_alias_tables_hold_exactly_the_given_probabilities(rows):
    probability = np.concatenate([np.array(row) / sum(row) for row in rows])
    table = alias_tables(np.cumsum([0, *map(len, rows)]), probability, [np.arange(len(probability))], probability, True)
    codes, slots = table.codes.numpy().reshape(-1, 3), np.diff(table.first)
    second = codes[:, 0].view(np.uint32) / 2**32
    mass = np.column_stack([1 - second, second]) / np.repeat(slots, slots)[:, None]
    held = np.bincount(codes[:, 1:].ravel(), mass.ravel(), len(probability))
    close(held, probability, 1e-9)
    assert not held[probability == 0].any()


def test_random_bits():
    assert bits.mix(bits.word(bits.GOLDEN)) == bits.word(0xE220A8397B1DCDAF)  # SplitMix64's first output from seed 0
    keys = torch.cat([bits.run_keys(seed, 0, 1000) for seed in range(20)])
    draws = torch.stack([bits.uniform(bits.mix(keys + bits.tick(time))) for time in range(1, 9)])
    assert len(keys.unique()) == len(keys)
    assert (draws.corrcoef() - torch.eye(8)).abs().max() < SIGMAS / len(keys) ** 0.5
    assert (draws.mean() - 0.5).abs() < SIGMAS * (12 * draws.numel()) ** -0.5


def test_the_fast_power_and_exponential():
    power, decay = (
        numba.njit(lambda n, knots: fast_math.power(n, -0.7, knots)),
        numba.njit(lambda x: fast_math.exp_of_negative(x)),
    )
    knots = fast_math.power_knots(-0.7).numpy()
    assert max(abs(power(n, knots) / n**-0.7 - 1) for n in np.geomspace(1, 2**47, 3000).round()) < 1e-14
    assert max(abs(decay(x) / math.exp(x) - 1) for x in -np.geomspace(1e-9, 699, 3000)) < 3e-10
    assert (decay(0.0), decay(-math.inf), decay(math.nan)) == (1, 0, 0)


def test_initial_tables():
    mdp = tq.problems.queue()
    close(tq.QLearning(mdp, 0.9, init=7).estimate(), 7)
    drawn = tq.QLearning(mdp, 0.9, init=(2, 6), runs=500).estimate()
    assert drawn.min() >= 2 and drawn.max() <= 6 and abs(drawn.std() - 4 / 12**0.5) < 0.02


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"runs": 0}, "runs must be"),
        ({"gain": "papr"}, "did you mean paper"),
        ({"gain": 2, "step": 0.1}, "not both"),
        ({"mu": (0, 3)}, r"\(1,3\), which is inadmissible"),
        ({"mu": (6, 0)}, "mu's state"),
        ({"init": (2, 1)}, "init must be"),
        ({"exploration": "softmax"}, "tq.exploration"),
        ({"features": np.ones((5, 4, 2))}, r"shape \[6, 4, k\]"),
        ({"delta": -1}, "delta must be"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        tq.RelativeQ(tq.problems.six_state(), 0.9, **options)


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ((2, 0, 0, 0), "state must be an index"),
        ((0, [0, -1], 0, 0), r"action\[1\]"),
        ((0, 0, math.nan, 0), "reward"),
        ((0, 0, 0, [0] * 3), "one per run"),
    ],
)
def test_a_bad_update_changes_nothing(step, message):
    agent = tq.RelativeQ(tq.Space(2, 2), 0.9, runs=2)
    with pytest.raises(ValueError, match=message):
        agent.update(*step)
    assert agent.steps == 0 and not agent.estimate().any()


def test_the_library_imports_no_application_packages():
    code = (
        "import sys, torchq as tq; [getattr(tq, name) for name in tq.__all__]; print({'hydra', 'wandb', "
        "'gymnasium', 'matplotlib'} & set(sys.modules))"
    )
    assert (
        subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.strip()
        == "set()"
    )
