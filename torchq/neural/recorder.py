"""How a network meets a sampler: as a rule that acts on the network's values, and keeps each transition.

Compiled code cannot call the network. So before each step a dry run asks where each run stands, the host evaluates
the networks there, and then the step is taken.
"""

from torchq.engine.samplers import Walk
from torchq.kernel import Array, Num, index, length
from torchq.kernel.bits import mix, tick, word
from torchq.kernel.varying import fixed
from torchq.neural.ensemble import GAP_SHARE
from torchq.neural.minibatches import UNIT, Inputs, Scales
from torchq.neural.rows import ACTION, OBSERVATION, REWARD, TERMINATED, Rows
from torchq.rules.rule import Rule
from torchq.rules.transition import Moment, Transition
from torchq.values.functions import Observations
from torchq.values.observed import Continuous, Masked


class Outputs(Masked):
    """`weights` are [runs, actions]: each network's outputs in the state that its run last asked about."""

    observations: Array  # [states + 1, coordinates]
    penalties: Array  # [pairs + actions]

    def read(self, rows: Array, row: Num, pair: Num) -> Num:
        return rows[index(row), index(pair % length(self.actions))]

    def penalty(self, lane: Num, state: Num, action: Num) -> Num:
        return self.penalties[index(self.pair(state, action))] + self.masks.penalty(lane, state, action)

    def add(self, rows: Array, row: Num, pair: Num, amount: Num) -> None:
        """Only the optimiser changes a network."""

    def add_cross(self, matrices: Array, lane: Num, pair: Num, other: Num, amount: Num) -> None:
        """Likewise."""


class ContinuousOutputs(Outputs):
    """The states are stand-ins, two for each run."""

    state_of = vars(Continuous)["state_of"]

    def show(self, seen: Observations, run: Num, slot: Num) -> None:
        state = self.state_of(seen, run, slot)
        for axis in range(self.observations.shape[1]):
            self.observations[index(state), axis] = seen.point[index(run), axis]
        self.masks.show(seen, run, state)


class Recorder(Rule):
    """`asked` holds the scaled inputs of the state in which each run last chose an action."""

    values: Outputs
    gain: None  # type: ignore[assignment]
    average: None  # type: ignore[assignment]
    memory: Rows
    scales: Scales
    inputs: Inputs
    asked: Array  # [runs, 1, inputs]
    end: int

    explore = Rule.act

    def act(self, now: Moment, state: Num) -> Num:
        self.scales.write(now.run, self.inputs, self.values.observations[index(state)], self.asked[index(now.run), 0])
        return self.explore(now, state)

    def score_of(self, rows: Array, run: Num, state: Num, action: Num) -> Num:
        """Only the gaps between scores matter to exploration."""
        unit = self.scales.statistics[index(run), UNIT, self.asked.shape[2]]
        return GAP_SHARE * (unit or 1.0) * rows[index(run), index(action)] + self.values.penalty(run, state, action)

    def lookahead(self, now: Moment, next_state: Num) -> Num:
        return 0.0

    def learn(self, now: Moment, step: Transition, ahead: Num) -> None:
        if step.state == self.end:
            return
        run = index(now.run)
        row = self.memory.table[index(self.memory.counts[run] % len(self.memory.table)), run]
        self.memory.counts[run] += 1
        terminated = step.next_state == self.end
        row[ACTION] = step.action
        row[REWARD] = step.reward
        row[TERMINATED] = terminated
        here = self.values.observations[index(step.state)]
        there = self.values.observations[index(step.state if terminated else step.next_state)]
        for axis in range(len(here)):
            row[OBSERVATION + axis] = here[axis]
            row[OBSERVATION + len(here) + axis] = there[axis]
        penalties = row[OBSERVATION + 2 * len(here) :]
        actions = length(self.values.actions)
        for action in range(actions):
            penalties[action] = self.values.penalty(now.run, step.state, action)
            penalties[actions + action] = 0.0 if terminated else self.values.penalty(now.run, step.next_state, action)


def walk(rule: Recorder, sampler: Walk, keys: Array, done: int, until: int, asks: bool) -> None:
    """Takes the steps `done + 1` to `until`. If it `asks`, it then makes the dry run of the next one."""
    for time in range(done + 1, until + 1):
        for run in range(len(keys)):
            sampler.step(fixed(rule, run, time), Moment(run, time, mix(word(keys[run]) + tick(time))))
    for run in range(len(keys) if asks else 0):
        sampler.draw(fixed(rule, run, until + 1), Moment(run, until + 1, mix(word(keys[run]) + tick(until + 1))))


def choose(rule: Recorder, seen: Observations, keys: Array, actions: Array, time: int) -> None:
    """Each run's action at that step, in the state that it sees."""
    for run in range(len(keys)):
        rule.values.show(seen, run, 0)
        now = Moment(run, time, mix(word(keys[run]) + tick(time)))
        actions[run] = fixed(rule, run, time).act(now, rule.values.state_of(seen, run, 0))
