"""Deep Q-learning, plain and relative."""

from typing import Any, ClassVar, Self

import numpy as np
import torch

from torchq import checks
from torchq.errors import InputError
from torchq.hints import ArrayLike
from torchq.mdp.space import Space
from torchq.neural import arguments, options, readout, rows
from torchq.neural.acting import Actor
from torchq.neural.ensemble import Ensemble
from torchq.neural.experience import Experience
from torchq.neural.logs import WholeLog
from torchq.neural.minibatches import UNIT
from torchq.neural.networks import Architecture
from torchq.neural.session import NetworkSession
from torchq.neural.updating import Updater
from torchq.protocols import Learner, Observed, Scorer, Session, Source, Stored
from torchq.runtime import planning
from torchq.runtime.readout import greedy_policy
from torchq.runtime.remaking import CALLABLE
from torchq.runtime.state import Conversion
from torchq.sources.log import Log


class DeepQ(torch.nn.Module, Learner):
    """Q-learning with a network for each run, a replay memory and a slow target copy (Mnih et al., 2015).

    Each update is a step of Adam that moves Q(s, a), for each transition (s, a, r, s') of a minibatch, toward

        y = r + gamma * max_a' Q_target(s', a').

    `space` is an `MDP`, a `Log`, a `Simulator`, an `Environment`, or else a `Space`. `help(tq.NetworkOptions)` explains
    the options. On a continuous space the read-outs take a batch of observations, which stands in for S, and their
    [batch,A] mask if there is one.

    >>> import torchq as tq
    >>> log = tq.Log([0, 0], ["low", "high"], [1, 2], [0, 0])
    >>> agent = tq.DeepQ(log, gamma=0.5, runs=2)
    >>> _ = tq.train(agent, log, steps=2000)
    >>> agent.policy().tolist()
    [[1], [1]]
    """

    name: ClassVar[str] = "dqn"  # on the command line
    default_delta: ClassVar[float] = 0.0
    _actor: Actor | None
    _minibatch: tuple[rows.Rows, Updater] | None

    def __init__(self, space: Space | Source, gamma: float, **given: Any) -> None:
        super().__init__()
        origin = planning.space_of(WholeLog(space) if isinstance(space, Log) else space)
        delta = self.default_delta if given.get("delta") is None else given["delta"]
        self.space = planning.bare(origin)
        asked = options.checked(type(self).__name__, self.space, given | {"gamma": gamma, "delta": delta})
        self.gamma = asked.gamma
        self.runs = asked.runs
        self.exploration = asked.exploration
        self.experience = Experience(self.space, asked)
        architecture = Architecture(asked.factory(), self.experience.n_inputs, self.space.n_actions)
        self.ensemble = Ensemble(architecture, asked, self.experience.keys())
        self.position = self.experience.position
        self.replay = torch.zeros(2, dtype=torch.long)  # a log is not read in order
        self._forget_loops()
        self.options = asked

    def update(
        self,
        state: ArrayLike,
        action: ArrayLike,
        reward: ArrayLike,
        next_state: ArrayLike,
        terminated: ArrayLike = False,
        *,
        truncated: ArrayLike = False,
        mask: ArrayLike | None = None,
        next_mask: ArrayLike | None = None,
    ) -> torch.Tensor:
        """One step of the optimiser on a minibatch. Returns each run's mean squared temporal difference.

        Each argument starts with [runs, batch], or with [batch] for all runs. `reward` is a cost if the space
        minimises, and the two masks, which go together, end in [A]. The minibatch does not enter the replay memory.
        """
        shape = checks.array("action", action).shape
        if len(shape) not in (1, 2) or shape[:-1] not in ((), (self.runs,)) or not shape[-1]:
            raise InputError(f"action must have shape [batch] or [{self.runs}, batch]; got {list(shape)}")
        if (mask is None) != (next_mask is None):
            raise InputError("a network needs both mask and next_mask, or neither")
        observed = Observed(state, action, reward, next_state, terminated, truncated, next_mask)
        given = arguments.transitions(observed, self.space, (self.runs, shape[-1]), mask)
        if self.space.finite and mask is not None:
            goes_on = ~given.terminated
            self.experience.note_masks(given.next_observation[goes_on, 0].astype(int), given.next_allowed[goes_on])
            self.experience.note_masks(given.observation[..., 0].astype(int), given.allowed)
        table = given.rows().swapaxes(0, 1)
        if self._minibatch is None or self._minibatch[0].table.shape != table.shape:
            room = rows.Rows(torch.zeros(table.shape, dtype=torch.float64), torch.full((self.runs,), len(table)))
            self._minibatch = room, Updater(self.ensemble, self.experience, room, len(table))
        room, updater = self._minibatch
        room.table.numpy()[:] = table
        updater(0)
        return updater.errors.square().mean((1, 2)).cpu() * self.experience.statistics[:, UNIT, -1].square()

    def act(self, state: ArrayLike, mask: ArrayLike | None = None) -> torch.Tensor:
        """[runs], the exploring actions, given a state for each run or one for all. A call counts as a step."""
        self._actor = self._actor or Actor(self.ensemble, self.experience)
        actions = self._actor.act(state, mask)
        self.experience.steps += 1
        return actions

    def estimate(self, observations: ArrayLike | None = None, mask: ArrayLike | None = None) -> torch.Tensor:
        """[runs,S,A], what the networks estimate: H for the relative rule, else Q."""
        if not self.options.delta:
            return self.q_values(observations, mask)
        return self.space.signed(self._scores(observations, mask))

    def q_values(self, observations: ArrayLike | None = None, mask: ArrayLike | None = None) -> torch.Tensor:
        """[runs,S,A], the estimate of Q. For a continuing problem at gamma = 1, which has none, it is H."""
        offsets = readout.q_offsets(self.ensemble, self.experience)
        return self.space.signed(self._scores(observations, mask) + offsets[:, None, None])

    def policy(self, observations: ArrayLike | None = None, mask: ArrayLike | None = None) -> torch.Tensor:
        """[runs,S], greedy, with ties to the lowest action; -1 in a state that has no action."""
        return greedy_policy(self._scores(observations, mask))

    def average_reward(self) -> torch.Tensor:
        """[runs], the estimate of the long-run average reward (or cost) as gamma nears 1."""
        if not self.options.delta:
            raise InputError("only a relative rule estimates the average reward; use RelativeDeepQ")
        return self.space.signed(readout.left_out(self.ensemble, self.experience))

    def module(self, run: int = 0) -> torch.nn.Module:
        """A copy of one run's network on the CPU, from [batch, inputs] to Q."""
        return readout.Standalone(self.ensemble, self.experience, checks.whole("run", run, 0, self.runs - 1))

    def remade(self, **changes: Any) -> Self:
        """A new, untrained agent from the same arguments, but for the changes."""
        return type(self)(changes.pop("space", self.space), **vars(self.options) | changes)

    @property
    def updates(self) -> int:
        """How many steps the optimiser has taken."""
        return int(self.experience.updates)

    def _scores(self, observations: ArrayLike | None, mask: ArrayLike | None) -> torch.Tensor:
        if self.space.finite != (observations is None):
            needs = "takes no observations" if self.space.finite else "needs a batch of observations"
            raise InputError(f"on a {'finite' if self.space.finite else 'continuous'} space a read-out {needs}")
        if observations is None:
            allowed = self.space.admissible & checks.flags("mask", mask, self.space.shape) if mask is not None else None
            return readout.table(self.ensemble, self.experience, None if allowed is None else torch.tensor(allowed))
        points = arguments.observations("observations", observations, self.space)
        allowed = arguments.allowed("observation", self.space, points, mask, np.zeros(len(points), bool))
        return readout.values_at(self.ensemble, self.experience, points, torch.tensor(allowed))

    # As a `Learner`.

    @property
    def steps(self) -> int:
        return int(self.experience.steps)

    def as_read(self, source: Source) -> Source:
        """See `ReadsItsOwnWay`."""
        return WholeLog(source, self.space) if isinstance(source, Log) else source

    def session(self, source: Source, sampling: str | None, seed: int | None, backend: str) -> Session:
        if sampling and checks.choice("sampling", sampling, ("trajectory", "sync")) == "sync":
            raise InputError("a network learns from a trajectory, so it does not go with sampling=sync")
        taped = checks.choice("backend", backend, ("auto", "fused", "torch")) != "torch"
        problem = self.options.sampled(source.space)
        self._fit_to(problem, source.kind)
        never_ends = source.never_ends() if isinstance(source, WholeLog) else not getattr(problem, "episodic", True)
        if self.gamma == 1 and not self.options.delta and never_ends:
            raise InputError(f"{source.kind} never ends, so at gamma = 1 it has no Q; use RelativeDeepQ (algo=reldqn)")
        if seed is not None:
            self.experience.stream[0] = checks.seed(seed)
            self._forget_loops()
        return NetworkSession(self.ensemble, self.experience, problem, taped)

    def scorer(self, runs: int) -> Scorer:
        return readout.scorer(self.ensemble, self.experience, runs)

    def stored(self) -> Stored:
        settings = vars(self.options) | {"network": self.options.network and CALLABLE}
        return Stored(settings, {}, self.ensemble.weights.dtype, self.state_dict())

    @classmethod
    def restored(cls, space: Space, stored: Stored) -> Self:
        agent = cls(space, **stored.settings).to(stored.dtype)
        expected = {name: tensor.shape for name, tensor in agent.ensemble.state_dict(prefix="ensemble.").items()}
        if expected != {name: tensor.shape for name, tensor in stored.state.items() if name.startswith("ensemble.")}:
            raise InputError("its weights do not fit this network; pass the one that it was trained with")
        agent.load_state_dict(stored.state)
        return agent

    def _fit_to(self, problem: Space, kind: str) -> None:
        """Refuses a problem that is not this agent's. A new agent from a bare `Space` takes on its mask and sign."""
        if self.steps or self.updates or not self.space.lacks_mask_or_sign(problem):
            return self.space.require_same(problem, kind)
        described = self.space.description()
        described.update(mask=problem.admissible, minimize=problem.minimize)
        fitted = Space(**described)
        fitted.require_same(problem, kind)
        vars(self).update(vars(self.remade(space=fitted).to(self.ensemble.weights)))

    # As an nn.Module.

    def __repr__(self) -> str:
        sizes = f"runs={self.runs}, {self.ensemble.architecture.size:,} weights each, {self.steps:,} steps"
        return f"{type(self).__name__}({self.space}, gamma={self.gamma:.15g}, {sizes})"

    def __setattr__(self, name: str, value: Any) -> None:
        if "options" in vars(self) and (name == "options" or name in vars(self.options)):
            raise InputError(f"{name} is fixed once the agent is made; use agent.remade({name}=...)")
        super().__setattr__(name, value)

    def __getstate__(self) -> dict[str, object]:
        return super().__getstate__() | {"_actor": None, "_minibatch": None}

    def _forget_loops(self) -> None:
        """Those of `act` and `update`, which hold on to the tensors and the random keys."""
        self._actor = None
        self._minibatch = None

    def _apply(self, convert: Conversion, recurse: bool = True) -> Self:
        if convert(self.ensemble.level).dtype not in (torch.float32, torch.float64):
            raise InputError("a network trains in float32 or float64")
        self._forget_loops()
        return super()._apply(convert, recurse)

    def _load_from_state_dict(self, *arguments: Any) -> None:
        self._forget_loops()
        super()._load_from_state_dict(*arguments)


class RelativeDeepQ(DeepQ):
    """`DeepQ` with the relative term of Devraj and Meyn, for problems that never end and a discount near 1.

        y = r + gamma * max_a' H_target(s', a') - delta * (the minibatch's mean of H(s, a))

    H is Q less a constant, so it has the same greedy policy, and its size does not grow with 1 / (1 - gamma). Once a
    run has met a termination, the end is its reference, and it learns as `DeepQ` does.

    >>> import torchq as tq
    >>> tq.RelativeDeepQ(tq.problems.access_control(), gamma=0.9999, runs=8).policy().shape
    torch.Size([8, 44])
    """

    name = "reldqn"
    default_delta = 0.1


NETWORKS = {kind.name: kind for kind in (DeepQ, RelativeDeepQ)}
