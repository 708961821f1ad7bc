"""What the averaged networks estimate. Values are in float64, and to be maximised."""

import numpy as np
import torch

from torchq.hints import Floats, Ints
from torchq.kernel.calls import prepared
from torchq.kernel.parts import rebind
from torchq.neural.ensemble import Ensemble, narrowed
from torchq.neural.experience import Experience
from torchq.neural.minibatches import CENTRE, UNIT, scale_each
from torchq.neural.tape import Tape
from torchq.protocols import Scorer
from torchq.values.layout import TableLayout
from torchq.values.scorers import LinearScorer

READ_AT_ONCE = 2**13  # observations, of all runs


def values_at(ensemble: Ensemble, experience: Experience, observations: Floats, allowed: torch.Tensor) -> torch.Tensor:
    """[runs, batch, A], at [batch, coordinates] observations: Q up to `q_offsets`, and -inf where not allowed."""
    weights = ensemble.average
    runs = len(weights)
    values = weights.new_empty(runs, len(observations), experience.space.n_actions, dtype=torch.float64)
    at_once = max(1, READ_AT_ONCE // runs)
    for first in range(0, len(observations), at_once):
        part = np.array(observations[None, first : first + at_once], float, order="C")
        scaled = torch.empty(runs, part.shape[1], experience.n_inputs, dtype=weights.dtype)
        prepared(scale_each, experience.scales(), experience.inputs, part, scaled)()
        values[:, first : first + at_once] = ensemble(weights, scaled)
    penalties = torch.where(allowed, 0, -torch.inf).to(values)
    values = narrowed(values, penalties) * experience.statistics[:, UNIT, -1, None, None].to(weights.device)
    return values.masked_fill(penalties < 0, -torch.inf)


def table(ensemble: Ensemble, experience: Experience, allowed: torch.Tensor | None = None) -> torch.Tensor:
    """The same in every finite state; by default, under the last masks that were seen."""
    states = np.arange(experience.space.n_states, dtype=float)[:, None]
    return values_at(ensemble, experience, states, experience.allowed if allowed is None else allowed)


def left_out(ensemble: Ensemble, experience: Experience) -> torch.Tensor:
    """[runs], what is taken from each reward: their mean, and the relative term. It is 0 where episodes end."""
    centre, unit = experience.statistics[:, [CENTRE, UNIT], -1].T
    taken = (centre + unit * ensemble.options.delta * ensemble.level.flatten().cpu()).masked_fill(
        experience.has_ended, 0
    )
    return taken.to(ensemble.level.device)


def q_offsets(ensemble: Ensemble, experience: Experience) -> torch.Tensor:
    """[runs]. At gamma = 1 they are 0, since a continuing problem then has only relative values."""
    gamma = ensemble.options.gamma
    return left_out(ensemble, experience) * (1 / (1 - gamma) if gamma < 1 else 0)


def scorer(ensemble: Ensemble, experience: Experience, runs: int) -> Scorer:
    """On finite states it is a table, which compiled code can play."""
    space = experience.space
    if not space.finite:
        return _NetworkScorer(ensemble, experience, runs)
    layout = TableLayout(space)
    return LinearScorer(layout, layout.weights_for(table(ensemble, experience, space.mask)[:runs].cpu()))


class _NetworkScorer:
    def __init__(self, ensemble: Ensemble, experience: Experience, runs: int) -> None:
        weights = ensemble.average[:runs].clone()
        scales = rebind(experience.scales(), lambda _, tensor: tensor[:runs].clone())
        scaled = torch.zeros(runs, 1, experience.n_inputs, dtype=weights.dtype)
        outputs = torch.zeros(runs, 1, experience.space.n_actions, dtype=torch.float64)

        def evaluate() -> None:
            outputs.copy_(narrowed(ensemble(weights, scaled)))

        self.observations = np.zeros((runs, 1, experience.coordinates))
        self.outputs = outputs[:, 0].numpy()
        self.unit = scales.statistics[:, UNIT, -1:].numpy()
        self.scale = prepared(scale_each, scales, experience.inputs, self.observations, scaled)
        self.evaluate = Tape(evaluate)

    def __call__(self, observations: Floats | Ints) -> Floats:
        self.observations[:] = observations.reshape(self.observations.shape)
        self.scale()
        self.evaluate()
        return self.unit * self.outputs


class Standalone(torch.nn.Module):
    """One run's network with its scales: from [batch, ...] inputs as the user has them to [batch, A] values of Q."""

    centre: torch.Tensor
    factor: torch.Tensor

    def __init__(self, ensemble: Ensemble, experience: Experience, run: int) -> None:
        super().__init__()
        centre, unit = experience.statistics[run, [CENTRE, UNIT]]
        self.sign = experience.space.sign
        self.network, size = ensemble.module(run)
        self.unit = size * float(unit[-1])
        self.offset = float(q_offsets(ensemble, experience)[run])
        self.register_buffer("centre", centre[:-1])
        self.register_buffer("factor", torch.where(unit > 0, 1 / unit, 0)[:-1])

    def forward(self, inputs: torch.Tensor, mask: torch.Tensor | None = None) -> torch.Tensor:
        """In float64, which a large offset needs. Where some actions are not allowed, give the [batch, A] mask."""
        scaled = (inputs.flatten(1) - self.centre) * self.factor
        outputs = self.network(scaled.to(next(self.network.parameters()).dtype)).double()
        penalties = torch.zeros_like(outputs) if mask is None else torch.where(mask, 0, -torch.inf)
        return self.sign * (narrowed(outputs, penalties) * self.unit + self.offset + penalties)
