"""An agent's options: making it again, changing it, and moving its state."""

import numpy as np
import pytest
import torch

import torchq as tq
from torchq.errors import InputError

from support import close, same_state

SIX = tq.problems.six_state()
REMADE = [
    (tq.SpeedyQ, {}, {"gamma": 0.99}),
    (tq.QLearning, {"gain": "paper"}, {"init": 1.0}),
    (tq.QLearning, {"gain": "paper"}, {"gamma": 0.99}),
    (tq.QLearning, {"gain": 3}, {"gamma": 0.99}),
    (tq.RelativeQ, {}, {"gamma": 0.99}),
    (tq.RelativeQ, {}, {"averaging": True}),
    (tq.VarianceReducedQ, {}, {"gamma": 0.9}),
    (tq.ZapQ, {}, {"features": np.random.default_rng(0).random((6, 4, 70))}),
    (tq.TD, {}, {"policy": [0] * 6}),
    (tq.TDLambda, {"policy": [0] * 6}, {"lam": 0.9}),
]


def assert_same_learning(first, second):
    for agent in first, second:
        tq.train(agent, SIX, 2000, record=False)
    assert same_state(first, second)


@pytest.mark.parametrize(("kind", "options", "changes"), REMADE)
def test_remade_is_what_the_same_arguments_would_make(kind, options, changes):
    remade = kind(SIX, 0.5, **options).remade(runs=2).remade(**changes)
    assert_same_learning(remade, kind(SIX, **{"gamma": 0.5, "runs": 2} | options | changes))


@pytest.mark.parametrize(("kind", "options", "changes"), REMADE)
def test_so_it_is_after_loading_given_the_model(kind, options, changes, tmp_path):
    tq.save(kind(SIX, 0.5, **options), tmp_path / "agent")
    remade = tq.load(tmp_path / "agent").remade(space=SIX, **changes)
    assert_same_learning(remade, kind(SIX, **{"gamma": 0.5} | options | changes))


def test_a_gain_from_a_lost_model_is_not_replaced_in_silence(tmp_path):
    tq.save(tq.RelativeQ(SIX, 0.5), tmp_path / "agent")
    with pytest.raises(InputError, match="space=mdp"):
        tq.load(tmp_path / "agent").remade(gamma=0.9)


@pytest.mark.parametrize("name", ["lam", "gamma", "gain", "step", "init", "mu", "seed", "decay", "policy"])
def test_an_option_that_would_be_ignored_cannot_be_assigned(name):
    with pytest.raises(InputError, match=f"{name} is fixed"):
        setattr(tq.TDLambda(SIX, 0.9), name, 0.25)


@pytest.mark.parametrize("source", [SIX, "FrozenLake-v1"], ids=["model", "live"])
def test_exploration_changed_during_training_takes_effect(source):
    source = tq.Environment(source) if isinstance(source, str) else source
    inside, between = (tq.Sarsa(source, 0.9, runs=2, step=0.5, init="random") for _ in range(2))
    greedy, changed = tq.exploration.EpsilonGreedy(0.9), []

    def change(history):
        inside.exploration = greedy
        changed.append(inside.steps)

    tq.train(inside, source, 300, progress=change)
    tq.train(between, source, 300 if source is not SIX else changed[0])
    if source is SIX:
        between.exploration = greedy
        tq.train(between, source, 300 - changed[0])
    assert same_state(inside, between) == (source is SIX)


def test_errors_follow_a_changed_exploration():
    agent = tq.ExpectedSarsa(SIX, 0.5, step=tq.steps.Polynomial(0.7))
    history = tq.train(
        agent, SIX, 1e6, progress=lambda _: setattr(agent, "exploration", tq.exploration.EpsilonGreedy(1))
    )
    assert history["q_sup"][-1] < 2


def test_predict_leaves_its_agent_as_it_was():
    agent = tq.RelativeQ(tq.Space(6, 4), 0.9)
    assert tq.theory.predict(agent, SIX).target[0, 3] == -np.inf
    assert agent.space.n_pairs == 24 and agent.estimate().isfinite().all()


@pytest.mark.parametrize("options", [{}, {"mu": "empirical", "averaging": True}])
def test_the_error_of_a_float32_agent_keeps_falling(options):
    errors = tq.train(tq.RelativeQ(SIX, 0.99, runs=4, **options).float(), SIX, 1e8, record=[1e6, 1e7, 1e8])["sup"]
    assert errors[2] < 0.6 * errors[1] < 0.36 * errors[0]


def test_read_outs_keep_their_dtype_in_a_checkpoint(tmp_path):
    tq.save(tq.RelativeQ(SIX, 0.9).float(), tmp_path / "agent")
    assert tq.load(tmp_path / "agent").q_values().dtype == torch.float32


@pytest.mark.parametrize("convert", ["half", "bfloat16"])
def test_half_precision_is_refused(convert):
    with pytest.raises(InputError, match="float64 or float32"):
        getattr(tq.RelativeQ(SIX, 0.9), convert)()


@pytest.mark.parametrize("spaces", [(SIX, tq.Space(6, 4)), (tq.Space(6, 4), SIX)])
def test_a_state_with_another_mask_is_refused_whole(spaces):
    agent, other = (tq.QLearning(space, 0.9, init=k) for k, space in enumerate(spaces))
    with pytest.raises(InputError, match="disagree on whether"):
        agent.load_state_dict(other.state_dict())
    assert agent.estimate().max() == 0


def test_a_state_for_costs_is_refused_by_an_agent_for_rewards():
    with pytest.raises(InputError, match="for costs"):
        tq.QLearning(tq.Space(1, 1), 0.5).load_state_dict(tq.QLearning(tq.Space(1, 1, minimize=True), 0.5).state_dict())


def test_remade_keeps_a_mask_that_was_taken_on():
    agent = tq.QLearning(tq.Space(6, 4), 0.5)
    tq.train(agent, SIX, 1)
    assert agent.remade(gamma=0.6).space.n_pairs == 18


def test_later_edits_of_its_arrays_do_not_reach_an_agent():
    table, policy = np.ones((2, 2)), np.array([[0.0, 1.0]] * 2)
    agent = tq.QLearning(tq.Space(2, 2), 0.5, init=table, exploration=tq.exploration.Randomized(policy))
    table[:], policy[:] = 7, [1, 0]
    close(agent.remade().estimate(), 1)
    assert agent.remade().act(0).tolist() == [1]


def test_record_takes_the_steps_to_measure_at():
    assert tq.train(tq.RelativeQ(SIX, 0.9), SIX, 40, record=[10, 30, 20]).steps.tolist() == [10, 20, 30]


@pytest.mark.parametrize(
    ("options", "message"),
    [({"record": [50]}, "at most 40"), ({"record": "often"}, "record must"), ({"progress": True}, "progress must")],
)
def test_bad_options_of_train(options, message):
    with pytest.raises(InputError, match=message):
        tq.train(tq.RelativeQ(SIX, 0.9), SIX, 40, **options)
