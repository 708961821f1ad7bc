"""The update of a rule that the theory does not know, with its derivative, found by running the rule under autograd.

The rule runs once, with a lane for each outcome of the model, on a table that only notes what is read and written.
"""

import contextlib
import dataclasses
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import scipy.sparse
import torch

from torchq import checks
from torchq.errors import ConvergenceError
from torchq.hints import Floats, Ints
from torchq.kernel import Array, Num, real
from torchq.kernel.bits import run_keys
from torchq.kernel.parts import rebind, tensors
from torchq.kernel.varying import fixed
from torchq.mdp.model import MDP
from torchq.mdp.policies import NO_ACTION
from torchq.rules.averaging import LastIterate
from torchq.rules.baselines import Baseline
from torchq.rules.gains import GlobalGain, Preconditioner, Updatable
from torchq.rules.rule import Rule
from torchq.rules.steps import Harmonic
from torchq.rules.transition import Moment, Transition
from torchq.rules.tuners import Tuner
from torchq.values.functions import Tabular, ValueFunction

SMALL_STEP = 2.0**-40  # so that only the first order in it shows
AGREEMENT = 1e-9  # between two runs of the rule, relative to its largest change


class NotDifferentiableError(ConvergenceError):
    """The rule is more than a function of the values and one transition."""


class Update(NamedTuple):
    """What a visit adds to its own cell for a unit of step size. A cell is a pair, or last the end state."""

    by_outcome: Floats  # the model's, and then the end state's one
    mean: Floats  # [cells]
    slopes: scipy.sparse.csr_array  # [cells, cells]: the mean's derivative, at a given baseline
    by_level: Floats  # [cells]: its derivative in the baseline


class Trial(NamedTuple):
    """The circumstances of one run of the rule, on which its update must not depend."""

    time: int
    visits: float
    seed: int


FIRST = Trial(time=10**9, visits=3e5, seed=0)
SECOND = Trial(time=7 * 10**9 + 1, visits=5e5 + 1, seed=1)


class _NotedTable(Tabular):
    """All lanes share one table. `weights` is None, so a rule that goes around these methods fails."""

    table: Array
    reads: list[tuple[Array, Array, Array]]  # lanes, pairs, and the values that were handed out
    writes: list[tuple[Array, Array, Array]]

    best_of = ValueFunction.best_of
    greedy = ValueFunction.greedy

    def read(self, rows: Array, row: Num, pair: Num) -> Num:
        if rows is not None:
            return Tabular.read(self, rows, row, pair)
        row, pair = torch.broadcast_tensors(torch.as_tensor(row), torch.as_tensor(pair))
        self.reads.append((row, pair, self.table[pair].requires_grad_()))
        return self.reads[-1][2].clone()

    def add(self, rows: Array, row: Num, pair: Num, amount: Num) -> None:
        if rows is not None:
            return Tabular.add(self, rows, row, pair, amount)
        self.writes.append(torch.broadcast_tensors(*map(torch.as_tensor, (row, pair, amount))))


class _GivenLevel(Baseline):
    levels: Array

    def level(self, lane: Num) -> Num:
        return self.levels[lane]


class _NotedGain(GlobalGain):
    n: float
    applied: list[Transition]

    def count(self, values: ValueFunction, now: Moment, step: Transition) -> Num:
        return real(0 * now.run) + self.n

    clock = count

    def apply(self, rule: Updatable, now: Moment, step: Transition, error: Num) -> None:
        self.applied.append(step)
        GlobalGain.apply(self, rule, now, step, error)


