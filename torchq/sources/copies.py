"""The host's side of a `World`: it makes one, says why a step failed, and lets it go."""

import abc
import contextlib
import ctypes
from collections.abc import Callable, Iterator

import numpy as np
import torch

from torchq.engine.worlds import BETWEEN_EPISODES, NO_TIME_LIMIT, CalledBack, World
from torchq.errors import InputError
from torchq.hints import Flags, Ints
from torchq.kernel.foreign import CALLBACK
from torchq.kernel.parts import rebind
from torchq.mdp.columns import MAX_REWARD
from torchq.mdp.space import Space
from torchq.protocols import Standing
from torchq.values.functions import Observations


class Copies(abc.ABC):
    """Each run's copy of a simulator, an environment or a model."""

    world: World
    notes: tuple[str, ...] = ()  # for the history

    @abc.abstractmethod
    def state(self, run: int) -> object:
        """Where a run stands, as a user's policy takes it."""

    def explain(self, error: Exception | None) -> None:  # noqa: B027
        """Raises the reason, if a step has failed. On a GPU that comes with no `error`."""

    def masks(self) -> tuple[Ints, Flags] | None:
        """The finite states in which a mask has been seen since the last call, and those masks."""
        return None

    def close(self) -> None:  # noqa: B027
        """Lets go of anything that was opened."""

    @contextlib.contextmanager
    def explained(self) -> Iterator[None]:
        """For any call of compiled code that steps the world."""
        try:
            yield
        except Exception as error:
            self.explain(error)
            raise
        self.explain(None)


class Callback:
    """A Python function of three whole numbers, at an address that compiled code can call. It keeps any error."""

    def __init__(self, function: Callable[[int, int, int], int]) -> None:
        errors: list[BaseException] = []

        def guarded(first: int, second: int, third: int) -> int:
            try:
                return function(first, second, third)
            except BaseException as error:  # Ctrl-C too, which could not pass through the compiled code
                errors.append(error)
                return 0

        self._errors = errors
        self._pointer = CALLBACK(guarded)
        self.address = ctypes.cast(self._pointer, ctypes.c_void_p).value or 0

    def raise_error(self) -> None:
        """Raises what the function last raised, if anything."""
        if self._errors:
            error = self._errors.pop()
            raise error from error.__cause__


class CalledCopies(Copies):
    """Python takes their steps, on the CPU. `seen` and `reward` are for it to write to."""

    def __init__(self, space: Space, standing: Standing, time_limit: int = NO_TIME_LIMIT) -> None:
        seen = observations_of(space, standing)
        reward = torch.zeros_like(standing.earned)
        self.seen = rebind(seen, lambda _, tensor: tensor.numpy())
        self.reward = reward.numpy()
        self.callback = Callback(self.answer)
        self.world = CalledBack(seen, standing.age, time_limit, self.callback.address, reward)

    @abc.abstractmethod
    def answer(self, run: int, action: int, bits: int) -> int:
        """Takes a step, or starts an episode, as `CalledBack` describes."""

    def explain(self, error: Exception | None) -> None:
        self.callback.raise_error()
        for name, values in ("reward", self.reward), ("observation", self.seen.point):
            bad = ~(np.abs(values) <= MAX_REWARD).reshape(len(values), values[0].size).all(1)
            if error and bad.any():
                given = values[bad.argmax()].tolist()
                values[bad] = 0
                self.world.age[torch.from_numpy(bad)] = BETWEEN_EPISODES
                raise InputError(f"the environment gave the {name} {given}, which is not finite") from None


def observations_of(space: Space, standing: Standing) -> Observations:
    """On the standing's own tensors, with every action allowed."""
    allowed = standing.age.new_ones(len(standing.age), space.n_actions, dtype=torch.bool)
    return Observations(standing.position, standing.point, allowed)
