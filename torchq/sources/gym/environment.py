"""`tq.Environment`. Gymnasium is imported only when one is made."""

import contextlib
import copy
import weakref
from collections.abc import Callable
from typing import TYPE_CHECKING

import torch

from torchq import checks
from torchq.engine.playing import Played
from torchq.errors import InputError
from torchq.kernel.bits import fold_in
from torchq.protocols import Collector, Learner, Recording, Session, Standing
from torchq.sources import playing, policies
from torchq.sources.collectors import BatchCollector, Meters
from torchq.sources.copies import Copies
from torchq.sources.interactive import Interactive
from torchq.sources.policies import AnyPolicy

if TYPE_CHECKING:
    from gymnasium import Env
    from gymnasium.vector import VectorEnv

    from torchq.sources.gym.copies import LiveCopies

type Origin = str | Env | VectorEnv | Callable[..., Env]

MAX_COPIES = 10_000


class Paused:
    """A learner's environments between two calls of `train`. They are closed when the learner is dropped."""

    def __init__(self, source: Environment, copies: LiveCopies, standing: Standing) -> None:
        self.source = source
        self.envs = copies.envs
        self.allowed = copies.world.seen.allowed
        self.standing = Standing._make(part.clone() for part in standing)
        self.closer = weakref.finalize(self, _close, self.envs)

    def is_at(self, source: Environment, standing: Standing) -> bool:
        """Whether they are that source's, and the learner has not moved since."""
        return source is self.source and all(map(torch.equal, self.standing, standing, strict=True))


_PAUSED: weakref.WeakKeyDictionary[Learner, Paused] = weakref.WeakKeyDictionary()


class Environment(Interactive):
    """A Gymnasium environment with discrete actions, to train on live.

    `source` is an id (with options for `gymnasium.make`), an environment to copy, a function that makes one, or a
    vector environment with one copy per run and any autoreset mode.
    """

    kind = "the environment"
    masked = True

    def __init__(self, source: Origin, **make_options: object) -> None:
        from gymnasium.vector import AutoresetMode, SyncVectorEnv

        from torchq.sources.gym.batch import VectorBatch
        from torchq.sources.gym.copies import TRAIL_LENGTH

        self.source = source
        self.options = make_options
        self.trail_length = TRAIL_LENGTH
        self._vector = VectorBatch(source) if hasattr(source, "num_envs") else None
        self._is_one_object = False
        if self._vector:
            self._reader = self._vector.reader
            self.space = self._reader.space(self._vector.wander)
            return
        with contextlib.closing(SyncVectorEnv([self._make], autoreset_mode=AutoresetMode.DISABLED)) as envs:
            probe = VectorBatch(envs)
            self._reader = probe.reader
            self.space = self._reader.space(probe.wander)
            first = envs.envs[0]
            self.time_limit = getattr(first.spec, "max_episode_steps", None)
        if callable(source):
            with contextlib.closing(self._make()) as second:
                self._is_one_object = second.unwrapped is first.unwrapped

    # As an `Interactive` source.

    def calls_python(self) -> bool:
        return True

    def why_no_greedy_play(self) -> str | None:
        return "the function returns the same environment each time" if self._is_one_object else None

    def copies(self, standing: Standing) -> LiveCopies:
        return self._copies(self._envs(len(standing.age)), standing, _close)

    def training_copies(self, learner: Learner, standing: Standing) -> Copies:
        """Those that the learner left, or else new ones that are led to where it stands."""
        paused = _PAUSED.pop(learner, None)
        if paused and not (paused.is_at(self, standing) and paused.closer.detach()):
            paused.closer()
            paused = None

        def pause(_: list[Env]) -> None:
            _PAUSED[learner] = Paused(self, copies, standing)

        envs = paused.envs if paused else self._envs(learner.runs)
        copies = self._copies(envs, standing, _close if self._is_one_object else pause)
        if paused:
            copies.world.seen.allowed.copy_(paused.allowed)
            copies.has_masks = not paused.allowed.all()
        else:
            copies.retrace()
        return copies

    def play_with(self, agent: AnyPolicy, keys: torch.Tensor, episodes: int, max_steps: int, budget: float) -> Played:
        if not (self._vector and isinstance(agent, Learner)):
            return super().play_with(agent, keys, episodes, max_steps, budget)
        self._vector.require_copies(agent.runs)
        scorer = policies.scorer_of(agent, self.space, agent.runs, self.kind)
        all_keys = keys[torch.arange(agent.runs) % len(keys)]
        played = playing.in_a_batch(self._vector, scorer, all_keys, episodes, max_steps, budget)
        return Played._make(column[: len(keys)] for column in played)

    def collector(self, learner: Learner, session: Session, recording: Recording) -> Collector:
        """A vector environment is the user's own, and may have been used since, so it starts new episodes."""
        if not self._vector:
            return super().collector(learner, session, recording)
        if session.followed_policy() is not None:
            raise InputError(f"{type(learner).__name__} picks no actions, so it cannot play a vector environment")
        self._vector.require_copies(learner.runs)
        self._vector.reset(fold_in(session.keys.cpu(), learner.steps))
        meters = Meters(learner, session, Standing.own(self.space, learner.runs), recording)
        return BatchCollector(session, meters, self._vector, lambda: None, lambda: None)

    def _copies(self, envs: list[Env], standing: Standing, release: Callable[[list[Env]], None]) -> LiveCopies:
        from torchq.sources.gym.copies import LiveCopies

        return LiveCopies(envs, self._reader, self.space, standing, release)

    def _envs(self, count: int) -> list[Env]:
        """The first was checked when this source was made, so these are spared Gymnasium's checker."""
        if self._vector:
            raise InputError("only an agent can play a vector environment; give an id, an environment or a function")
        if self._is_one_object and count > 1:
            raise InputError(
                "each run needs an environment of its own, but the function returns the same one each time"
            )
        unchecked = {"disable_env_checker": True} if isinstance(self.source, str) else {}
        count = checks.whole("runs, on a live environment,", count, high=MAX_COPIES)
        return [self._make(**unchecked) for _ in range(count)]

    def _make(self, **defaults: object) -> Env:
        from torchq.mdp.gym import make

        if isinstance(self.source, str):
            return make(self.source, defaults | self.options)
        if callable(self.source):
            return self.source(**self.options)
        if not hasattr(self.source, "step"):
            raise InputError(
                f"an Environment is made from an id, an environment or a function; got {type(self.source).__name__}"
            )
        return copy.deepcopy(self.source)


def _close(envs: list[Env]) -> None:
    for env in envs:
        env.close()
