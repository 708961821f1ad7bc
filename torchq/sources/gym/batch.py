"""A vector environment whose three autoreset modes look alike."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from gymnasium import Env
from gymnasium.vector import AutoresetMode, SyncVectorEnv, VectorEnv
from gymnasium.vector.utils import concatenate, create_empty_array
from numpy.typing import NDArray

from torchq import checks
from torchq.hints import Flags, Floats, Ints
from torchq.sources.gym.observations import Observation, ObservationReader

MAX_COPIES = 10_000
MAX_SEED = 2**31 - 1  # an environment may pass its seed to np.random.seed, or to C
WANDERING_STEPS = 3000


class Step(NamedTuple):
    """What came of one action in each copy."""

    reward: Floats
    next_state: Floats | Ints  # the episode's last observation, never that of a reset
    next_mask: Flags | None
    terminated: Flags
    truncated: Flags
    real: Flags  # false where the step only reset the environment


class EnvironmentBatch:
    """`state` and `mask` are where the next step starts. It closes the environments only if they are `owned`."""

    def __init__(self, envs: VectorEnv, owned: bool) -> None:
        self.envs = envs
        self.owned = owned
        self.reader = ObservationReader(envs.single_observation_space, envs.single_action_space)
        self.mode = AutoresetMode(envs.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP))

    @classmethod
    def of_copies(cls, make: Callable[[], Env], count: int) -> "EnvironmentBatch":
        """A batch of new environments."""
        copies = [make] * checks.whole("runs, on a live environment,", count, high=MAX_COPIES)
        return cls(SyncVectorEnv(copies, autoreset_mode=AutoresetMode.DISABLED), owned=True)

    def reset(self, keys: torch.Tensor) -> None:
        """Starts an episode in each copy, seeded by its key."""
        seeds = (keys & MAX_SEED).tolist()
        takes_a_seed_each = hasattr(self.envs.unwrapped, "env_fns")
        self.state, self.mask = self.reader.read(*self.envs.reset(seed=seeds if takes_a_seed_each else seeds[0]))
        self.resetting = np.zeros(len(seeds), bool)

    def step(self, action: Ints) -> Step:
        """Takes an action in each copy, by its index."""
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

    def best_allowed(self, scores: Floats) -> Ints:
        """Each copy's first best action under its mask, from [copies, A] scores."""
        return (scores if self.mask is None else np.where(self.mask, scores, -np.inf)).argmax(1)

    def wander(self) -> Floats:
        """The observations of some random play."""
        random = np.random.default_rng(0)
        count = self.envs.num_envs
        self.reset(torch.arange(count))
        seen = []
        for _ in range(1 + WANDERING_STEPS // count):
            seen.append(self.step(self.best_allowed(random.random((count, len(self.reader.actions))))).next_state)
        return np.concatenate(seen)

    def close(self) -> None:
        if self.owned:
            self.envs.close()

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
