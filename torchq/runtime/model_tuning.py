"""Step sizes that are worked out from the true model. docs/algorithms.md has the reasons."""

import numpy as np
import scipy.sparse
import torch

from torchq.errors import InputError, TooLargeError
from torchq.hints import Floats
from torchq.mdp import chains, graphs
from torchq.mdp.chains import MAX_DENSE_STATES
from torchq.mdp.model import MDP
from torchq.rules.gains import Preconditioner
from torchq.rules.steps import Harmonic
from torchq.runtime.tuning import FROM_MODEL, Tuning
from torchq.solvers.iteration import chain_values
from torchq.solvers.model import Model
from torchq.solvers.optimum import optimum
from torchq.theory.recursion import Recursion
from torchq.values.features import FeatureLayout

NO_DECAY = 1e-13  # a rate of decay that counts as 0
SLOWEST_TUNED = 1e-9  # a rate of decay for which a gain would be too large to be of use
NEGLIGIBLE = 1e-12  # an eigenvalue of E[psi psi'], relative to the largest
TIE = 1e-9  # a gap between actions, relative to the values
TINY = 1e-300
LEAST_VARIANCE = 1e-200
RARE_ENDINGS = 0.01  # per step

# For a relative rule on an episodic model.
VISITS_TO_DECIDE = 1e4  # after which the least gap between actions must be three standard deviations
MAX_RAISED_GAIN = 2000
HARMLESS_EXCESS = 0.1  # relative to the values
OUT_OF_REACH = 3  # times the gain that the noise allows
CAUTION = 10.0  # by which the first steps are then divided


def papers_gain(gamma: float, rho_star: float) -> float:
    """1 / (1 - gamma rho*), where rho* is 1 unless the rule is relative."""
    if 1 - gamma * rho_star < NO_DECAY:
        raise InputError(
            'gain="paper" is infinite at gamma = 1 for this rule and model; give the gain as a number, '
            'or leave it at "auto"'
        )
    return 1 / (1 - gamma * rho_star)


def papers_step(recursion: Recursion) -> Tuning:
    """The step for `gain="paper"`."""
    rho_star = chains.other_eigenvalues(_target_chain(recursion)).real.max(initial=0) if recursion.delta else 1.0
    return _for_clock(recursion, papers_gain(recursion.gamma, rho_star), caution=1)


def auto_gain(recursion: Recursion) -> Tuning | None:
    """The paper's step, raised where the optimal chain forgets its start more slowly than its eigenvalues say.

    It is None where the model is of no help.
    """
    mdp = recursion.mdp
    if recursion.averaged or mdp.n_states > MAX_DENSE_STATES or recursion.preconditioner is Preconditioner.GIVEN:
        return None
    chain = _target_chain(recursion)
    if mdp.episodic and not recursion.delta:  # the end state's value is known to be 0
        chain = chain[:-1, :-1]
    slowest = _slowest_decay(recursion, chain)
    if slowest < SLOWEST_TUNED:
        return None
    forgetting = chains.forgetting_time(chain.toarray(), recursion.gamma, centred=recursion.delta > 0)
    gain = max(1 / slowest, 2 * (forgetting - 3 / slowest))
    caution = 1.0
    if mdp.episodic and recursion.delta:
        gain, caution = _against_excess(mdp, recursion.gamma, gain)
    return _for_clock(recursion, gain, max(recursion.delta, caution))


def end_share(recursion: Recursion) -> float:
    """1, unless episodes are so long that the end state lags. Then it is E[gamma^length], which cancels the lag."""
    mdp = recursion.mdp
    gamma = recursion.gamma
    if not (mdp.episodic and recursion.delta and gamma < 1 and mdp.n_states <= MAX_DENSE_STATES):
        return 1.0
    policy = optimum(mdp, gamma).policy
    ending = mdp.outcomes.mean(mdp.outcomes.landing == mdp.n_states).reshape(mdp.shape)[np.arange(mdp.n_states), policy]
    chain = Model.of(mdp).following(policy[mdp.active]).paying(ending[mdp.active])
    discounted = float(mdp.initial[mdp.active] @ chain_values(chain, gamma).high)
    endings_per_step = discounted * (1 - gamma) / max(1 - gamma * discounted, TINY)
    return gamma * discounted if endings_per_step < RARE_ENDINGS else 1.0


