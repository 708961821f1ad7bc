"""Samplers for a rule that is shown its states: those of a `World`, or those that a user's loop tells it of."""

from torchq.engine.policies import Policy
from torchq.engine.samplers import Sweep, Walk, among, end_episode, take_step, take_step_to_its_end
from torchq.engine.tallies import Tally
from torchq.engine.worlds import BETWEEN_EPISODES, World
from torchq.kernel import Array, Num, Part, index, length, where
from torchq.kernel.primitives import happens, only
from torchq.rules.rule import Rule
from torchq.rules.transition import Moment, Transition
from torchq.values.functions import Observations

STEP_COST = 10  # a guess at the time of a world's step, in updates of a table


class InWorld(Part):
    """What a walk and a sweep in a world share."""

    world: World
    followed: Policy  # for a rule that evaluates one, and so has a single action
    tally: Tally
    largest: Array  # [runs]: the size of the largest reward so far
    sign: float
    end: int

    def calls_python(self) -> bool:
        return self.world.calls_python()

    def cost(self) -> float:
        return STEP_COST

    def note_size(self, run: Num, reward: Num) -> None:
        if abs(reward) > self.largest[index(run)]:
            self.largest[index(run)] = abs(reward)


class WorldWalk(InWorld, Walk):
    """A trajectory on which the rule picks each action. An episode begins at its own first step."""

    shown: Array  # [runs]: whether the rule has been shown the state that the run is in
    masked: bool  # whether it must heed the world's action masks
    # Of each run's step, from `move` to `advance`.
    state: Array
    reward: Array
    terminated: Array

    def draw(self, rule: Rule, now: Moment) -> Num:
        run = index(now.run)
        if not self.shown[run]:
            if self.world.age[run] == BETWEEN_EPISODES:
                self.world.begin(now)
            rule.values.show(self.world.seen, now.run, now.time)
            self.shown[run] = True
        return rule.act(now, rule.values.state_of(self.world.seen, now.run, now.time))

    def move(self, rule: Rule, now: Moment, drawn: Num) -> None:
        run = index(now.run)
        self.state[run] = rule.values.state_of(self.world.seen, now.run, now.time)
        self.reward[run], self.terminated[run], _ = self.world.step(now, self.followed.act(self.world.seen, now, drawn))
        if not self.terminated[run]:
            rule.values.show(self.world.seen, now.run, now.time + 1)

    def advance(self, rule: Rule, now: Moment, drawn: Num) -> None:
        run = index(now.run)
        state = self.state[run]
        reward = self.reward[run]
        terminated = self.terminated[run]
        is_last = self.world.age[run] == BETWEEN_EPISODES
        landing = self.end if terminated else rule.values.state_of(self.world.seen, now.run, now.time + 1)
        take_step(rule, now, Transition(state, drawn, self.sign * reward, landing, rule.values.pair(state, drawn)))
        self.note_size(now.run, reward)
        self.tally.earn(now.run, reward)
        if is_last:
            self.tally.close(now, True)
            self.shown[index(now.run)] = False
            rule.interrupt(now)
            if terminated:
                end_episode(rule, now, landing)


class WorldSweep(InWorld, Sweep):
    """Puts the run in each pair's state in turn. As on a trajectory, each termination updates the end state."""

    def visit(self, rule: Rule, now: Moment, k: Num, bits: Num, lookaheads: Array, row: Num, like: Num) -> None:
        seen = self.world.seen
        pair = self.pair(k)
        seen.position[index(now.run)] = pair // length(rule.values.actions)
        action = self.followed.act(seen, Moment(now.run, now.time, bits), pair % length(rule.values.actions))
        reward, terminated, _ = self.world.move(now.run, action, bits)
        landing = self.end if terminated else seen.position[index(now.run)]
        self.learn(rule, now, pair, self.sign * reward, landing, lookaheads, row, like)
        self.note_size(now.run, reward)
        if terminated:
            end_episode(rule, now, landing)

    def pairs_are_independent(self) -> bool:
        return False


class Told(Walk):
    """One transition per run, or only its state, as the host has written it down."""

    here: Observations
    there: Observations
    action: Array
    reward: Array
    terminated: Array
    truncated: Array
    real: Array  # false for a run that has no transition
    learns: Array  # [1]; if it is false, the rule only writes down its action
    end: int

    def advance(self, rule: Rule, now: Moment, drawn: Num) -> None:
        rule.values.show(self.here, now.run, 0)
        if not self.learns[0]:
            self.action[index(now.run)] = rule.act(now, rule.values.state_of(self.here, now.run, 0))
            return
        rule.values.show(self.there, now.run, 1)
        real = self.real[index(now.run)]
        if not happens(real):
            return
        run = only(now.run, real)
        state = rule.values.state_of(self.here, run, 0)
        action = self.action[index(run)]
        landing = where(self.terminated[index(run)], self.end, rule.values.state_of(self.there, run, 1))
        step = Transition(state, action, self.reward[index(run)], landing, rule.values.pair(state, action))
        take_step_to_its_end(rule, among(now, real), step, self.end, self.truncated[index(run)])
