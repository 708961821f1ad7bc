"""Chooses the step size that `gain="auto"` and `gain="paper"` stand for."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from torchq import checks
from torchq.algorithms.steps import Harmonic, Polynomial, Schedule, checked
from torchq.errors import InputError, TooLargeError
from torchq.mdp import chains, graphs
from torchq.mdp.model import MDP
from torchq.solvers.iteration import chain_values
from torchq.solvers.model import Model
from torchq.solvers.optimum import optimum

if TYPE_CHECKING:
    from torchq.algorithms.agent import Agent

RARE_ENDINGS = 0.01  # per step
VISITS_TO_DECIDE, MAX_RAISED_GAIN, CAUTION = 1e4, 2000, 10.0
FROM_USER, FROM_MODEL, MODEL_FREE = "as given", "from the true model", "needs no model"


@dataclass(frozen=True)
class Tuning:
    """The schedule for each sampling, and where it came from."""

    trajectory: Schedule
    sync: Schedule
    source: str
    end_share: float = 1.0  # how far Q is recovered from the end state, and not from the baseline

    @classmethod
    def both(cls, schedule: Schedule, source: str) -> "Tuning":
        return cls(schedule, schedule, source)


def given_step(gain: Any, step: Any) -> Tuning | None:
    """The user's own choice, if they made one."""
    if isinstance(gain, str):
        checks.choice("gain, if it is not a number,", gain, ("auto", "paper"))
    if step is not None and gain != "auto":
        raise InputError(f"give either gain or step, not both; gain={gain!r} stands for the step g/(n + g)")
    if step is not None:
        return step if isinstance(step, Tuning) else Tuning.both(checked("step", step), FROM_USER)
    return None if isinstance(gain, str) else Tuning.both(Harmonic(gain), FROM_USER)


def model_free(agent: "Agent") -> Tuning:
    """n^-0.7 converges whatever the model, at some cost in the long run."""
    scale = (1 / agent.layout.longest if agent.preconditioner == "none" else 1.0) / max(agent.delta, 1)
    return Tuning.both(Polynomial(0.7 if agent.preconditioner != "none" else 0.6, scale), MODEL_FREE)


def auto_gain(agent: "Agent", mdp: MDP | None) -> Tuning:
    """The paper's gain, raised where the optimal chain takes much longer to forget its start than its
    eigenvalues say.
    """
    if mdp is None or agent.averaging or mdp.n_states > chains.MAX_DENSE_STATES or agent.preconditioner == "given":
        return model_free(agent)
    chain = _target_chain(agent, mdp)
    if agent.delta:
        eigenvalues = chains.other_eigenvalues(chain).real
        slowest = min(1 - agent.gamma * eigenvalues.max(initial=0), 1 - agent.gamma + agent.delta)
    else:  # the end state's value is known to be 0
        chain = chain[:-1, :-1] if mdp.episodic else chain
        eigenvalues = np.linalg.eigvals(chain.toarray()).real
        slowest = 1 - agent.gamma * (eigenvalues.max(initial=0) if mdp.episodic else 1)
    if agent.tables == 2:  # the tables' difference decays at the rates 1 + gamma * eigenvalue
        slowest = min(slowest, (1 + agent.gamma * eigenvalues.min(initial=0)) * 4 / 3)
    if slowest < 1e-9:
        return model_free(agent)
    forgetting = chains.forgetting_time(chain.toarray(), agent.gamma, centred=agent.delta > 0)
    gain, caution = max(1 / slowest, 2 * (forgetting - 3 / slowest)), 1.0
    if mdp.episodic and agent.delta:
        gain, caution = _against_excess(mdp, agent.gamma, gain)
    return _for_clock(agent, mdp, gain, FROM_MODEL, max(agent.delta, caution))


