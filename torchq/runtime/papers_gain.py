"""The step for `gain="paper"`, which is worked out from the true model. No default comes here."""

import numpy as np
import scipy.sparse
import torch

from torchq.errors import InputError, TooLargeError
from torchq.hints import Floats
from torchq.mdp import chains, graphs
from torchq.mdp.chains import MAX_DENSE_STATES
from torchq.rules.gains import Preconditioner
from torchq.rules.steps import Harmonic
from torchq.runtime.tuning import FROM_MODEL, Tuning
from torchq.theory.recursion import Recursion
from torchq.values.features import FeatureLayout

NO_DECAY = 1e-13  # a rate of decay that counts as 0
NEGLIGIBLE = 1e-12  # an eigenvalue of E[psi psi'], relative to the largest


def papers_gain(gamma: float, rho_star: float) -> float:
    """1 / (1 - gamma rho*), where rho* is 1 unless the rule is relative."""
    if 1 - gamma * rho_star < NO_DECAY:
        raise InputError(
            'gain="paper" is infinite at gamma = 1 for this rule and model; give the gain as a number, '
            'or leave it at "auto"'
        )
    return 1 / (1 - gamma * rho_star)


def papers_step(recursion: Recursion, relative: bool) -> Tuning:
    """g / (n + g), with the paper's g."""
    rho_star = chains.other_eigenvalues(_target_chain(recursion)).real.max(initial=0) if relative else 1.0
    return _for_clock(recursion, papers_gain(recursion.gamma, rho_star))


def _target_chain(recursion: Recursion) -> scipy.sparse.csr_array:
    """The chain of the policy that the rule learns, on the states that can be reached. The end state comes last."""
    mdp = recursion.mdp
    anywhere = chains.state_chain(mdp, mdp.admissible.astype(float))
    kept = graphs.reachable(anywhere, np.append(mdp.initial > 0, mdp.episodic))
    return chains.state_chain(mdp, recursion.exact.policy)[kept][:, kept]


def _for_clock(recursion: Recursion, gain: float) -> Tuning:
    """The step for a gain that was found for the per-pair clock."""
    mdp = recursion.mdp
    if recursion.preconditioner is not Preconditioner.NONE:
        return Tuning.both(Harmonic(gain), FROM_MODEL)
    if mdp.n_states > MAX_DENSE_STATES:
        raise TooLargeError(
            f"the global clock's gain is found for at most {MAX_DENSE_STATES:,} states; give the gain as a number"
        )

    def step(rates: Floats) -> Harmonic:
        scaled = recursion.tables * gain / _rarest(recursion, rates)
        return Harmonic(scaled, scaled * recursion.layout.longest)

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
