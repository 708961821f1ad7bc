"""A new kind of learner, or of source, needs no change to torchq."""

import gymnasium
import pytest
import torch

import torchq as tq
from torchq.errors import InputError
from torchq.protocols import Collector, Observed

from support import close
from support.own_learner import MeanRewards

REWARDS = [[1.0, 2.0], [4.0, 3.0]]
MDP = tq.MDP.from_arrays([[[0.5, 0.5]] * 2] * 2, rewards=REWARDS, terminated=[[0, 0], [0, 1]])


class Bandit(gymnasium.Env):
    observation_space = gymnasium.spaces.Discrete(1)
    action_space = gymnasium.spaces.Discrete(3)

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        return 0, [1.0, 7.0, 2.0][action], True, False, {}


class Metronome(tq.Source, Collector):
    """It pays 2 a step in its one pair, and measures the steps."""

    kind = "the metronome"
    space = tq.Space(1, 1)

    def collector(self, learner, session, recording):
        self.learner = learner
        self.player = session.player(masked=False)
        return self

    def ready(self):
        return self.advance

    def advance(self, until):
        while self.learner.steps < until:
            self.player.update(Observed(0, 0, 2.0, 0))

    def measure(self):
        return {"ticks": torch.tensor([float(self.learner.steps)]).numpy()}


def test_a_learner_of_ones_own_samples_a_model():
    learner = MeanRewards(MDP, runs=3)
    tq.train(learner, MDP, 100)
    close(learner.means(), REWARDS)


def test_its_errors_are_measured_against_the_exact_answer():
    history = tq.train(MeanRewards(MDP, runs=3), MDP, 100, record=[1, 100])
    assert history["q_sup"][0] >= 3 > history["q_sup"][1] == 0


def test_it_replays_a_log():
    log = tq.Log(state=[0, 0, 0], action=[0, 1, 0], reward=[1, 5, 2], next_state=[0, 0, 0])
    learner = MeanRewards(log.space, runs=1)
    tq.train(learner, log)
    close(learner.means(), [1.5, 5])


def test_it_plays_an_environment():
    environment = tq.Environment(Bandit)
    learner = MeanRewards(environment.space, runs=2)
    tq.train(learner, environment, 3)
    close(environment.returns(learner, 2), 7)


def test_it_resumes_from_a_checkpoint(tmp_path):
    whole = MeanRewards(MDP, runs=2)
    tq.train(whole, MDP, 30)
    first = MeanRewards(MDP, runs=2)
    tq.train(first, MDP, 12)
    tq.save(first, tmp_path / "learner")
    second = tq.load(tmp_path / "learner")
    tq.train(second, MDP, 18)
    assert torch.equal(second.visits, whole.visits)


def test_it_gets_no_prediction():
    with pytest.raises(InputError, match="got MeanRewards"):
        tq.theory.predict(MeanRewards(MDP, runs=1), MDP)


def test_a_source_of_ones_own_trains_an_agent():
    agent = tq.QLearning(Metronome(), 0.5, step=1.0)
    tq.train(agent, Metronome(), 3)
    close(agent.estimate(), 2 + 1 + 0.5)


def test_its_measures_are_recorded():
    assert tq.train(tq.QLearning(Metronome(), 0.5), Metronome(), 9, record=[4, 9])["ticks"].tolist() == [4, 9]


def test_it_is_named_when_it_does_not_fit_the_agent():
    with pytest.raises(InputError, match="but the metronome has 1 and 1"):
        tq.train(tq.QLearning(MDP, 0.5), Metronome(), 1)
