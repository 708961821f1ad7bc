"""Finds a model's states by following a function that lists outcomes."""

import itertools
from array import array
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from numbers import Real
from typing import NamedTuple, cast

import numpy as np

from torchq import checks, memory
from torchq.display.order import natural_order, picked
from torchq.errors import InputError, TooLargeError
from torchq.hints import Floats, Ints, Labels, LabelsLike
from torchq.mdp import labels
from torchq.mdp.columns import MAX_REWARD, Columns
from torchq.mdp.space import require_table

type OutcomeFunction = Callable[..., Iterable[Sequence[object]]]  # of a state and an action
type ActionFunction = Callable[..., Iterable[Hashable]]  # of a state

MAX_STATES = 200_000  # by default; an unbounded search reaches it within seconds
MAX_OUTCOMES_OF_A_PAIR = 1_000_000
BYTES_PER_OUTCOME = 120  # until the model is built
OUTCOME_FORM = "(probability, next state, reward) or (probability, next state, reward, terminated)"


class Found(NamedTuple):
    """The arguments of `MDP`."""

    columns: Columns
    probability: Floats
    start: Floats | None
    coordinates: Floats | None


def search(
    outcomes: OutcomeFunction,
    actions: LabelsLike | ActionFunction | int,
    start: object,
    states: LabelsLike | None,
    max_states: int,
) -> Found:
    """Calls `outcomes` once for each pair that can be reached, or for each pair of the `states`."""
    if not callable(outcomes):
        raise InputError(f"outcomes must be a function of a state and an action; got {checks.type_name(outcomes)}")
    if start is None and states is None:
        raise InputError("give start, from which the states are found, or list them all in states=")
    walk = _Walk(outcomes, actions, states, checks.whole("max_states", max_states))
    weights = walk.begin(start)
    walk.finish()
    if not walk.pair_sizes:
        raise InputError("no state has an action")
    state_order = natural_order(walk.states) if states is None else np.arange(len(walk.states))
    found_actions = list(walk.action_codes)
    action_order = natural_order(found_actions) if callable(actions) else np.arange(len(found_actions))
    require_table(len(state_order), len(action_order))
    columns = walk.columns(state_order, action_order)
    initial = np.zeros(len(state_order))
    initial[list(weights)] = list(weights.values())
    return Found(
        columns, np.asarray(walk.probability), initial[state_order] if weights else None, _coordinates(columns.states)
    )


