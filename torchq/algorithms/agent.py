"""An algorithm as users meet it: its options, and the rule that is assembled from them."""

import copy
import dataclasses
import itertools
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from torchq import checks
from torchq.algorithms import assembly, tuning
from torchq.algorithms.averaging import Averaging, LastIterate, MeanIterate
from torchq.algorithms.exploration import Exploration, Uniform
from torchq.algorithms.feed import Feed
from torchq.algorithms.readout import Readout
from torchq.algorithms.rule import Rule
from torchq.engine.sampling import SAMPLINGS
from torchq.errors import InputError, NoSolutionError
from torchq.kernel.parts import tensors
from torchq.mdp import labels
from torchq.mdp.chains import MAX_DENSE_STATES
from torchq.mdp.model import MDP
from torchq.mdp.space import Space
from torchq.solvers.optimum import optimum
from torchq.values.layout import FeatureLayout, TableLayout

DEFINING_THE_RULE = "rule_type", "own_fields", "make_gain", "adapt", "pause"
NOT_TUNED_FOR = {"runs", "seed", "first_run", "init"}


class Exact(NamedTuple):
    """What a table converges to: the Q-function `q + level / (1 - gamma)`, to be maximised, of an [S,A] policy."""

    policy: NDArray[np.floating]
    q: NDArray[np.floating]
    level: float


