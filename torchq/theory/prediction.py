"""`predict`, and everything that it can say about an agent on a model."""

import copy
import math
from functools import cached_property
from typing import Any

import numpy as np
import scipy.optimize
import torch

from torchq import checks
from torchq.algorithms.agent import Agent
from torchq.errors import InputError, TooLargeError
from torchq.mdp import chains
from torchq.mdp.model import MDP
from torchq.theory import assumptions, bounds, flow
from torchq.theory.limit import MAX_WEIGHTS, Floats, limit, unknown_target
from torchq.theory.linearisation import Linearisation, power_law, preconditioner
from torchq.theory.lyapunov import Lyapunov
from torchq.theory.modes import Modes, modes
from torchq.theory.noise import noise

TEST_MARGIN = 1e-9
HALF_STEP = 0.55  # the integral of 1/(t + 0.55) from 0 to n is close to the sum of 1/k


def predict(agent: Agent, mdp: MDP, sampling: str | None = None) -> "Prediction":
    """Describes the agent as it is configured, and leaves it unchanged.

    `sampling` defaults to the agent's last, at first "trajectory".
    """
    if not isinstance(agent, Agent) or not isinstance(mdp, MDP):
        raise InputError(f"predict takes an agent and an MDP; got {type(agent).__name__} and {type(mdp).__name__}")
    if not agent.has_target:
        raise InputError(unknown_target(agent))
    mdp = agent.problem(mdp)
    if mdp.n_pairs > MAX_WEIGHTS:
        raise TooLargeError(f"predictions are made for at most {MAX_WEIGHTS:,} pairs; this model has {mdp.n_pairs:,}")
    sampling = agent.checked_sampling(sampling or agent.sampling)
    if agent.would_adopt(mdp):
        agent = copy.deepcopy(agent)
    agent.adopt(mdp)
    return Prediction(agent, mdp, sampling)


