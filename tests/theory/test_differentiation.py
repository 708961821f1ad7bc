"""The target and the covariance of a rule that the theory knows only through autograd."""

import numpy as np
import pytest
import scipy.optimize
import torch

import torchq as tq
from torchq.algorithms.q_learning import QRule
from torchq.errors import InputError
from torchq.kernel import coin, index, real, where

from support import assert_mse_matches, close, iterated_q, small_model, soft_q
from support.rules import TWO_ACTIONS, CautiousQ, with_rule

SIX = tq.problems.six_state()
UNIFORM = tq.exploration.Uniform()


class Again(QRule):
    """Q-learning, as far as anyone but the theory can tell."""


class AgainQ(tq.Agent):
    rule_type = Again


class Pessimistic(QRule):
    """Bad news counts three times as much as good, so it learns an expectile."""

    def learn(self, now, step, ahead):
        error = self.temporal_difference(now, step, step.reward + ahead)
        alpha = self.step_size(now, self.gain.count(self.values, now, step))
        self.nudge(now, step, alpha * where(error < 0, 1.5, 0.5) * error)


class PessimisticQ(tq.Agent):
    rule_type = Pessimistic


def cautious_value(q):
    return 0.75 * q.max(1) + 0.25 * np.where(q > -np.inf, q, np.inf).min(1)


SETTINGS = {
    "relative": (SIX, {"delta": 1}),
    "plain": (SIX, {}),
    "empirical mu": (SIX, {"delta": 1, "mu": "empirical"}),
    "episodic": (small_model(), {"delta": 1, "mu": "uniform"}),
    "global clock": (small_model(), {"clock": "global", "gain": 300}),
    "features": (small_model(), {"features": tq.bases.Fourier(2)}),
    "relative features": (small_model(), {"features": tq.bases.Fourier(2), "delta": 1, "mu": "empirical"}),
}


@pytest.mark.parametrize("sampling", ["trajectory", "sync"])
@pytest.mark.parametrize("name", SETTINGS)
def test_q_learning_by_autograd_gets_the_papers_formulas(name, sampling):
    mdp, options = SETTINGS[name]
    agents = [kind(mdp, 0.8, exploration=UNIFORM, **{"gain": 6} | options) for kind in (AgainQ, tq.QLearning)]
    found, known = (tq.theory.predict(agent, mdp, sampling) for agent in agents)
    assert found.recursion.update
    for part in "target", "A", "covariance", "optimal_covariance", "rho_star":
        close(getattr(found, part), getattr(known, part), 1e-7)


def test_the_mean_path_by_autograd_is_the_known_one():
    agents = [kind(small_model(), 0.8, gain=2, init=3) for kind in (AgainQ, tq.QLearning)]
    close(*(tq.theory.predict(agent, small_model()).mean_path([0.5, 3]) for agent in agents), 1e-5)


@pytest.mark.parametrize("mdp", [SIX, small_model()], ids=["masked", "episodic"])
def test_the_target_is_that_of_value_iteration(mdp):
    close(tq.theory.predict(CautiousQ(mdp, 0.9, gain=9), mdp).target, iterated_q(mdp, 0.9, cautious_value))
    close(tq.theory.predict(tq.SoftQ(mdp, 0.9, gain=9, temperature=3), mdp).target, soft_q(mdp, 0.9, 3))


def test_a_learn_of_ones_own_has_the_expectile_as_its_target():
    rewards = np.array([0.0, 1.0, 10.0])
    mdp = tq.MDP.from_outcomes([0] * 3, [0] * 3, [0] * 3, [1 / 3] * 3, rewards=rewards)
    expectile = scipy.optimize.brentq(lambda x: np.where(rewards < x, 1.5, 0.5) @ (rewards - x), 0, 10)
    close(tq.theory.predict(PessimisticQ(mdp, 0.5, gain=9), mdp).target, expectile / 0.5)


MEASURED = {
    "cautious": lambda: CautiousQ(SIX, 0.8, gain=5),
    "relative cautious": lambda: CautiousQ(SIX, 0.999, delta=1, gain=3),
    "at gamma 1": lambda: CautiousQ(SIX, 1, delta=1, gain=3),
    "soft": lambda: tq.SoftQ(SIX, 0.8, gain=5, temperature=30),
    "relative soft": lambda: tq.RelativeSoftQ(SIX, 0.999, gain=3, temperature=30),
    "relative soft, by default": lambda: tq.RelativeSoftQ(SIX, 0.999, temperature=30),
    "pessimistic": lambda: PessimisticQ(SIX, 0.7, gain=8),
}


@pytest.mark.parametrize("name", MEASURED)
def test_the_predicted_error_is_the_measured_one(name):
    """A rule that is not relative starts at its target, since it would still remember a start at 0."""
    agent = MEASURED[name]().remade(runs=600, exploration=UNIFORM)
    if not agent.options.delta:
        agent = agent.remade(init=tq.theory.predict(agent, SIX).target)
    tq.train(agent, SIX, 200_000, record=False)
    assert_mse_matches(agent, tq.theory.predict(agent, SIX))


def test_errors_are_measured_from_the_target_that_autograd_finds():
    assert tq.train(CautiousQ(TWO_ACTIONS, 0.5, step=0.5), TWO_ACTIONS, 1000)["sup"][-1] < 1e-9


def test_a_kink_at_the_limit_gets_a_target_and_no_covariance():
    tied = tq.MDP.from_outcomes([0] * 4, [0, 0, 1, 1], [0] * 4, [0.5] * 4, rewards=[0, 2, 0, 2])
    prediction = tq.theory.predict(AgainQ(tied, 0.5, gain=3), tied)
    assert (prediction.target.tolist(), prediction.covariance) == ([[2, 2]], None)
    assert "has a kink at its limit" in prediction.notes[0]
    assert tq.theory.predict(tq.SoftQ(tied, 0.5, gain=3), tied).covariance is not None


class Counting(QRule):
    seen: torch.Tensor

    def learn(self, now, step, ahead):
        self.seen[index(now.run)] += 1
        self.correct(now, step, step.reward + ahead)


class Tossing(QRule):
    def lookahead(self, now, next_state):
        return real(coin(now.bits)) * self.values.best(now.run, next_state)


class Jumping(QRule):
    def learn(self, now, step, ahead):
        self.nudge(now, step, 0.1 * self.temporal_difference(now, step, step.reward + ahead))


class Spilling(QRule):
    def learn(self, now, step, ahead):
        self.values.add(self.values.weights, now.run, 0 * step.pair, step.reward)


class Peeking(QRule):
    def lookahead(self, now, next_state):
        return self.gamma * self.values.weights[index(now.run), 0]


@pytest.mark.parametrize(
    ("rule", "fields", "reason"),
    [
        (Counting, {"seen": 0}, "keeps a state of its own"),
        (Tossing, {}, "draws random numbers"),
        (Jumping, {}, "not in proportion to the step size"),
        (Spilling, {}, "changes other pairs"),
        (Peeking, {}, "does not run under autograd"),
    ],
)
def test_a_rule_that_autograd_cannot_follow_gets_no_claim(rule, fields, reason):
    agent = with_rule(rule, **fields)
    before = {name: tensor.clone() for name, tensor in agent.state_dict().items()}
    with pytest.raises(InputError, match=reason):
        tq.theory.predict(agent, TWO_ACTIONS)
    assert all(torch.equal(tensor, before[name]) for name, tensor in agent.state_dict().items())
