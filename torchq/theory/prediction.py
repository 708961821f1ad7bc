"""`predict`, and everything that it can say about a learner on a model."""

import math
from functools import cached_property
from typing import Protocol, runtime_checkable

import numpy as np
import scipy.optimize
import torch

from torchq import checks
from torchq.errors import InputError, TooLargeError
from torchq.hints import ArrayLike, Floats
from torchq.mdp import chains
from torchq.mdp.model import MDP
from torchq.rules.gains import Preconditioner
from torchq.theory import assumptions, bounds, flow
from torchq.theory.dynamics import MAX_WEIGHTS
from torchq.theory.limit import limit
from torchq.theory.linearisation import Linearisation
from torchq.theory.lyapunov import Lyapunov
from torchq.theory.modes import Modes, modes
from torchq.theory.noise import noise
from torchq.theory.recovery import q_minus_h
from torchq.theory.recursion import Recursion

LEAST_DECAY = 0.5 + 1e-9  # that passes the eigenvalue test, with a margin for rounding
ROUNDING = 1e-12
GAIN_SEARCH = -9, 5  # the range of log(g / least stable g - 1) in which the best gain is sought
GAUSSIAN_ENTRIES = 400_000  # drawn to find the expected sup and span of the error, in at least:
GAUSSIAN_DRAWS = 500


@runtime_checkable
class Predictable(Protocol):
    """A learner that can describe itself to the theory. One that cannot gets no prediction."""

    def recursion(self, mdp: MDP, sampling: str | None = None) -> Recursion:
        """What the learner would do on the model."""


def predict(agent: Predictable, mdp: MDP, sampling: str | None = None) -> Prediction:
    """Predicts the agent's limit and error on a model, as it is configured. It leaves the agent unchanged.

    `sampling` defaults to the agent's last, at first "trajectory".

    >>> import torchq as tq
    >>> mdp = tq.problems.six_state()
    >>> round(tq.theory.predict(tq.RelativeQ(mdp, gamma=0.9999), mdp).error(steps=1e6)["sup"], 1)
    0.6
    """
    if not isinstance(agent, Predictable) or not isinstance(mdp, MDP):
        raise InputError(f"predict takes an agent and an MDP; got {type(agent).__name__} and {type(mdp).__name__}")
    recursion = agent.recursion(mdp, sampling)
    if not recursion.has_target:
        raise InputError(recursion.why_no_target())
    if recursion.mdp.n_pairs > MAX_WEIGHTS:
        raise TooLargeError(
            f"predictions are made for at most {MAX_WEIGHTS:,} pairs; this model has {recursion.mdp.n_pairs:,}"
        )
    return Prediction(recursion.settled() if recursion.settled else recursion)


