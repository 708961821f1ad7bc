"""The schedules of step sizes."""

import math

import pytest

import torchq as tq

from support import close

ONE = tq.MDP.from_arrays([[[1]]], rewards=[[1]])


@pytest.mark.parametrize("backend", ["fused", "torch"])
@pytest.mark.parametrize(
    ("options", "size"),
    [
        ({"gain": 3}, lambda n: 3 / (n + 3)),
        ({"step": tq.steps.RescaledLinear(5)}, lambda n: 1 / (1 + 5 * n)),
        ({"step": tq.steps.Polynomial(0.8, 0.1)}, lambda n: 0.1 * n**-0.8),
        ({"step": tq.steps.Switch(tq.steps.Harmonic(0.5, 0), 0.01, at=4)}, lambda n: 0.5 / n if n < 4 else 0.01),
    ],
)
def test_a_schedule_takes_the_steps_of_its_formula(options, size, backend):
    agent = tq.QLearning(ONE, 0, **options)
    tq.train(agent, ONE, 20, backend=backend)
    close(agent.estimate(), 1 - math.prod(1 - size(n) for n in range(1, 21)), 1e-13)
