"""The nn.Module around a rule: its options, its state, and what it has learned."""

import dataclasses
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from torchq import checks, memory
from torchq.algorithms import assembly, tuning
from torchq.algorithms.averaging import BURN_IN_VISITS, Averaging, LastIterate, MeanIterate
from torchq.algorithms.baselines import gradients
from torchq.algorithms.exploration import Exploration, Uniform
from torchq.algorithms.feed import Feed
from torchq.algorithms.rule import Rule
from torchq.algorithms.steps import Schedule
from torchq.engine.sampling import SAMPLINGS
from torchq.errors import InputError, NoSolutionError
from torchq.kernel.bits import run_keys
from torchq.kernel.parts import rebind, tensors
from torchq.mdp.chains import MAX_DENSE_STATES
from torchq.mdp.model import MDP
from torchq.mdp.solve import optimum
from torchq.mdp.space import Space
from torchq.values.layout import FeatureLayout, TableLayout


class Exact(NamedTuple):
    """What a table converges to: the Q-function `q + level / (1 - gamma)`, to be maximised, of an [S,A] policy."""

    policy: NDArray[np.floating]
    q: NDArray[np.floating]
    level: float


class Agent(torch.nn.Module):
    """`runs` independent learners that advance together. All their state is in buffers.

    Args:
        space: an `MDP`, a `Log`, an `Environment`, or a `Space` where there is none of those.
        gamma: the discount, from 0 to 1.
        gain: g in the step g/(n + g): a number, "paper", or "auto".
        step: a schedule from `tq.steps` (or a number, for a constant step), in place of `gain`.
        clock: whether n counts the "pair"'s visits, or is "global".
        delta, mu: a relative rule subtracts delta * <mu, H>. mu is "uniform" (the default for tables),
            "empirical" (the default with features), a (state, action) pair or an [S,A] distribution.
        exploration: one of `tq.exploration`.
        init: a number, "random" (from -1 to 1), a (low, high) range, or an [S,A] table.
        features: [S,A,k], one of `tq.bases`, or a callable from a batch of observations to [batch,A,k] or [batch,k].
        matrix_gain: "none", "covariance", a [k,k] matrix, or "auto", which follows the clock.
        averaging: True or `tq.Averaging(burn_in)`, to report the mean of the iterates.
        seed, first_run: run i uses the random stream (seed, first_run + i).
    """

    rule_type: ClassVar[type[Rule]]
    own_options: ClassVar[tuple[str, ...]] = ()  # a subclass's further arguments, kept as attributes
    unsupported: ClassVar[tuple[str, ...]] = ()  # of: features, delta, matrix_gain, clock, sync
    default_delta: ClassVar[float] = 0.0
    default_exploration: ClassVar[Exploration] = Uniform()
    tables: ClassVar[int] = 1
    on_policy: ClassVar[bool] = False
    plans_actions: ClassVar[bool] = False
    linearised: ClassVar[bool] = False  # whether `tq.theory` knows the rule near its limit
    lam = 0.0  # of the eligibility trace

    _parts: Any
    steps_taken: torch.Tensor
    stream: torch.Tensor
    synchronous: torch.Tensor
    position: torch.Tensor
    allowed: torch.Tensor  # [S,A], the last action mask that an environment gave in each state

    def __init__(
        self,
        space: Any,
        gamma: float,
        *,
        runs: int = 1,
        gain: Any = "auto",
        step: Any = None,
        clock: str | None = None,
        delta: float | None = None,
        mu: Any = None,
        exploration: Exploration | None = None,
        init: Any = 0.0,
        features: Any = None,
        matrix_gain: Any = "auto",
        averaging: Averaging | bool | None = None,
        seed: int = 0,
        first_run: int = 0,
    ) -> None:
        super().__init__()
        self.gamma, self.runs = checks.discount(gamma), checks.whole("runs", runs, high=2**31)
        self.delta = self.default_delta if delta is None else checks.number("delta", delta, 0)
        self.exploration = self.default_exploration if exploration is None else exploration
        self.averaging = Averaging() if averaging is True else averaging or None
        for name, value, kind in (
            ("exploration", self.exploration, Exploration),
            ("averaging", self.averaging or Averaging(), Averaging),
        ):
            if not isinstance(value, kind):
                raise InputError(
                    f"{name} must be "
                    f"{'one of tq.exploration' if kind is Exploration else 'True or tq.Averaging(...)'}; "
                    f"got {value!r}"
                )
        if mu is not None and not self.delta:
            raise InputError(
                "mu has no effect unless the rule is relative; give delta too, or use a relative algorithm"
            )
        self.options = {
            "gain": gain,
            "step": step,
            "clock": clock,
            "mu": mu,
            "init": init,
            "features": features,
            "matrix_gain": matrix_gain,
        }
        asked = {"features": features is not None, "delta": self.delta > 0, "clock": clock == "global"}
        asked["matrix_gain"] = not isinstance(matrix_gain, str | None) or matrix_gain == "covariance"
        for name in self.unsupported:
            if asked.get(name):
                raise InputError(f"{type(self).__name__} does not take the option {name}")
        self.register_buffer("stream", torch.tensor([checks.seed(seed), checks.whole("first_run", first_run, 0)]))
        space = getattr(space, "space", space)
        if not isinstance(space, Space):
            raise InputError(
                f"the first argument must be an MDP or tq.Space(n_states, n_actions); got {type(space).__name__}"
            )
        self._build(space)

    # What a subclass may redefine.

    def own_fields(self, weights: torch.Tensor) -> dict[str, Any]:
        """The fields that `rule_type` adds to `Rule`, given the initial weights."""
        return {}

    def choose_step(self, gain: str, mdp: MDP | None) -> tuning.Tuning:
        return tuning.auto_gain(self, mdp) if gain == "auto" else tuning.paper_gain(self, mdp)

    def choose_preconditioner(self) -> str:
        return assembly.preconditioner(self.layout, self.options["clock"], self.options["matrix_gain"])

    def make_gain(self) -> Any:
        return assembly.gain(self, self.options["matrix_gain"])

    def adapt(self, rule: Any) -> Rule:
        """The rule with the settings that depend on the sampling or on the phase."""
        rule = dataclasses.replace(rule, gain=dataclasses.replace(rule.gain, schedule=self._placed(self.schedule)))
        return (
            dataclasses.replace(rule, average=dataclasses.replace(rule.average, burn_in=self.burn_in))
            if self.averaging
            else rule
        )

    def next_pause(self) -> int | None:
        """The step count at which `pause` must run, for a rule that works in blocks or epochs."""
        return None

    def pause(self) -> None:
        """The work between two blocks or epochs."""

    def problem(self, mdp: MDP) -> MDP:
        """The model that the rule samples and solves, given the user's."""
        return mdp

    def view(self, space: Space) -> Space:
        """The same for a space with no model."""
        return space

    def exact(self, mdp: MDP) -> Exact:
        best = optimum(mdp, self.gamma)
        return mdp.remembered(
            "exact", self.gamma, lambda: Exact(mdp.policy_table(best.policy), best.q, best.values.level)
        )

    def reported(self, per_lane: torch.Tensor) -> torch.Tensor:
        """[runs, ...] from [lanes, ...]."""
        return per_lane

    # Learning and acting, one batched torch step at a time.

    def update(
        self,
        state: Any,
        action: Any,
        reward: Any,
        next_state: Any,
        terminated: Any = False,
        *,
        truncated: Any = False,
        next_mask: Any = None,
        next_action: Any = None,
    ) -> None:
        """Learns from one transition per run. Each argument is [runs], or one value for all.

        `reward` is a cost if the space minimises. `next_mask` is [runs, A], the actions allowed next, and
        `next_action` is for SARSA.
        """
        Feed(self, masked=next_mask is not None).update(
            state, action, reward, next_state, terminated, truncated, next_mask, next_action
        )

    def act(self, state: Any, mask: Any = None) -> torch.Tensor:
        """[runs], the exploring actions for the next step. Its random bits change only when `update` is called."""
        return Feed(self, masked=mask is not None).act(state, mask)

    # What has been learned. Continuous spaces pass a batch of observations, which takes the place of S.

    def estimate(self, observations: Any = None) -> torch.Tensor:
        """[runs,S,A], what the rule estimates: H for a relative rule, else Q."""
        return self.space.sign * self.scores(observations) + 0.0

    def q_values(self, observations: Any = None) -> torch.Tensor:
        """[runs,S,A], the estimate of Q. For a continuing model at gamma = 1, which has none, it is H - <mu, H>."""
        return self.space.sign * (self.scores(observations) + self.q_offset()[:, None, None]) + 0.0

    def policy(self, observations: Any = None) -> torch.Tensor:
        """[runs,S], greedy, with ties to the lowest action; -1 in a state that has no action."""
        top, action = self.scores(observations).max(-1)
        return action.masked_fill(top == -torch.inf, -1)

    def average_reward(self) -> torch.Tensor:
        """[runs], delta * <mu, H>: the estimate of the long-run average reward (or cost) as gamma nears 1."""
        if not self.delta:
            raise InputError("only a relative rule estimates the average reward; use RelativeQ")
        return self.space.sign * self._level()

    def weights(self) -> torch.Tensor:
        """[runs,k], theta; for a table, the admissible pairs in row-major order."""
        return self.space.sign * self.reported_weights()[:, self.layout.columns]

    def reported_weights(self) -> torch.Tensor:
        """[runs, width], in the layout's order and signed to be maximised."""
        rule = self.parts()
        deviation = self._deviation(rule)
        return self.reported(rule.values.weights if deviation is None else rule.values.weights + deviation)

    def scores(self, observations: Any = None) -> torch.Tensor:
        """The estimate, signed to be maximised. It may share memory with the agent."""
        return Feed.values_at(self, self.reported_weights(), observations)

    def q_offset(self) -> torch.Tensor:
        """[runs], Q - H: by (66), or from the end state once an episode has ended."""
        end = self.reported_weights()[:, self.layout.end]
        if not self.delta:
            return torch.zeros_like(end)
        by_level, share = self._level() / (1 - self.gamma if self.gamma < 1 else -self.delta), self.tuning.end_share
        return torch.where(end != 0, (1 - share) * by_level - share * end, by_level)

    def exploring_policy(self, q: NDArray[np.floating]) -> NDArray[np.floating]:
        """[S,A], the exploration's probabilities at the given values."""
        fixed = self.exploration.fixed_policy(self.space)
        return self.exploration.probabilities(torch.from_numpy(q)).numpy() if fixed is None else fixed

    # State.

    @property
    def steps(self) -> int:
        return int(self.steps_taken)

    @property
    def seed(self) -> int:
        return int(self.stream[0])

    @property
    def sampling(self) -> str:
        return SAMPLINGS[int(self.synchronous)]

    @property
    def schedule(self) -> Schedule:
        return getattr(self.tuning, self.sampling)

    @property
    def steps_per_sweep(self) -> int:
        """How many steps give each weight one visit, on average."""
        return 1 if self.sampling == "sync" else self.layout.size

    @property
    def burn_in(self) -> int:
        return (
            BURN_IN_VISITS * self.steps_per_sweep
            if not self.averaging or self.averaging.burn_in is None
            else self.averaging.burn_in
        )

    @property
    def lanes(self) -> int:
        return self.runs * self.tables

    @property
    def device(self) -> torch.device:
        return self.stream.device

    def keys(self) -> torch.Tensor:
        return run_keys(self.seed, int(self.stream[1]), self.runs).to(self.device)

    def rule(self) -> Any:
        """The rule, working in place on this module's buffers."""
        return self.adapt(self.parts())

    def parts(self) -> Any:
        """The rule before `adapt`, which is enough for reading its state."""
        if any(
            old is not new for old, new in zip(self._bound_to, self._buffers.values(), strict=True)
        ):  # moved by `.to()`
            self._bind(self._parts)
        return self._parts

    def advanced_to(self, steps: int) -> None:
        """Notes the steps that a loop has run. It must not have gone past `next_pause`."""
        due = steps == self.next_pause()
        self.steps_taken.fill_(steps)
        if due:
            self.pause()

    def adopt(self, space: Space, what: str = "the model") -> None:
        """Checks that the agent can learn on a space.

        If it is new and was made from a bare `Space`, it takes on the mask and sign.
        """
        bare = self.space.admissible.all() and not self.space.minimize and self.space.shape == space.shape
        if bare and not self.steps and (space.minimize or not space.admissible.all()):
            device, dtype = self.device, self.parts().values.weights.dtype
            self.cpu()._build(Space(**space.description()))
            self.to(device, dtype)
        self.space.require_same(space, what)
        self._require_answer(space)

    def checked_sampling(self, sampling: str) -> str:
        if checks.choice("sampling", sampling, SAMPLINGS) in self.unsupported:
            raise InputError(f"{type(self).__name__} needs a trajectory, so it does not take sampling={sampling}")
        return sampling

    def use(self, sampling: str, seed: int) -> None:
        """Sets the sampling and the seed of the steps to come."""
        counts_steps = self.averaging or self.next_pause() or self.preconditioner not in ("pair", "newton")
        if self.checked_sampling(sampling) != self.sampling and self.steps and counts_steps:
            raise InputError(f"this agent counts {self.sampling} steps, so it cannot go on with sampling={sampling}")
        self.stream[0] = checks.seed(seed)
        self.synchronous.fill_(sampling == "sync")

    def initial_mean(self) -> NDArray[np.floating]:
        """The mean initial value, in the user's sign: one number, or an [S,A] table."""
        given = assembly.initial_values(self.space, self.options["init"]).numpy()
        return given.mean() if given.ndim == 1 else given

    def settings(self) -> dict[str, Any]:
        """The arguments that make this agent again, with the step size that was chosen."""
        names = "gamma", "runs", "delta", "exploration", "averaging", *self.own_options
        return self.options | {name: getattr(self, name) for name in names} | {"gain": "auto", "step": self.tuning}

    def per_lane(self, tensor: torch.Tensor) -> torch.Tensor:
        """For `own_fields`: a copy of the tensor in each lane."""
        return tensor.expand(self.lanes, *tensor.shape)

    def zeros(self, *shape: int, dtype: torch.dtype = torch.float64) -> torch.Tensor:
        """For `own_fields`: [lanes, *shape] zeros."""
        return torch.zeros((), dtype=dtype).expand(self.lanes, *shape)

    def remade(self, **changes: Any) -> "Agent":
        """A new, untrained agent with the same settings, but for the changes."""
        same = self.settings() | dict(zip(("seed", "first_run"), self.stream.tolist(), strict=True))
        return type(self)(self.space, **same | changes)

    def __setattr__(self, name: str, value: Any) -> None:
        if "_parts" in vars(self) and name in ("gamma", "runs", "delta", "averaging"):
            raise InputError(f"{name} is fixed once an agent is made; make another with agent.remade({name}=...)")
        if "_parts" in vars(self) and name == "exploration":  # such as a smaller epsilon
            if type(value) is not type(self.exploration) or list(tensors(self._parts.exploration)):
                raise InputError("an agent's exploration can change only in its epsilon or temperature")
            self._parts = dataclasses.replace(self._parts, exploration=value)
        super().__setattr__(name, value)

    def extra_repr(self) -> str:
        return (
            f"{self.space}, gamma={self.gamma}, runs={self.runs}, step={self.schedule} ({self.tuning.source}), "
            f"steps={self.steps}"
        )

    def _build(self, space: Space) -> None:
        options, self.space = self.options, Space(**space.description())
        self._require_answer(space)
        features = options["features"]
        self.layout: Any = TableLayout(self.space) if features is None else FeatureLayout(self.space, features)
        self.preconditioner = self.choose_preconditioner()
        mu = ("uniform" if features is None else "empirical") if options["mu"] is None else options["mu"]
        self.mu = assembly.reference_law(self.space, mu) if self.delta else None
        exploration = self.exploration.bound_to(self.space)
        self.tuning = tuning.given_step(options["gain"], options["step"]) or self.choose_step(
            options["gain"], space if isinstance(space, MDP) else None
        )
        if isinstance(space, MDP) and space.n_states <= MAX_DENSE_STATES:
            self.tuning = dataclasses.replace(self.tuning, end_share=tuning.end_share(self, space))
        weights = assembly.initial_weights(self, options["init"])
        average = MeanIterate(self.zeros(self.layout.width), 0) if self.averaging else LastIterate()
        common = (
            self.layout.part(weights),
            assembly.baseline(self, weights),
            self.make_gain(),
            average,
            exploration,
            self.gamma,
        )
        self._register(self.rule_type(*common, **self.own_fields(weights)))

    def _register(self, rule: Rule) -> None:
        size = sum(tensor.numel() * tensor.element_size() for _, tensor, _ in tensors(rule)) + 32 * self.runs
        fitting = int(0.5 * self.runs * memory.available() / size)
        remedy = (
            f"lower runs to {fitting:,} or fewer"
            if fitting
            else "use a rule with a scalar gain, fewer features or a smaller model"
        )
        memory.require(size, f"{type(self).__name__} with runs={self.runs:,} and {self.layout.size:,} weights", remedy)
        for name, tensor, saved in tensors(rule):
            room = torch.from_numpy(memory.aligned_bytes(tensor.nbytes)).view(tensor.dtype)
            self.register_buffer(name, room.view(tensor.shape).copy_(tensor), persistent=saved)
        self.register_buffer("steps_taken", torch.tensor(0))
        self.register_buffer("synchronous", torch.tensor(False))
        self.register_buffer("position", torch.full((self.runs,), -1))
        self.register_buffer("allowed", torch.ones(self.space.shape, dtype=torch.bool))
        self._bind(rule)

    def _bind(self, rule: Rule) -> None:
        self._parts, self._bound_to = rebind(rule, lambda name, _: getattr(self, name)), list(self._buffers.values())

    def _require_answer(self, space: Space) -> None:
        if self.gamma == 1 and not self.delta and isinstance(space, MDP) and not space.episodic:
            raise NoSolutionError(
                f"at gamma = 1 a model that never ends has no finite Q for {type(self).__name__} to learn; "
                "a relative rule (relq) learns its average reward"
            )

    def _placed(self, part: Any) -> Any:
        return rebind(part, lambda _, tensor: tensor.to(self.device))

    def _deviation(self, rule: Any) -> torch.Tensor | None:
        """The mean iterate less the last one, once averaging has begun."""
        return -rule.average.lag / (self.steps - self.burn_in) if self.averaging and self.steps > self.burn_in else None

    def _level(self) -> torch.Tensor:
        rule = self.parts()
        level, deviation = rule.baseline.level(torch.arange(self.lanes, device=self.device)), self._deviation(rule)
        return self.reported(
            level if deviation is None else level + (gradients(rule.baseline, deviation) * deviation).sum(1)
        )
