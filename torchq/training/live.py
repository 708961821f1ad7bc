"""Training on a live Gymnasium environment, through its vector API. Each run has a copy of its own."""

import contextlib
import copy
import math
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from torchq import checks
from torchq.algorithms.agent import Agent
from torchq.algorithms.feed import Feed
from torchq.errors import InputError
from torchq.kernel.bits import branch, run_keys
from torchq.training.divergence import Watch
from torchq.training.sources import Source

MAX_COPIES = 10_000
MAX_SEED = 2**31 - 1  # an environment may pass its seed to np.random.seed, or to C


class Environment:
    """An environment with discrete actions: an id (with options for `gymnasium.make`), an environment to
    copy, a function that makes one, or a vector environment with one copy per run and any autoreset mode."""

    def __init__(self, source: Any, **make_options: Any) -> None:
        from torchq.training.observations import Reader

        self.source, self.options, self.vectorised = source, make_options, hasattr(source, "num_envs")
        with contextlib.closing(Episodes(self, None)) as probe:
            self.reader = Reader(probe.envs.single_observation_space, probe.envs.single_action_space)
            self.space = self.reader.space(probe.wander)

    def returns(
        self,
        agent: Agent,
        episodes: int = 100,
        *,
        runs: int | None = None,
        max_steps: int = 1000,
        budget: float = math.inf,
        seed: int = 0,
    ) -> torch.Tensor:
        """[runs, episodes]: the undiscounted returns of the first runs' greedy policies.

        An episode is cut at `max_steps`.
        No further episode starts once `budget` steps have been played.
        """
        return torch.from_numpy(self.play(agent, episodes, runs, max_steps, budget, seed).totals)

    def play(self, agent: Agent, episodes: int, runs: int | None, max_steps: int, budget: float, seed: int) -> "Played":
        """`returns`, with each episode's length and whether it ended."""
        count = self.source.num_envs if self.vectorised else checks.whole("runs", runs or agent.runs, high=agent.runs)
        shape = count, checks.whole("episodes", episodes)
        played = Played(np.zeros(shape), np.zeros(shape, np.int64), np.zeros(shape, bool))
        weights = agent.reported_weights()[:count]
        table = agent.layout.values_of(weights, agent.parts().values).cpu().numpy() if agent.space.finite else None
        with contextlib.closing(Episodes(self, count)) as game:
            for episode in range(shape[1]):
                if budget <= 0:
                    return Played._make(column[:, :episode] for column in played)
                game.reset(branch(run_keys(checks.seed(seed), 0, count), -episode - 2**32))
                playing = np.ones(count, bool)
                for _ in range(checks.whole("max_steps", max_steps)):
                    if table is None:
                        features = agent.layout.of_observations(torch.tensor(game.state, device=agent.device))
                        scores = (features * weights[:, None, : agent.layout.size]).sum(-1).cpu().numpy()
                    else:
                        scores = table[np.arange(count), game.state]
                    step = game.step((scores if game.mask is None else np.where(game.mask, scores, -np.inf)).argmax(1))
                    played.totals[playing, episode] += step.reward[playing]
                    played.lengths[playing, episode] += 1
                    playing = playing & ~(step.terminated | step.truncated)
                    budget -= 1
                    if not playing.any():
                        break
                played.ended[:, episode] = ~playing
        return played

    def make(self) -> Any:
        from torchq.mdp.gym import make

        if isinstance(self.source, str):
            return make(self.source, self.options)
        if not (hasattr(self.source, "step") or callable(self.source)):
            raise InputError(
                f"an Environment is made from an id, an environment or a function; got {type(self.source).__name__}"
            )
        return self.source(**self.options) if callable(self.source) else copy.deepcopy(self.source)


class Played(NamedTuple):
    """Each is [runs, episodes]."""

    totals: NDArray[np.floating]
    lengths: NDArray[np.int64]
    ended: NDArray[np.bool_]  # false where the episode was cut at `max_steps`


class Step(NamedTuple):
    reward: NDArray[np.floating]
    next_state: NDArray[Any]  # the episode's last observation, never that of a reset
    next_mask: NDArray[np.bool_] | None
    terminated: NDArray[np.bool_]
    truncated: NDArray[np.bool_]
    real: NDArray[np.bool_]  # false where the step only reset the environment