class Prediction:
    """What `predict` gives. Each part is computed when it is first read; one that does not apply is None.

    Covariances are [d,d], over the pairs marked in `pairs`, in row-major order: all admissible pairs,
    unless some are never visited. `A` and `noise_covariance` act on the weights: for a table those
    pairs and then, for a relative rule on an episodic model, the end state.

    Attributes:
        target: [S,A], the limit of `agent.estimate()`.
        gain: g, where the step is g / n^omega in the long run.
        assumptions: whether each of the paper's (Q1) to (Q3) holds.
        action_gap: the least lead of a best action over the next.
    """

    def __init__(self, recursion: Recursion) -> None:
        self.recursion = recursion
        self.mdp = recursion.mdp
        self.sampling = "sync" if recursion.synchronous else "trajectory"
        self._limit = limit(recursion)
        self._dynamics = self._limit.dynamics
        self._findings = assumptions.check(self._limit)
        self._law = recursion.schedule.in_the_long_run()
        self._applies = self._findings.linear and self._law is not None
        self.gain, self._exponent = self._law or (math.nan, 1.0)
        self.assumptions = self._findings.holds
        self.action_gap = self._findings.gap
        self.pairs = torch.tensor(self._dynamics.learned_pairs)
        self._offset = self._limit.offsets().mean()
        self.target = torch.tensor(self.mdp.sign * (self._limit.table + self._offset))

    @property
    def notes(self) -> list[str]:
        """Why parts do not apply, and what else to know."""
        notes = [*self._findings.notes, *(self.recursion.assumed if self._applies else ())]
        if self._law is None:
            notes.append("The step size is not one of tq.steps, so no covariance or rate is given.")
        if (self._applies or not self.recursion.layout.tabular) and not self.stable:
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

    # The model.

    @cached_property
    def stationary_law(self) -> torch.Tensor:
        """[S,A], each pair's share of the samples."""
        rates = self._dynamics.rates[:-1]
        return torch.tensor(rates / rates.sum()).view(self.mdp.shape)

    @cached_property
    def chain_eigenvalues(self) -> torch.Tensor:
        """The eigenvalues of PS, the pairs' transition matrix under the policy being learned, less one copy of 1."""
        values = chains.other_eigenvalues(self._dynamics.target_chain, every=True)
        zeros = max(int(self._dynamics.learned.sum()) - 1 - len(values), 0)  # that PS has, and the states' chain lacks
        return torch.tensor(np.pad(values, (0, zeros)))

    @property
    def rho_star(self) -> float:
        """The largest real part among `chain_eigenvalues`, (81)."""
        return min(max(self.chain_eigenvalues.real.tolist(), default=0.0), 1.0) if self.assumptions["Q3"] else 1.0

    @property
    def rho(self) -> float:
        """The largest modulus among `chain_eigenvalues`, (82)."""
        return min(max(self.chain_eigenvalues.abs().tolist(), default=0.0), 1.0)

    @property
    def distance(self) -> float:
        """How far the limit of `agent.q_values()` is from the exact Q, in sup norm. It is 0 for a table."""
        recursion = self.recursion
        if recursion.layout.tabular:
            return 0.0
        learned = self._dynamics.learned_pairs
        error = self._limit.table[learned] - recursion.exact.q[learned]
        if recursion.gamma == 1 and not self.mdp.episodic:  # values are known only up to a constant
            return float(np.ptp(error) / 2)
        baseline = recursion.delta * self._dynamics.mu @ self._limit.cells - recursion.exact.level
        end = self._limit.end if self._dynamics.learned[-1] else 0.0
        offset = q_minus_h(torch.tensor(baseline), torch.tensor(np.float64(end)), recursion.gamma, recursion.delta)
        return float(np.abs(error + float(offset)).max())

    # The linear recursion.

    @property
    def A(self) -> torch.Tensor:
        """The linearisation of the mean update, clock or matrix gain included: (60a), (60b) or (80)."""
        return torch.tensor(self._mean.lyapunov.drift)

    @property
    def eigenvalues(self) -> torch.Tensor:
        """The eigenvalues of A, slowest first."""
        return torch.tensor(self._mean.lyapunov.eigenvalues)

    @property
    def noise_covariance(self) -> torch.Tensor:
        """The covariance of the noise that goes with A in the Lyapunov equation (30)."""
        return torch.tensor(self._mean.lyapunov.noise)

    @property
    def stable(self) -> bool:
        """Whether every eigenvalue has a negative real part."""
        return all(system.lyapunov.slowest > 0 for system in self._systems)

    @property
    def passes_eigenvalue_test(self) -> bool:
        """Whether the step is g/n and every eigenvalue of g A has a real part below -1/2."""
        return self._exponent == 1 and self.gain * self._slowest > LEAST_DECAY

    @property
    def rate(self) -> float | None:
        """The MSE falls like steps ** -rate (Theorems 1.1 and 3.2).

        It is 0 for a constant step, or an unstable recursion.
        """
        if not self._applies:
            return None
        if not self.stable or self._exponent == 0:
            return 0.0
        if self._exponent == 1:
            return min(1.0, 2 * self.gain * self._slowest)
        return 1.0 if self.recursion.averaged else self._exponent

    @property
    def modes_apply(self) -> bool:
        """Whether the step is g/n and the linearisation holds, so that the eigenvalue test means something."""
        return self._applies and self._exponent == 1

    @cached_property
    def modes(self) -> Modes | None:
        """The variances and best gains along each left eigenvector of A."""
        return modes(self._mean.lyapunov, self.gain) if self.modes_apply else None

    # Covariances.

    @cached_property
    def scaled_covariance(self) -> torch.Tensor | None:
        """The limit of steps ** rate * Cov(error).

        For a constant step it is the error floor, to first order in the step.
        """
        if not (self._applies and self.stable):
            return None
        if self._exponent == 1 and not self.passes_eigenvalue_test:
            return None
        if self._exponent == 0 and self.recursion.averaged:
            return None
        return self._covariance_at(self.gain, self.recursion.averaging_power)

    @property
    def covariance(self) -> torch.Tensor | None:
        """The limit of steps * Cov(error), from the Lyapunov equation (30)."""
        return self.scaled_covariance if self.rate == 1 else None

    @property
    def trace(self) -> float | None:
        """The limit of steps * MSE; inf where the error falls more slowly than that."""
        if not self._applies:
            return None
        return math.inf if self.covariance is None else float(self.covariance.trace())

    @cached_property
    def zero_sum_covariance(self) -> torch.Tensor | None:
        """The covariance of the error less its mean. It can be finite where `covariance` is not (Proposition 5.4)."""
        full = self._with_the_constant_damped() if self.covariance is None else self.covariance
        return None if full is None else full - full.mean(0) - full.mean(1, keepdim=True) + full.mean()

    @cached_property
    def optimal_covariance(self) -> torch.Tensor | None:
        """The least covariance that any estimator of the target can reach. Zap and averaging aim for it."""
        return self._on_pairs([self._mean.least_covariance()]) if self._findings.linear else None

    @cached_property
    def best_gain(self) -> float | None:
        """The g in the step g/n that makes the trace least."""
        if not (self.modes_apply and self.stable):
            return None
        if not self._mean.noise.trace() > (ROUNDING * np.abs(self._limit.cells).max()) ** 2:
            return None
        least = 0.5 / self._slowest

        def gain(log_excess: float) -> float:
            return least * (1 + math.exp(log_excess))

        def trace(log_excess: float) -> float:
            return float(self._covariance_at(gain(log_excess), power=0).trace())

        return gain(
            scipy.optimize.minimize_scalar(trace, bounds=GAIN_SEARCH, method="bounded", options={"xatol": 1e-3}).x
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
        """Asymptotic estimates of the steps for the noisiest pair to be within epsilon, but for a chance delta.

        With `every_pair`, they are for all pairs at once.
        """
        if self.covariance is None:
            return None
        share = checks.number("delta", delta, 0, 1, above=True) / (len(self.covariance) if every_pair else 1)
        return bounds.sample_sizes(float(self.covariance.diagonal().max()), epsilon, share)

    def mean_path(self, times: ArrayLike, start: ArrayLike | None = None) -> torch.Tensor:
        """[times,S,A], the mean ODE's solution from an [S,A] table (by default, the agent's initial one).

        Time is the sum of the steps.
        """
        times = checks.reals("times", times).ravel()
        checks.number("the earliest of the times", times.min(initial=0), 0)
        errors = flow.errors_by_time(self._limit, self._slope, self._start(start), times)
        return self.target + self.mdp.sign * torch.tensor(errors[:, :-1]).unflatten(1, self.mdp.shape)

    def transient(self, steps: ArrayLike) -> dict[str, torch.Tensor] | None:
        """The sup, span and mse that are left of the initial error after each of `steps`, by the mean ODE."""
        recursion = self.recursion
        has_a_burn_in = recursion.averaging_power == 1
        jumps = recursion.preconditioner is Preconditioner.NEWTON or (recursion.lifts and self._exponent < 1)
        if jumps or has_a_burn_in or recursion.update or not recursion.linearised:
            return None
        errors = flow.reported_errors(self._limit, self._slope, self._start(None), checks.reals("steps", steps).ravel())
        errors = errors[:, :-1][:, self._dynamics.learned[:-1]]
        return {
            "sup": torch.tensor(np.abs(errors).max(1)),
            "span": torch.tensor(np.ptp(errors, 1)),
            "mse": torch.tensor(np.square(errors).sum(1)),
        }

    @cached_property
    def _slope(self) -> Floats:
        return self._dynamics.mean_update()[0]

    @cached_property
    def _systems(self) -> list[Linearisation]:
        """The learner; for double Q-learning, the tables' mean and half their difference, which are uncorrelated."""
        long_run, one_step = noise(self._limit)
        systems = [Linearisation(self._dynamics, self._slope, long_run, self._exponent)]
        if self.recursion.tables == 2:
            slope, _ = self._dynamics.mean_update(bootstrap=-1)
            systems.append(Linearisation(self._dynamics, slope, one_step, self._exponent))
        return systems

    @property
    def _mean(self) -> Linearisation:
        return self._systems[0]

    @property
    def _reported(self) -> list[Linearisation]:
        """The systems whose errors add up to that of the estimate."""
        return self._systems if self.recursion.reports_one_table else [self._mean]

    @property
    def _slowest(self) -> float:
        return min(system.lyapunov.slowest for system in self._reported)

    @cached_property
    def _gaussian_norms(self) -> tuple[float, float]:
        """The mean sup and span of a Gaussian vector with the scaled covariance."""
        assert self.scaled_covariance is not None
        variances, axes = np.linalg.eigh(self.scaled_covariance.numpy())
        root = axes * np.sqrt(variances.clip(0)) @ axes.T
        count = max(GAUSSIAN_DRAWS, GAUSSIAN_ENTRIES // len(axes))
        draws = np.random.default_rng(0).standard_normal((count, len(axes))) @ root
        return float(np.abs(draws).max(1).mean()), float(np.ptp(draws, 1).mean())

    def _covariance_at(self, gain: float, power: int) -> torch.Tensor:
        return self._on_pairs([system.covariance(gain, power) for system in self._reported])

    def _with_the_constant_damped(self) -> torch.Tensor | None:
        """The covariance if the constant's eigenvalue, which may be the only one to fail the test, were moved."""
        if not (self.modes_apply and self.recursion.layout.tabular) or self.recursion.averaged:
            return None
        drift = self._mean.lyapunov.drift
        moved = Lyapunov(drift - (1 + 1 / self.gain) / len(drift), self._mean.lyapunov.noise)
        others = self._reported[1:]
        slowest = min([moved.slowest, *(system.lyapunov.slowest for system in others)])
        constant_is_an_eigenvector = np.ptp(drift.sum(1)) < ROUNDING
        if not (constant_is_an_eigenvector and self.gain * slowest > LEAST_DECAY):
            return None
        return self._on_pairs([moved.solve(self.gain, 0.5), *(other.covariance(self.gain, 0) for other in others)])

    def _on_pairs(self, of_weights: list[Floats]) -> torch.Tensor:
        """The covariance of the pairs' values, from independent parts of the weights' covariance."""
        covariance = sum(of_weights, np.zeros(1))
        psi = self._dynamics.features[:-1][self._dynamics.learned[:-1]]
        if self.recursion.layout.tabular:
            return torch.tensor(covariance[: len(psi), : len(psi)])
        return torch.tensor(psi @ covariance @ psi.T)

    def _start(self, table: ArrayLike | None) -> Floats:
        """The cells' values, to be maximised, from a table in the user's sign."""
        given = self.recursion.initial if table is None else checks.array("start", table, self.mdp.shape)
        values = checks.reals("start", np.where(self.mdp.admissible, given, 0))
        return np.append(self.mdp.sign * values - self._offset, 0.0)
