"""Where transitions come from. A sampler hands each one to a rule, the same way on every back end."""

import abc

from torchq.engine.alias import Alias
from torchq.engine.tallies import Tally
from torchq.kernel import Array, Num, Part, fold_in, index, integer, length, where, zeros_like
from torchq.kernel.bits import RESTART, below, stirred
from torchq.kernel.compiler import shared
from torchq.kernel.primitives import happens, load_lookahead, only, store_lookahead
from torchq.rules.rule import Rule
from torchq.rules.transition import Moment, Transition


@shared
def among(now: Moment, condition: Num) -> Moment:
    """The moment of the runs in which the condition holds."""
    return Moment(only(now.run, condition), now.time, only(now.bits, condition))


@shared
def learn_from(rule: Rule, now: Moment, step: Transition) -> None:
    """One whole update: the rule looks ahead from the next state, and learns."""
    probed = rule.tuner.lookahead(rule, now, step.next_state)
    rule.learn(now, step, rule.lookahead(now, step.next_state))
    rule.tuner.learn(rule, now, step, probed)


@shared
def take_step(rule: Rule, now: Moment, step: Transition) -> None:
    """A step of a trajectory: the rule learns from it, and its exploration hears of it."""
    learn_from(rule, now, step)
    rule.exploration.after_visit(rule, now, step)


@shared
def end_episode(rule: Rule, now: Moment, end: Num) -> None:
    """Updates the end state, an absorbing state of reward 0, once for each termination."""
    rule.interrupt(now)
    rule.baseline.after_end(rule.values, now)
    learn_from(rule, now, Transition(end, zeros_like(end), 0.0, end, rule.values.pair(end, 0)))
    rule.interrupt(now)


@shared
def take_step_to_its_end(rule: Rule, now: Moment, step: Transition, end: int, cut: Num) -> None:
    """`take_step`, for one that may terminate, or be `cut` off from the next."""
    take_step(rule, now, step)
    ended = step.next_state == end
    if happens(ended):
        end_episode(rule, among(now, ended), only(step.next_state, ended))
    if happens(cut):
        rule.interrupt(among(now, cut))


@shared
def first_state(starts: Alias, bits: Num) -> Num:
    """Draws the state in which an episode starts."""
    return starts.landing(starts.draw(0, fold_in(bits, RESTART)))


class Episodes(Part):
    """How a trajectory goes on after each move."""

    @abc.abstractmethod
    def follow(self, rule: Rule, now: Moment, landing: Num, position: Array, tally: Tally) -> None:
        """Sets the run's position, given where its move landed."""

    def next_state(self, landing: int, bits: int) -> int:
        """The position that `follow` will set, for compiled code that draws ahead."""
        return landing


class Continuing(Episodes):
    """A trajectory that never ends."""

    def follow(self, rule: Rule, now: Moment, landing: Num, position: Array, tally: Tally) -> None:
        position[index(now.run)] = landing


class Episodic(Episodes):
    """A trajectory that starts again after each termination."""

    starts: Alias
    end: int

    def follow(self, rule: Rule, now: Moment, landing: Num, position: Array, tally: Tally) -> None:
        position[index(now.run)] = landing
        ended = landing == self.end
        if happens(ended):
            last = among(now, ended)
            end_episode(rule, last, only(landing, ended))
            tally.close(last, True)
            position[index(last.run)] = first_state(self.starts, last.bits)

    def next_state(self, landing: int, bits: int) -> int:
        return first_state(self.starts, bits) if landing == self.end or self.leaves(landing, bits) else landing

    def leaves(self, landing: Num, bits: Num) -> Num:
        """Whether the trajectory goes back to the start from there, with no termination."""
        return False