def _against_excess(mdp: MDP, gamma: float, gain: float) -> tuple[float, float]:
    """A relative rule's large first steps can leave values too high, and a cheap loop that never ends holds them there.

    Where the noise allows, the gain rises to twice the time in which value iteration sheds such an
    excess. Where that is far out of reach, the first steps are made smaller instead.
    """
    values, outcomes, moves = optimum(mdp, gamma), mdp.outcomes, mdp.transitions()[:, :-1]
    gaps = values.relative[:, None] - values.q
    targets = outcomes.reward + gamma * np.append(values.relative, 0)[outcomes.landing]
    variance = outcomes.mean((targets - outcomes.mean(targets)[outcomes.pair]) ** 2).max()
    least_gap = gaps[gaps > 1e-9 * values.scale].min(initial=np.inf)
    if not np.isfinite(least_gap):
        return gain, 1.0
    # At this gain the least gap is three standard deviations after that many visits.
    allowed = max(gain, min(MAX_RAISED_GAIN, VISITS_TO_DECIDE * least_gap**2 / max(4.5 * variance, 1e-200)))
    excess, wanted = np.full(mdp.n_states, values.scale), 0
    while excess.max() > 0.1 * values.scale and wanted <= 3 * min(allowed, MAX_RAISED_GAIN):
        excess, wanted = ((gamma * (moves @ excess)).reshape(mdp.shape) - gaps).max(1).clip(0), wanted + 2
    return float(np.clip(wanted, gain, allowed)), CAUTION if wanted > 3 * allowed else 1.0


def end_share(agent: "Agent", mdp: MDP) -> float:
    """1, unless episodes are so long that the end state lags. Then it is E[gamma^length], which cancels the lag."""
    if not (mdp.episodic and agent.delta and agent.gamma < 1):
        return 1.0
    policy = optimum(mdp, agent.gamma).policy
    ending = mdp.outcomes.mean(mdp.outcomes.landing == mdp.n_states).reshape(mdp.shape)[np.arange(mdp.n_states), policy]
    chain = Model.of(mdp).following(policy[mdp.active]).paying(ending[mdp.active])
    discounted = float(mdp.initial[mdp.active] @ chain_values(chain, agent.gamma).high)
    rate = discounted * (1 - agent.gamma) / max(1 - agent.gamma * discounted, 1e-300)  # of endings per step
    return agent.gamma * discounted if rate < RARE_ENDINGS else 1.0


def paper_gain(agent: "Agent", mdp: MDP | None) -> Tuning:
    """1 / (1 - gamma), or 1 / (1 - gamma rho*) for a relative rule."""
    if mdp is None and (agent.delta or agent.preconditioner == "none"):
        raise InputError(
            'gain="paper" needs the true model here; pass an MDP, give the gain as a number, or leave it at "auto"'
        )
    rho_star = chains.other_eigenvalues(_target_chain(agent, mdp)).real.max(initial=0) if agent.delta and mdp else 1.0
    if 1 - agent.gamma * rho_star < 1e-13:
        raise InputError(
            'gain="paper" is infinite at gamma = 1 for this rule and model; give the gain as a number, '
            'or leave it at "auto"'
        )
    return _for_clock(agent, mdp, 1 / (1 - agent.gamma * rho_star), FROM_MODEL if agent.delta else MODEL_FREE)


def _target_chain(agent: "Agent", mdp: MDP) -> Any:
    """The chain of the policy that the rule learns, on the states that can be reached. The end state comes last."""
    anywhere = chains.state_chain(mdp, mdp.admissible * 1.0)
    kept = graphs.reachable(anywhere, np.append(mdp.initial > 0, mdp.episodic))
    return chains.state_chain(mdp, agent.exact(mdp).policy)[kept][:, kept]


def _for_clock(agent: "Agent", mdp: MDP | None, gain: float, source: str, caution: float = 1) -> Tuning:
    """On the global clock the gain is divided by the rarest pair's frequency; with features, by the least
    eigenvalue of E[psi psi'].

    `caution` divides the first steps, so that a large delta does not overshoot.
    """
    if agent.preconditioner != "none" or mdp is None:
        return Tuning.both(Harmonic(gain, gain * caution), source)
    if mdp.n_states > chains.MAX_DENSE_STATES:
        raise TooLargeError(
            f"the global clock's gain is found for at most {chains.MAX_DENSE_STATES:,} states; "
            "give the gain as a number"
        )
    rates = chains.visit_rates(mdp, agent.exploring_policy(agent.exact(mdp).q))
    schedules = []
    for weights in rates, np.append(mdp.admissible, mdp.episodic) * 1.0:
        spectrum = weights if agent.delta else weights[:-1]
        if not agent.layout.tabular:
            rows = agent.layout.sample.flatten(0, 1)
            spectrum = torch.linalg.eigvalsh(rows.T * torch.from_numpy(weights[:-1]) @ rows).numpy()
        scaled = agent.tables * gain / spectrum[spectrum > 1e-12 * spectrum.max()].min()
        schedules.append(Harmonic(scaled, scaled * caution * agent.layout.longest))
    return Tuning(schedules[0], schedules[1], FROM_MODEL)
