"""The model and the policy of each period of a finite horizon, and the values after the last."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import TypeGuard

import numpy as np
import torch

from torchq import checks, memory
from torchq.errors import InputError
from torchq.hints import ByState, Floats, Labels, PolicyLike
from torchq.mdp import labels
from torchq.mdp.columns import MAX_REWARD, Columns
from torchq.mdp.model import MDP
from torchq.mdp.space import Space

type ByPeriod = MDP | Sequence[MDP] | Callable[[int], MDP]

BYTES_PER_STATE = 16  # a value and an action in each period


def models_by_period(given: ByPeriod, horizon: int | None) -> list[MDP]:
    """A model for each period. All have the first one's states, and every action that any of them has."""
    if isinstance(given, Sequence) and not isinstance(given, str):
        if not given or (horizon is not None and len(given) != checks.whole("horizon", horizon)):
            raise InputError(f"a list needs a model for each period; it has {len(given)}, and horizon is {horizon}")
        horizon = len(given)
        model_of: Callable[[int], object] = given.__getitem__
    elif isinstance(given, MDP):
        return [given] * _affordable(horizon, given)
    elif callable(given):
        model_of = given
    else:
        raise InputError(
            f"a finite horizon needs an MDP, a list of them, or a function of the period; got {checks.type_name(given)}"
        )
    first = _required(model_of(0), 0)
    models = [first] + [_required(model_of(period), period) for period in range(1, _affordable(horizon, first))]
    actions = list(dict.fromkeys(action for model in dict.fromkeys(models) for action in model.actions))
    matched: dict[MDP, MDP] = {}
    for period, model in enumerate(models):
        if model not in matched:
            matched[model] = _matched(model, period, first, actions)
    models = [matched[model] for model in models]
    for period in range(1, len(models)):
        _refuse_dead_ends(models[period - 1], models[period], period)
    return models


def final_values(space: Space, final: ByState | None) -> Floats:
    """[S], signed to be maximised. A state that is left out of a dict gets 0."""
    if final is None:
        return np.zeros(space.n_states)
    values = checks.reals("final", space.aligned("final", final, missing=0.0))
    if values.shape not in ((), (space.n_states,)):
        raise InputError(f"final must be a number, or have shape [{space.n_states}]; got {list(values.shape)}")
    checks.number("the largest of the final values in size", np.abs(values).max(), high=MAX_REWARD)
    return space.sign * np.broadcast_to(values, space.n_states)


def policies_backwards(models: list[MDP], policy: PolicyLike) -> Iterator[Floats]:
    """The [S,A] probabilities of each period, the last first."""
    rows = _rows_by_period(policy, len(models), models[0])
    for period in reversed(range(len(models))):
        if rows is not None:
            table = models[period].policy_table(rows[period], f"the policy of period {period}")
        elif period == len(models) - 1 or models[period] is not models[period + 1]:
            name = "policy" if models[period] is models[0] else f"in period {period}, the policy"
            table = models[period].policy_table(policy, name)
        yield table


def _rows_by_period(policy: PolicyLike, horizon: int, space: Space) -> Sequence[PolicyLike] | None:
    """None for a stationary policy. Where [T,S] is also [S,A], whole numbers are actions and floats probabilities."""
    rows = checks.array("policy", policy) if isinstance(policy, torch.Tensor) else policy
    if not _is_a_list(rows):
        return None
    first = rows[0]
    is_an_action = isinstance(first, tuple) and first in space.actions
    if is_an_action or not (_is_a_list(first) or labels.is_labelled(first)):
        return None
    with contextlib.suppress(InputError):  # if it holds labels
        table = checks.array("policy", rows)
        may_be_actions = table.shape == (horizon, space.n_states) and table.dtype.kind in "iu"
        if table.shape == space.shape and not may_be_actions:
            return None
    if len(rows) != horizon:
        raise InputError(f"a policy that changes by period needs {horizon} rows, one for each; got {len(rows)}")
    return rows


def _is_a_list(value: object) -> TypeGuard[Sequence[PolicyLike]]:
    """Whether it is a list, a tuple, an array or a tensor, with at least one entry."""
    if isinstance(value, np.ndarray | torch.Tensor):
        return value.ndim > 0 and len(value) > 0
    return isinstance(value, list | tuple) and len(value) > 0


def _affordable(horizon: int | None, space: Space) -> int:
    horizon = checks.whole("horizon", horizon)
    job = f"a plan for {space.n_states:,} states over {horizon:,} periods"
    memory.require(BYTES_PER_STATE * (space.n_states + 1) * (horizon + 1), job, "use a shorter horizon or fewer states")
    return horizon


def _required(model: object, period: int) -> MDP:
    if not isinstance(model, MDP):
        raise InputError(f"the model of period {period} must be an MDP; got {checks.type_name(model)}")
    return model


def _matched(model: MDP, period: int, first: MDP, actions: Labels) -> MDP:
    """The model with its states in the first one's order, and with these actions."""
    if model.minimize != first.minimize:
        raise InputError(f"of the models of periods 0 and {period}, one has costs and the other has rewards")
    if model.states == first.states and list(model.actions) == actions:
        return model
    for has, lacks, having, lacking in (model, first, period, 0), (first, model, 0, period):
        known = set(lacks.states)
        for label in has.states:
            if label not in known:
                raise InputError(
                    f"the model of period {having} has the state {label!r}, and that of period {lacking} does not; "
                    "give them all the same states=[...]"
                )
    state_index = np.array(labels.positions(model.states, first.states))
    action_index = np.array(labels.positions(model.actions, actions))
    outcomes = model.outcomes
    state, action = np.divmod(outcomes.pair, model.n_actions)
    columns = Columns(
        state=state_index[state],
        action=action_index[action],
        next_state=state_index[outcomes.next_state],
        reward=model.sign * outcomes.reward,
        terminated=outcomes.landing == model.n_states,
        states=first.states,
        actions=actions,
    )
    start = model.initial[np.argsort(state_index)]
    return MDP(columns, outcomes.probability, minimize=model.minimize, start=start, coordinates=first.coordinates)


def _refuse_dead_ends(earlier: MDP, later: MDP, period: int) -> None:
    if earlier is later or later.active.all():
        return
    dead = ~np.append(later.active, True)[earlier.outcomes.landing]
    if dead.any():
        outcome = dead.argmax()
        raise InputError(
            f"in period {period - 1}, {earlier.pair_name(earlier.outcomes.pair[outcome])} leads to state "
            f"{later.states[earlier.outcomes.landing[outcome]]}, which has no action in period {period}; "
            "give it one, or mark the outcome as terminated"
        )