def _target_chain(recursion: Recursion) -> scipy.sparse.csr_array:
    """The chain of the policy that the rule learns, on the states that can be reached. The end state comes last."""
    mdp = recursion.mdp
    anywhere = chains.state_chain(mdp, mdp.admissible.astype(float))
    kept = graphs.reachable(anywhere, np.append(mdp.initial > 0, mdp.episodic))
    return chains.state_chain(mdp, recursion.exact.policy)[kept][:, kept]


def _slowest_decay(recursion: Recursion, chain: scipy.sparse.csr_array) -> float:
    gamma = recursion.gamma
    if recursion.delta:
        eigenvalues = chains.other_eigenvalues(chain).real
        slowest = min(1 - gamma * eigenvalues.max(initial=0), 1 - gamma + recursion.delta)
    else:
        eigenvalues = np.linalg.eigvals(chain.toarray()).real
        slowest = 1 - gamma * (eigenvalues.max(initial=0) if recursion.mdp.episodic else 1)
    if recursion.tables == 2:  # their difference decays at 1 + gamma * eigenvalue, and need only pass the test
        slowest = min(slowest, (1 + gamma * eigenvalues.min(initial=0)) * 4 / 3)
    return slowest


def _against_excess(mdp: MDP, gamma: float, gain: float) -> tuple[float, float]:
    """A relative rule's large first steps can leave values too high, and a cheap loop that never ends holds them there.

    Where the noise allows, the gain rises to twice the time in which value iteration sheds such an
    excess. Where that is far out of reach, the first steps are made smaller instead. Returns the gain and the caution.
    """
    best = optimum(mdp, gamma)
    outcomes = mdp.outcomes
    gaps = best.relative[:, None] - best.q
    least_gap = gaps[gaps > TIE * best.scale].min(initial=np.inf)
    if not np.isfinite(least_gap):
        return gain, 1.0
    targets = outcomes.targets(np.append(best.relative, 0), gamma)
    variance = outcomes.mean((targets - outcomes.mean(targets)[outcomes.pair]) ** 2).max()
    # The error's variance is about gain * variance / (2 * visits).
    decisive = VISITS_TO_DECIDE * least_gap**2 / max(3**2 / 2 * variance, LEAST_VARIANCE)
    allowed = max(gain, min(MAX_RAISED_GAIN, decisive))
    moves = mdp.transitions()[:, :-1]
    excess = np.full(mdp.n_states, best.scale)
    wanted = 0
    while excess.max() > HARMLESS_EXCESS * best.scale and wanted <= OUT_OF_REACH * min(allowed, MAX_RAISED_GAIN):
        excess = ((gamma * (moves @ excess)).reshape(mdp.shape) - gaps).max(1).clip(0)
        wanted += 2
    return float(np.clip(wanted, gain, allowed)), CAUTION if wanted > OUT_OF_REACH * allowed else 1.0


def _for_clock(recursion: Recursion, gain: float, caution: float) -> Tuning:
    """The step for a gain that was found for the per-pair clock. `caution` divides the first steps."""
    mdp = recursion.mdp
    if recursion.preconditioner is not Preconditioner.NONE:
        return Tuning.both(Harmonic(gain, gain * caution), FROM_MODEL)
    if mdp.n_states > MAX_DENSE_STATES:
        raise TooLargeError(
            f"the global clock's gain is found for at most {MAX_DENSE_STATES:,} states; give the gain as a number"
        )

    def step(rates: Floats) -> Harmonic:
        scaled = recursion.tables * gain / _rarest(recursion, rates)
        return Harmonic(scaled, scaled * caution * recursion.layout.longest)

    on_trajectory = chains.visit_rates(mdp, recursion.exploring_policy(recursion.exact.q))
    in_sweeps = np.append(mdp.admissible, mdp.episodic).astype(float)
    return Tuning(step(on_trajectory), step(in_sweeps), FROM_MODEL)


def _rarest(recursion: Recursion, rates: Floats) -> float:
    """The rarest pair's frequency; with features, the least eigenvalue of E[psi psi']."""
    spectrum = rates if recursion.delta else rates[:-1]
    if isinstance(recursion.layout, FeatureLayout):
        rows = recursion.layout.sample.flatten(0, 1)
        spectrum = torch.linalg.eigvalsh(rows.T * torch.from_numpy(rates[:-1]) @ rows).numpy()
    return spectrum[spectrum > NEGLIGIBLE * spectrum.max()].min()
