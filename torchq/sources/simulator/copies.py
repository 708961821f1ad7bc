"""Each run's copy of a simulator: compiled, or run by Python."""

import numpy as np
import torch

from torchq.engine.worlds import (
    BETWEEN_EPISODES,
    DONE,
    IDLE,
    STARTING,
    TERMINATED,
    ContinuousSimulated,
    Dynamics,
    FiniteSimulated,
)
from torchq.errors import InputError
from torchq.kernel.draws import generator
from torchq.kernel.primitives import static
from torchq.mdp.space import Space
from torchq.protocols import Standing
from torchq.sources.copies import CalledCopies, Copies, observations_of
from torchq.sources.simulator.functions import Functions, Numbers


class CompiledCopies(Copies):
    """A step that fails is taken again in Python, with the same random numbers, to say what went wrong."""

    def __init__(
        self, functions: Functions, dynamics: Dynamics, space: Space, standing: Standing, time_limit: int
    ) -> None:
        self.functions = functions
        self.attempt = standing.age.new_full((len(standing.age), 2), IDLE)
        restricted = static(functions.allowed is not None)
        fields = observations_of(space, standing), standing.age, time_limit, dynamics, self.attempt, restricted
        if space.finite:
            self.world = FiniteSimulated(*fields, torch.from_numpy(space.admissible.any(1)).to(standing.age.device))
        else:
            self.world = ContinuousSimulated(*fields)
        _settle(self, functions, space)

    def state(self, run: int) -> object:
        return self.functions.as_given(standing_state(self, self.functions, run))

    def explain(self, error: Exception | None) -> None:
        failed = (self.attempt[:, 0] != IDLE).nonzero().flatten().tolist()
        if not failed:
            return
        action, bits = self.attempt[failed[0]].tolist()
        self.attempt.fill_(IDLE)
        if action == STARTING:
            self.functions.first_state(generator(bits))
            raise InputError(f"start failed when compiled, though not in Python: {error!r}") from error
        state = standing_state(self, self.functions, failed[0])
        self.functions.outcome(state, action, generator(bits))
        raise InputError(
            f"step(state={self.functions.as_given(state)}, action={action}) failed when compiled, though not in "
            f"Python ({error!r}); compiled whole numbers have 64 bits, and global variables keep their first values"
        ) from error


class InterpretedCopies(CalledCopies):
    """The functions get a real NumPy `Generator`, whose Philox counter is set to each step's bits."""

    def __init__(self, functions: Functions, space: Space, standing: Standing, time_limit: int) -> None:
        super().__init__(space, standing, time_limit)
        self.functions = functions
        self.bit_generator = np.random.Philox(key=0)
        self.rng = np.random.Generator(self.bit_generator)
        self.rewound = self.bit_generator.state
        _settle(self, functions, space)

    def state(self, run: int) -> object:
        return self.functions.as_given(self._numbers(run))

    def answer(self, run: int, action: int, bits: int) -> int:
        functions = self.functions
        self.rewound["state"]["counter"][-1] = bits % 2**64
        self.bit_generator.state = self.rewound
        if action == STARTING:
            state: Numbers | None = functions.first_state(self.rng)
        else:
            state, self.reward[run], _ = functions.outcome(self._numbers(run), action, self.rng)
        if state is None:
            return DONE | TERMINATED
        if functions.finite:
            self.seen.position[run] = functions.numbered(state)
        else:
            self.seen.point[run] = state
            if functions.allowed:
                self.seen.allowed[run] = functions.mask(state)
        return DONE

    def _numbers(self, run: int) -> Numbers:
        if self.functions.finite:
            return self.functions.at(int(self.seen.position[run]))
        return tuple(self.seen.point[run].tolist())


def standing_state(copies: Copies, functions: Functions, run: int) -> Numbers:
    """Where a run stands."""
    seen = copies.world.seen
    return functions.at(int(seen.position[run])) if functions.finite else tuple(seen.point[run].tolist())


def _settle(copies: Copies, functions: Functions, space: Space) -> None:
    """Ends the episode of a run that stands in no state of this simulator, and gives the others their masks."""
    seen = copies.world.seen
    age = copies.world.age
    if space.finite:
        position = seen.position.cpu().numpy()
        inside = np.clip(position, 0, space.n_states - 1)
        is_valid = (position == inside) & space.admissible[inside].any(1)
    else:
        point = seen.point.cpu().numpy()
        is_valid = ((point >= functions.low) & (point <= functions.high) & np.isfinite(point)).all(1)
        for run in np.flatnonzero(is_valid & (age.cpu().numpy() >= 0)).tolist() if functions.allowed else ():
            mask = functions.mask(tuple(point[run].tolist()))
            seen.allowed[run] = torch.tensor(mask)
            is_valid[run] = any(mask)
    age.masked_fill_(torch.from_numpy(~is_valid).to(age.device) | (age < 0), BETWEEN_EPISODES)
