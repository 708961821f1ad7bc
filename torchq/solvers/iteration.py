"""Policy iteration, which ends with a proof: in every state the policy's action has no advantage, and no other has."""

import contextlib
import hashlib
from collections.abc import Callable
from decimal import Decimal
from typing import NamedTuple

import numpy as np

from torchq.errors import ConvergenceError, NoSolutionError
from torchq.hints import Flags, Floats
from torchq.solvers import elimination
from torchq.solvers.bellman import AVERAGE, EPSILON, HIGH, LOW, STATES
from torchq.solvers.elimination import Elimination
from torchq.solvers.evaluator import FIRST_CAUTION, Evaluator
from torchq.solvers.model import Model, Policy, first_best
from torchq.solvers.refinement import LEAST_GAIN, Refinement

CAUTION_STEP = 4  # how far the slack widens when rounding alone keeps switching actions
MAX_CAUTION = 4096  # slacks, past which an arithmetic has failed
MAX_ROUGH_ROUNDS = 50  # after which every evaluation is exact
PLAIN_ROUNDS = 3  # after which each exact round also sweeps, as every slow one does
MAX_SWEEPS = 20  # in one round
PROOF_MARGIN = 16  # slacks by which the policy's own equations may miss
TIE_ROUNDINGS = 16  # of a value, by which an action may fall short and still tie
TIE_LOSS = 1e-11  # the share of a value that a policy of tied actions may lose
RECHECKED_OUTCOMES = 5000  # at gamma = 1, models up to this size have ties that floats cannot settle checked again
RECHECK_UPDATES = 100_000  # the steps of elimination that such a check may take
MAX_HIDDEN_GAIN = 1e-10  # relative to a value: what gains too small for floats may add up to before the end

Check = Callable[[Policy], bool]


class Proof(NamedTuple):
    """A policy's values, under which no action has an advantage."""

    policy: Policy
    high: Floats  # [S]; a value is high + low
    low: Floats
    average: float  # 0 unless gamma = 1 and nothing ends
    tied: Flags  # [S,A], the actions that are as good as the policy's
    residual: float


def policy_iteration(
    model: Model, gamma: float | Decimal, policy: Policy | None = None, acceptable: Check | None = None
) -> Proof:
    """Improves a policy until no state surely gains; in floats where they suffice, and otherwise in decimals.

    `acceptable` sees each improved policy. It returns False for one that only rounding can have led to.
    """
    if policy is None:
        policy = first_best(model.rows.reward.reshape(model.shape), model.admissible)
    policy = policy.copy()
    if not isinstance(gamma, Decimal):
        with contextlib.suppress(ConvergenceError):
            return _in_floats(model, gamma, policy, acceptable)
    with elimination.context():
        return _iterate(Elimination(model, gamma), policy, acceptable)


def chain_values(chain: Model, gamma: float, floats_only: bool = False) -> Proof:
    """The values of a chain. With `floats_only`, it raises `ConvergenceError` where it would need decimals."""
    policy = np.zeros(chain.n_states, np.int64)
    return _in_floats(chain, gamma, policy, None) if floats_only else policy_iteration(chain, gamma, policy)


def require_finite(model: Model, values: Floats) -> None:
    """Refuses values that overflowed, and names the first such state."""
    finite = np.isfinite(values)
    if not finite.all():
        raise NoSolutionError(
            f"the value of state {model.name(finite.argmin())} is past the range of float64; use a lower gamma"
        )


def _in_floats(model: Model, gamma: float, policy: Policy, acceptable: Check | None) -> Proof:
    evaluator = Refinement(model, gamma)
    proof = _iterate(evaluator, policy, acceptable)
    if gamma < 1 or not model.episodic:
        return proof
    # With no discount, a gain too small for two floats to show can still add up over enough steps.
    unresolved = proof.tied & (evaluator.slacks < 2 * evaluator.terms().resolution * np.abs(proof.high)[:, None])
    if not unresolved.any():
        return proof
    if len(model.rows.landing) <= RECHECKED_OUTCOMES and model.n_actions > 1:
        with contextlib.suppress(ConvergenceError), elimination.context():
            return _iterate(Elimination(model, gamma, RECHECK_UPDATES), policy.copy(), acceptable)
    durations = Refinement(model.paying(np.ones(len(model.rows.reward))), gamma)
    durations.evaluate(policy, rough=False)
    if durations.values.max() * LEAST_GAIN > MAX_HIDDEN_GAIN:
        raise ConvergenceError("the policy takes too long to end")
    return proof


def _iterate[Number: (float, Decimal)](evaluator: Evaluator[Number], policy: Policy, acceptable: Check | None) -> Proof:
    """Improves the policy in place, so that after a failure another arithmetic can go on from it."""
    seen: set[tuple[bytes, bool]] = set()
    switched = evaluator.model.n_actions > 1
    while evaluator.caution <= MAX_CAUTION:
        rough = switched and evaluator.gamma < 1 and len(seen) < MAX_ROUGH_ROUNDS
        exact = evaluator.evaluate(policy, rough)
        seen.add(_fingerprint(policy, exact))
        better = policy.copy()
        switched = evaluator.improve(better) > 0
        if exact and not switched:
            return _proof(evaluator, policy)
        if (evaluator.is_slow or (exact and len(seen) > PLAIN_ROUNDS)) and evaluator.caution == FIRST_CAUTION:
            evaluator.look_further(better, min(len(seen), MAX_SWEEPS))
        if exact and (_fingerprint(better, exact) in seen or (acceptable and not acceptable(better))):
            evaluator.caution *= CAUTION_STEP
            seen.clear()
        else:
            policy[:] = better
    raise ConvergenceError("policy iteration keeps switching between actions that differ by little more than rounding")


def _proof[Number: (float, Decimal)](evaluator: Evaluator[Number], policy: Policy) -> Proof:
    model = evaluator.model
    pairs = model.pairs(policy)
    advantage = evaluator.advantages.ravel()[pairs]
    slack = evaluator.slacks.ravel()[pairs]
    holds = np.abs(advantage) <= PROOF_MARGIN * slack
    if not holds.all():
        raise ConvergenceError(f"the Bellman equation does not hold in state {model.name(holds.argmin())}")
    # Rounding builds up along a path, so a tie gets some more room, but never so much that it loses over TIE_LOSS.
    room = evaluator.number(min(TIE_ROUNDINGS * EPSILON, TIE_LOSS * float(1 - evaluator.gamma)))
    least = (-room * np.abs(evaluator.values[STATES, HIGH])).repeat(model.n_actions)
    tied = evaluator.advantages.ravel() + evaluator.slacks.ravel() >= least
    tied[pairs] = True
    residual = float(max(np.abs(advantage).max(), evaluator.advantages.max()))
    values = evaluator.float_values()
    return Proof(
        policy=policy,
        high=values[STATES, HIGH],
        low=values[STATES, LOW],
        average=float(values[AVERAGE, HIGH]),
        tied=tied.reshape(model.shape),
        residual=residual,
    )


def _fingerprint(policy: Policy, exact: bool) -> tuple[bytes, bool]:
    return hashlib.sha1(policy.astype(np.uint32).data).digest(), exact
