"""What every fit offers: a policy, what it is worth, and how it differs from today's."""

import abc
from collections.abc import Callable, Hashable
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from torchq import checks
from torchq.display import style
from torchq.display.frames import TableColumn, frame, table_rows
from torchq.display.order import natural_order
from torchq.display.policies import draw_policy
from torchq.errors import InputError
from torchq.hints import Flags, Floats, Ints, Labels, PolicyLike
from torchq.mdp.arguments import Start
from torchq.mdp.space import Space
from torchq.mdp.starts import start_distribution
from torchq.offline import caution, estimates
from torchq.offline.estimates import Chosen, Curse, Estimate, Estimator
from torchq.offline.evidence import Evidence, Goal, as_table, spelled_out
from torchq.offline.starts import Starts, logged_starts
from torchq.offline.tally import TalliedRows
from torchq.sources.log import Log

if TYPE_CHECKING:
    import pandas
    from matplotlib.axes import Axes

type AnyPolicy = PolicyLike | Callable[[Any], object]

AS_TODAY = "as today"  # stands for the logged mix in tables and figures
CHANGED = "Changes from today"


class Advice(abc.ABC):
    """The base of `Fit` and `LinearFit`. Values are in the log's sign, and indexed like `states` and `actions`."""

    greedy: torch.Tensor

    def __init__(self, log: Log, gamma: float, tallied: TalliedRows, evidence: Evidence) -> None:
        self.log = log
        self.gamma = gamma
        self.states = log.states
        self.actions = log.actions
        self._tallied = tallied
        self._evidence = evidence
        self._refits: dict[estimates.Chooser, list[list[Ints]]] = {}
        self._curses: dict[tuple[estimates.Chooser, bool, bytes], Curse] = {}

    @property
    def policy(self) -> torch.Tensor:
        """[S,A] probabilities: one action where the data support it, and elsewhere the logged mix."""
        return torch.tensor(spelled_out(self._as_table(self._cautious.choice), self._evidence.behaviour))

    @property
    def behaviour(self) -> torch.Tensor:
        """[S,A]: what is done today, as the logged share of each action."""
        return torch.tensor(self._evidence.behaviour)

    @property
    def recommendations(self) -> dict[Hashable, object]:
        """`policy` by label: each state's action, a dict of today's shares to go on as today, or None with no data."""
        return dict(zip(self.states, self._labelled(self._cautious.choice, self._evidence.behaviour), strict=True))

    @property
    def changed(self) -> torch.Tensor:
        """[S]: true where `policy` takes an action other than the usual one, or settles on one where none is usual."""
        departures = caution.departures(self._evidence.behaviour)
        return torch.tensor(departures[np.arange(len(self.states)), self._cautious.choice])

    @property
    def start(self) -> torch.Tensor:
        """[S]: where policies are valued from. That is where episodes start or, with none, the log's own states."""
        return torch.tensor(self._starts.shares)

    @property
    def ends(self) -> bool:
        """Whether the log has episodes that end."""
        return bool((self._evidence.tally.landing == len(self.states)).any())

    @property
    def per_step(self) -> bool:
        """Whether policies are valued by their long-run average, which is so at gamma = 1 if nothing ends."""
        return self.gamma == 1 and not self.ends

    @property
    def has_an_average(self) -> bool:
        """Whether a policy's long-run average is one number, wherever it starts."""
        return not self.ends

    def evaluate(
        self,
        policy: AnyPolicy | None = None,
        level: float = 0.95,
        *,
        start: Start | None = None,
        per_step: bool | None = None,
    ) -> Estimate:
        """What a policy is worth, with an interval. For `policy` and `greedy` it is free of the winner's curse.

        Args:
            policy: by default the recommended one. It may have any form that `tq.evaluate` takes, or be a function
                from a state to an action. A state that it leaves out goes on as today.
            start: a state or a distribution, in place of `self.start`.
            per_step: whether to give the long-run average, in place of `self.per_step`.
        """
        return self._estimate(policy, level, start, per_step, against_today=False)

    def improvement(
        self,
        policy: AnyPolicy | None = None,
        level: float = 0.95,
        *,
        start: Start | None = None,
        per_step: bool | None = None,
    ) -> Estimate:
        """A policy's gain over the logged behaviour, with an interval. For costs it is the saving: more is better.

        The arguments are those of `evaluate`.
        """
        return self._estimate(policy, level, start, per_step, against_today=True)

    @property
    @abc.abstractmethod
    def notes(self) -> list[str]:
        """What the log leaves open, and what was left out of it."""

    def table(self, level: float = 0.95) -> dict[str, TableColumn]:
        """The columns of `to_frame`, for use without pandas."""
        return table_rows(self._columns(level), self.order)

    def to_frame(self, level: float = 0.95) -> pandas.DataFrame:
        """By state: the action, today's most common one and its share, whether that changes, and the rows behind it."""
        return frame(self.table(level), "state")

    def plot(self, axis: Axes | None = None) -> Axes:
        """Draws the policy over a line or a plane of states, and marks what changes from today."""
        with style.plotting(axis) as drawn:
            draw_policy(drawn, self.states, *self.choices, **self.drawing_options)
        return drawn

    @cached_property
    def order(self) -> Ints:
        """The indices of the states in natural order."""
        return natural_order(self.states)

    @property
    def choices(self) -> tuple[Labels, Ints]:
        """The actions followed by "as today", and the policy's [S] indices into those, with -1 where it has no data."""
        return [*self.actions, AS_TODAY], np.where(self._has_data, self._cautious.choice, -1)

    @property
    def drawing_options(self) -> dict[str, Any]:
        """The keywords with which `plot` draws the policy."""
        return {"axis_names": self.log.state_names, "marked": self.changed, "marked_label": CHANGED}

    def __repr__(self) -> str:
        sizes = f"{len(self.log):,} rows, {len(self.states):,} states, {len(self.actions):,} actions"
        changes = f"the policy changes {int(self.changed.sum()):,} of the states"
        return f"{type(self).__name__}({sizes}, gamma={self.gamma:.15g}; {changes})"

    @cached_property
    def _cautious(self) -> caution.Cautious:
        return caution.cautious(self._evidence)

    @cached_property
    def _starts(self) -> Starts:
        return logged_starts(self.log, self._evidence.tally.visits.sum(1))

    @cached_property
    def _has_data(self) -> Flags:
        return np.asarray(self._evidence.behaviour.any(1))

    @cached_property
    def _space(self) -> Space:
        """Any action may be asked about in a state that has data."""
        mask = np.repeat(self._has_data[:, None], len(self.actions), 1)
        return Space(*mask.shape, mask=mask, minimize=self.log.minimize, states=self.states, actions=self.actions)

    def _columns(self, level: float) -> dict[str, TableColumn]:
        """`table`, in the order of the states' indices."""
        names, choice = self.choices
        behaviour = self._evidence.behaviour
        support = self._evidence.support
        behind = np.column_stack([support, support.sum(1)])[np.arange(len(choice)), choice]
        return {
            "state": self.states,
            "action": [None if k < 0 else names[k] for k in choice.tolist()],
            "today": self._space.action_labels(np.where(choice < 0, -1, behaviour.argmax(1))),
            "today_share": np.where(choice < 0, np.nan, behaviour.max(1)),
            "changed": self.changed,
            "action_rows": behind.round().astype(np.int64),
            "rows": support.sum(1).round().astype(np.int64),
            "greedy": self._space.action_labels(self.greedy),
        }

    def _labelled(self, choice: Ints, behaviour: Floats) -> list[object]:
        def mix(shares: Floats) -> dict[Hashable, float] | None:
            return {self.actions[k]: float(shares[k]) for k in np.flatnonzero(shares).tolist()} or None

        count = len(self.actions)
        return [self.actions[k] if k < count else mix(behaviour[state]) for state, k in enumerate(choice.tolist())]

    def _as_table(self, choice: Ints) -> Floats:
        return as_table(choice, len(self.actions))

    def _goal(self, start: Start | None, per_step: bool | None) -> tuple[Goal, float]:
        """With the number of episodes that its start is estimated from."""
        per_step = self.per_step if per_step is None else bool(checks.flags("per_step", per_step, ()))
        if per_step and self.ends:
            raise InputError("per_step needs a log in which nothing ends; this one has episodes")
        if not per_step and self.per_step:
            raise InputError("at gamma = 1 a log in which nothing ends has no total, only an average per step")
        starts = self._starts if start is None else Starts(start_distribution(self._space, start))
        return Goal(self.gamma, per_step, starts.shares), starts.episodes

    def _estimate(
        self, policy: AnyPolicy | None, level: float, start: Start | None, per_step: bool | None, against_today: bool
    ) -> Estimate:
        level = estimates.confidence(level)
        goal, episodes = self._goal(start, per_step)
        choices, chosen = self._read(policy)
        behaviour = self._evidence.behaviour
        is_today = np.array_equal(spelled_out(choices, behaviour), behaviour)
        if is_today and against_today:
            return Estimate(0.0, 0.0, 0.0, level)
        curse = Curse() if chosen is None or is_today else self._curse(chosen, goal)
        valuation = self._evidence.valuation(choices, goal)
        estimator = Estimator(self._tallied, self._evidence, goal, episodes)
        estimate = estimator.estimate(valuation, curse, level, against_today)
        return estimate if against_today else estimate.signed(self._space.sign)

    def _read(self, policy: AnyPolicy | None) -> tuple[Floats, Chosen | None]:
        """A policy's [S, A + 1] probabilities, and how it was chosen if it is one of this fit's own."""
        behaviour = self._evidence.behaviour
        table = self.policy.numpy() if policy is None else self._probabilities(policy)
        departures = caution.departures(behaviour)
        greedy = np.where(self.greedy.numpy() < 0, len(self.actions), self.greedy.numpy())
        for chosen in (
            Chosen(self._cautious.choice, caution.cautious_choice, departures, self._cautious.penalties),
            Chosen(greedy, caution.greedy_choice, np.zeros_like(departures), np.zeros(departures.shape)),
        ):
            choices = self._as_table(chosen.choice)
            if np.allclose(table, spelled_out(choices, behaviour), rtol=0, atol=checks.SUM_ROUNDING):
                return choices, chosen
        as_logged = np.abs(table - behaviour).max(1) <= checks.SUM_ROUNDING
        return np.column_stack([table * ~as_logged[:, None], as_logged]), None

    def _probabilities(self, policy: AnyPolicy) -> Floats:
        if callable(policy):
            policy = {state: policy(state) for state, acts in zip(self.states, self._has_data, strict=True) if acts}
        return self._space.policy_table(policy, elsewhere=self._evidence.behaviour)

    def _curse(self, chosen: Chosen, goal: Goal) -> Curse:
        key = chosen.chooser, goal.per_step, goal.start.tobytes()
        if chosen.chooser not in self._refits:
            self._refits[chosen.chooser] = estimates.refitted(self._tallied, self._evidence, chosen.chooser)
        if key not in self._curses:
            others = self._refits[chosen.chooser]
            self._curses[key] = estimates.winners_curse(self._tallied, self._evidence, chosen, others, goal)
        return self._curses[key]