class OwnUpdate:
    """`rule_for` makes the rule for a number of runs."""

    def __init__(self, rule_for: Callable[[int], Rule], mdp: MDP, preconditioner: Preconditioner) -> None:
        self.mdp = mdp
        self.preconditioner = preconditioner
        outcomes = mdp.outcomes
        self.pairs: Ints = np.append(outcomes.pair, mdp.admissible.size)
        self.landings: Ints = np.append(outcomes.landing, mdp.n_states).astype(np.int64)
        self.chances = np.append(outcomes.probability, 1.0)
        self.rewards = np.append(outcomes.reward, 0.0)
        rule = fixed(rule_for(len(self.pairs)), 0, checks.MAX_WHOLE)
        self.form = rebind(
            dataclasses.replace(rule, tuner=Tuner(), average=LastIterate()), lambda _, own: _own_copy(own)
        )

    def require_plain(self, cells: Floats) -> None:
        """Raises `NotDifferentiableError` unless the update is a function of the values and the transition alone."""
        first, second = (self.at(cells, 0.0, trial).by_outcome for trial in (FIRST, SECOND))
        if not np.abs(first - second).max() <= AGREEMENT * np.abs(first).max():
            raise NotDifferentiableError(
                "its update draws random numbers, changes with time, or is not in proportion to the step size"
            )

    def at(self, cells: Floats, level: float, trial: Trial = FIRST) -> Update:
        """At these values of the cells, and this value of the baseline."""
        pair = torch.from_numpy(self.pairs)
        actions = self.mdp.n_actions
        step = Transition(
            pair // actions, pair % actions, torch.from_numpy(self.rewards), torch.from_numpy(self.landings), pair
        )

        def learn(rule: Rule, now: Moment) -> torch.Tensor:
            assert isinstance(rule.values, _NotedTable)
            assert isinstance(rule.gain, _NotedGain)
            rule.learn(now, step, rule.lookahead(now, step.next_state))
            change = torch.zeros(len(pair), dtype=torch.float64)
            for lane, written, amount in rule.values.writes:
                if not torch.equal(written, pair[lane]):
                    raise NotDifferentiableError("it changes other pairs than the one that is visited")
                change = change.index_add(0, lane, amount.double())
            has_a_matrix = self.preconditioner not in (Preconditioner.PAIR, Preconditioner.NONE)
            if has_a_matrix and len(rule.gain.applied) != len(rule.values.writes):
                raise NotDifferentiableError("it goes around its matrix gain")
            return change / (SMALL_STEP / rule.gain.n)

        change, slopes, by_level = self._run(learn, cells, level, trial)
        to_cells = scipy.sparse.csr_array((self.chances, (self.pairs, np.arange(len(pair)))), slopes.shape[::-1])
        return Update(change, to_cells @ change, to_cells @ slopes, to_cells @ by_level)

    def policy(self, cells: Floats) -> Floats:
        """[S,A]: the share that each action has in its state's lookahead; or the greedy policy, where none has any."""

        def look(rule: Rule, now: Moment) -> torch.Tensor:
            ahead = rule.lookahead(now, torch.from_numpy(self.landings))
            return ahead[0] if isinstance(ahead, tuple) else ahead

        _, slopes, _ = self._run(look, cells, 0.0, FIRST)
        shares = slopes.sum(0)[:-1].reshape(self.mdp.shape).clip(min=0)
        totals = shares.sum(1, keepdims=True)
        scores = np.where(self.mdp.admissible, cells[:-1].reshape(self.mdp.shape), -np.inf)
        greedy = self.mdp.policy_table(np.where(self.mdp.active, scores.argmax(1), NO_ACTION))
        return np.where(totals > 0, shares / np.where(totals > 0, totals, 1), greedy)

    def _run(
        self, function: Callable[[Rule, Moment], torch.Tensor], cells: Floats, level: float, trial: Trial
    ) -> tuple[Floats, scipy.sparse.csr_array, Floats]:
        """The function's value in each lane, and its derivatives in the cells and in the baseline."""
        lanes = len(self.pairs)
        is_admissible = np.append(self.mdp.admissible, np.arange(self.mdp.n_actions) == 0)
        table = np.where(is_admissible, np.pad(cells, (0, self.mdp.n_actions - 1)), -np.inf)
        values = _NotedTable(None, self.mdp.n_actions, torch.from_numpy(table), [], [])
        levels = torch.full((lanes,), level, dtype=torch.float64, requires_grad=True)
        n = trial.visits if self.preconditioner is Preconditioner.PAIR else float(trial.time)
        rule = dataclasses.replace(
            self.form,
            values=values,
            baseline=_GivenLevel(levels),
            gain=_NotedGain(Harmonic(SMALL_STEP, 0), n, []),
        )
        with _refusing_a_state(rule), torch.enable_grad():
            result = function(rule, Moment(torch.arange(lanes), trial.time, run_keys(trial.seed, 0, lanes)))
            read_lanes, read_pairs, leaves = zip(*values.reads, strict=True)
            by_level, *by_read = torch.autograd.grad(result.sum(), [levels, *leaves], materialize_grads=True)
        lane, pair, slope = map(_in_a_row, (read_lanes, read_pairs, by_read))
        kept = is_admissible[pair]
        if not (np.isfinite(slope[kept]).all() and result.isfinite().all()):
            raise NotDifferentiableError("its update, or the derivative of that, is not finite")
        slopes = scipy.sparse.csr_array((slope[kept], (lane[kept], pair[kept])), (lanes, len(cells)))
        return result.detach().numpy(), slopes, by_level.numpy()


@contextlib.contextmanager
def _refusing_a_state(rule: Rule) -> Iterator[None]:
    """For running the rule. It says why, if the rule writes to a tensor of its own, or fails."""

    def versions() -> list[int]:
        return [tensor._version for _, tensor, _ in tensors(rule)]

    before = versions()
    try:
        yield
    except NotDifferentiableError:
        raise
    except Exception as error:  # a user's code can fail in any way
        if versions() == before:
            reason = " ".join(str(error).split())
            raise NotDifferentiableError(f"it does not run under autograd ({reason:.120})") from error
    if versions() != before:
        raise NotDifferentiableError("it keeps a state of its own")


def _in_a_row(parts: Sequence[torch.Tensor]) -> Array:
    return torch.cat([part.flatten() for part in parts]).numpy()


def _own_copy(tensor: torch.Tensor) -> torch.Tensor:
    """One that the rule may write to. A view that is the same in each lane stays as small."""
    is_repeated = tensor.ndim and len(tensor) and not tensor.stride(0)
    return tensor[:1].clone().expand_as(tensor) if is_repeated else tensor.clone()
