"""The random numbers of a compiled simulator, against SciPy's distributions."""

import numba
import numpy as np
import pytest
import scipy.stats

from torchq.kernel.bits import mix, tick, word
from torchq.kernel.draws import generator, on_the_stack

from support import SIGMAS, close

DRAWS = 200_000
LEVEL = 1e-4  # about four standard errors
RANDOM, UNIFORM, EXPONENTIAL, NORMAL, BELOW, BETWEEN, POISSON, BINOMIAL = range(8)


def draw(rng, kind, a, b):
    if kind <= UNIFORM:
        return rng.uniform(a, b) if kind == UNIFORM else rng.random()
    if kind <= NORMAL:
        return rng.normal(loc=a, scale=b) if kind == NORMAL else rng.exponential(a)
    if kind <= BETWEEN:
        return rng.integers(int(a), int(b)) if kind == BETWEEN else rng.integers(int(a))
    return rng.poisson(a) if kind == POISSON else rng.binomial(int(a), b)


compiled_draw = numba.njit(draw)


@numba.njit
def sample(kind, a, b, steps):
    """Three draws at each step of one run."""
    drawn = np.empty((steps, 3))
    for time in range(steps):
        rng = on_the_stack(mix(word(7) + tick(time + 1)))
        for k in range(3):
            drawn[time, k] = compiled_draw(rng, kind, a, b)
    return drawn


CONTINUOUS = {
    (RANDOM, 0.0, 0.0): scipy.stats.uniform(),
    (UNIFORM, -2.0, 3.0): scipy.stats.uniform(-2, 5),
    (EXPONENTIAL, 2.5, 0.0): scipy.stats.expon(scale=2.5),
    (NORMAL, 1.0, 3.0): scipy.stats.norm(1, 3),
}
DISCRETE = {(BELOW, 7.0, 0.0): scipy.stats.randint(0, 7), (BETWEEN, -3.0, 2.0): scipy.stats.randint(-3, 2)}
DISCRETE |= {(POISSON, mean, 0.0): scipy.stats.poisson(mean) for mean in (0.05, 3.0, 9.99, 10.0, 47.3, 1e6)}
DISCRETE |= {
    (BINOMIAL, float(n), p): scipy.stats.binom(n, p)
    for n, p in [(1, 0.3), (12, 0.8), (19, 0.5), (20, 0.5), (300, 0.9), (10**6, 2e-6), (10**6, 0.3)]
}


@pytest.mark.parametrize("case", CONTINUOUS, ids=str)
def test_a_continuous_draw_has_its_distribution(case):
    assert scipy.stats.kstest(sample(*case, DRAWS).ravel(), CONTINUOUS[case].cdf).pvalue > LEVEL


@pytest.mark.parametrize("case", DISCRETE, ids=str)
def test_a_count_has_its_distribution(case):
    law = DISCRETE[case]
    drawn = sample(*case, DRAWS).ravel()
    tops = np.unique(law.ppf([1e-4, 1e-3, *np.linspace(0.01, 0.99, 50), 0.999, 0.9999]))
    tops = np.append(tops[law.sf(tops) > 1e-5], np.inf)
    seen = np.bincount(np.searchsorted(tops, drawn), minlength=len(tops))
    assert scipy.stats.chisquare(seen, np.diff(law.cdf(tops), prepend=0) * len(drawn)).pvalue > LEVEL


@pytest.mark.parametrize("lag", [1, 2, 3, 4, 6])
def test_draws_are_independent_within_a_step_and_from_one_to_the_next(lag):
    cells = (16 * sample(RANDOM, 0.0, 0.0, DRAWS).ravel()).astype(int)
    pairs = np.bincount(16 * cells[:-lag] + cells[lag:])
    assert abs(scipy.stats.chisquare(pairs).statistic - 255) < SIGMAS * (2 * 255) ** 0.5 * 1.1  # the pairs overlap


@pytest.mark.parametrize("case", [*CONTINUOUS, *DISCRETE], ids=str)
def test_python_draws_the_same_numbers(case):
    rng = generator(mix(word(7 + tick(1))))
    close([draw(rng, *case) for _ in range(3)], sample(*case, 1)[0], 1e-14)


@pytest.mark.parametrize(
    ("case", "only"), [((POISSON, 0.0, 0.0), 0), ((BINOMIAL, 0.0, 0.5), 0), ((BINOMIAL, 5.0, 1.0), 5)]
)
def test_a_count_with_one_outcome_has_it(case, only):
    assert (sample(*case, 100) == only).all()


@pytest.mark.parametrize(
    "case", [(POISSON, -1.0, 0.0), (POISSON, np.nan, 0.0), (BINOMIAL, 3.0, 1.5), (BELOW, 0.0, 0.0), (NORMAL, 0.0, -1.0)]
)
def test_an_impossible_parameter_is_refused(case):
    with pytest.raises(ValueError, match="needs"):
        sample(*case, 1)
