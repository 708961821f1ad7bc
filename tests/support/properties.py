"""Seeded, quick property-based testing."""

import hypothesis
import numpy as np
from hypothesis import strategies as st

import torchq as tq

seeded = hypothesis.settings(derandomize=True, deadline=None, max_examples=60, database=None)


@st.composite
def models(draw, episodic=False, whole=True):
    """Small models with masks, sparse rows and whole-number rewards, which make ties common."""
    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    shape = draw(st.integers(1, 7)), draw(st.integers(1, 3))
    weights = random.random((*shape, shape[0])) ** 3
    density = draw(st.sampled_from([0.1, 0.5, 1]))
    P = weights * (random.random(weights.shape) < density)
    P[(*np.indices(shape), random.integers(shape[0], size=shape))] += 0.1  # so that no row is empty
    mask = random.random(shape) < 0.7
    mask[np.arange(shape[0]), random.integers(shape[1], size=shape[0])] = True  # so that every state has an action
    name = draw(st.sampled_from(["rewards", "costs"]))
    amounts = random.integers(-3, 4, P.shape if draw(st.booleans()) else shape)
    if not whole:
        amounts = amounts * random.random(amounts.shape)
    terminated = random.random(P.shape) < 0.3 if episodic else None
    return tq.MDP.from_arrays(P / P.sum(-1, keepdims=True), mask=mask, terminated=terminated, **{name: amounts})
