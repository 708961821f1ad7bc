"""Compiled loops in which a policy plays in a world, and nothing is learned. They run on the CPU."""

from typing import NamedTuple

import numpy as np

from torchq import memory
from torchq.engine.policies import Policy
from torchq.engine.tallies import Tally
from torchq.engine.worlds import BETWEEN_EPISODES, World
from torchq.kernel import Array, fold_in, index
from torchq.kernel.bits import mix, tick, word
from torchq.rules.transition import Moment

BYTES_PER_EPISODE = 17
PLAYING_STREAM = -(2**32)  # for `fold_in`: far from the streams of training


class Played(NamedTuple):
    """The episodes that policies played. Each field is [runs, episodes]."""

    totals: Array
    lengths: Array
    ended: Array  # false where the episode was cut at `max_steps`

    @classmethod
    def new(cls, runs: int, episodes: int) -> Played:
        """With none played yet."""
        memory.require(BYTES_PER_EPISODE * runs * episodes, f"{runs * episodes:,} episodes", "lower episodes")
        shape = runs, episodes
        return cls(np.zeros(shape), np.zeros(shape, np.int64), np.zeros(shape, bool))

    def first(self, episodes: int) -> Played:
        """Those of each run."""
        return Played._make(column[:, :episodes] for column in self)


class Rows(NamedTuple):
    """One transition in each row. `positions` and `points` have two columns, for before and after it."""

    positions: Array
    points: Array
    actions: Array
    rewards: Array
    terminated: Array
    truncated: Array

    @classmethod
    def new(cls, rows: int, coordinates: int) -> Rows:
        """With none written yet."""
        return cls(
            positions=np.zeros((rows, 2), np.int64),
            points=np.zeros((rows, 2, coordinates)),
            actions=np.zeros(rows, np.int64),
            rewards=np.zeros(rows),
            terminated=np.zeros(rows, bool),
            truncated=np.zeros(rows, bool),
        )


def play(
    world: World, policy: Policy, keys: Array, played: Played, episodes: Array, max_steps: int, budget: int
) -> int:
    """Plays the episodes from `episodes[0]` to `episodes[1]`, and moves the first up as it goes.

    None starts once the longest of each have taken `budget` steps together. Returns those steps.
    """
    spent = 0
    while episodes[0] < episodes[1] and spent < budget:
        episode = episodes[0]
        longest = 0
        for run in range(len(keys)):
            key = fold_in(word(keys[index(run)]), PLAYING_STREAM - episode)
            world.begin(Moment(run, 1, mix(key + tick(1))))
            total = 0.0
            time = 0
            while time < max_steps and world.age[index(run)] != BETWEEN_EPISODES:
                time += 1
                now = Moment(run, time, mix(key + tick(time)))
                total += world.step(now, policy.act(world.seen, now, 0))[0]
            played.totals[run, episode] = total
            played.lengths[run, episode] = time
            played.ended[run, episode] = world.age[index(run)] == BETWEEN_EPISODES
            longest = max(longest, time)
        spent += longest
        episodes[0] += 1
    return spent


def record(world: World, policy: Policy, keys: Array, rows: Rows, done: int, until: int) -> None:
    """The first run takes the steps `done + 1` to `until`, and writes a row for each."""
    for row in range(done, until):
        now = Moment(0, row + 1, mix(word(keys[0]) + tick(row + 1)))
        if world.age[0] == BETWEEN_EPISODES:
            world.begin(now)
        for column in range(2):
            rows.positions[row, column] = world.seen.position[0]
            for axis in range(rows.points.shape[2]):
                rows.points[row, column, axis] = world.seen.point[0, axis]
            if column == 0:
                rows.actions[row] = policy.act(world.seen, now, 0)
                rows.rewards[row], rows.terminated[row], rows.truncated[row] = world.step(now, rows.actions[row])


def step_each(world: World, followed: Policy, keys: Array, rows: Rows, time: int, moves: bool) -> None:
    """Half of a step of `WorldWalk`, for a learner on the host: each run begins its episode if need be, or `moves`."""
    for run in range(len(keys)):
        now = Moment(run, time, mix(word(keys[index(run)]) + tick(time)))
        if moves:
            action = followed.act(world.seen, now, rows.actions[run])
            rows.rewards[run], rows.terminated[run], rows.truncated[run] = world.step(now, action)
        elif world.age[run] == BETWEEN_EPISODES:
            world.begin(now)


def tally_each(tally: Tally, rewards: Array, is_last: Array, real: Array, time: int) -> None:
    """Adds a step for each run that took a `real` one."""
    for run in range(len(rewards)):
        if real[run]:
            tally.earn(run, rewards[run])
            if is_last[run]:
                tally.close(Moment(run, time, 0), True)
