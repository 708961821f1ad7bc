"""A whole learner that is not an `Agent`. It keeps each pair's mean reward, which is Q at gamma = 0."""

import numpy as np
import torch

import torchq as tq
from torchq.engine.eager import Eager
from torchq.kernel.bits import run_keys
from torchq.protocols import Session, Stored
from torchq.rules.baselines import NoBaseline
from torchq.rules.tuners import Tuner
from torchq.values.functions import Tabular


class MeanRewards(tq.Learner):
    gamma = 0.0

    def __init__(self, space, runs):
        self.space = space
        self.runs = runs
        self.position = torch.full((runs,), -1)
        self.replay = torch.zeros(2, dtype=torch.long)
        self.taken = torch.tensor(0)
        self.totals = torch.zeros(runs, *space.shape, dtype=torch.float64)
        self.visits = torch.zeros_like(self.totals)

    @property
    def steps(self):
        return int(self.taken)

    def means(self):
        return self.totals / self.visits.clamp(min=1)

    def count(self, run, state, action, reward):
        self.totals[run, state, action] += reward
        self.visits[run, state, action] += 1

    def session(self, source, sampling, seed, backend):
        return Counting(self, source.space, seed or 0)

    def scorer(self, runs):
        return lambda states: self.means().numpy()[np.arange(runs), states]

    def stored(self):
        state = {name: value for name, value in vars(self).items() if isinstance(value, torch.Tensor)}
        return Stored({"runs": self.runs}, {}, torch.float64, state)

    @classmethod
    def restored(cls, space, stored):
        learner = cls(space, **stored.settings)
        vars(learner).update(stored.state)
        return learner


class Listening(tq.Rule):
    """A sampler speaks to a rule, so this one passes the transitions on. It leaves out those of the end state."""

    learner: MeanRewards

    def lookahead(self, now, next_state):
        return 0.0

    def learn(self, now, step, ahead):
        if (step.state < self.learner.space.n_states).all():
            self.learner.count(now.run, step.state, step.action, step.reward)


class Counting(Session):
    backend = "own"

    def __init__(self, learner, problem, seed):
        self.learner = learner
        self.problem = problem
        self.keys = run_keys(seed, 0, learner.runs)

    def fixed_policy(self):
        return tq.exploration.Uniform().fixed_policy(self.problem)

    def loop(self, sampler, largest_reward):
        pairs = Tabular(weights=None, actions=self.problem.n_actions)
        idle = {"baseline": NoBaseline(), "tuner": Tuner(), "exploration": tq.exploration.Uniform()}
        rule = Listening(pairs, gain=None, average=None, gamma=0, learner=self.learner, **idle)

        def advance(until):
            Eager(rule, sampler, self.keys)(self.learner.steps, until)
            self.learner.taken.fill_(until)

        return advance

    def player(self, masked):
        return self

    def act(self, state, mask):
        """The action that each run has tried least."""
        return self.learner.visits[np.arange(self.learner.runs), state].argmin(1)

    def update(self, observed):
        reward = torch.tensor(observed.reward)
        self.learner.count(np.arange(self.learner.runs), observed.state, observed.action, reward)
        self.learner.taken += 1

    def values(self):
        return self.learner.means(), torch.zeros(self.learner.runs)
