"""A vector environment whose three autoreset modes look alike."""

import numpy as np
import torch
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import concatenate, create_empty_array
from numpy.typing import NDArray

from torchq.errors import InputError
from torchq.hints import Flags, Floats, Ints
from torchq.sources.batches import Batch, Step
from torchq.sources.gym.copies import MAX_SEED
from torchq.sources.gym.observations import Observation, ObservationReader
from torchq.sources.lattices import WANDERING_STEPS


class VectorBatch(Batch):
    """`state` and `mask` are where the next step starts."""

    def __init__(self, envs: VectorEnv) -> None:
        self.envs = envs
        self.reader = ObservationReader(envs.single_observation_space, envs.single_action_space)
        self.mode = AutoresetMode(envs.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP))

    def require_copies(self, runs: int) -> None:
        """Refuses an agent that has not one run for each copy."""
        if runs != self.envs.num_envs:
            raise InputError(f"the agent has {runs} runs, but the vector environment has {self.envs.num_envs} copies")

    def observe(self) -> Observation:
        return Observation(self.state, self.mask)

    def reset(self, keys: torch.Tensor) -> None:
        seeds = (keys & MAX_SEED).tolist()
        takes_a_seed_each = hasattr(self.envs.unwrapped, "env_fns")
        self.state, self.mask = self.reader.read(*self.envs.reset(seed=seeds if takes_a_seed_each else seeds[0]))
        self.resetting = np.zeros(len(seeds), bool)

    def step(self, action: Ints) -> Step:
        observations, reward, terminated, truncated, infos = self.envs.step(action + self.reader.actions[0])
        reached = self.reader.read(observations, infos)
        going_on = reached
        done = terminated | truncated
        real = ~self.resetting
        if self.mode is AutoresetMode.NEXT_STEP:
            self.resetting = done
        elif done.any() and self.mode is AutoresetMode.DISABLED:
            going_on = _merged(done, self.reader.read(*self.envs.reset(options={"reset_mask": done})), reached)
        elif done.any():
            finals = self.reader.read(self._batched(infos["final_obs"], done), infos["final_info"])
            reached = _merged(done, finals, going_on)
        self.state, self.mask = going_on
        if self.mask is not None:  # the action of a step that only resets is ignored
            self.mask = self.mask | self.resetting[:, None]
        return Step(reward, reached.state, reached.mask, terminated, truncated, real)

    def wander(self) -> Floats:
        """The observations of some random play."""
        random = np.random.default_rng(0)
        count = self.envs.num_envs
        self.reset(torch.arange(count))
        seen = []
        for _ in range(1 + WANDERING_STEPS // count):
            action = self.best_action(lambda _: random.random((count, len(self.reader.actions))))
            seen.append(self.step(action).next_state)
        return np.concatenate(seen)

    def _batched(self, finals: NDArray[np.object_], done: Flags) -> object:
        """The last observations as a batch. A copy that goes on has none, so it borrows another's."""
        space = self.envs.single_observation_space
        lender = np.where(done, np.arange(len(done)), done.argmax())
        return concatenate(space, list(finals[lender]), create_empty_array(space, len(done)))


def _merged(marked: Flags, chosen: Observation, others: Observation) -> Observation:
    """`chosen` in the marked copies, and `others` in the rest. No mask means that all is allowed."""
    state = np.where(marked.reshape(-1, *[1] * (chosen.state.ndim - 1)), chosen.state, others.state)
    if chosen.mask is None and others.mask is None:
        return Observation(state, None)
    masks = (True if part.mask is None else part.mask for part in (chosen, others))
    return Observation(state, np.where(marked[:, None], *masks))
