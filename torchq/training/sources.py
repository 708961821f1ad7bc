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
from torchq.training.record import Gauge


class Source:
    watch: Watch
    gauge: Gauge | None = None
    updates_per_step = 1

    def __init__(self, agent: Agent, loop_type: Any, sampler: Any) -> None:
        dtype = agent.parts().values.weights.dtype
        self.agent, self.loop_type, self.loop = agent, loop_type, None
        self.sampler = rebind(
            sampler, lambda _, tensor: tensor.to(agent.device, dtype if tensor.is_floating_point() else None)
        )

    def ready(self) -> None:
        """Compiles, if that is still to do."""
        self.loop = self.loop or self.loop_type(self.agent.rule(), self.sampler, self.agent.keys())

    def advance(self, until: int) -> None:
        pause, loop = self.agent.next_pause(), self.loop
        assert loop
        loop(self.agent.steps, until)
        self.agent.advanced_to(until)
        if until == pause:
            self.loop = None

    def measure(self) -> dict[str, NDArray[np.floating]]:
        return self.gauge() if self.gauge else {}

    def close(self) -> None:
        """Lets go of anything that the source opened."""


class Simulation(Source):
    def __init__(self, agent: Agent, loop_type: Any, mdp: MDP) -> None:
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

    @staticmethod
    def _place(agent: Agent, mdp: MDP) -> None:
        position = agent.position.cpu()
        if (position == -1).all():
            agent.position.copy_(first_state(sampling.starts(mdp), agent.keys().cpu()))
        elif not mdp.active[checks.indices("the agent's position", position, mdp.n_states)].all():
            raise InputError("the agent stands in a state that has no action in this model")


class Replaying(Source):
    """Every run reads the log's rows in order."""

    def __init__(self, agent: Agent, loop_type: Any, log: Log) -> None:
        if len(getattr(agent, "evaluated", ())):
            raise InputError(
                f"on a log, {type(agent).__name__} evaluates the behaviour that was logged; leave policy out, "
                "or evaluate it on tq.fit(log, gamma).model"
            )
        state, action, next_state, reward, terminated, *_ = log.usable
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
        sampler = Replay(*[*tensors, log.space.n_states, agent.steps + 1, 1, 0])
        super().__init__(agent, loop_type, sampler)
        self.watch = Watch(agent, max(reward.max(), -reward.min()))
