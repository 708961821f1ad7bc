"""Importing the transition tables of toy-text environments."""

import gymnasium
import pytest
from gymnasium.envs.toy_text import FrozenLakeEnv

import torchq as tq

from support import SIGMAS
from support.own_environments import Dense, Reshaped


def test_an_imported_model_predicts_the_real_return():
    runs = 8
    episodes = 40
    mdp = tq.MDP.from_gymnasium(gymnasium.make("Taxi-v4", is_rainy=True))
    exact = tq.solve(mdp, 1)
    agent = tq.QLearning(mdp, 1, init=exact.q, runs=runs)
    returns = tq.Environment("Taxi-v4", is_rainy=True).returns(agent, episodes)
    assert abs(returns.mean() - mdp.start @ exact.v) < SIGMAS * returns.std() / (runs * episodes) ** 0.5


@pytest.mark.parametrize(
    ("env", "reason"),
    [
        (lambda: "Blackjack-v1", "no transition table"),
        (lambda: "Taxi-v99", "cannot make Taxi-v99"),
        (lambda: gymnasium.make("Taxi-v4", fickle_passenger=True), "fickle"),
        (lambda: gymnasium.wrappers.ClipReward(gymnasium.make("Taxi-v4"), 0, 1), "ClipReward"),
    ],
)
def test_a_table_that_does_not_describe_the_environment_is_refused(env, reason):
    with pytest.raises(ValueError, match=reason):
        tq.MDP.from_gymnasium(env())


class Windy(FrozenLakeEnv):
    """Every outcome is in the table, but the intended one is too likely."""

    def step(self, action):
        _, self.s, reward, ended = self.P[self.s][action][self.np_random.choice(3, p=[0.2, 0.6, 0.2])]
        return self.s, reward, ended, False, {}


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda: Reshaped(map_name="8x8"), "led to state 63 with the reward 10"),
        (Windy, "do not have the probabilities"),
        (Dense, "no transition table"),
    ],
)
def test_a_table_is_checked_against_real_steps(make, reason):
    with pytest.raises(ValueError, match=reason):
        tq.MDP.from_gymnasium(make())


def test_a_subclass_that_keeps_to_its_table_is_imported_with_its_own_start():
    class Moved(FrozenLakeEnv):
        def step(self, action):
            return super().step(action)

        def reset(self, **options):
            super().reset(**options)
            self.s = 2
            return self.s, {}

    assert tq.MDP.from_gymnasium(Moved()).start[2] == 1
