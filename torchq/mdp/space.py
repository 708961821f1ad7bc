"""The states and actions of a problem, without its dynamics."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import torch

from torchq import checks, memory
from torchq.errors import InputError, TooLargeError
from torchq.hints import ArrayLike, ByState, Flags, Floats, Labels, LabelsLike, PolicyLike
from torchq.mdp import labels, policies

MAX_PAIRS = 2**31 - 2**20  # compiled loops index with 32 bits
BYTES_PER_PAIR = 48  # for the few tables of floats that any use of a space needs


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
        mask: ByState | None = None,
        minimize: bool = False,
        states: LabelsLike | None = None,
        actions: LabelsLike | None = None,
        coordinates: ByState | None = None,
        bounds: ArrayLike | Sequence[ArrayLike] | None = None,
    ) -> None:
        if (n_states is None) == (bounds is None):
            raise InputError(
                "give either n_states, or n_states=None with bounds=(low, high) for continuous observations"
            )
        self.bounds = None if bounds is None else _checked_bounds(bounds)
        self.n_states = 0 if n_states is None else checks.whole("n_states", n_states)
        self.n_actions = checks.whole("n_actions", n_actions)
        self.shape = self.n_states, self.n_actions
        require_table(*self.shape)
        self.states = labels.checked_labels("states", states, self.n_states)
        self.actions = labels.checked_labels("actions", actions, self.n_actions)
        self.admissible = np.ones(self.shape, bool) if mask is None else self._checked_mask(mask)
        if self.finite and not self.admissible.any():
            raise InputError("no pair is admissible")
        self.minimize = bool(minimize)
        self.coordinates = None if coordinates is None else self._checked_coordinates(coordinates)

    @property
    def finite(self) -> bool:
        """Whether the states can be counted, as opposed to being continuous observations."""
        return self.bounds is None

    @property
    def n_coordinates(self) -> int:
        """How many numbers a continuous observation has; 0 for a finite space."""
        return 0 if self.bounds is None else self.bounds[0].size

    @property
    def mask(self) -> torch.Tensor:
        """[S,A]: a new tensor that is true where a pair is admissible."""
        return torch.tensor(self.admissible)

    @property
    def n_pairs(self) -> int:
        """The number of admissible pairs."""
        return int(np.count_nonzero(self.admissible))

    @property
    def sign(self) -> float:
        """The factor between the user's numbers and torchq's, which are always maximised: -1 for costs, or else 1."""
        return -1.0 if self.minimize else 1.0

    def signed[Values: (float, Floats, torch.Tensor)](self, maximised: Values) -> Values:
        """Values that are maximised, in the user's sign. Adding 0 turns the -0.0 of a zero cost into 0.0."""
        return self.sign * maximised + 0.0

    def pair_name(self, pair: int) -> str:
        """Names the pair with the flat index `state * n_actions + action`."""
        state, action = divmod(int(pair), self.n_actions)
        return f"(state, action) = ({self.states[state]},{self.actions[action]})"

    @property
    def at_rest(self) -> Flags:
        """[S]: the states in which no choice matters. Without a model, those that have no action."""
        return np.asarray(~self.admissible.any(1))

    def aligned[Given](self, name: str, value: Given, missing: object = np.nan) -> Given | list[object]:
        """A dict, Series or DataFrame in the order of the states and actions. Anything else stays as it is."""
        return labels.aligned(name, value, self.states, self.actions, missing)

    def action_labels(self, policy: ArrayLike) -> list[Hashable | None]:
        """The labels of [S] action indices, with None where the index is -1."""
        return [None if action < 0 else self.actions[action] for action in checks.array("policy", policy).tolist()]

    def policy_table(self, policy: PolicyLike, name: str = "policy", elsewhere: Floats | None = None) -> Floats:
        """A policy as checked [S,A] probabilities. A state with no action gets a row of zeros.

        The policy has an action, or the probabilities of all actions, for each state. An array or a tensor holds
        indices, and a list holds labels or indices. A dict, Series or DataFrame is matched by label. The policy may be
        empty (-1, None, zeros, or left out) in a state where nothing is paid any more, or in any if there are
        [S,A] probabilities to use `elsewhere`.
        """
        table = policies.probabilities(name, policy, self.states, self.actions)
        active = self.admissible.any(1)
        table[~active] = 0
        empty = active & ~table.any(1)
        if elsewhere is not None:
            table[empty] = elsewhere[empty]
        elif empty.any():
            needed = empty & ~self.at_rest
            if needed.any():
                raise InputError(f"{name} takes no action in state {self.states[int(needed.argmax())]}")
            table[empty, self.admissible[empty].argmax(1)] = 1
        inadmissible = (table != 0) & ~self.admissible
        if inadmissible.any():
            raise InputError(f"{name} takes {self.pair_name(int(inadmissible.argmax()))}, which is inadmissible")
        totals = table.sum(1)
        invalid = (table < 0).any(1) | (np.abs(totals - active) > checks.SUM_TOLERANCE)
        if invalid.any():
            state = int(invalid.argmax())
            raise InputError(f"{name} is no distribution in state {self.states[state]}: {table[state].tolist()}")
        return table / np.where(active & (np.abs(totals - 1) > checks.SUM_ROUNDING), totals, 1)[:, None]

    def description(self) -> dict[str, Any]:
        """The arguments that rebuild this space."""
        return {
            "n_states": self.n_states or None,
            "n_actions": self.n_actions,
            "minimize": self.minimize,
            "states": None if isinstance(self.states, range) else list(self.states),
            "actions": None if isinstance(self.actions, range) else list(self.actions),
            "mask": self.admissible,
            "coordinates": self.coordinates,
            "bounds": self.bounds,
        }

    def lacks_mask_or_sign(self, other: Space) -> bool:
        """Whether this space has only a shape, and the other has a mask or costs as well."""
        is_bare = self.admissible.all() and not self.minimize and self.shape == other.shape
        return bool(is_bare and (other.minimize or not other.admissible.all()))

    def require_same(self, other: Space, what: str) -> None:
        """Refuses to use a learner made for this space on another one."""
        if other.shape != self.shape:
            raise InputError(
                f"the agent has {self.n_states} states and {self.n_actions} actions, "
                f"but {what} has {other.n_states} and {other.n_actions}"
            )
        if other.n_coordinates != self.n_coordinates:
            raise InputError(
                f"the agent's observations have {self.n_coordinates} coordinates, but in {what} they have "
                f"{other.n_coordinates}"
            )
        if other.minimize != self.minimize:
            paid = {False: "rewards", True: "costs"}
            raise InputError(
                f"the agent was made for {paid[self.minimize]}, but {what} has {paid[other.minimize]}; "
                f"make the agent from {what}"
            )
        _require_same_labels("state", self.states, other.states, what)
        _require_same_labels("action", self.actions, other.actions, what)
        differs = other.admissible != self.admissible
        if differs.any():
            raise InputError(
                f"the agent and {what} disagree on whether {other.pair_name(int(differs.argmax()))} is "
                f"admissible; make the agent from {what}"
            )

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.n_states or 'continuous'} states, {self.n_actions} actions)"

    def _checked_mask(self, mask: ByState) -> Flags:
        ordered = labels.aligned("mask", mask, self.states, self.actions, missing=False, building=True)
        return checks.flags("mask", ordered, self.shape).copy()

    def _checked_coordinates(self, given: ByState) -> Floats:
        ordered = labels.aligned("coordinates", given, self.states, building=True)
        coordinates = checks.reals("coordinates", ordered).copy()
        if coordinates.ndim != 2 or len(coordinates) != self.n_states:
            raise InputError(f"coordinates must have shape [{self.n_states}, D]; got {list(coordinates.shape)}")
        return coordinates


