"""Policy evaluation by temporal differences (Sutton, 1988).

Following a policy turns a model into one with a single action.
"""

import dataclasses
from typing import Any, ClassVar

import numpy as np
import torch

from torchq import checks
from torchq.algorithms import tuning
from torchq.algorithms.agent import Agent
from torchq.algorithms.exploration import Uniform
from torchq.algorithms.q_learning import QRule
from torchq.algorithms.rule import Rule
from torchq.engine.samplers import Moment, Transition
from torchq.errors import InputError
from torchq.kernel.primitives import Array, Num, index
from torchq.kernel.vectors import LANES, blend, clear
from torchq.mdp.model import MDP, POLICY
from torchq.mdp.space import Space


class TD(Agent):
    """TD(0): V(x) += alpha * (r + gamma * V(y) - V(x)), along the moves of `policy`.

    `policy` is [S] actions or [S,A] probabilities, and uniform by default. `state_values()` is [runs,S],
    `estimate()` is [runs,S,1], and features are [S,k]. `update` ignores the action.
    """

    rule_type: ClassVar[type[Rule]] = QRule
    linearised = True
    own_options: ClassVar[tuple[str, ...]] = ("evaluated",)

    def __init__(self, space: Any, gamma: float, *, policy: Any = None, evaluated: Any = None, **options: Any) -> None:
        space = getattr(space, "space", space)
        if options.get("exploration") is not None and not isinstance(options["exploration"], Uniform):
            raise InputError(
                f"{type(self).__name__} follows the policy it evaluates; pass policy= in place of exploration"
            )
        origin = space
        self.evaluated = evaluated  # given only by `settings`
        if isinstance(space, Space) and (evaluated is None or space.actions != [POLICY]):
            policy = evaluated if policy is None and np.size(evaluated) else policy
            self.evaluated = np.zeros((0, 0)) if policy is None else space.policy_table(policy)
            space = self._followed(space) if isinstance(space, MDP) else self.view(space)
        super().__init__(space, gamma, **options)
        self.origin = origin

    def remade(self, **changes: Any) -> Agent:
        if "policy" in changes and "space" not in changes and self.origin.actions == [POLICY]:
            raise InputError("a loaded agent knows only the policy it evaluates; give remade(space=mdp, policy=...)")
        return super().remade(**changes | ({"evaluated": None} if "policy" in changes else {}))

    def problem(self, mdp: MDP) -> MDP:
        return super().problem(self._followed(mdp))

    def _followed(self, mdp: MDP) -> MDP:
        policy = np.asarray(self.evaluated) if len(self.evaluated) else Uniform().fixed_policy(mdp)
        return mdp.cached("followed", policy.tobytes(), lambda: mdp.under(policy))

    def view(self, space: Space) -> Space:
        single: Any = {"n_actions": 1, "actions": [POLICY], "mask": space.admissible.any(1, keepdims=True)}
        return Space(**space.description() | single)

    def update(
        self, state: Any, action: Any, reward: Any, next_state: Any, terminated: Any = False, **extras: Any
    ) -> None:
        super().update(state, 0, reward, next_state, terminated, **extras)

    def state_values(self, observations: Any = None) -> torch.Tensor:
        return self.q_values(observations)[..., 0]


class RelativeTD(TD):
    """Relative TD(0): TD(0) less delta * <mu, H>. With features it is stable for every gamma when mu is
    empirical, the default.
    """

    default_delta = 1.0


class TraceRule(QRule):
    trace: Array
    decay: float  # gamma * lambda

    def learn(self, now: Moment, step: Transition, ahead: Num) -> None:
        error = step.reward + ahead - self.values.of(now.run, step.pair)
        blend(self.trace, now.run, self.decay, 0.0, self.trace[index(now.run)])
        self.values.add(
            self.trace,
            now.run,
            step.pair,
            self.gain.schedule.size(self.gain.count(self.values, now, step)),
        )
        self.shift(now, error, self.trace[index(now.run)])

    def interrupt(self, now: Moment) -> None:
        clear(self.trace, now.run)

    def cost(self: Any) -> float:
        return 3 + self.trace.shape[1] / LANES


class TDLambda(TD):
    """TD(lambda): z = gamma * lam * z + alpha * psi(x), then theta += z * (r + gamma * V(y) - V(x)).

    The trace z carries each visit's own step size, and is cleared when an episode ends or is cut.
    """

    rule_type = TraceRule
    linearised = False
    own_options = "evaluated", "lam"
    unsupported = "delta", "matrix_gain", "sync"

    def __init__(self, space: Any, gamma: float, *, lam: float = 0.5, **options: Any) -> None:
        self.lam = checks.number("lam", lam, 0, 1)
        super().__init__(space, gamma, **options)

    def own_fields(self, weights: torch.Tensor) -> dict[str, Any]:
        return {"trace": self.zeros(self.layout.width), "decay": self.gamma * self.lam}

    def choose_preconditioner(self) -> str:
        return super().choose_preconditioner() if self.layout.tabular else "none"

    def choose_step(self, gain: str, mdp: MDP | None) -> tuning.Tuning:
        """TD(0)'s step, divided by the trace's length."""
        plain: Any = super().choose_step(gain, mdp)
        field = "gain" if hasattr(plain.trajectory, "gain") else "scale"
        factor = max(1 - self.gamma * self.lam, 0.01)
        return tuning.Tuning.both(
            dataclasses.replace(plain.trajectory, **{field: getattr(plain.trajectory, field) * factor}), plain.source
        )
