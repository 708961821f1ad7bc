"""Chooses each run's exploring actions by its network."""

import functools
from collections.abc import Callable

import numpy as np
import torch

from torchq.engine.samplers import Walk
from torchq.hints import ArrayLike
from torchq.kernel.calls import prepared
from torchq.kernel.primitives import unrolled
from torchq.neural import arguments, recorder
from torchq.neural.ensemble import Ensemble
from torchq.neural.experience import Experience
from torchq.neural.tape import Tape
from torchq.rules.baselines import NoBaseline
from torchq.rules.tuners import Tuner
from torchq.values.functions import Observations
from torchq.values.layout import masks_for
from torchq.values.observed import SLOTS


class Actor:
    """`answer` evaluates the networks in the states that `rule` last asked about."""

    def __init__(self, ensemble: Ensemble, experience: Experience, taped: bool = True) -> None:
        space = experience.space
        runs = ensemble.options.runs
        outputs = torch.zeros(runs, space.n_actions, dtype=torch.float64)
        asked = torch.zeros(runs, 1, experience.n_inputs, dtype=ensemble.weights.dtype)
        self.experience = experience
        self.keys = experience.keys()
        self.rule = recorder.Recorder(
            values=_value_function(experience, outputs),
            baseline=NoBaseline(),
            gain=None,
            tuner=Tuner(),
            average=None,
            exploration=ensemble.options.exploration.as_part(space, runs),
            gamma=ensemble.options.gamma,
            memory=experience.memory(),
            scales=experience.scales(),
            inputs=experience.inputs,
            asked=asked,
            end=space.n_states,
        )

        def answer() -> None:
            outputs.copy_(ensemble(ensemble.weights, asked)[:, 0])

        self.answer: Callable[[], None] = Tape(answer) if taped else answer
        self._seen = Observations.new(space, runs)
        self._actions = torch.zeros(runs, dtype=torch.long)

    def walk(self, sampler: Walk) -> Callable[[int, int, bool], None]:
        """`recorder.walk`, compiled."""
        return prepared(recorder.walk, self.rule, sampler, self.keys, later=(0, 0, False))

    def act(self, state: ArrayLike, mask: ArrayLike | None) -> torch.Tensor:
        """[runs], the actions of the next step, for states that come from outside."""
        space = self.experience.space
        seen = arguments.observations("state", state, space, (len(self.keys),))
        allowed = arguments.allowed("state", space, seen, mask, np.ones(len(seen), bool))
        self._seen.allowed.numpy()[:] = allowed
        if space.finite:
            self._seen.position.numpy()[:] = seen[:, 0]
        else:
            self._seen.point.numpy()[:] = seen
        if space.finite and mask is not None:
            self.experience.note_masks(seen[:, 0].astype(int), allowed)
        time = int(self.experience.steps) + 1
        self._choose(time)  # only to ask
        self.answer()
        self._choose(time)
        return self._actions.clone()

    @functools.cached_property
    def _choose(self) -> Callable[[int], None]:
        return prepared(recorder.choose, self.rule, self._seen, self.keys, self._actions, later=(0,))


def _value_function(experience: Experience, outputs: torch.Tensor) -> recorder.Outputs:
    space = experience.space
    runs, actions = outputs.shape
    states = 1 + (space.n_states if space.finite else SLOTS * runs)
    penalties = torch.zeros(states, actions, dtype=torch.float64)
    penalties[: space.n_states].masked_fill_(~space.mask, -torch.inf)
    return (recorder.Outputs if space.finite else recorder.ContinuousOutputs)(
        weights=outputs,
        actions=unrolled(actions),
        masks=masks_for(outputs, runs, actions, masked=True),
        observations=torch.arange(states, dtype=torch.float64)[:, None].repeat(1, experience.coordinates),
        penalties=penalties.flatten(),
    )