class Episodes:
    """A vector environment whose three autoreset modes look alike.

    `state` and `mask` are where the next step starts.
    """

    def __init__(self, environment: Environment, count: int | None) -> None:
        from gymnasium.vector import AutoresetMode, SyncVectorEnv

        self.environment = environment
        copies = [environment.make] * checks.whole("runs, on a live environment,", count or 1, high=MAX_COPIES)
        self.envs = (
            environment.source
            if environment.vectorised
            else SyncVectorEnv(copies, autoreset_mode=AutoresetMode.DISABLED)
        )
        if count not in (None, self.envs.num_envs):
            raise InputError(f"the agent has {count} runs, but the vector environment has {self.envs.num_envs} copies")
        self.mode = AutoresetMode(self.envs.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP)).name

    def reset(self, keys: torch.Tensor) -> None:
        seeds = (keys & MAX_SEED).tolist()
        self.state, self.mask = self.environment.reader(
            *self.envs.reset(seed=seeds if hasattr(self.envs.unwrapped, "env_fns") else seeds[0])
        )
        self.resetting = np.zeros(len(seeds), bool)

    def step(self, action: NDArray[np.int64]) -> Step:
        read = self.environment.reader
        observations, reward, terminated, truncated, infos = self.envs.step(action + read.actions[0])
        self.state, self.mask = state, mask = read(observations, infos)
        done, real = terminated | truncated, ~self.resetting
        if self.mode == "NEXT_STEP":
            self.resetting = done
        elif done.any() and self.mode == "DISABLED":
            self.state, self.mask = self._merged(
                done, read(*self.envs.reset(options={"reset_mask": done})), (state, mask)
            )
        elif done.any():
            state, mask = self._merged(
                done, read(self._batched(infos["final_obs"], done), infos["final_info"]), (state, mask)
            )
        if self.mask is not None:  # the action of a step that only resets is ignored
            self.mask = self.mask | self.resetting[:, None]
        return Step(reward, state, mask, terminated, truncated, real)

    def wander(self) -> NDArray[np.floating]:
        """The observations of some random play."""
        random, count, seen = np.random.default_rng(0), self.envs.num_envs, []
        self.reset(torch.arange(count))
        for _ in range(1 + 3000 // count):
            draws = random.random((count, len(self.environment.reader.actions)))
            seen.append(self.step((draws if self.mask is None else draws * self.mask).argmax(1)).next_state)
        return np.concatenate(seen)

    def close(self) -> None:
        if not self.environment.vectorised:
            self.envs.close()

    def _batched(self, finals: Any, done: NDArray[np.bool_]) -> Any:
        from gymnasium.vector.utils import concatenate, create_empty_array

        space = self.envs.single_observation_space
        return concatenate(
            space,
            list(finals[np.where(done, np.arange(len(done)), done.argmax())]),
            create_empty_array(space, len(done)),
        )

    @staticmethod
    def _merged(where: NDArray[np.bool_], chosen: Any, others: Any) -> list[Any]:
        """(state, mask), from `chosen` in the marked copies. No mask means that all is allowed."""
        pairs = [(True if a is None else a, True if b is None else b) for a, b in zip(chosen, others, strict=True)]
        return [
            None
            if a is True and b is True
            else np.where(where.reshape(-1, *[1] * (max(np.ndim(a), np.ndim(b)) - 1)), a, b)
            for a, b in pairs
        ]


class Live(Source):
    """Each call of `train` starts new episodes, since an environment's own state cannot be saved."""

    def __init__(self, agent: Agent, loop_type: Any, environment: Environment) -> None:
        if agent.space.n_actions != environment.space.n_actions:
            raise InputError(
                f"{type(agent).__name__} picks no actions, so it cannot play a live environment; "
                "call its update in a loop of your own"
            )
        self.agent, self.loop_type, self.watch = agent, loop_type, Watch(agent, 0.0)
        self.game = Episodes(environment, agent.runs)
        self.game.reset(branch(agent.keys().cpu(), agent.steps))
        self.feed = Feed(agent, self.game.mask is not None, loop_type)
        self.parts = agent.parts()
        self.running = np.zeros(agent.runs)  # the return so far of each run's episode
        self.returns = np.full(agent.runs, np.nan)
        self.finished, self.episodes, self.earned, self.steps = np.zeros((4, agent.runs))  # sums since the last point

    def ready(self) -> None:
        if self.agent_changed():
            self.feed = Feed(self.agent, self.feed.masked, self.loop_type)
        self.feed.ready()

    def advance(self, until: int) -> None:
        game = self.game
        for _ in range(until - self.agent.steps):
            state, action = game.state, self.feed.act(game.state, game.mask).cpu().numpy().copy()
            step = game.step(action)
            if step.next_mask is not None and not self.feed.masked:
                self.feed = Feed(self.agent, True, self.loop_type)
            self.feed.update(
                state,
                action,
                step.reward,
                step.next_state,
                step.terminated,
                step.truncated,
                step.next_mask,
                real=step.real,
            )
            self.watch.largest_reward = max(self.watch.largest_reward, np.abs(step.reward).max())
            self.running += step.reward * step.real
            self.earned += step.reward * step.real
            self.steps += step.real
            if (done := step.terminated | step.truncated).any():
                self.finished += done * self.running
                self.episodes += done
                self.running[done] = 0

    def measure(self) -> dict[str, NDArray[np.floating]]:
        self.returns = np.where(self.episodes > 0, self.finished / np.maximum(self.episodes, 1), self.returns)
        per_step = np.where(self.steps > 0, self.earned / np.maximum(self.steps, 1), np.nan)
        self.finished[:] = self.episodes[:] = self.earned[:] = self.steps[:] = 0
        return {"return": self.returns, "reward": per_step}

    def close(self) -> None:
        self.game.close()