class Agent(Readout):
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
    on_policy: ClassVar[bool] = False
    plans_actions: ClassVar[bool] = False
    linearised: ClassVar[bool] = False  # whether `tq.theory` knows the rule near its limit
    has_target: ClassVar[bool] = True  # whether `exact` is what the rule converges to
    adjustable: ClassVar[tuple[str, ...]] = ()  # own options that may be assigned later
    lam = 0.0  # of the eligibility trace

    def __init_subclass__(cls, **options: Any) -> None:
        """What is known of one of torchq's rules does not hold once a user's class changes that rule."""
        super().__init_subclass__(**options)
        users = list(itertools.takewhile(lambda kind: not kind.__module__.startswith("torchq."), cls.__mro__))
        ours = cls.__mro__[len(users)]
        if any(getattr(cls, name, None) is not getattr(ours, name, None) for name in DEFINING_THE_RULE):
            cls.has_target = any("exact" in vars(kind) for kind in users)
            cls.linearised = next((vars(kind)["linearised"] for kind in users if "linearised" in vars(kind)), False)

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
        if not isinstance(self.exploration, Exploration):
            raise InputError(f"exploration must be one of tq.exploration; got {exploration!r}")
        if not isinstance(self.averaging, Averaging | None):
            raise InputError(f"averaging must be True or tq.Averaging(...); got {averaging!r}")
        if mu is not None and not self.delta:
            raise InputError(
                "mu has no effect unless the rule is relative; give delta too, or use a relative algorithm"
            )
        space = getattr(space, "space", space)
        if not isinstance(space, Space):
            raise InputError(
                f"the first argument must be an MDP or tq.Space(n_states, n_actions); got {type(space).__name__}"
            )
        self.origin = space
        self.asked = {"gain": gain, "step": step}  # the arguments that `settings` gives as they were resolved
        self.exploration = self.exploration.copy_for(space)
        self.options = {
            "gain": gain,
            "step": step,
            "clock": clock,
            "mu": assembly.owned("mu", space.aligned("mu", mu, 0)),
            "init": assembly.owned("init", space.aligned("init", init)),
            "features": assembly.owned("features", labels.aligned("features", features, space.states)),
            "matrix_gain": assembly.owned("matrix_gain", matrix_gain),
        }
        asked = {"features": features is not None, "delta": self.delta > 0, "clock": clock == "global"}
        asked["matrix_gain"] = not isinstance(matrix_gain, str | None) or matrix_gain == "covariance"
        for name in self.unsupported:
            if asked.get(name):
                raise InputError(f"{type(self).__name__} does not take the option {name}")
        self.register_buffer("stream", torch.tensor([checks.seed(seed), checks.whole("first_run", first_run, 0)]))
        self._build(Agent.problem(self, space) if isinstance(space, MDP) else space)

    # What a subclass may redefine, besides `adapt`, `next_pause`, `pause` and `reported`.

    def own_fields(self, weights: torch.Tensor) -> dict[str, Any]:
        """The fields that `rule_type` adds to `Rule`, given the initial weights."""
        return {}

    def choose_step(self, gain: str, mdp: MDP | None) -> tuning.Tuning:
        return tuning.auto_gain(self, mdp) if gain == "auto" else tuning.paper_gain(self, mdp)

    def choose_preconditioner(self) -> str:
        return assembly.preconditioner(self.layout, self.options["clock"], self.options["matrix_gain"])

    def make_gain(self) -> Any:
        return assembly.gain(self, self.options["matrix_gain"])

    def problem(self, mdp: MDP) -> MDP:
        """The model that the rule samples and solves, given the user's."""
        return mdp.with_free_loops_ended() if self.gamma == 1 else mdp

    def view(self, space: Space) -> Space:
        """The same for a space with no model."""
        return space

    def exact(self, mdp: MDP) -> Exact:
        best = optimum(mdp, self.gamma)
        return mdp.cached("exact", self.gamma, lambda: Exact(mdp.policy_table(best.policy), best.q, best.level))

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

    # For the driver and the theory.

    def exploring_policy(self, q: NDArray[np.floating]) -> NDArray[np.floating]:
        """[S,A], the exploration's probabilities at the given values."""
        fixed = self.exploration.fixed_policy(self.space)
        return self.exploration.probabilities(torch.from_numpy(q)).numpy() if fixed is None else fixed

    def adopt(self, space: Space, what: str = "the model") -> None:
        """Checks that the agent can learn on a space.

        If it is new and was made from a bare `Space`, it takes on the mask and sign.
        """
        if self.would_adopt(space):
            rebuilt = copy.copy(self)  # so that a refusal leaves this agent whole
            del rebuilt._parts
            rebuilt._buffers = {name: buffer.cpu() for name, buffer in self.named_buffers(recurse=False)}
            rebuilt.origin = Space(**space.description())
            rebuilt._build(rebuilt.origin)
            vars(self).update(vars(rebuilt.to(self.device)))
        self.space.require_same(space, what)
        self._require_answer(space)

    def would_adopt(self, space: Space) -> bool:
        bare = self.space.admissible.all() and not self.space.minimize and self.space.shape == space.shape
        return bool(bare and not self.steps and (space.minimize or not space.admissible.all()))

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

    def remade(self, **changes: Any) -> "Agent":
        """The new, untrained agent that the same arguments would make, but for the changes.

        A checkpoint does not keep the model. If a loaded agent's gain came from one, pass it again as `space`.
        """
        asked = self.asked | ({"gain": "auto", "step": None} if {"gain", "step"} & set(changes) else {})
        arguments: Any = self.settings() | {"seed": self.seed, "first_run": int(self.stream[1])} | asked | changes
        if set(changes) <= NOT_TUNED_FOR:  # tuning again would take time, and give the same step
            agent = type(self)(self.space, **arguments | {"gain": "auto", "step": self.tuning})
            agent.origin = self.origin
            agent.asked = self.asked
            return agent
        needs_model = self.tuning.source == tuning.FROM_MODEL and not {"gain", "step", "space"} & set(changes)
        if needs_model and not isinstance(self.origin, MDP):
            raise InputError(
                "this agent's gain came from a model that it no longer has; "
                "give remade(space=mdp, ...), or a gain or step"
            )
        return type(self)(arguments.pop("space", self.origin), **arguments)

    def __setattr__(self, name: str, value: Any) -> None:
        if "_parts" in vars(self) and self._is_fixed(name):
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

    def _is_fixed(self, name: str) -> bool:
        if name in self.own_options:  # a subclass may set one after the rule is built, but only once
            return name in vars(self) and name not in self.adjustable
        fields = {field.name for field in dataclasses.fields(self._parts)} - {"exploration", *self._buffers}
        return name in {"runs", "delta", "averaging", "seed", "first_run", "lam", "policy", *self.options, *fields}

    def _build(self, space: Space) -> None:
        options, self.space = self.options, Space(**space.description())
        self._require_answer(space)
        features = options["features"]
        self.layout = TableLayout(self.space) if features is None else FeatureLayout(self.space, features)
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

    def _require_answer(self, space: Space) -> None:
        if self.gamma == 1 and not self.delta and isinstance(space, MDP) and not space.episodic:
            raise NoSolutionError(
                f"at gamma = 1 a model that never ends has no finite Q for {type(self).__name__} to learn; "
                "a relative rule (relq) learns its average reward"
            )
