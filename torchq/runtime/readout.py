"""Reads what an agent has learned. Results are signed to be maximised, until `for_user` is called on them."""

import functools
from collections.abc import Callable

import torch

from torchq import checks
from torchq.errors import InputError
from torchq.hints import ArrayLike
from torchq.mdp.model import MDP
from torchq.mdp.policies import NO_ACTION
from torchq.mdp.space import Space
from torchq.protocols import Scorer
from torchq.rules.baselines import EndAsReference, gradients
from torchq.rules.counting import Counting
from torchq.rules.gains import PairGain
from torchq.runtime import counts
from torchq.runtime.state import RuleState
from torchq.theory.recovery import q_minus_h
from torchq.theory.recursion import Exact, Recursion
from torchq.values.continuous import ContinuousLayout
from torchq.values.scorers import LinearScorer


def for_user(state: RuleState, maximised: torch.Tensor) -> torch.Tensor:
    """A copy in the user's sign and dtype."""
    return state.plan.space.signed(maximised).to(state.dtype)


def _by_baseline(read: Callable[[RuleState], torch.Tensor]) -> Callable[[RuleState], torch.Tensor]:
    """For a read-out that depends on delta, in which a grid's runs may differ."""

    @functools.wraps(read)
    def joined(state: RuleState) -> torch.Tensor:
        parts = list(map(read, state.by_baseline()))
        return parts[0] if len(parts) == 1 else torch.cat(parts)

    return joined


@_by_baseline
def weights(state: RuleState) -> torch.Tensor:
    """[runs, width], the weights that are reported, in the layout's order."""
    reported = _reported(state)
    if state.plan.takes_the_end_as_reference and state.plan.layout.tabular:
        end = reported[:, state.plan.layout.end, None]
        reported = reported - end if end.cpu().numpy().any() else reported
    return _per_run(state, reported)


def scores(state: RuleState, observations: ArrayLike | None = None) -> torch.Tensor:
    """[runs,S,A], the estimate, for all states or for a batch of observations. It may share the agent's memory."""
    space = state.plan.space
    layout = state.plan.layout
    if space.bounds is None:
        table = state.plan.finite_layout.values_of(weights(state), state.parts.values)
        if not state["allowed"].all():
            table = table.masked_fill(~state["allowed"], -torch.inf)
        if observations is None:
            return table
        return table[:, torch.tensor(checks.indices("observations", observations, space.n_states)).ravel()]
    points = None if observations is None else checks.reals("observations", observations)
    if points is None or points.shape[1:] != space.bounds.shape[1:]:
        raise InputError(
            f"the observations are continuous, so pass a batch of them, of shape {['batch', *space.bounds.shape[1:]]}"
        )
    assert isinstance(layout, ContinuousLayout)
    return layout.values_at(weights(state), torch.tensor(points, device=state.device))


def scorer(state: RuleState, runs: int) -> Scorer:
    """The first runs' values as they are now, on the CPU."""
    return LinearScorer(state.plan.layout, weights(state)[:runs].cpu().contiguous())


def greedy_policy(scores: torch.Tensor) -> torch.Tensor:
    """The first best action along the last axis, or -1 where there is none."""
    top, action = scores.max(-1)
    return action.masked_fill(top == -torch.inf, NO_ACTION)


@_by_baseline
def baseline(state: RuleState) -> torch.Tensor:
    """[runs], delta * <mu, H> at the reported weights."""
    if not state.plan.options.delta:
        raise InputError("only a relative rule estimates the average reward; use RelativeQ")
    part = state.parts.baseline
    continuing = part.continuing if isinstance(part, EndAsReference) else part
    reported = _reported(state)
    if reported is state.parts.values.weights:
        level = continuing.level(torch.arange(state.plan.lanes, device=state.device))
    else:
        level = (gradients(continuing, reported) * reported.nan_to_num(torch.nan, torch.inf, 0)).sum(1)
    return _per_run(state, torch.where(part.ended, part.held, level) if isinstance(part, EndAsReference) else level)


@_by_baseline
def q_offsets(state: RuleState) -> torch.Tensor:
    """[runs], Q less the estimate."""
    options = state.plan.options
    part = state.parts.baseline
    if not options.delta or (isinstance(part, EndAsReference) and not part.relative.any()):
        return state.parts.values.weights.new_zeros(options.runs)
    if isinstance(part, EndAsReference):
        offsets = q_minus_h(baseline(state), part.held.new_zeros(options.runs), options.gamma, options.delta)
        return offsets * _per_run(state, part.relative)
    end = weights(state)[:, state.plan.layout.end]
    return q_minus_h(baseline(state), end, options.gamma, options.delta, state.plan.tuning.end_share)


def q_values(state: RuleState, observations: ArrayLike | None = None) -> torch.Tensor:
    """[runs,S,A], the estimate of Q."""
    return scores(state, observations) + q_offsets(state)[:, None, None]


def visits(state: RuleState) -> torch.Tensor | None:
    """[runs,S,A], how often each pair was sampled, if the gain keeps count."""
    rule = state.parts
    space = state.plan.space
    if isinstance(rule.gain, Counting):
        return counts.visits(rule.gain, space)
    if not isinstance(rule.gain, PairGain) or rule.next_block_end(state.progress):  # its counts may start afresh
        return None
    return rule.gain.visits[:, : space.admissible.size].reshape(state.plan.options.runs, -1, *space.shape).sum(1).long()


def recursion(state: RuleState, mdp: Space, sampling: str | None, solve: Callable[[MDP], Exact]) -> Recursion:
    """The agent on the model that it samples, with access to its present values."""
    assert isinstance(mdp, MDP)
    return state.plan.recursion(mdp, state.synchronous_under(sampling), solve, functools.partial(scores, state))


def _reported(state: RuleState) -> torch.Tensor:
    """[lanes, width]: the last iterate, a mean of the iterates, or the solution of the counts."""
    rule = state.parts
    if isinstance(rule.gain, Counting):
        if state.solved is None or state.solved[0] != state.steps:
            state.solved = state.steps, counts.solution(rule, rule.gain, state.plan.space)
        return state.solved[1].to(state.device)
    average = state.rule().average if state.plan.options.averaging else rule.average
    deviation = average.deviation(state.steps, rule.gain.clocks(state.steps))
    return rule.values.weights if deviation is None else deviation.add_(rule.values.weights)


def _per_run(state: RuleState, per_lane: torch.Tensor) -> torch.Tensor:
    """[runs, ...] from [lanes, ...]: the table that is reported, or the tables' mean."""
    count = state.plan.traits.tables
    reported = 0 if count == 1 else state.plan.options.reported_table()
    if reported is not None:
        return per_lane[reported::count]
    return sum((per_lane[table::count] for table in range(1, count)), per_lane[0::count]) / count
