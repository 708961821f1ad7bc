"""The random bits that every back end shares."""

import pytest
import torch

from torchq.kernel import bits

from support import SIGMAS


@pytest.fixture(scope="module")
def keys():
    return torch.cat([bits.run_keys(seed, 0, 1000) for seed in range(20)])


@pytest.fixture(scope="module")
def draws(keys):
    """[steps, runs]"""
    return torch.stack([bits.uniform(bits.mix(keys + bits.tick(step))) for step in range(1, 9)])


def test_the_mixer_gives_splitmix64s_first_output_from_seed_0():
    assert bits.mix(bits.word(bits.GOLDEN)) == bits.word(0xE220A8397B1DCDAF)


def test_every_seed_and_run_has_its_own_key(keys):
    assert len(keys.unique()) == len(keys)


def test_the_draws_of_different_steps_are_uncorrelated(keys, draws):
    assert (draws.corrcoef() - torch.eye(8)).abs().max() < SIGMAS / len(keys) ** 0.5


def test_uniform_draws_average_a_half(draws):
    assert (draws.mean() - 0.5).abs() < SIGMAS * (12 * draws.numel()) ** -0.5
