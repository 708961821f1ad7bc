"""Each run's own copy of a live environment, which the compiled loop calls back into.

An environment cannot be saved, but it can be led back to where it was. So a run keeps a *trail*: the last seed that its
copy was given, and every action and reset since then.
"""

from collections.abc import Callable

import numpy as np
from gymnasium import Env

from torchq.engine.worlds import BETWEEN_EPISODES, DONE, STARTING, TERMINATED, TRUNCATED
from torchq.errors import InputError
from torchq.hints import Flags, Ints
from torchq.mdp.space import Space
from torchq.protocols import Standing
from torchq.sources.copies import CalledCopies
from torchq.sources.gym.observations import MASK, ObservationReader

MAX_SEED = 2**31 - 1  # an environment may pass its seed to np.random.seed, or to C
# A trail's columns.
SEED = 0
LENGTH = 1  # of the whole trail, or 0 before the first seed; it goes on rising when there is no more room
FIRST_ACTION = 2
TRAIL_LENGTH = 4096
SEEDED_AFTER = 1000  # entries; seeding takes longer than many steps, so not every episode gets a seed
CANNOT_RESUME = (
    "Some runs began a new episode, since their environment could not be led back to where they had stopped."
)


class LiveCopies(CalledCopies):
    """With no room for a trail, each episode gets a seed. `release` gets the environments when it is closed."""

    def __init__(
        self,
        envs: list[Env],
        reader: ObservationReader,
        space: Space,
        standing: Standing,
        release: Callable[[list[Env]], None],
    ) -> None:
        self.envs = envs
        self.reader = reader
        self.space = space
        self.release = release
        self.trails = [row.data for row in standing.trail.numpy()]
        self.room = standing.trail.shape[1]
        self.first_action = reader.actions[0]
        self.has_masks = False
        self.seen_masks: dict[int, Flags] = {}
        super().__init__(space, standing)
        self.positions = self.seen.position.data
        self.rewards: memoryview[float] = self.reward.data  # type: ignore[assignment]

    def state(self, run: int) -> object:
        if self.space.bounds is None:
            return self.reader.label(int(self.seen.position[run]))
        return self.seen.point[run].reshape(self.space.bounds.shape[1:]).copy()

    def answer(self, run: int, action: int, bits: int) -> int:
        answer = DONE
        trail = self.trails[run]
        if action == STARTING:
            seed = None if self.room and 0 < trail[LENGTH] < SEEDED_AFTER else bits & MAX_SEED
            observation, info = self.envs[run].reset(seed=seed)
            if self.room and seed is not None:
                self._begin_trail(trail, seed)
        else:
            observation, reward, terminated, truncated, info = self.envs[run].step(action + self.first_action)
            self.rewards[run] = float(reward)
            if terminated:
                answer |= TERMINATED
            if truncated:
                answer |= TRUNCATED
        if self.room:
            length = trail[LENGTH]
            if length < self.room:
                trail[length] = action
            trail[LENGTH] = length + (length <= self.room)
        if answer & TERMINATED:
            return answer
        reader = self.reader
        mask = info.get(MASK)
        if reader.mask_is_observed:
            mask = observation[MASK]
            observation = reader.without_mask(observation, dict)
        if reader.continuous:
            self.seen.point[run] = observation if reader.is_flat else np.ravel(observation)
        else:
            self.positions[run] = reader.state_of(observation)
        if mask is not None or self.has_masks:
            self._see_mask(run, mask)
        return answer

    def masks(self) -> tuple[Ints, Flags] | None:
        seen = self.seen_masks
        self.seen_masks = {}
        return (np.array(list(seen)), np.array(list(seen.values()))) if seen else None

    def close(self) -> None:
        self.release(self.envs)

    def retrace(self) -> None:
        """Leads each new copy along its run's trail. A run whose copy does not arrive starts a new episode."""
        age = self.world.age.numpy()
        for run, trail in enumerate(self.trails):
            stood = self.seen.position[run].copy(), self.seen.point[run].copy()
            if not (self._followed(run) and all(map(np.array_equal, stood, self._place(run), strict=True))):
                if age[run] != BETWEEN_EPISODES:
                    self.notes = (CANNOT_RESUME,)
                age[run] = BETWEEN_EPISODES
                self._begin_trail(trail, 0)
                trail[LENGTH] = 0

    def _place(self, run: int) -> tuple[Ints, Ints]:
        return self.seen.position[run], self.seen.point[run]

    def _followed(self, run: int) -> bool:
        """Whether the whole trail could be followed, with each reset just after an episode's end."""
        trail = self.trails[run]
        seed = trail[SEED]
        actions = trail[FIRST_ACTION : trail[LENGTH]].tolist()
        if not FIRST_ACTION < trail[LENGTH] <= self.room:
            return False
        trail[LENGTH] = 0
        is_over = True
        for action in actions:
            is_valid = action == STARTING if is_over else 0 <= action < self.space.n_actions
            if not (is_valid and (is_over or self.seen.allowed[run, action])):
                return False
            is_over = self.answer(run, action, seed) != DONE
        return is_over == (int(self.world.age[run]) == BETWEEN_EPISODES)

    def _begin_trail(self, trail: memoryview, seed: int) -> None:
        np.asarray(trail)[:] = 0
        trail[SEED] = seed
        trail[LENGTH] = FIRST_ACTION

    def _see_mask(self, run: int, mask: object) -> None:
        self.has_masks = True
        allowed = np.ones(self.space.n_actions, bool) if mask is None else np.asarray(mask) != 0
        if allowed.shape != (self.space.n_actions,):
            raise InputError(f"the environment's action mask must have {self.space.n_actions} entries; got {mask!r}")
        if not allowed.any():
            raise InputError(
                f"state {self.state(run)} has no admissible action, so only a terminated transition can lead to it"
            )
        self.seen.allowed[run] = allowed
        if mask is not None and self.space.finite:
            self.seen_masks[self.positions[run]] = allowed
