"""Polyak-Ruppert averaging."""

import pytest
import torch

import torchq as tq

from support import close

MDP = tq.problems.garnet(3, 2, 2)


def iterates(agent, steps):
    """[steps, runs, S, A], the values after each step."""
    values = []
    for _ in range(steps):
        tq.train(agent, MDP, 1)
        values.append(agent.q_values())
    return torch.stack(values)


def test_averaging_is_the_mean_of_the_iterates():
    plain = tq.RelativeQ(MDP, 0.9, step=0.3, averaging=None)
    averaged = tq.RelativeQ(MDP, 0.9, step=0.3, averaging=tq.Averaging(burn_in=7))
    tq.train(averaged, MDP, 30)
    close(averaged.q_values(), iterates(plain, 30)[7:].mean(0))


@pytest.mark.parametrize(("burn_in", "steps"), [(7, 30), (12, 40)], ids=["in a block", "between blocks"])
@pytest.mark.parametrize("kind", [tq.ZapQ, tq.RelativeZapQ])
def test_so_it_is_for_zap_in_blocks_wherever_the_burn_in_ends(kind, burn_in, steps):
    """The weights move only at the end of a block, which has 6 steps here."""
    plain = kind(MDP, 0.9, runs=3, block=1)
    averaged = kind(MDP, 0.9, runs=3, block=1, averaging=tq.Averaging(burn_in))
    tq.train(averaged, MDP, steps)
    close(averaged.q_values(), iterates(plain, steps)[burn_in:].mean(0))