class Restarting(Episodic):
    """Also goes back to the start, with no learning, from states that would trap the trajectory."""

    chance: Array  # by state, out of 2^32

    end_if_terminated = Episodic.follow

    def leaves(self, landing: Num, bits: Num) -> Num:
        return below(stirred(bits), self.chance[index(landing)])

    def follow(self, rule: Rule, now: Moment, landing: Num, position: Array, tally: Tally) -> None:
        self.end_if_terminated(rule, now, landing, position, tally)
        leaves = self.leaves(landing, now.bits)
        if happens(leaves):
            last = among(now, leaves)
            rule.interrupt(last)
            tally.close(last, False)
            position[index(last.run)] = first_state(self.starts, last.bits)


class Sampler(Part):
    """A `Walk` or a `Sweep`. These methods are for the host."""

    def cost(self) -> float:
        """The rough time that a sample takes, besides its update, in updates of a table."""
        return 0

    def calls_python(self) -> bool:
        """Whether a sample leaves the compiled code, which may then write to the sampler's arrays."""
        return False


class Walk(Sampler):
    """A sampler of one transition per run and step.

    The CPU loop calls `draw` for a batch of runs, then `move`, and then `advance`. Short passes vectorise, or overlap.
    """

    def draw(self, rule: Rule, now: Moment) -> Num:
        """A whole number for `advance`, such as the index of an outcome. It learns nothing."""
        return 0

    def move(self, rule: Rule, now: Moment, drawn: Num) -> None:
        """The sampler's own part of the step, if it has much to do."""

    def step(self, rule: Rule, now: Moment) -> None:
        """All three, for a loop that takes one run at a time."""
        drawn = self.draw(rule, now)
        self.move(rule, now, drawn)
        self.advance(rule, now, drawn)

    @abc.abstractmethod
    def advance(self, rule: Rule, now: Moment, drawn: Num) -> None:
        """Takes the step."""


class ModelWalk(Walk):
    """A trajectory in a finite model. `draw` gives an entry of the alias table."""

    outcomes: Alias
    position: Array
    episodes: Episodes
    tally: Tally

    @abc.abstractmethod
    def draw(self, rule: Rule, now: Moment) -> Num: ...

    def advance(self, rule: Rule, now: Moment, drawn: Num) -> None:
        pair = self.outcomes.pair(drawn)
        self.take(rule, now, pair, self.outcomes.landing(drawn), self.outcomes.reward(drawn, pair))

    def take(self, rule: Rule, now: Moment, pair: Num, landing: Num, reward: Num) -> None:
        """`advance`, given the outcome."""
        state = self.position[index(now.run)]
        action = pair - rule.values.pair(state, 0)
        take_step(rule, now, Transition(state, action, reward, landing, pair))
        self.tally.earn(now.run, reward)
        self.episodes.follow(rule, now, landing, self.position, self.tally)


class FixedWalk(ModelWalk):
    """A trajectory under a fixed policy. The table has a group for each state, so one draw gives pair and outcome."""

    def draw(self, rule: Rule, now: Moment) -> Num:
        return self.outcomes.draw(self.position[index(now.run)], now.bits)


class ChosenWalk(ModelWalk):
    """A trajectory on which the rule picks each action. The table has a group for each pair."""

    def draw(self, rule: Rule, now: Moment) -> Num:
        state = self.position[index(now.run)]
        return self.outcomes.draw(rule.values.pair(state, rule.act(now, state)), now.bits)

    def move(self, rule: Rule, now: Moment, drawn: Num) -> None:
        rule.anticipate(now, self.outcomes.landing(drawn))


class MixedWalk(ModelWalk):
    """A `ChosenWalk` for the runs whose exploration chooses, and a `FixedWalk` for the others.

    Each run draws just as it would on a walk of its own kind. `outcomes` holds the entries of both tables in a row.
    """

    fixed: Alias
    chosen: Alias

    def draw(self, rule: Rule, now: Moment) -> Num:
        state = self.position[index(now.run)]
        chooses = rule.exploration.chooses(now.run)
        if not happens(chooses):
            return self.fixed.draw(state, now.bits)
        entry = len(self.fixed.codes) + self.chosen.draw(rule.values.pair(state, rule.act(now, state)), now.bits)
        return where(chooses, entry, self.fixed.draw(state, now.bits))


