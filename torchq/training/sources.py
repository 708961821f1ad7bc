"""What an agent trains on. A source advances the agent, and measures it if it can."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from torchq import checks
from torchq.algorithms.agent import Agent
from torchq.data.log import Log
from torchq.engine import sampling
from torchq.engine.samplers import Replay, first_state
from torchq.errors import InputError
from torchq.kernel.parts import rebind
from torchq.mdp.model import MDP
from torchq.training.divergence import Watch
from torchq.training.record import Gauge, History


class Source:
    watch: Watch
    updates_per_step = 1

    def __init__(self, agent: Agent, loop_type: Any, sampler: Any) -> None:
        self.agent, self.loop_type, self.loop = agent, loop_type, None
        self.sampler = rebind(sampler, lambda _, tensor: tensor.to(agent.device))
        self.parts = agent.parts()

    def ready(self) -> None:
        """Compiles, if that is still to do."""
        if self.agent_changed() or not self.loop:
            self.loop = self.loop_type(self.agent.rule(), self.sampler, self.agent.keys())

    def agent_changed(self) -> bool:
        """Whether a `progress` callback has given the agent another exploration since the last call."""
        earlier, self.parts = self.parts, self.agent.parts()
        if self.parts.values.weights is not earlier.values.weights:
            raise InputError("an agent cannot be moved to another device while it trains")
        return self.parts is not earlier

    def advance(self, until: int) -> None:
        pause, loop = self.agent.next_pause(), self.loop
        assert loop
        loop(self.agent.steps, until)
        self.agent.advanced_to(until)
        if until == pause:
            self.loop = None

    def measure(self) -> dict[str, NDArray[np.floating]]:
        return {}

    def close(self) -> None:
        """Lets go of anything that the source opened."""


class Simulation(Source):
    def __init__(self, agent: Agent, loop_type: Any, mdp: MDP) -> None:
        self.mdp = mdp
        self.gauge: Gauge | None = None
        if agent.sampling == "sync":
            self.updates_per_step = mdp.n_pairs
            sampler: Any = sampling.sweep(mdp)
        else:
            self._place(agent, mdp)
            sampler = sampling.walk(
                mdp, None if agent.plans_actions else agent.exploration.fixed_policy(agent.space), agent.position
            )
        super().__init__(agent, loop_type, sampler)
        self.watch = Watch(agent, max(mdp.outcomes.reward.max(), -mdp.outcomes.reward.min()), mdp)

    def record_in(self, history: History) -> None:
        self.history = history
        self.gauge = Gauge.where_possible(self.agent, self.mdp, history)

    def measure(self) -> dict[str, NDArray[np.floating]]:
        if self.gauge and self.gauge.exploration is not self.agent.exploration:  # the limit may depend on it
            self.record_in(self.history)
        return self.gauge() if self.gauge else {}

    @staticmethod
    def _place(agent: Agent, mdp: MDP) -> None:
        position = agent.position.cpu()
        if (position == -1).all():
            agent.position.copy_(first_state(sampling.starts(mdp), agent.keys().cpu()))
        elif not mdp.active[checks.indices("the agent's position", position, mdp.n_states)].all():
            raise InputError("the agent stands in a state that has no action in this model")


class Replaying(Source):
    """Every run reads the log's rows in order, from where the agent stopped in it, and starts again after the last."""

    def __init__(self, agent: Agent, loop_type: Any, log: Log) -> None:
        if len(getattr(agent, "evaluated", ())):
            raise InputError(
                f"on a log, {type(agent).__name__} evaluates the behaviour that was logged; leave policy out, "
                "or evaluate it on tq.fit(log, gamma).model"
            )
        state, action, next_state, reward, terminated, *_ = log.replayed
        if agent.gamma == 1:  # as in a model, a free loop stands for the end
            terminated = terminated | log.in_free_loop[state]
        action = action if agent.space.n_actions > 1 else 0 * action
        columns = (
            state,
            action,
            log.space.sign * reward,
            np.where(terminated, log.space.n_states, next_state),
            np.append(next_state[:-1] != state[1:], True),
            np.ones(len(state), bool),
        )
        tensors: Any = [torch.from_numpy(np.require(column, requirements=["C", "W"])) for column in columns]
        self.log = log
        self.start = agent.steps - self.next_row(agent, log)  # the step count at which row 0 was next
        sampler = Replay(*[*tensors, log.space.n_states, self.start + 1, 1, 0])
        super().__init__(agent, loop_type, sampler)
        self.watch = Watch(agent, max(reward.max(), -reward.min()))

    @staticmethod
    def next_row(agent: Agent, log: Log) -> int:
        fingerprint, row = agent.replay.tolist()
        return row % len(log.replayed.state) if row and fingerprint == log.fingerprint else 0

    def advance(self, until: int) -> None:
        super().advance(until)
        row = (until - self.start) % len(self.log.replayed.state)
        self.agent.replay.copy_(torch.tensor([self.log.fingerprint if row else 0, row]))
