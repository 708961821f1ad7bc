"""A finite Markov decision process, kept as a list of outcomes for each state-action pair."""

from collections.abc import Callable, Sequence
from functools import cached_property
from os import PathLike
from typing import Any, TypeVar, cast

import numpy as np
import scipy.sparse
import torch
from numpy.typing import NDArray

from torchq import checks, memory
from torchq.errors import InputError
from torchq.mdp import arrays, ends
from torchq.mdp.columns import Columns, checked_columns, mention_ignored, payments
from torchq.mdp.outcomes import Outcomes
from torchq.mdp.space import Space
from torchq.mdp.starts import start_distribution

Result = TypeVar("Result")
POLICY = "policy"  # the label of the one action in a model that follows a policy


class MDP(Space):
    """A finite model. Build one with `from_arrays`, `from_outcomes`, `from_pairs`, `from_gymnasium` or `load`.

    Every constructor takes `start` (a distribution over states, or one state's label or index),
    and `states`, `actions` and `coordinates` as in `Space`. A model never changes once it is built.
    """

    ignored_columns: Sequence[str] = ()  # of the file that it was loaded from

    def __init__(
        self,
        columns: Columns,
        probability: Any,
        *,
        minimize: bool,
        mask: Any = None,
        start: Any = None,
        coordinates: Any = None,
    ) -> None:
        shape, count = (len(columns.states), len(columns.actions)), len(columns.state)
        memory.require(50 * count, f"a model of {count:,} outcomes", "use fewer states or outcomes")
        if mask is None:
            mask = np.bincount(columns.pair, minlength=shape[0] * shape[1]).reshape(shape) > 0
        super().__init__(
            *shape,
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
        order: Any = slice(None) if probability.all() else np.flatnonzero(probability)
        if (pair[1:] < pair[:-1]).any():
            order = np.arange(len(pair))[order][np.argsort(pair[order], kind="stable")]
        next_state = columns.next_state[order].astype(np.int32)
        self.episodic = bool(columns.terminated[order].any())
        self.outcomes = Outcomes(
            offsets=np.concatenate([[0], np.bincount(pair[order], minlength=self.admissible.size).cumsum()]),
            probability=probability[order],
            reward=self.sign * columns.reward[order],
            next_state=next_state,
            landing=np.where(columns.terminated[order], np.int32(self.n_states), next_state)
            if self.episodic
            else next_state,
        )
        self.active = np.asarray(self.admissible.any(1))  # the other states are only ever reached by ending
        self._refuse_dead_ends()
        self.initial = start_distribution(self, start)
        self._memo: dict[str, Any] = {}

    @classmethod
    def from_outcomes(
        cls,
        state: Any,
        action: Any,
        next_state: Any,
        probability: Any,
        *,
        rewards: Any = None,
        costs: Any = None,
        terminated: Any = None,
        states: Sequence[Any] | None = None,
        actions: Sequence[Any] | None = None,
        indexed: bool = False,
        **options: Any,
    ) -> "MDP":
        """A model from 1-D columns, one entry per outcome. A pair that is not listed is inadmissible.

        List a next state more than once to give it a random reward. Whole numbers are indices, unless one is negative
        or all are among the given `states` (or `actions`): then they are labels. `indexed` prefers indices even then.
        """
        paid = payments(rewards, costs)
        columns = checked_columns(state, action, next_state, paid, terminated, states, actions, indexed)
        return cls(columns, probability, minimize=costs is not None, **options)

    @classmethod
    def from_arrays(
        cls,
        P: Any,
        rewards: Any = None,
        *,
        costs: Any = None,
        mask: Any = None,
        terminated: Any = None,
        layout: str = "sas",
        **options: Any,
    ) -> "MDP":
        """A model from `P[s,a,s']` and `rewards[s]`, `[s,a]` or `[s,a,s']`. `terminated` is shaped like them.

        `layout="ass"` reads pymdptoolbox's `P[a,s,s']` and `R[a,s,s']`. P may also be a list of sparse
        matrices, or one sparse matrix with a row for each pair. A reward of -inf (or a cost of +inf)
        makes a pair inadmissible, as in QuantEcon.
        """
        outcomes = arrays.product_form(P, payments(rewards, costs), mask, terminated, layout, options)
        return cls.from_outcomes(**outcomes, indexed=True)

    @classmethod
    def from_pairs(
        cls, state: Any, action: Any, P: Any, rewards: Any = None, *, costs: Any = None, **options: Any
    ) -> "MDP":
        """A model from QuantEcon's state-action pairs form: pair i moves by `P[i,:]` and pays `rewards[i]`."""
        return cls.from_outcomes(**arrays.pairs_form(state, action, P, payments(rewards, costs), options), indexed=True)

    @classmethod
    def from_gymnasium(cls, env: Any, **make_options: Any) -> "MDP":
        """The exact model of a toy-text environment, given by id or as an object."""
        from torchq.mdp.gym import published_outcomes

        return cls.from_outcomes(**published_outcomes(env, make_options), indexed=True)

    @classmethod
    def load(cls, path: str | PathLike[str], **options: Any) -> "MDP":
        """A model from a .csv, .parquet or .npz file.

        Options: `start`, `layout`, `columns`, `decimal`, `encoding` and `exact_labels`.
        """
        from torchq.mdp.files import read_model

        return read_model(cls, path, **options)

    def save(self, path: str | PathLike[str]) -> None:
        """Writes the model as .csv, .parquet or .npz, by the path's ending."""
        from torchq.mdp.files import write_model

        write_model(self, path)

    @property
    def start(self) -> torch.Tensor:
        return torch.tensor(self.initial)

    @cached_property
    def mean_reward(self) -> NDArray[np.floating]:
        return self.outcomes.mean_rewards()

    @cached_property
    def at_rest(self) -> NDArray[np.bool_]:
        """[S]: the states in which nothing is ever paid again, whatever is done."""
        return ends.at_rest(self.outcomes, self.active)

    def with_free_loops_ended(self) -> "MDP":
        """The model in which an end state that is written as a free self-loop terminates, as it must at gamma = 1.

        So does any set of states that pays nothing and is never left. With none of those, it is this model.
        """
        return self.cached("ended", None, self._free_loops_ended) or self

    def transitions(self, pairs: NDArray[np.int64] | None = None) -> scipy.sparse.csr_array:
        """A new sparse matrix from pairs (all, by default) to landings; its last column is the end state."""
        offsets, probability, _, _, landing = self.outcomes
        matrix = scipy.sparse.csr_array(
            (probability, landing, offsets.astype(np.int32)), (self.admissible.size, self.n_states + 1)
        )
        return matrix.copy() if pairs is None else matrix[pairs]

    def under(self, policy: Any) -> "MDP":
        """The one-action model that follows a policy: [S] actions or [S,A] probabilities."""
        pair = self.outcomes.pair
        weight = self.policy_table(policy).ravel()[pair]
        kept = np.flatnonzero(weight)
        probability, reward, next_state, landing = (column[kept] for column in cast(Any, self.outcomes[1:]))
        state = pair[kept] // self.n_actions
        columns = Columns(
            state,
            np.zeros_like(state),
            next_state,
            self.sign * reward,
            landing == self.n_states,
            self.states,
            [POLICY],
        )
        return MDP(
            columns,
            weight[kept] * probability,
            minimize=self.minimize,
            start=self.initial,
            coordinates=self.coordinates,
        )

    def cached(self, name: str, key: Any, compute: Callable[[], Result]) -> Result:
        """Keeps the latest result of each name, such as the exact solution for the last gamma."""
        if name not in self._memo or self._memo[name][0] != key:
            self._memo.pop(name, None)
            self._memo[name] = key, compute()
        return self._memo[name][1]

    def __repr__(self) -> str:
        return super().__repr__()[:-1] + mention_ignored(self.ignored_columns) + ")"

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_memo": {}}

    def _free_loops_ended(self) -> "MDP | None":
        looping = ends.in_free_loops(self.outcomes, self.at_rest & self.active)
        if not looping.size:
            return None
        ended = MDP.__new__(MDP)
        vars(ended).update(self.__getstate__(), episodic=True)
        ended.outcomes = self.outcomes._replace(landing=self.outcomes.landing.copy())
        ended.outcomes.landing[looping] = self.n_states
        return ended

    def _normalised(self, pair: NDArray[np.int64], probability: NDArray[Any]) -> NDArray[np.floating]:
        if (bad := ~(probability >= 0)).any():
            raise InputError(
                f"{self.pair_name(pair[bad.argmax()])} has the probability {probability[bad.argmax()]}; "
                "each must be from 0 to 1"
            )
        totals = np.bincount(pair, probability, self.admissible.size)
        if (bad := np.abs(totals - self.admissible.ravel()) > checks.SUM_TOLERANCE).any():
            total = totals[bad.argmax()]
            hint = "; if the pair is inadmissible, mask it or leave it out" if total == 0 else ""
            raise InputError(
                f"the probabilities of {self.pair_name(int(bad.argmax()))} sum to {total:.6g}, not 1{hint}"
            )
        return probability / np.where(np.abs(totals - 1) > 1e-14, np.maximum(totals, 0.5), 1)[pair]

    def _refuse_dead_ends(self) -> None:
        if not self.active.all() and (dead := ~np.append(self.active, True)[self.outcomes.landing]).any():
            outcome = dead.argmax()
            raise InputError(
                f"{self.pair_name(self.outcomes.pair[outcome])} leads to state "
                f"{self.states[self.outcomes.landing[outcome]]}, "
                "which has no admissible action; give that state an action, or mark the outcome as terminated"
            )
