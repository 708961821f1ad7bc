"""Training on the rows of a log, in order."""

import pytest

import torchq as tq

from support import close, same_state, simulate

ROWS = 30
LOG = simulate(tq.problems.six_state(), ROWS, 0)

every_backend = pytest.mark.parametrize("backend", ["fused", "torch"])


def replayed_in_pieces(backend, folder):
    """An agent one and a half times through the log, which was saved and loaded after each piece."""
    agent = tq.QLearning(LOG, 0.5)
    for steps in 1, 1, 20, 23:
        tq.train(agent, LOG, steps, backend=backend)
        tq.save(agent, folder / "agent")
        agent = tq.load(folder / "agent")
    return agent


@every_backend
def test_a_replay_goes_on_where_it_stopped(backend, tmp_path):
    whole = tq.QLearning(LOG, 0.5)
    tq.train(whole, LOG, backend=backend)
    tq.train(whole, LOG, ROWS // 2, backend=backend)
    assert same_state(whole, replayed_in_pieces(backend, tmp_path))


@every_backend
def test_a_replay_with_no_number_of_steps_finishes_its_pass(backend, tmp_path):
    agent = replayed_in_pieces(backend, tmp_path)
    tq.train(agent, LOG)
    assert agent.steps == 2 * ROWS


def test_another_log_is_replayed_from_its_first_row():
    agent = tq.QLearning(tq.Space(1, 1), 0, step=1.0)
    for rewards in [1, 2], [3, 4]:
        tq.train(agent, tq.Log([0, 0], [0, 0], rewards, [0, 0]), 1)
    close(agent.estimate(), 3)


def test_a_replay_spreads_the_copies_of_a_counted_row():
    log = tq.Log([0, 0], [0, 0], [0, 4], [0, 0], count=[3000, 1000])
    close(tq.fit(log, 0, "q", step=0.01).v, 1, 0.02)


def test_td_cannot_evaluate_another_policy_from_a_log():
    log = tq.Log([0, 0], [0, 1], [0, 1], [0, 0])
    with pytest.raises(ValueError, match="behaviour that was logged"):
        tq.train(tq.TD(log, 0.5, policy=[1]), log)