class _Walk:
    """The states and outcomes so far. States and actions have codes in the order in which they were found."""

    def __init__(
        self,
        outcomes: OutcomeFunction,
        actions: LabelsLike | ActionFunction | int,
        states: LabelsLike | None,
        max_states: int,
    ) -> None:
        self.outcomes = outcomes
        self.actions = actions if callable(actions) else _distinct("actions", actions)
        self.states = [] if states is None else _distinct("states", states)
        self.closed = states is not None
        self.max_states = max_states
        self.state_codes = {state: code for code, state in enumerate(self.states)}
        self.action_codes: dict[Hashable, int] = {}
        self.waiting = list(reversed(range(len(self.states))))
        self.pair_states = array("q")
        self.pair_actions = array("q")
        self.pair_sizes = array("q")
        self.probability = array("d")
        self.reward = array("d")
        self.next_state = array("q")  # -1 where the outcome terminates

    def begin(self, start: object) -> dict[int, float]:
        """The first states' probabilities, by their codes."""
        if start is None:
            return {}
        weights = {}
        chances = cast(Mapping[Hashable, object], start).items() if labels.is_labelled(start) else [(start, 1)]
        for state, chance in chances:
            weight = checks.number(f"the probability of starting in {state!r}", chance, 0, 1)
            try:
                if weight:
                    weights[self._code(state)] = weight
            except InputError as error:
                raise type(error)(f"start: {error}") from None
        if not weights:
            raise InputError("start gives no state any probability")
        return weights

    def finish(self) -> None:
        """The newest state goes first, which takes an unbounded search to its limit soonest."""
        next_check = memory.ALWAYS_FITS / BYTES_PER_OUTCOME
        while self.waiting:
            code = self.waiting.pop()
            state = self.states[code]
            for action in self._actions_in(state):
                try:
                    self.pair_sizes.append(self._add_outcomes(state, action))
                except InputError as error:
                    raise type(error)(f"outcomes({state!r}, {action!r}): {error}") from error.__cause__
                self.pair_states.append(code)
                self.pair_actions.append(self.action_codes.setdefault(action, len(self.action_codes)))
            if len(self.reward) > next_check:
                job = f"a model that has {len(self.reward):,} outcomes so far"
                memory.require(BYTES_PER_OUTCOME * len(self.reward), job, "use fewer states or outcomes")
                next_check = 1.2 * len(self.reward)

    def columns(self, state_order: Ints, action_order: Ints) -> Columns:
        """An outcome that leads to a state with no action terminates."""
        state = np.repeat(self.pair_states, self.pair_sizes)
        next_state = np.asarray(self.next_state)
        has_actions = np.bincount(self.pair_states, minlength=len(self.states)) > 0
        state_index = np.argsort(state_order)
        return Columns(
            state=state_index[state],
            action=np.argsort(action_order)[np.repeat(self.pair_actions, self.pair_sizes)],
            next_state=state_index[np.where(next_state < 0, state, next_state)],
            reward=np.asarray(self.reward),
            terminated=(next_state < 0) | ~has_actions[next_state],
            states=picked(self.states, state_order),
            actions=picked(list(self.action_codes), action_order),
        )

    def _actions_in(self, state: Hashable) -> Labels:
        if not callable(self.actions):
            return self.actions
        name = f"actions({state!r})"
        try:
            given = self.actions(state)
            return _distinct(name, given if isinstance(given, Collection | None | int) else list(given))
        except InputError:
            raise
        except Exception as error:
            raise InputError(f"{name} raised {type(error).__name__}: {error}") from error

    def _add_outcomes(self, state: Hashable, action: Hashable) -> int:
        """Returns how many there are."""
        before = len(self.reward)
        for outcome in self._listed(state, action):
            try:
                probability, next_state, reward, terminated = outcome if len(outcome) == 4 else (*outcome, False)
                if probability == 0:
                    continue
                self.probability.append(cast(float, probability))
                self.reward.append(cast(float, reward))
                is_well_formed = terminated in (False, True)
            except TypeError, ValueError, OverflowError:
                is_well_formed = False
            if not is_well_formed:
                raise InputError(f"each outcome must be {OUTCOME_FORM}; got {outcome!r}")
            if not (0 <= self.probability[-1] <= 1 + checks.SUM_TOLERANCE and abs(self.reward[-1]) <= MAX_REWARD):
                raise InputError(
                    f"the probability must be from 0 to 1, and the reward at most {MAX_REWARD:g} in size; "
                    f"got {outcome!r}, which is read as {OUTCOME_FORM}"
                )
            self.next_state.append(-1 if terminated else self._code(next_state))
        total = sum(self.probability[before:])
        if abs(total - 1) > checks.SUM_TOLERANCE:
            hint = "" if total else "; to rule out an action in some states, give actions as a function of the state"
            raise InputError(f"the probabilities sum to {total:.6g}, not 1{hint}")
        return len(self.reward) - before

    def _listed(self, state: Hashable, action: Hashable) -> list[Sequence[object]]:
        try:
            given = self.outcomes(state, action)
            listed = list(itertools.islice(() if given is None else given, MAX_OUTCOMES_OF_A_PAIR + 1))
        except Exception as error:
            raise InputError(f"it raised {type(error).__name__}: {error}") from error
        if len(listed) > MAX_OUTCOMES_OF_A_PAIR:
            raise TooLargeError(f"it has over {MAX_OUTCOMES_OF_A_PAIR:,} outcomes; cut off the distribution's tail")
        return listed

    def _code(self, state: object) -> int:
        try:
            code = self.state_codes.get(state)
        except TypeError:
            raise InputError(f"a state must be hashable, such as a number or a tuple; got {state!r}") from None
        return self._new_code(_plain(state)) if code is None else code

    def _new_code(self, state: Hashable) -> int:
        if state in self.state_codes:  # a tensor is hashed by its address
            return self.state_codes[state]
        if labels.is_missing(state):
            raise InputError(f"{state} is no state; an outcome with no next state must be marked as terminated")
        if self.closed:
            raise InputError(f"the state {state!r} is not among the given states")
        code = len(self.states)
        if code == self.max_states:
            raise TooLargeError(
                f"the state {state!r} is past the limit of {code:,} states; bound the states, round any that are "
                "floats, or raise max_states"
            )
        self.state_codes[state] = code
        self.states.append(state)
        self.waiting.append(code)
        return code


def _plain(label: object) -> Hashable:
    """With Python's numbers in place of NumPy's."""
    if type(label) is tuple:
        return tuple([entry if type(entry) is int else _plain(entry) for entry in label])
    return labels.unboxed(label) if getattr(label, "shape", None) == () else label


def _distinct(name: str, given: object) -> list[Hashable]:
    """A list of labels. A count stands for the numbers below it."""
    if isinstance(given, int | np.integer):
        return list(range(checks.whole(name, given, 0, checks.MAX_INDICES)))
    if not isinstance(given, Iterable) or isinstance(given, str):
        raise InputError(f"{name} must be a list of labels; got {given!r}")
    found = [label if type(label) in (int, str) else _plain(label) for label in labels.listed(given)]
    try:
        if isinstance(given, set | frozenset):  # their order changes from one process to the next
            found.sort(key=str)
            found = list(picked(found, natural_order(found)))
        return list(labels.checked_labels(name, found, len(found)))
    except TypeError:
        raise InputError(f"{name} must hold hashable labels, such as numbers or tuples; got {found!r:.200}") from None


def _coordinates(states: Labels) -> Floats | None:
    """[S,D], if the states are all numbers, or all tuples of as many numbers."""
    rows = [state if isinstance(state, tuple) else (state,) for state in states]
    kinds = set(map(type, itertools.chain.from_iterable(rows)))
    if len(set(map(len, rows))) > 1 or not kinds or not all(issubclass(kind, Real) for kind in kinds):
        return None
    try:
        coordinates = np.array(rows, float)
    except OverflowError:
        return None
    return coordinates if np.isfinite(coordinates).all() else None
