"""The two sides of `train`: a `Learner` and a `Source` of transitions. A new kind of either is one file.

Each call of `train` opens a `Session` on the learner and a `Collector` on the source. The collector feeds the session
in one of two ways: it hands over a sampler, which the session runs in a loop of its own, or it asks a `Player` for
each action and tells it what came of that.
"""

import abc
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol, Self, runtime_checkable

import torch

from torchq import checks
from torchq.engine.ledger import Ledger
from torchq.engine.samplers import Sampler
from torchq.hints import ArrayLike, Flags, Floats, Ints
from torchq.mdp.model import MDP
from torchq.mdp.space import Space
from torchq.theory.recursion import Recursion

MAX_STEPS = checks.MAX_WHOLE

Scorer = Callable[[Floats | Ints], Floats]  # from one observation for each run to its [runs, A] values, to be maximised


class Observed(NamedTuple):
    """One transition per run, as it comes from outside. Each field is [runs], or one value for all."""

    state: ArrayLike
    action: ArrayLike
    reward: ArrayLike  # in the user's sign
    next_state: ArrayLike
    terminated: ArrayLike = False
    truncated: ArrayLike = False
    next_mask: ArrayLike | None = None  # [runs, A], the actions allowed next
    next_action: ArrayLike | None = None  # for SARSA
    real: ArrayLike = True  # false for a run that has no transition at this step


class Standing(NamedTuple):
    """Where each run stands in a simulator or a live environment. A learner that keeps it resumes its episodes."""

    position: torch.Tensor  # [runs]: the state, in a finite space
    point: torch.Tensor  # [runs, coordinates], in a continuous one
    age: torch.Tensor  # [runs]: the steps of the episode so far; -1 between two
    earned: torch.Tensor  # [runs]: the return so far
    trail: torch.Tensor  # [runs, any]: what brings a new copy of an environment to that place

    @classmethod
    def new(cls, space: Space, runs: int, trail: int = 0) -> Standing:
        """Before the first step, as views that take no memory yet."""
        before = torch.tensor(-1).expand(runs)
        zero = torch.zeros((), dtype=torch.float64)
        no_trail = torch.zeros((), dtype=torch.int32).expand(runs, trail)
        return cls(before, zero.expand(runs, space.n_coordinates), before, zero.expand(runs), no_trail)

    @classmethod
    def own(cls, space: Space, runs: int, trail: int = 0) -> Standing:
        """The same, with memory of its own."""
        return cls._make(part.clone() for part in cls.new(space, runs, trail))


class Recording(NamedTuple):
    """What `train` was asked to record."""

    measuring: bool  # whether work that serves only `Collector.measure` is wanted
    earnings: bool | None  # on a model, whether to follow what is earned; None leaves that to the collector
    ledger: Ledger  # in which a collector keeps that


class Grouping(NamedTuple):
    """The settings of a learner whose runs have different ones."""

    settings: list[dict[str, object]]  # each has its values of what varies
    of_run: Ints  # [runs], an index into those


class Estimates(Protocol):
    """What the errors of some runs are measured from."""

    def values(self) -> tuple[torch.Tensor, torch.Tensor]:
        """The [runs,S,A] estimates, to be maximised, and the [runs] constants that turn them into Q."""

    def recursion(self) -> Recursion | None:
        """The learner on its model, for the theory. It is the same object for as long as it holds."""


class Player(Protocol):
    """A learner as a live environment meets it."""

    def act(self, state: ArrayLike, mask: ArrayLike | None) -> torch.Tensor:
        """[runs], the exploring actions."""

    def update(self, observed: Observed) -> None:
        """Learns from one transition per run, which counts as a step."""


