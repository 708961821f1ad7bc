"""A neural learner's side of one call of `train`."""

import functools
from collections.abc import Callable

import numpy as np
import torch

from torchq.engine.samplers import Sampler, Walk
from torchq.errors import DivergenceError, InputError
from torchq.hints import ArrayLike, Flags, Floats, Ints
from torchq.mdp.space import Space
from torchq.neural import arguments, readout
from torchq.neural.acting import Actor
from torchq.neural.ensemble import Ensemble
from torchq.neural.experience import Experience
from torchq.neural.rows import Rows
from torchq.neural.updating import Updater
from torchq.protocols import Observed, Player, Session, Standing


class NetworkSession(Session, Player):
    """After every few steps it makes an update, once the runs have taken enough steps to fill a minibatch."""

    def __init__(self, ensemble: Ensemble, experience: Experience, problem: Space, taped: bool) -> None:
        self.problem = problem
        self.backend = f"{'taped' if taped else 'torch'}-{ensemble.weights.device.type}"
        self.keys = experience.keys()
        self.steps_per_sweep = ensemble.options.batch_size
        self._ensemble = ensemble
        self._experience = experience
        self._options = ensemble.options
        self._weights = ensemble.weights
        self._taped = taped
        self._updater: Updater | None = None
        self._sampler: Sampler | None = None
        self._mask: ArrayLike | None = None  # of the last `act`

    def loop(self, sampler: Sampler, largest_reward: float) -> Callable[[int], None]:
        assert isinstance(sampler, Walk)
        if sampler is not self._sampler:
            self._sampler = sampler
            self._walk = self._actor.walk(sampler)
        return functools.partial(self._advance, self._updater_for(self._experience.memory()))

    def loop_over(self, rows: Rows) -> Callable[[int], None]:
        """`loop` for rows that are given. A step then only counts toward the next update."""
        update = self._updater_for(rows)
        every = self._options.steps_per_update

        def advance(until: int) -> None:
            done = int(self._experience.steps)
            for time in range(done - done % every + every, until + 1, every):
                update(time)
            self._experience.steps.fill_(until)

        return advance

    def player(self, masked: bool) -> Player:
        return self

    def act(self, state: ArrayLike, mask: ArrayLike | None) -> torch.Tensor:
        self._mask = mask
        return self._actor.act(state, mask)

    def update(self, observed: Observed) -> None:
        experience = self._experience
        rows = arguments.transitions(observed, experience.space, (len(self.keys),), self._mask).rows()
        experience.store(rows, np.broadcast_to(observed.real, len(rows)))
        experience.steps += 1
        if self._is_due(int(experience.steps)):
            self._updater_for(experience.memory())(int(experience.steps))

    def values(self) -> tuple[torch.Tensor, torch.Tensor]:
        return readout.table(self._ensemble, self._experience), readout.q_offsets(self._ensemble, self._experience)

    def fuses_with_a_world(self, calls_python: bool) -> bool:
        return True

    def standing(self, trail: int) -> Standing:
        return self._experience.standing(trail)

    def note(self, largest_reward: float, masks: tuple[Ints, Flags] | None) -> None:
        if masks:
            self._experience.note_masks(*masks)

    def fixed_policy(self) -> Floats | None:
        return self._options.exploration.fixed_policy(self._experience.space)

    def check_divergence(self) -> dict[int, str]:
        run = self._updater.diverged_run() if self._updater else None
        if run is not None:
            raise DivergenceError(
                f"the network of run {run} diverged by step {int(self._experience.steps):,}: its values are far past "
                "what the rewards allow; lower learning_rate, or set double"
            )
        return {}

    @functools.cached_property
    def _actor(self) -> Actor:
        return Actor(self._ensemble, self._experience, self._taped)

    def _updater_for(self, rows: Rows) -> Updater:
        if self._ensemble.weights is not self._weights:
            raise InputError("an agent cannot be moved to another device while it trains")
        if self._updater is None:
            self._updater = Updater(self._ensemble, self._experience, rows, self._options.batch_size, self._taped)
        return self._updater

    def _is_due(self, time: int) -> bool:
        return time % self._options.steps_per_update == 0 and time >= self._options.batch_size

    def _advance(self, update: Updater, until: int) -> None:
        """An update changes the scales, so the dry run of the next step comes after it."""
        walk = self._walk
        answer = self._actor.answer if self._options.exploration.follows_values() else lambda: None
        steps = self._experience.steps.numpy()
        done = int(steps)
        walk(done, done, done < until)
        for time in range(done + 1, until + 1):
            answer()
            is_due = self._is_due(time)
            walk(time - 1, time, time < until and not is_due)
            steps[...] = time
            if is_due:
                update(time)
                walk(time, time, time < until)