class Replay(Walk):
    """A log that every run reads in order."""

    state: Array
    action: Array
    reward: Array
    landing: Array
    cut: Array  # true where the next transition does not continue this one
    end: int
    first_time: int  # at which row 0 is read

    def advance(self, rule: Rule, now: Moment, drawn: Num) -> None:
        row = index((now.time - self.first_time) % len(self.state) + zeros_like(now.run))
        state = self.state[row]
        action = self.action[row]
        step = Transition(state, action, self.reward[row], self.landing[row], rule.values.pair(state, action))
        take_step_to_its_end(rule, now, step, self.end, self.cut[row])


class Sweep(Sampler):
    """A synchronous step: `look` ahead from every state, and only then `visit` every pair."""

    states: Array  # those that can be landed in
    pairs: Array

    def look(self, rule: Rule, now: Moment, k: Num, lookaheads: Array, row: Num) -> None:
        """Stores the k-th state's lookahead."""
        state = integer(self.states[index(k)])
        store_lookahead(lookaheads, row, state, rule.lookahead(now, state))
        rule.tuner.store_lookahead(rule, now, state, lookaheads, row, self.tuner_column(lookaheads, state))

    @abc.abstractmethod
    def visit(self, rule: Rule, now: Moment, k: Num, bits: Num, lookaheads: Array, row: Num, like: Num) -> None:
        """Samples the k-th pair, for `learn`. `bits` is `fold_in(now.bits, k)`; `like` is what `example` returns."""

    def landing(self, k: Num, bits: Num) -> Num:
        """Where `visit` will land, if that is cheap to tell. It is only a hint of which lookahead to fetch."""
        return 0

    def learn(
        self, rule: Rule, now: Moment, pair: Num, reward: Num, landing: Num, lookaheads: Array, row: Num, like: Num
    ) -> None:
        """Updates a pair from its sample."""
        actions = length(rule.values.actions)
        step = Transition(pair // actions, pair % actions, reward, landing, pair)
        rule.learn(now, step, load_lookahead(lookaheads, row, landing, like))
        rule.tuner.learn(rule, now, step, lookaheads[index(row), index(self.tuner_column(lookaheads, landing))])

    def tuner_column(self, lookaheads: Array, state: Num) -> Num:
        """Where the tuner's lookahead is kept: the rule's fill a row from the front, and these from the back."""
        return lookaheads.shape[1] - 1 - state

    def pair(self, k: Num) -> Num:
        """The index of the k-th pair that is swept."""
        return integer(self.pairs[index(k)])

    def example(self, rule: Rule, now: Moment) -> Num:
        """Any lookahead of the rule's, which shows whether they are numbers or tuples."""
        return rule.lookahead(now, integer(self.states[0]))

    def lookahead_columns(self) -> int:
        """The width that a row of `lookaheads` needs."""
        return 3 * (int(self.states[-1]) + 1)

    def pairs_are_independent(self) -> bool:
        """Whether a run's pairs can be sampled at once."""
        return True


class ModelSweep(Sweep):
    """That of a finite model."""

    outcomes: Alias  # group k belongs to the k-th pair

    def landing(self, k: Num, bits: Num) -> Num:
        return self.outcomes.landing(self.outcomes.draw(k, bits))

    def visit(self, rule: Rule, now: Moment, k: Num, bits: Num, lookaheads: Array, row: Num, like: Num) -> None:
        entry = self.outcomes.draw(k, bits)
        pair = self.pair(k)
        reward = self.outcomes.reward(entry, pair)
        self.learn(rule, now, pair, reward, self.outcomes.landing(entry), lookaheads, row, like)


class FullSweep(ModelSweep):
    """Every pair is admissible, so the pairs are consecutive and their updates vectorise."""

    def pair(self, k: Num) -> Num:
        return k
