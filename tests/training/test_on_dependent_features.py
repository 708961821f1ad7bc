"""Features that are combinations of the others change nothing."""

import pytest
import torch

import torchq as tq

from support import close

GARNET = tq.problems.garnet(6, 2, 3)


@pytest.fixture(scope="module", params=[tq.RelativeQ, tq.ZapQ])
def agents(request):
    """One trained with four independent features, and one with two combinations of those as well."""
    generator = torch.Generator().manual_seed(0)
    independent = torch.randn(6, 2, 4, generator=generator).double()
    combinations = independent @ torch.randn(4, 2, generator=generator).double()
    plain = request.param(GARNET, 0.5, features=independent)
    redundant = request.param(GARNET, 0.5, features=torch.cat([independent, combinations], -1))
    tq.train(plain, GARNET, 20_000)
    tq.train(redundant, GARNET, 20_000)
    return plain, redundant


def test_dependent_features_learn_the_same_values(agents):
    plain, redundant = agents
    close(redundant.q_values(), plain.q_values(), 1e-6)


def test_dependent_features_have_the_same_predicted_covariance(agents):
    plain, redundant = agents
    close(tq.theory.predict(plain, GARNET).covariance, tq.theory.predict(redundant, GARNET).covariance, 1e-6)
