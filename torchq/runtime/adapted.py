"""What an agent's gain and exploration have adapted to, for the theory and the output."""

import dataclasses
import math
from collections.abc import Callable

import numpy as np

from torchq.hints import Floats
from torchq.rules import reviews
from torchq.rules.exploration import Randomized
from torchq.rules.explorers import Seeking, Switching
from torchq.rules.gains import Preconditioner
from torchq.rules.self_tuning import HELD_STEP, SelfTuning, Settled
from torchq.rules.tuners import Probing
from torchq.runtime.state import RuleState
from torchq.theory.recursion import Recursion

TRIAL_RUNS = 9
MAX_TRIAL_WORK = 2e8  # updates of a table
PRIOR_VISITS = 0.5  # of each pair, so that none has no share


def gains(state: RuleState) -> Floats | None:
    """[lanes], the gains in use, if they tune themselves."""
    tuner = state.parts.tuner
    return 1 / tuner.inverse_gain.cpu().numpy() if isinstance(tuner, Probing) else None


def seeking_share(state: RuleState) -> float:
    """The share of the runs that head for the least visited pairs."""
    explorer = state.parts.exploration
    return float(explorer.seeks.double().mean() if isinstance(explorer, Switching) else isinstance(explorer, Seeking))


def settled(recursion: Recursion, state: RuleState, trial: Callable[[int, int], RuleState]) -> Recursion:
    """The recursion with the runs' gain, and with a fixed policy that visits the pairs as their exploration does.

    Until the warm-up is over, those come from `trial`, which trains so many new runs for so many steps.
    """
    explores = isinstance(state.parts.exploration, Seeking) and not recursion.synchronous
    if not (state.plan.tunes_itself or explores):
        return recursion
    runs = "the runs"
    if state.progress.sweeps < reviews.WARM_UP or state.synchronous != recursion.synchronous:
        updates = reviews.WARM_UP * (recursion.mdp.n_pairs if recursion.synchronous else state.plan.layout.size)
        steps = reviews.WARM_UP if recursion.synchronous else updates
        if recursion.linearised and TRIAL_RUNS * updates * state.parts.cost() <= MAX_TRIAL_WORK:
            state = trial(TRIAL_RUNS, steps)
            runs = f"{TRIAL_RUNS} trial runs of {steps:,} steps"
    recursion = _with_the_gain(recursion, state, runs)
    return _with_the_visits(recursion, state, runs) if explores and seeking_share(state) > 0.5 else recursion


def _with_the_gain(recursion: Recursion, state: RuleState, runs: str) -> Recursion:
    tuning = recursion.schedule
    tuner = state.parts.tuner
    if not (isinstance(tuning, SelfTuning) and isinstance(tuner, Probing)):
        return recursion
    per_pair = recursion.preconditioner is Preconditioner.PAIR
    is_known = per_pair and not recursion.delta and not recursion.mdp.episodic and recursion.gamma < 1
    schedule = Settled(tuning, float(tuner.wanted.median()), HELD_STEP * tuning.scale * is_known)
    assumed = f"The prediction assumes the gain {schedule.in_the_long_run().gain:.3g}, the median for {runs}."
    if schedule.wanted == math.inf:
        assumed = f"The gain did not settle in {runs}, so the prediction assumes that the step stays at its cap."
    return dataclasses.replace(recursion, schedule=schedule, assumed=(*recursion.assumed, assumed))


def _with_the_visits(recursion: Recursion, state: RuleState, runs: str) -> Recursion:
    """The policy that takes each state's actions in the shares that were seen has those shares in the long run."""
    mdp = recursion.mdp
    explorer = state.parts.exploration
    assert isinstance(explorer, Seeking)
    visits = (explorer.visits[explorer.seeks] if isinstance(explorer, Switching) else explorer.visits).sum(0)
    counts = (visits[: mdp.admissible.size].cpu().numpy().reshape(mdp.shape) + PRIOR_VISITS) * mdp.admissible
    policy = counts / np.maximum(counts.sum(1, keepdims=True), PRIOR_VISITS)
    assumed = f"The prediction assumes the shares of visits in {runs}, which head for the least visited pairs."
    return dataclasses.replace(recursion, exploration=Randomized(policy), assumed=(*recursion.assumed, assumed))
