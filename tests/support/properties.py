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
    P = random.random((*shape, shape[0])) ** 3 * (
        random.random((*shape, shape[0])) < draw(st.sampled_from([0.1, 0.5, 1]))
    )
    P[(*np.indices(shape), random.integers(shape[0], size=shape))] += 0.1
    mask = random.random(shape) < 0.7
    mask[np.arange(shape[0]), random.integers(shape[1], size=shape[0])] = True
    paid = {
        draw(st.sampled_from(["rewards", "costs"])): random.integers(-3, 4, P.shape if draw(st.booleans()) else shape)
    }
    paid = {name: values if whole else values * random.random(values.shape) for name, values in paid.items()}
    terminated = random.random(P.shape) < 0.3 if episodic else None
    return tq.MDP.from_arrays(P / P.sum(-1, keepdims=True), mask=mask, terminated=terminated, **paid)