def require_table(n_states: int, n_actions: int) -> None:
    """Refuses a table of states by actions that is too large to index, or to fit in memory."""
    job = f"a table of {n_states:,} states by {n_actions:,} actions"
    remedy = "number states and actions from 0 with no gaps, or give them as text labels"
    if (n_states + 1) * n_actions > MAX_PAIRS:
        raise TooLargeError(f"{job} is past the limit of {MAX_PAIRS:,} pairs; {remedy}")
    memory.require(BYTES_PER_PAIR * n_states * n_actions, job, remedy)


def _checked_bounds(given: object) -> Floats:
    bounds = checks.reals("bounds", given).copy()
    if bounds.shape[:1] != (2,) or (bounds[0] > bounds[1]).any():
        raise InputError("bounds must be (low, high), with low <= high")
    return bounds


def _require_same_labels(kind: str, ours: Labels, theirs: Labels, what: str) -> None:
    """A space that was given no labels matches any."""
    if ours != range(len(ours)) and theirs != range(len(theirs)) and list(ours) != list(theirs):
        k = next(k for k, label in enumerate(ours) if label != theirs[k])
        raise InputError(
            f"the agent's {kind} {k} is {ours[k]!r}, but in {what} it is {theirs[k]!r}; "
            f"give both the same {kind}s=[...]"
        )
