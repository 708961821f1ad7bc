"""A finite Markov decision process, kept as a list of outcomes for each state-action pair."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import scipy.sparse
import torch

from torchq import checks, memory
from torchq.errors import InputError
from torchq.hints import (
    ArrayLike,
    ByState,
    Column,
    FilePath,
    Flags,
    Floats,
    Ints,
    LabelsLike,
    Numbers,
    PolicyLike,
    TableLike,
)
from torchq.mdp import arrays, ends, search
from torchq.mdp.arguments import LabelOptions, LoadOptions, MaskOptions, PairOptions, Start
from torchq.mdp.arrays import MatrixLike
from torchq.mdp.columns import Columns, checked_columns, mention_ignored, payments
from torchq.mdp.outcomes import Outcomes
from torchq.mdp.space import Space
from torchq.mdp.starts import start_distribution

if TYPE_CHECKING:
    import gymnasium

POLICY = "policy"  # the label of the one action in a model that follows a policy
BYTES_PER_OUTCOME = 50  # while a model is built


class MDP(Space):
    """A finite model. Build one with `load`, or with a constructor such as `from_function` or `from_arrays`.

    Every constructor takes `start` (a distribution over states, or one state's label or index),
    and `states`, `actions` and `coordinates` as in `Space`. A model never changes once it is built.
    """

    ignored_columns: Sequence[str] = ()  # of the file that it was loaded from

    def __init__(
        self,
        columns: Columns,
        probability: ArrayLike,
        *,
        minimize: bool,
        mask: ByState | None = None,
        start: Start | None = None,
        coordinates: ByState | None = None,
    ) -> None:
        n_states = len(columns.states)
        n_actions = len(columns.actions)
        count = len(columns.state)
        memory.require(BYTES_PER_OUTCOME * count, f"a model of {count:,} outcomes", "use fewer states or outcomes")
        if mask is None:
            mask = np.bincount(columns.pair, minlength=n_states * n_actions).reshape(n_states, n_actions) > 0
        super().__init__(
            n_states,
            n_actions,
            mask=mask,
            minimize=minimize,
            states=columns.states,
            actions=columns.actions,
            coordinates=coordinates,
        )
        probability = checks.array("probability", probability, (count,))
        columns, probability = ends.zero_rows_ended(columns, probability, self.admissible)
        pair = columns.pair
        probability = self._normalised(pair, probability)
        order = _possible_by_pair(pair, probability)
        self.episodic = bool(columns.terminated[order].any())
        next_state = columns.next_state[order].astype(np.int32)
        landing = np.where(columns.terminated[order], np.int32(n_states), next_state) if self.episodic else next_state
        self.outcomes = Outcomes(
            offsets=np.concatenate([[0], np.bincount(pair[order], minlength=self.admissible.size).cumsum()]),
            probability=probability[order],
            reward=self.sign * columns.reward[order],
            next_state=next_state,
            landing=landing,
        )
        self.active = np.asarray(self.admissible.any(1))  # the other states are only ever reached by ending
        self._refuse_dead_ends()
        self.initial = start_distribution(self, start)
        self._memo: dict[str, tuple[object, Any]] = {}  # by name, a key and its result

    @classmethod
    def from_outcomes(
        cls,
        state: Column,
        action: Column,
        next_state: Column,
        probability: ArrayLike,
        *,
        rewards: ArrayLike | None = None,
        costs: ArrayLike | None = None,
        terminated: ArrayLike | None = None,
        states: LabelsLike | None = None,
        actions: LabelsLike | None = None,
        indexed: bool = False,
        **options: Unpack[MaskOptions],
    ) -> MDP:
        """A model from 1-D columns, one entry per outcome. A pair that is not listed is inadmissible.

        List a next state more than once to give it a random reward. Whole numbers are indices, unless one is negative
        or all are among the given `states` (or `actions`): then they are labels. `indexed` prefers indices even then.
        """
        paid = payments(rewards, costs)
        columns = checked_columns(state, action, next_state, paid, terminated, states, actions, indexed)
        return cls(columns, probability, minimize=costs is not None, **options)

    @classmethod
    def from_function(
        cls,
        outcomes: search.OutcomeFunction,
        actions: LabelsLike | search.ActionFunction | int,
        start: Start | None = None,
        *,
        minimize: bool = False,
        states: LabelsLike | None = None,
        coordinates: ByState | None = None,
        max_states: int = search.MAX_STATES,
    ) -> MDP:
        """A model of the states that can be reached from the start, in natural order.

        States and actions are any hashable labels, whole numbers included.

        Args:
            outcomes: `outcomes(state, action)` yields (probability, next state, reward), with `terminated` as a fourth
                entry where it may be true. The next state of an outcome that terminates is not read.
            actions: a list, or a function from a state to its list. A state with no action is an end state.
            start: a state, or a dict of probabilities.
            minimize: whether the rewards are costs.
            states: all the states, in the order to keep, in place of the search. The start is then optional.
            coordinates: by default the states themselves, if they are numbers or tuples of numbers.
            max_states: where the search gives up.
        """
        found = search.search(outcomes, actions, start, states, max_states)
        return cls(
            found.columns,
            found.probability,
            minimize=bool(checks.flags("minimize", minimize, ())),
            start=found.start,
            coordinates=found.coordinates if coordinates is None else coordinates,
        )

    @classmethod
    def from_arrays(
        cls,
        P: MatrixLike,
        rewards: MatrixLike | ByState | None = None,
        *,
        costs: MatrixLike | ByState | None = None,
        mask: ByState | None = None,
        terminated: MatrixLike | ByState | None = None,
        layout: str = "sas",
        **options: Unpack[LabelOptions],
    ) -> MDP:
        """A model from `P[s,a,s']` and `rewards[s]`, `[s,a]` or `[s,a,s']`. `terminated` is shaped like them.

        `layout="ass"` reads pymdptoolbox's `P[a,s,s']` and `R[a,s,s']`. P may also be a list of sparse
        matrices, or one sparse matrix with a row for each pair. A reward of -inf (or a cost of +inf)
        makes a pair inadmissible, as in QuantEcon.
        """
        outcomes = arrays.product_form(P, payments(rewards, costs), mask, terminated, layout, options)
        return cls.from_outcomes(**outcomes, indexed=True)

    @classmethod
    def from_pairs(
        cls,
        state: ArrayLike,
        action: ArrayLike,
        P: MatrixLike,
        rewards: ArrayLike | None = None,
        *,
        costs: ArrayLike | None = None,
        **options: Unpack[PairOptions],
    ) -> MDP:
        """A model from QuantEcon's state-action pairs form: pair i moves by `P[i,:]` and pays `rewards[i]`."""
        outcomes = arrays.pairs_form(state, action, P, payments(rewards, costs), options)
        return cls.from_outcomes(**outcomes, indexed=True)

    @classmethod
    def from_gymnasium(cls, env: str | gymnasium.Env, **make_options: object) -> MDP:
        """The exact model of a toy-text environment, given by id or as an object."""
        from torchq.mdp.gym import published_outcomes  # Gymnasium is imported only if it is used

        return cls.from_outcomes(**published_outcomes(env, make_options), indexed=True)

    @classmethod
    def load(cls, path: TableLike, **options: Unpack[LoadOptions]) -> MDP:
        """A model from a .csv, .parquet, .xlsx or .npz file, or from a data frame.

        Options: `start`, `layout`, `end_states`, `columns`, `decimal`, `encoding`, `exact_labels` and `sheet`.
        """
        from torchq.mdp.files import read_model  # DuckDB is imported only if it is used

        file = read_model(path, **options)
        try:
            mdp = cls.from_arrays(**file.arguments) if "P" in file.arguments else cls.from_outcomes(**file.arguments)
        except InputError as error:
            raise type(error)(f"{file.path}: {error}") from None
        mdp.ignored_columns = file.ignored_columns
        return mdp

    def save(self, path: FilePath) -> None:
        """Writes the model as .csv, .parquet or .npz, by the path's ending."""
        from torchq.mdp.files import write_model

        write_model(path, self, self.outcomes, self.initial)

    @property
    def start(self) -> torch.Tensor:
        """[S]: the distribution of the first state, as a new tensor."""
        return torch.tensor(self.initial)

    @cached_property
    def mean_reward(self) -> Floats:
        """[S*A]: each pair's expected reward, signed to be maximised. It is 0 for an inadmissible pair."""
        return self.outcomes.mean_rewards()

    @cached_property
    def at_rest(self) -> Flags:
        """[S]: the states in which nothing is ever paid again, whatever is done."""
        return ends.at_rest(self.outcomes, self.active)

    def with_free_loops_ended(self) -> MDP:
        """The model in which an end state that is written as a free self-loop terminates, as it must at gamma = 1.

        So does any set of states that pays nothing and is never left. With none of those, it is this model.
        """
        return self.cached("ended", None, self._free_loops_ended) or self

    def transitions(self, pairs: Ints | None = None) -> scipy.sparse.csr_array:
        """A new sparse matrix from pairs (all, by default) to landings; its last column is the end state."""
        offsets, probability, _, _, landing = self.outcomes
        matrix = scipy.sparse.csr_array(
            (probability, landing, offsets.astype(np.int32)), (self.admissible.size, self.n_states + 1)
        )
        return matrix.copy() if pairs is None else matrix[pairs]

    def under(self, policy: PolicyLike) -> MDP:
        """The one-action model that follows a policy: [S] actions or [S,A] probabilities."""
        outcomes = self.outcomes
        pair = outcomes.pair
        weight = self.policy_table(policy).ravel()[pair]
        kept = np.flatnonzero(weight)
        state = pair[kept] // self.n_actions
        columns = Columns(
            state=state,
            action=np.zeros_like(state),
            next_state=outcomes.next_state[kept],
            reward=self.sign * outcomes.reward[kept],
            terminated=outcomes.landing[kept] == self.n_states,
            states=self.states,
            actions=[POLICY],
        )
        probability = weight[kept] * outcomes.probability[kept]
        return MDP(columns, probability, minimize=self.minimize, start=self.initial, coordinates=self.coordinates)

    def cached[Result](self, name: str, key: object, compute: Callable[[], Result]) -> Result:
        """Keeps the latest result of each name, such as the exact solution for the last gamma."""
        if name not in self._memo or self._memo[name][0] != key:
            self._memo.pop(name, None)
            self._memo[name] = key, compute()
        return self._memo[name][1]

    def __repr__(self) -> str:
        return super().__repr__()[:-1] + mention_ignored(self.ignored_columns) + ")"

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_memo": {}}

    def _free_loops_ended(self) -> MDP | None:
        looping = ends.in_free_loops(self.outcomes, self.at_rest & self.active)
        if not looping.size:
            return None
        ended = MDP.__new__(MDP)
        vars(ended).update(self.__getstate__(), episodic=True)
        ended.outcomes = self.outcomes._replace(landing=self.outcomes.landing.copy())
        ended.outcomes.landing[looping] = self.n_states
        return ended

    def _normalised(self, pair: Ints, probability: Numbers) -> Floats:
        """Checks that the probabilities of each admissible pair sum to about 1, and divides them by that sum."""
        invalid = ~(probability >= 0)
        if invalid.any():
            outcome = invalid.argmax()
            raise InputError(
                f"{self.pair_name(pair[outcome])} has the probability {probability[outcome]}; each must be from 0 to 1"
            )
        totals = np.bincount(pair, probability, self.admissible.size)
        wrong = np.abs(totals - self.admissible.ravel()) > checks.SUM_TOLERANCE
        if wrong.any():
            first = int(wrong.argmax())
            hint = "; if the pair is inadmissible, mask it or leave it out" if totals[first] == 0 else ""
            raise InputError(f"the probabilities of {self.pair_name(first)} sum to {totals[first]:.6g}, not 1{hint}")
        divisors = np.maximum(totals, 0.5)  # each total is now near 1, or near 0 if the pair is inadmissible
        return probability / np.where(np.abs(totals - 1) > checks.SUM_ROUNDING, divisors, 1)[pair]

    def _refuse_dead_ends(self) -> None:
        if self.active.all():
            return
        dead = ~np.append(self.active, True)[self.outcomes.landing]
        if dead.any():
            outcome = dead.argmax()
            raise InputError(
                f"{self.pair_name(self.outcomes.pair[outcome])} leads to state "
                f"{self.states[self.outcomes.landing[outcome]]}, "
                "which has no admissible action; give that state an action, or mark the outcome as terminated"
            )


def _possible_by_pair(pair: Ints, probability: Floats) -> Ints | slice:
    """The outcomes whose probability is not 0, sorted by pair. A slice, if that is all of them, spares copies."""
    possible = slice(None) if probability.all() else np.flatnonzero(probability)
    if (pair[1:] < pair[:-1]).any():
        return np.arange(len(pair))[possible][np.argsort(pair[possible], kind="stable")]
    return possible
