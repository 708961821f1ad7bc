"""Where transitions come from. A sampler hands each one to a rule, the same way on every back end."""

from typing import Any, NamedTuple

from torchq.engine.alias import Alias
from torchq.kernel.bits import RESTART, below, branch, stirred
from torchq.kernel.compiler import shared
from torchq.kernel.parts import Part
from torchq.kernel.primitives import Array, Num, happens, index, integer, keep, length, only, recall


class Moment(NamedTuple):
    """One step of one run."""

    run: Num
    time: Num  # 1 for the first step
    bits: Num  # the step's random bits; `branch` gives more


class Transition(NamedTuple):
    state: Num
    action: Num
    reward: Num
    next_state: Num  # the end state, if the transition terminated
    pair: Num  # state * n_actions + action


@shared
def among(now: Moment, condition: Num) -> Moment:
    return Moment(only(now.run, condition), now.time, only(now.bits, condition))


@shared
def teach(rule: Any, now: Moment, step: Transition) -> None:
    rule.learn(now, step, rule.lookahead(now, step.next_state))


@shared
def end_episode(rule: Any, now: Moment, end: Num) -> None:
    """The end state is an absorbing state of reward 0, and learns from each termination."""
    rule.interrupt(now)
    teach(rule, now, Transition(end, 0 * end, 0.0, end, rule.values.pair(end, 0)))
    rule.interrupt(now)


class Continuing(Part):
    def follow(self, rule: Any, now: Moment, landing: Num, position: Array) -> None:
        position[index(now.run)] = landing


class Episodic(Continuing):
    starts: Alias
    end: int

    def follow(self, rule: Any, now: Moment, landing: Num, position: Array) -> None:
        position[index(now.run)] = landing
        ended = landing == self.end
        if happens(ended):
            last = among(now, ended)
            end_episode(rule, last, only(landing, ended))
            position[index(last.run)] = first_state(self.starts, last.bits)


class Restarting(Episodic):
    """Also goes back to the start, with no learning, from states that would trap the trajectory."""

    chance: Array  # by state, out of 2^32

    end_if_terminated = Episodic.follow

    def follow(self, rule: Any, now: Moment, landing: Num, position: Array) -> None:
        self.end_if_terminated(rule, now, landing, position)
        leaves = below(stirred(now.bits), self.chance[index(landing)])
        if happens(leaves):
            last = among(now, leaves)
            rule.interrupt(last)
            position[index(last.run)] = first_state(self.starts, last.bits)


@shared
def first_state(starts: Alias, bits: Num) -> Num:
    return starts.landing(starts.draw(0, branch(bits, RESTART)))


class Stream(Part):
    """One transition per run and step.

    The CPU loop calls `aim` for a block of runs first, in a pass that vectorises.
    """

    def aim(self, rule: Any, now: Moment) -> Num:
        """A whole number for `advance`. It only reads."""
        return 0

    def advance(self, rule: Any, now: Moment, aimed: Num) -> None:
        raise NotImplementedError


class FixedWalk(Stream):
    """A trajectory under a fixed policy. A group is a state: one draw gives the pair and its outcome."""

    outcomes: Alias
    position: Array
    episodes: Continuing

    def aim(self, rule: Any, now: Moment) -> Num:
        return self.outcomes.draw(self.position[index(now.run)], now.bits)

    def advance(self, rule: Any, now: Moment, aimed: Num) -> None:
        state, pair, landing = self.position[index(now.run)], self.outcomes.pair(aimed), self.outcomes.landing(aimed)
        action = pair - rule.values.pair(state, 0)
        teach(rule, now, Transition(state, action, self.outcomes.reward(aimed, pair), landing, pair))
        self.episodes.follow(rule, now, landing, self.position)


class ChosenWalk(FixedWalk):
    """A trajectory on which the rule picks each action. A group is a pair."""

    def aim(self, rule: Any, now: Moment) -> Num:
        state = self.position[index(now.run)]
        return self.outcomes.draw(rule.values.pair(state, rule.act(now, state)), now.bits)


class Replay(Stream):
    """Given transitions: a log that every run reads in order, or one transition per run."""

    state: Array
    action: Array
    reward: Array
    landing: Array
    cut: Array  # true where the next transition does not continue this one
    real: Array  # false for a row to skip
    end: int
    first_time: int
    by_time: int  # 1 for a log, else 0
    by_run: int  # the reverse

    def advance(self, rule: Any, now: Moment, aimed: Num) -> None:
        row = index((now.time - self.first_time) * self.by_time % len(self.state) + now.run * self.by_run)
        if not happens(self.real[row]):
            return
        now, row = among(now, self.real[row]), only(row, self.real[row])
        state, action, landing = self.state[row], self.action[row], self.landing[row]
        teach(rule, now, Transition(state, action, self.reward[row], landing, rule.values.pair(state, action)))
        if happens(landing == self.end):
            end_episode(rule, among(now, landing == self.end), only(landing, landing == self.end))
        if happens(self.cut[row]):
            rule.interrupt(among(now, self.cut[row]))


class Ask(Stream):
    """Learns nothing: writes down the action that each run takes in its state."""

    state: Array
    action: Array

    def advance(self, rule: Any, now: Moment, aimed: Num) -> None:
        self.action[index(now.run)] = rule.act(now, self.state[index(now.run)])


class Sweep(Part):
    """A synchronous step: `look` ahead from every state, and only then `visit` every pair."""

    outcomes: Alias  # group k belongs to the k-th pair
    states: Array  # those that can be landed in
    pairs: Array

    def look(self, rule: Any, now: Moment, k: Num, shelf: Array, row: Num) -> None:
        state = integer(self.states[index(k)])
        keep(shelf, row, state, rule.lookahead(now, state))

    def visit(self, rule: Any, now: Moment, k: Num, bits: Num, shelf: Array, row: Num, like: Num) -> None:
        """`bits` is `branch(now.bits, k)`, and `like` is any result of the rule's lookahead."""
        entry = self.outcomes.draw(k, bits)
        landing = self.outcomes.landing(entry)
        pair, actions = self.pair(k), length(rule.values.actions)
        step = Transition(pair // actions, pair % actions, self.outcomes.reward(entry, pair), landing, pair)
        rule.learn(now, step, recall(shelf, row, landing, like))

    def pair(self, k: Num) -> Num:
        return integer(self.pairs[index(k)])

    def example(self, rule: Any, now: Moment) -> Num:
        return rule.lookahead(now, integer(self.states[0]))


class FullSweep(Sweep):
    """Every pair is admissible, so the pairs are consecutive and their updates vectorise."""

    def pair(self, k: Num) -> Num:
        return k