class Session(abc.ABC):
    """The learner's side of one call of `train`."""

    problem: Space  # what the learner samples; an `MDP` if the source has a model
    backend: str
    keys: torch.Tensor  # [runs], each run's random key
    synchronous: bool = False
    cost: float | None = None  # the rough time of an update, where a fused table's is 1; None if it is unknown
    recording_spacing: int = 1  # by default, one in so many of the usual points is recorded
    steps_per_sweep: int = 1  # that give each weight one visit, on average; fewer are seldom measured

    @abc.abstractmethod
    def loop(self, sampler: Sampler, largest_reward: float) -> Callable[[int], None]:
        """A function that learns from the sampler until a step count. Asking for it may compile.

        `largest_reward` bounds the size of the sampler's rewards, for `check_divergence`.
        """

    @abc.abstractmethod
    def player(self, masked: bool) -> Player:
        """The same for transitions that come one at a time, with or without action masks."""

    @abc.abstractmethod
    def values(self) -> tuple[torch.Tensor, torch.Tensor]:
        """The [runs,S,A] estimates, to be maximised, and the [runs] constants that turn them into Q."""

    def fuses_with_a_world(self, calls_python: bool) -> bool:
        """Whether `loop` takes the samplers of `engine.interaction`. Otherwise their sources use the `player`."""
        return False

    def standing(self, trail: int) -> Standing:
        """The learner's own, with that much room for each trail. By default it keeps none, and starts new episodes."""
        return Standing.own(self.problem, len(self.keys), trail)

    def followed_policy(self) -> Floats | None:
        """If the learner evaluates a policy, that one's [S,A] probabilities; empty for the uniform one."""
        return None

    def note(self, largest_reward: float, masks: tuple[Ints, Flags] | None) -> None:  # noqa: B027
        """What a world has shown: the size of its rewards, and some states with their action masks."""

    def visits(self) -> torch.Tensor | None:
        """[runs,S,A], how often each pair was sampled, if the learner keeps count."""
        return None

    def recursion(self) -> Recursion | None:
        """The learner on its model, for the theory. It is the same object for as long as it holds."""
        return None

    def by_target(self) -> Sequence[Estimates]:
        """All the runs in order, in parts whose runs converge to the same values."""
        return [self]

    def fixed_policy(self) -> Floats | None:
        """The [S,A] probabilities of the exploring actions, if a sampler may draw those by itself."""
        return None

    def some_runs_choose(self) -> bool:
        """Whether some runs have left `fixed_policy` by now, and choose their own actions."""
        return False

    def next_block_end(self) -> int | None:
        """A step count that no call of a loop may pass, because the learner has work to do there."""
        return None

    def check_divergence(self) -> dict[int, str]:
        """Raises `DivergenceError` if the values are far past what the rewards allow.

        If that is so for only some settings, it returns a run of each, with the reason.
        """
        return {}


class Stored(NamedTuple):
    """What a checkpoint keeps of a learner, besides its class and its space."""

    settings: dict[str, Any]  # the constructor's arguments, with nothing left to choose
    asked: dict[str, Any]  # those of them that the user left to torchq, as they were given: gain="auto", for one
    dtype: torch.dtype  # of the read-outs
    state: dict[str, torch.Tensor]


@runtime_checkable
class Learner(Protocol):
    """`runs` independent learners that advance together: what `train` and `save` need.

    Subclass it, so that `load` can find the class.
    """

    space: Space
    gamma: float
    runs: int
    position: torch.Tensor  # [runs], where each trajectory stands in a model; -1 before the first step
    replay: torch.Tensor  # the fingerprint of the log that was replayed last, and its next row

    @property
    @abc.abstractmethod
    def steps(self) -> int:
        """How many steps each run has taken."""

    @property
    def grouping(self) -> Grouping | None:
        """The runs' settings, if they differ."""
        return None

    @abc.abstractmethod
    def session(self, source: Source, sampling: str | None, seed: int | None, backend: str) -> Session:
        """Gets ready to learn from the source, or refuses it. `train` has the meaning of the other arguments."""

    @abc.abstractmethod
    def scorer(self, runs: int) -> Scorer:
        """The first runs' values as they are now, for playing their greedy policies."""

    @abc.abstractmethod
    def stored(self) -> Stored:
        """What `save` writes."""

    @classmethod
    @abc.abstractmethod
    def restored(cls, space: Space, stored: Stored) -> Self:
        """The learner that gave `stored`."""


@runtime_checkable
class ReadsItsOwnWay(Protocol):
    """A learner that needs some sources in another form, as a network needs all the rows of a log at once."""

    def as_read(self, source: Source) -> Source:
        """What `train` uses in place of the source."""


class Collector(abc.ABC):
    """The source's side of one call of `train`."""

    updates_per_step: int = 1  # of each run
    records_early: bool = False  # whether the default points should be dense from the start
    interpreted: bool = False  # whether each step runs a user's code, which may take any time

    @abc.abstractmethod
    def ready(self) -> Callable[[int], None]:
        """A function that feeds the learner until a step count. Asking for it compiles, which is not timed."""

    def measure(self) -> dict[str, Floats]:
        """[runs] values of whatever can be measured now, by name."""
        return {}

    def notes(self) -> list[str]:
        """What was not measured, and why."""
        return []

    def close(self) -> None:  # noqa: B027
        """Lets go of anything that was opened."""


@runtime_checkable
class Source(Protocol):
    """Where transitions come from: a model, a log, a simulator or a live environment."""

    kind: str  # for messages, such as "the log"
    space: Space
    model: MDP | None = None  # the true model, which serves only to sample and to measure

    @abc.abstractmethod
    def collector(self, learner: Learner, session: Session, recording: Recording) -> Collector:
        """Starts to feed the learner."""

    def can_sweep(self) -> bool:
        """Whether any pair can be sampled at will, as `sampling="sync"` needs."""
        return self.model is not None

    def steps_per_pass(self) -> int | None:
        """How many transitions a source of recorded ones has; None for one that answers the learner's actions."""
        return None

    def checked_steps(self, learner: Learner, steps: float | None) -> int:
        """How many steps `train` takes when it is asked for these."""
        return checks.whole("steps", steps, 0, MAX_STEPS - learner.steps)
