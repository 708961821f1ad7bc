"""The states and actions of a problem, without its dynamics."""

from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray

from torchq import checks, memory
from torchq.errors import InputError, TooLargeError
from torchq.hints import Floats
from torchq.mdp import labels, policies

Values = TypeVar("Values", float, Floats, torch.Tensor)
MAX_PAIRS = 2**31 - 2**20  # compiled loops index with 32 bits


class Space:
    """What a learner needs to know of a problem when there is no model.

    Args:
        n_states: the number of states, or None for continuous observations.
        n_actions: the number of actions.
        mask: [S,A], true where a pair is admissible.
        minimize: whether the numbers paid are costs.
        states, actions: labels, kept in every output.
        coordinates: [S,D], each state's position for the built-in bases. By default, its index.
        bounds: [2,...], the lowest and highest continuous observation.
    """

    def __init__(
        self,
        n_states: int | None,
        n_actions: int,
        *,
        mask: Any = None,
        minimize: bool = False,
        states: Sequence[Any] | None = None,
        actions: Sequence[Any] | None = None,
        coordinates: Any = None,
        bounds: Any = None,
    ) -> None:
        if (n_states is None) == (bounds is None):
            raise InputError(
                "give either n_states, or n_states=None with bounds=(low, high) for continuous observations"
            )
        self.bounds = None if bounds is None else checks.reals("bounds", bounds).copy()
        if self.bounds is not None and (self.bounds.shape[:1] != (2,) or (self.bounds[0] > self.bounds[1]).any()):
            raise InputError("bounds must be (low, high), with low <= high")
        self.n_states = 0 if n_states is None else checks.whole("n_states", n_states)
        self.n_actions = checks.whole("n_actions", n_actions)
        self.shape = self.n_states, self.n_actions
        require_table(*self.shape)
        self.states = checked_labels("states", states, self.n_states)
        self.actions = checked_labels("actions", actions, self.n_actions)
        mask = labels.aligned("mask", mask, self.states, self.actions, False, building=True)
        self.admissible = np.ones(self.shape, bool) if mask is None else checks.flags("mask", mask, self.shape).copy()
        if self.finite and not self.admissible.any():
            raise InputError("no pair is admissible")
        self.minimize = bool(minimize)
        coordinates = labels.aligned("coordinates", coordinates, self.states, building=True)
        self.coordinates = None if coordinates is None else checks.reals("coordinates", coordinates).copy()
        if self.coordinates is not None and (self.coordinates.ndim != 2 or len(self.coordinates) != self.n_states):
            raise InputError(f"coordinates must have shape [{self.n_states}, D]; got {list(self.coordinates.shape)}")

    @property
    def finite(self) -> bool:
        return self.bounds is None

    @property
    def mask(self) -> torch.Tensor:
        return torch.tensor(self.admissible)

    @property
    def n_pairs(self) -> int:
        """The number of admissible pairs."""
        return int(np.count_nonzero(self.admissible))

    @property
    def sign(self) -> float:
        """Inside torchq everything is maximised. Multiplying by this converts to and from the user's numbers."""
        return -1.0 if self.minimize else 1.0

    def signed(self, maximised: Values) -> Values:
        """Values that are maximised, in the user's sign. Adding 0 turns the -0.0 of a zero cost into 0.0."""
        return self.sign * maximised + 0.0

    def pair_name(self, pair: int) -> str:
        """Names the pair with the flat index `state * n_actions + action`."""
        state, action = divmod(int(pair), self.n_actions)
        return f"(state, action) = ({self.states[state]},{self.actions[action]})"

    @property
    def at_rest(self) -> NDArray[np.bool_]:
        """[S]: the states in which no choice matters. Without a model, those that have no action."""
        return np.asarray(~self.admissible.any(1))

    def aligned(self, name: str, value: Any, missing: Any = np.nan) -> Any:
        """A dict, Series or DataFrame in the order of the states and actions. Anything else stays as it is."""
        return labels.aligned(name, value, self.states, self.actions, missing)

    def action_labels(self, policy: Any) -> list[Any]:
        """The labels of [S] action indices, with None where the index is -1."""
        return [None if action < 0 else self.actions[action] for action in checks.array("policy", policy).tolist()]

    def policy_table(self, policy: Any, name: str = "policy") -> NDArray[np.floating]:
        """[S,A] probabilities. A state with no action gets a row of zeros.

        The policy has an action, or the probabilities of all actions, for each state. An array or a tensor holds
        indices, and a list holds labels or indices. A dict, Series or DataFrame is matched by label. The policy may be
        empty (-1, None, zeros, or left out) in a state where nothing is paid any more.
        """
        table = policies.probabilities(name, policy, self.states, self.actions)
        active = self.admissible.any(1)
        table[~active] = 0
        if (empty := active & ~table.any(1)).any():
            if (needed := empty & ~self.at_rest).any():
                raise InputError(f"{name} takes no action in state {self.states[needed.argmax()]}")
            table[empty, self.admissible[empty].argmax(1)] = 1
        if (bad := (table != 0) & ~self.admissible).any():
            raise InputError(f"{name} takes {self.pair_name(int(bad.argmax()))}, which is inadmissible")
        totals = table.sum(1)
        if (bad := (table < 0).any(1) | (np.abs(totals - active) > checks.SUM_TOLERANCE)).any():
            raise InputError(
                f"{name} is no distribution in state {self.states[bad.argmax()]}: {table[bad.argmax()].tolist()}"
            )
        return table / np.where(active & (np.abs(totals - 1) > 1e-14), totals, 1)[:, None]

    def description(self) -> dict[str, Any]:
        """The arguments that rebuild this space."""
        names = {
            name: None if isinstance(value, range) else list(value)
            for name, value in [("states", self.states), ("actions", self.actions)]
        }
        arrays = {"mask": self.admissible, "coordinates": self.coordinates, "bounds": self.bounds}
        return {
            "n_states": self.n_states or None,
            "n_actions": self.n_actions,
            "minimize": self.minimize,
            **names,
            **arrays,
        }

    def require_same(self, other: "Space", what: str) -> None:
        """Refuses to use a learner made for this space on another one."""
        if other.shape != self.shape:
            raise InputError(
                f"the agent has {self.n_states} states and {self.n_actions} actions, "
                f"but {what} has {other.n_states} and {other.n_actions}"
            )
        if other.minimize != self.minimize:
            paid = "rewards", "costs"
            raise InputError(
                f"the agent was made for {paid[self.minimize]}, but {what} has {paid[other.minimize]}; "
                f"make the agent from {what}"
            )
        for name, ours, theirs in ("state", self.states, other.states), ("action", self.actions, other.actions):
            if ours != range(len(ours)) and theirs != range(len(theirs)) and list(ours) != list(theirs):
                k = next(k for k, label in enumerate(ours) if label != theirs[k])
                raise InputError(
                    f"the agent's {name} {k} is {ours[k]!r}, but in {what} it is {theirs[k]!r}; "
                    f"give both the same {name}s=[...]"
                )
        if (differs := other.admissible != self.admissible).any():
            raise InputError(
                f"the agent and {what} disagree on whether {other.pair_name(int(differs.argmax()))} is "
                f"admissible; make the agent from {what}"
            )

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.n_states or 'continuous'} states, {self.n_actions} actions)"


def require_table(n_states: int, n_actions: int) -> None:
    job, remedy = (
        f"a table of {n_states:,} states by {n_actions:,} actions",
        "number states and actions from 0 with no gaps, or give them as text labels",
    )
    if (n_states + 1) * n_actions > MAX_PAIRS:
        raise TooLargeError(f"{job} is past the limit of {MAX_PAIRS:,} pairs; {remedy}")
    memory.require(48 * n_states * n_actions, job, remedy)


def checked_labels(name: str, given: Sequence[Any] | None, count: int) -> Any:
    if given is None or (isinstance(given, range) and given == range(count)):
        return range(count)
    plain = given.tolist() if hasattr(given, "tolist") else list(given)
    if len(plain) != count or len(set(plain)) != count:
        raise InputError(
            f"{name} must be {count} different labels; got {len(plain)}, of which {len(set(plain))} differ"
        )
    return plain


def label_from_json(label: Any) -> Any:
    """JSON has no tuples, and a label cannot be a list."""
    return tuple(map(label_from_json, label)) if isinstance(label, list) else label
