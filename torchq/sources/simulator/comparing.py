"""Checks that a compiled simulator does what its functions do in Python. Numba's rules differ in a few corners."""

import numpy as np
import torch

from torchq.engine.policies import Policy
from torchq.errors import InputError
from torchq.kernel.draws import generator
from torchq.mdp.space import Space
from torchq.sources.batches import WorldBatch
from torchq.sources.simulator.copies import CompiledCopies, standing_state
from torchq.sources.simulator.functions import Functions, Numbers

COMPARED_STEPS = 300
REPEATS = 30  # of a step that differs, to see whether it draws numbers of its own
TOLERANCE = 1e-5  # for arithmetic in float32


def difference(copies: CompiledCopies, space: Space) -> str | None:
    """How the first step of some random play that differs does so. It ends at a fault, which training will name."""
    functions = copies.functions
    batch = WorldBatch(copies, space, False, Policy(), torch.zeros(1, dtype=torch.long), 0)  # this compiles
    random = np.random.default_rng(0)
    for _ in range(COMPARED_STEPS):
        try:
            batch.observe()
            state = standing_state(copies, functions, 0)
            action = int(random.choice(np.flatnonzero(functions.mask(state))))
            step = batch.step(np.array([action]))
        except InputError, ValueError:
            return None
        compiled = float(step.reward[0]), *(() if step.terminated[0] else standing_state(copies, functions, 0))
        bits = int(copies.attempt[0, 1])
        plain = _in_python(functions, state, action, bits)
        if isinstance(plain, str) or len(plain) != len(compiled) or not np.allclose(plain, compiled, TOLERANCE, 1e-9):
            if any(_in_python(functions, state, action, bits) != plain for _ in range(REPEATS)):
                return None
            return (
                f": step(state={functions.as_given(state)}, action={action}) would give the reward and state "
                f"{compiled}, but in Python {plain}"
            )
    return None


def _in_python(functions: Functions, state: Numbers, action: int, bits: int) -> Numbers | str:
    """The reward and the next state's entries, or why the step failed."""
    try:
        after, reward, _ = functions.outcome(state, action, generator(bits))
    except InputError as error:
        return str(error)
    return reward, *(after or ())