class Prediction:
    """Each part is computed when it is first read. One that does not apply is None, and `notes` says why.

    Covariances are [d,d], over the pairs marked in `pairs`, in row-major order: all admissible pairs,
    unless some are never visited. `A` and `noise_covariance` act on the weights: for a table those
    pairs and then, for a relative rule on an episodic model, the end state.
    """

    def __init__(self, agent: Agent, mdp: MDP, sampling: str) -> None:
        self.agent, self.mdp, self.sampling = agent, mdp, sampling
        self._limit = limit(agent, mdp, sampling)
        self._setting, self._findings = self._limit.setting, assumptions.check(self._limit)
        self._law = power_law(getattr(agent.tuning, sampling))
        self._applies = self._findings.linear and self._law is not None
        self.gain, self._exponent = self._law or (math.nan, 1.0)
        self.assumptions, self.action_gap = self._findings.holds, self._findings.gap
        self.pairs = torch.tensor(self._setting.learned[:-1].reshape(mdp.shape))
        self.target = torch.tensor(mdp.sign * (self._limit.table + self._limit.offsets().mean()))

    # The model.

    @cached_property
    def stationary_law(self) -> torch.Tensor:
        """[S,A], each pair's share of the samples."""
        rates = self._setting.rates[:-1]
        return torch.tensor(rates / rates.sum()).view(self.mdp.shape)

    @cached_property
    def chain_eigenvalues(self) -> torch.Tensor:
        """Those of PS, the pairs' transition matrix under the policy being learned, without one copy of 1."""
        values = chains.other_eigenvalues(self._setting.target_chain, every=True)
        return torch.tensor(np.pad(values, (0, max(int(self._setting.learned.sum()) - 1 - len(values), 0))))

    @property
    def rho_star(self) -> float:
        """(81), the largest real part among them."""
        return min(max(self.chain_eigenvalues.real.tolist(), default=0.0), 1.0) if self.assumptions["Q3"] else 1.0

    @property
    def rho(self) -> float:
        """(82), the largest modulus among them."""
        return min(max(self.chain_eigenvalues.abs().tolist(), default=0.0), 1.0)

    @property
    def distance(self) -> float:
        """The sup distance of the limit of `agent.q_values()` from the exact Q: 0 for a table, and the cost of
        the features otherwise.
        """
        agent, (_, q, level), learned = self.agent, self.agent.exact(self.mdp), self.pairs.numpy()
        error, charged = self._limit.table[learned] - q[learned], agent.delta * self._setting.mu @ self._limit.cells
        if agent.layout.tabular or (agent.gamma == 1 and not self.mdp.episodic):
            return float(np.ptp(error) / 2) * (not agent.layout.tabular)
        return float(
            np.abs(
                error + (-self._limit.end if self._setting.learned[-1] else (charged - level) / (1 - agent.gamma))
            ).max()
        )

    # The linear recursion.

    @property
    def A(self) -> torch.Tensor:
        """The linearisation, clock or matrix gain included: (60a), (60b) or (80)."""
        return torch.tensor(self._mean.recursion.drift)

    @property
    def eigenvalues(self) -> torch.Tensor:
        """Those of A, slowest first."""
        return torch.tensor(self._mean.recursion.eigenvalues)

    @property
    def noise_covariance(self) -> torch.Tensor:
        """The noise that goes with A in (30)."""
        return torch.tensor(self._mean.recursion.noise)

    @property
    def stable(self) -> bool:
        """Whether every eigenvalue has a negative real part."""
        return all(system.recursion.slowest > 0 for system in self._systems)

    @property
    def passes_eigenvalue_test(self) -> bool:
        """Whether the step is g/n and every eigenvalue of g A has a real part below -1/2."""
        return self._exponent == 1 and self.gain * self._slowest > 0.5 + TEST_MARGIN

    @property
    def rate(self) -> float | None:
        """The MSE falls like steps ** -rate (Theorems 1.1 and 3.2).

        It is 0 for a constant step, or an unstable recursion.
        """
        if not self._applies:
            return None
        if not self.stable or not self._exponent:
            return 0.0
        return (
            min(1.0, 2 * self.gain * self._slowest)
            if self._exponent == 1
            else 1.0
            if self.agent.averaging
            else self._exponent
        )

    @property
    def modes_apply(self) -> bool:
        """Whether the step is g/n and the linearisation holds, so that the eigenvalue test means something."""
        return self._applies and self._exponent == 1

    @cached_property
    def modes(self) -> Modes | None:
        return modes(self._mean.recursion, self.gain) if self.modes_apply else None

    # Covariances.

    @cached_property
    def scaled_covariance(self) -> torch.Tensor | None:
        """The limit of steps ** rate * Cov(error).

        For a constant step it is the error floor, to first order in the step.
        """
        averaged = bool(self.agent.averaging)
        if (
            not (self._applies and self.stable)
            or (self._exponent == 1 and not self.passes_eigenvalue_test)
            or (averaged and not self._exponent)
        ):
            return None
        return self._on_pairs(sum(system.covariance(self.gain, averaged) for system in self._reported))

    @property
    def covariance(self) -> torch.Tensor | None:
        """The limit of steps * Cov(error), from the Lyapunov equation (30)."""
        return self.scaled_covariance if self.rate == 1 else None

    @property
    def trace(self) -> float | None:
        """The limit of steps * MSE; inf where the error falls more slowly than that."""
        return None if not self._applies else math.inf if self.covariance is None else float(self.covariance.trace())

    @cached_property
    def zero_sum_covariance(self) -> torch.Tensor | None:
        """That of the error less its mean. It can be finite where `covariance` is not (Proposition 5.4)."""
        full = self.covariance
        if full is None and self.modes_apply and self.agent.layout.tabular and not self.agent.averaging:
            drift = self._mean.recursion.drift
            moved = Lyapunov(
                drift - (1 + 1 / self.gain) / len(drift), self._mean.recursion.noise
            )  # moves only the constant's eigenvalue
            slowest = min([moved.slowest] + [system.recursion.slowest for system in self._reported[1:]])
            if np.ptp(drift.sum(1)) < 1e-12 and self.gain * slowest > 0.5 + TEST_MARGIN:
                full = self._on_pairs(
                    moved.solve(self.gain, 0.5)
                    + sum(system.covariance(self.gain, False) for system in self._reported[1:])
                )
        return None if full is None else full - full.mean(0) - full.mean(1, keepdim=True) + full.mean()

    @cached_property
    def optimal_covariance(self) -> torch.Tensor | None:
        """The least that any estimator of the target can reach. Zap and averaging aim for it."""
        return self._on_pairs(self._mean.least_covariance()) if self._findings.linear else None

    @cached_property
    def best_gain(self) -> float | None:
        """The g in the step g/n that makes the trace least."""
        if not (
            self.modes_apply
            and self.stable
            and self._mean.noise.trace() > (1e-12 * np.abs(self._limit.cells).max()) ** 2
        ):
            return None

        def trace(excess: float) -> float:
            return float(
                self._on_pairs(
                    sum(system.covariance(least * (1 + math.exp(excess)), False) for system in self._reported)
                ).trace()
            )

        least = 0.5 / self._slowest
        return least * (
            1
            + math.exp(
                scipy.optimize.minimize_scalar(trace, bounds=(-9, 5), method="bounded", options={"xatol": 1e-3}).x
            )
        )

    # Numbers to set beside a run.

    def error(self, steps: float) -> dict[str, float] | None:
        """The expected sup, span and mse of `History` after that many steps, once the start is forgotten."""
        if self.scaled_covariance is None:
            return None
        shrink = checks.number("steps", steps, 0, above=True) ** -(self.rate or 0)
        sup, span = self._gaussian_norms
        return {
            "sup": sup * shrink**0.5,
            "span": span * shrink**0.5,
            "mse": float(self.scaled_covariance.trace()) * shrink,
        }

    def samples_needed(self, epsilon: float, delta: float, *, every_pair: bool = False) -> bounds.SampleSizes | None:
        """Asymptotic estimates of the steps for the noisiest pair to be within epsilon, but for a chance delta;
        or for all pairs at once.
        """
        if self.covariance is None:
            return None
        share = checks.number("delta", delta, 0, 1, above=True) / (len(self.covariance) if every_pair else 1)
        return bounds.sample_sizes(float(self.covariance.diagonal().max()), epsilon, share)

    def mean_path(self, times: Any, start: Any = None) -> torch.Tensor:
        """[times,S,A], the mean ODE's solution from an [S,A] table (by default, the agent's initial one).

        Time is the sum of the steps.
        """
        times = checks.reals("times", times).ravel()
        checks.number("the earliest of the times", times.min(initial=0), 0)
        gain = preconditioner(self._setting, self._slope, 1.0)
        errors = flow.mean_errors(self._limit, self._start(start), times, lambda _: gain)
        return self.target + self.mdp.sign * torch.tensor(errors[:, :-1]).unflatten(1, self.mdp.shape)

    def transient(self, steps: Any) -> dict[str, torch.Tensor] | None:
        """The sup, span and mse that are left of the initial error after each of `steps`, by the mean ODE under
        the agent's own step sizes.
        """
        agent, schedule = self.agent, getattr(self.agent.tuning, self.sampling)
        if agent.preconditioner == "newton" or agent.averaging or not agent.linearised:
            return None
        visits, fixed = (
            self._setting.rates @ self._setting.features / agent.tables,
            preconditioner(self._setting, self._slope, 0.0),
        )

        def gain(log_time: float) -> Floats:
            n = torch.tensor(
                math.expm1(log_time) * (visits[:, None] if agent.preconditioner == "pair" else np.ones(1)) + HALF_STEP
            )
            return math.exp(log_time) * np.asarray(schedule.size(n)) * fixed

        errors = flow.mean_errors(self._limit, self._start(None), np.log1p(checks.reals("steps", steps).ravel()), gain)[
            :, :-1
        ][:, self.pairs.flatten().numpy()]
        return {
            "sup": torch.tensor(np.abs(errors).max(1)),
            "span": torch.tensor(np.ptp(errors, 1)),
            "mse": torch.tensor(np.square(errors).sum(1)),
        }

    @property
    def notes(self) -> list[str]:
        notes = list(self._findings.notes)
        if self._law is None:
            notes.append("The step size is not one of tq.steps, so no covariance or rate is given.")
        if (self._applies or not self.agent.layout.tabular) and not self.stable:
            notes.append(
                "The mean update has an eigenvalue with a positive real part: "
                "the learner moves away from its target, whatever the step size."
            )
        elif self.modes_apply and not self.passes_eigenvalue_test:
            notes.append(
                "The eigenvalue test fails: steps * MSE grows without bound, and the MSE falls like "
                f"steps^-{self.rate:.3g}. It passes for gains above {0.5 / self._slowest:.4g}."
            )
        return notes

    @cached_property
    def _slope(self) -> Floats:
        return self._setting.equations()[0]

    @cached_property
    def _systems(self) -> list[Linearisation]:
        """The learner; for double Q-learning, the tables' mean and half their difference, which are uncorrelated."""
        long_run, one_step = noise(self._limit)
        systems = [Linearisation(self._setting, self._slope, long_run, self._exponent)]
        if self.agent.tables == 2:
            systems.append(
                Linearisation(self._setting, self._setting.equations(bootstrap=-1)[0], one_step, self._exponent)
            )
        return systems

    @property
    def _mean(self) -> Linearisation:
        return self._systems[0]

    @property
    def _reported(self) -> list[Linearisation]:
        return self._systems[: 1 if getattr(self.agent, "report", "mean") == "mean" else 2]

    @property
    def _slowest(self) -> float:
        return min(system.recursion.slowest for system in self._reported)

    @cached_property
    def _gaussian_norms(self) -> tuple[float, float]:
        assert self.scaled_covariance is not None
        variances, axes = np.linalg.eigh(self.scaled_covariance.numpy())
        draws = np.random.default_rng(0).standard_normal((max(500, 400_000 // len(axes)), len(axes))) @ (
            axes * np.sqrt(variances.clip(0)) @ axes.T
        )
        return float(np.abs(draws).max(1).mean()), float(np.ptp(draws, 1).mean())

    def _on_pairs(self, covariance: Any) -> torch.Tensor:
        psi = self._setting.features[:-1][self._setting.learned[:-1]]
        return torch.tensor(
            covariance[: len(psi), : len(psi)] if self.agent.layout.tabular else psi @ covariance @ psi.T
        )

    def _start(self, table: Any) -> Floats:
        given = self.agent.initial_mean() if table is None else checks.array("start", table, self.mdp.shape)
        return np.append(
            self.mdp.sign * checks.reals("start", np.where(self.mdp.admissible, given, 0))
            - self._limit.offsets().mean(),
            0.0,
        )
