"""Checks the observations and transitions that come from a user's loop."""

import numpy as np
from numpy.typing import NDArray

from torchq import checks
from torchq.errors import InputError
from torchq.hints import ArrayLike, Flags, Floats
from torchq.mdp.space import Space
from torchq.neural.rows import Transitions
from torchq.protocols import Observed

type Shape = tuple[int, ...]


def observations(name: str, given: ArrayLike, space: Space, lead: Shape | None = None) -> Floats:
    """[*lead, coordinates]. With no `lead`, they are a batch of any length."""
    if space.bounds is None:
        values = checks.indices(name, given, space.n_states).astype(float)
        each: Shape = ()
    else:
        values = checks.reals(name, given)
        each = space.bounds.shape[1:]
    if lead is None and (values.ndim != len(each) + 1 or values.shape[1:] != each):
        raise InputError(f"{name} must have shape [{', '.join(['batch', *map(str, each)])}]; got {list(values.shape)}")
    lead = values.shape[:1] if lead is None else lead
    return _spread(name, values, lead, each).reshape(*lead, space.n_coordinates or 1)


def allowed(name: str, space: Space, seen: Floats, mask: ArrayLike | None, needed: Flags) -> Flags:
    """[..., A], the actions that may be taken at the observations. There must be one where it is `needed`."""
    lead = seen.shape[:-1]
    actions = space.admissible[seen[..., 0].astype(int)] if space.finite else np.ones((*lead, space.n_actions), bool)
    if mask is not None:
        actions &= _spread("the mask", checks.flags("the mask", mask), lead, (space.n_actions,))
    stuck = needed & ~actions.any(-1)
    if stuck.any():
        place = _named(seen[stuck][0])
        raise InputError(f"{name} {place} has no admissible action, so only a terminated transition can lead to it")
    return actions


def transitions(observed: Observed, space: Space, lead: Shape, mask: ArrayLike | None) -> Transitions:
    """Each argument has those leading axes, or only the last of them, or none."""
    action = _spread("action", checks.indices("action", observed.action, space.n_actions), lead)
    reward = _spread("reward", checks.reals("reward", observed.reward), lead)
    terminated = _spread("terminated", checks.flags("terminated", observed.terminated), lead)
    _spread("truncated", checks.flags("truncated", observed.truncated), lead)
    here = observations("state", observed.state, space, lead)
    there = observations("next_state", observed.next_state, space, lead)
    real = _spread("real", np.asarray(observed.real), lead)
    now_allowed = allowed("state", space, here, mask, real)
    forbidden = real & ~np.take_along_axis(now_allowed, action[..., None], -1)[..., 0]
    if forbidden.any():
        raise InputError(f"action {action[forbidden][0]} is not allowed in state {_named(here[forbidden][0])}")
    next_allowed = allowed("next_state", space, there, observed.next_mask, ~terminated)
    return Transitions(here, action, space.sign * reward, there, terminated, now_allowed, next_allowed)


def _named(observation: Floats) -> str:
    return ", ".join(f"{number:.10g}" for number in observation)


def _spread[Kind: np.generic](name: str, values: NDArray[Kind], lead: Shape, each: Shape = ()) -> NDArray[Kind]:
    if values.shape not in [(*lead[k:], *each) for k in range(len(lead) + 1)]:
        raise InputError(f"{name} must have shape {[*lead, *each]}; got {list(values.shape)}")
    return np.broadcast_to(values, (*lead, *each))
