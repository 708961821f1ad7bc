"""The options of `train`, and stopping it."""

import signal

import pytest
import torch

import torchq as tq
from torchq.errors import InputError
from torchq.runtime.state import RuleState

from support import same_state

SIX = tq.problems.six_state()


def seeded_agent(seed):
    agent = tq.RelativeQ(SIX, 0.9, runs=2)
    tq.train(agent, SIX, 100, seed=seed)
    return agent


def test_the_same_seed_gives_the_same_state():
    assert same_state(seeded_agent(1), seeded_agent(1))


def test_two_seeds_share_no_run():
    estimates = torch.cat([seeded_agent(seed).estimate() for seed in (1, 2)])
    assert len(estimates.flatten(1).unique(dim=0)) == 4


def test_record_takes_the_steps_to_measure_at():
    assert tq.train(tq.RelativeQ(SIX, 0.9), SIX, 40, record=[10, 30, 20]).steps.tolist() == [10, 20, 30]


@pytest.mark.parametrize(
    ("options", "message"),
    [({"record": [50]}, "at most 40"), ({"record": "often"}, "record must"), ({"progress": "bar"}, "progress must")],
)
def test_a_bad_option_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        tq.train(tq.RelativeQ(SIX, 0.9), SIX, 40, **options)


def test_ctrl_c_leaves_the_agent_whole(monkeypatch):
    stopped = tq.RelativeQ(SIX, 0.9)
    whole = tq.RelativeQ(SIX, 0.9)
    advanced = RuleState.count_steps

    def interrupted(state, steps):  # after the loop has changed the tables, and before the steps are counted
        signal.raise_signal(signal.SIGINT)
        return advanced(state, steps)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(RuleState, "count_steps", interrupted)
        tq.train(stopped, SIX, 1000)
    tq.train(stopped, SIX, 1000 - stopped.steps)
    tq.train(whole, SIX, 1000)
    assert same_state(stopped, whole)


class Finalised:
    def __del__(self):
        signal.raise_signal(signal.SIGINT)  # Python drops what this raises, as it does in Numba's callbacks


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("at", [10, 1000], ids=["midway", "at the end"])
def test_ctrl_c_that_python_drops_still_stops_training(at):
    agent = tq.RelativeQ(SIX, 0.9)

    def progress(_):
        if agent.steps == at:
            Finalised()

    with pytest.raises(KeyboardInterrupt):
        tq.train(agent, SIX, 1000, record=[10], progress=progress)
    assert agent.steps == at
    tq.train(agent, SIX, 10)
    assert agent.steps == at + 10


def test_a_handler_that_raises_nothing_is_called_once_and_kept():
    heard = []

    def handler(number, _):
        heard.append(number)

    agent = tq.RelativeQ(SIX, 0.9)
    earlier = signal.signal(signal.SIGINT, handler)
    try:
        tq.train(agent, SIX, 1000, record=[10], progress=lambda _: agent.steps == 10 and Finalised() and None)
    finally:
        kept = signal.signal(signal.SIGINT, earlier)
    assert (heard, kept, agent.steps) == ([signal.SIGINT], handler, 1000)
