"""`tq.Environment`. Gymnasium is imported only when one is made."""

import contextlib
import copy
import math
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple, TypeAlias, Union

import numpy as np
import torch

from torchq import checks
from torchq.errors import InputError
from torchq.hints import Flags, Floats, Ints
from torchq.kernel.bits import fold_in, run_keys
from torchq.protocols import Collector, Learner, Session, Source

if TYPE_CHECKING:
    from gymnasium import Env
    from gymnasium.vector import VectorEnv

    from torchq.sources.gym.batch import EnvironmentBatch

Origin: TypeAlias = Union[str, "Env", "VectorEnv", Callable[..., "Env"]]

PLAYING_STREAM = -(2**32)  # for `fold_in`: far from the streams of training


class Played(NamedTuple):
    """The episodes that greedy policies played. Each field is [runs, episodes]."""

    totals: Floats
    lengths: Ints
    ended: Flags  # false where the episode was cut at `max_steps`


class Environment(Source):
    """A Gymnasium environment with discrete actions, to train on live.

    `source` is an id (with options for `gymnasium.make`), an environment to copy, a function that makes one, or a
    vector environment with one copy per run and any autoreset mode.
    """

    kind = "the environment"

    def __init__(self, source: Origin, **make_options: object) -> None:
        self.source = source
        self.options = make_options
        self._given_copies: int | None = getattr(source, "num_envs", None)
        with contextlib.closing(self._batch(self._given_copies or 1)) as probe:
            self.space = probe.reader.space(probe.wander)

    def returns(
        self,
        agent: Learner,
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

    def play(self, agent: Learner, episodes: int, runs: int | None, max_steps: int, budget: float, seed: int) -> Played:
        """`returns`, with each episode's length and whether it ended."""
        count = self._given_copies or checks.whole("runs", runs or agent.runs, high=agent.runs)
        shape = count, checks.whole("episodes", episodes)
        max_steps = checks.whole("max_steps", max_steps)
        keys = run_keys(checks.seed(seed), 0, count)
        played = Played(np.zeros(shape), np.zeros(shape, np.int64), np.zeros(shape, bool))
        scorer = agent.scorer(count)
        with contextlib.closing(self._batch(count)) as batch:
            for episode in range(shape[1]):
                if budget <= 0:
                    return Played._make(column[:, :episode] for column in played)
                batch.reset(fold_in(keys, PLAYING_STREAM - episode))
                playing = np.ones(count, bool)
                for _ in range(max_steps):
                    step = batch.step(batch.best_allowed(scorer(batch.state)))
                    played.totals[playing, episode] += step.reward[playing]
                    played.lengths[playing, episode] += 1
                    playing = playing & ~(step.terminated | step.truncated)
                    budget -= 1
                    if not playing.any():
                        break
                played.ended[:, episode] = ~playing
        return played

    def collector(self, learner: Learner, session: Session, measuring: bool) -> Collector:
        from torchq.sources.gym.live import LiveCollector

        if learner.space.n_actions != self.space.n_actions:
            raise InputError(
                f"{type(learner).__name__} picks no actions, so it cannot play a live environment; "
                "call its update in a loop of your own"
            )
        return LiveCollector(learner, session, self._batch(learner.runs))

    def _batch(self, count: int) -> "EnvironmentBatch":
        from torchq.sources.gym.batch import EnvironmentBatch

        if self._given_copies is None:
            return EnvironmentBatch.of_copies(self._make, count)
        if count != self._given_copies:
            raise InputError(f"the agent has {count} runs, but the vector environment has {self._given_copies} copies")
        return EnvironmentBatch(self.source, owned=False)

    def _make(self) -> "Env":
        from torchq.mdp.gym import make

        if isinstance(self.source, str):
            return make(self.source, self.options)
        if callable(self.source):
            return self.source(**self.options)
        if not hasattr(self.source, "step"):
            raise InputError(
                f"an Environment is made from an id, an environment or a function; got {type(self.source).__name__}"
            )
        return copy.deepcopy(self.source)
