"""Small simulators whose answers are known. Each is made once, so that the tests share its compiled loops."""

import functools

import torchq as tq

CHANCES = (0.2, 0.6), (0.5, 0.9), (0.7, 0.3)  # of moving on, by state and action
PAY = [[1, 0.0], [0.5, -1], [2, 0]]  # a list that mixes kinds of numbers
LAST_PAY = 4.0


def _paid(state, action):
    return PAY[state][action]


def ladder_step(state, action, rng):
    """Three rungs. Moving on from the top terminates, with any next state."""
    if rng.random() >= CHANCES[state][action]:
        return state, _paid(state, action), False
    return state + 1, _paid(state, action) + LAST_PAY * (state == 2), state == 2


@functools.cache
def ladder():
    return tq.Simulator(ladder_step, states=3, actions=2, start=0)


@functools.cache
def ladder_model():
    rows = []
    for state in range(3):
        for action in range(2):
            chance = CHANCES[state][action]
            rows.append((state, action, state, 1 - chance, PAY[state][action], False))
            rows.append((state, action, min(state + 1, 2), chance, PAY[state][action] + 4 * (state == 2), state == 2))
    *columns, rewards, terminated = zip(*rows, strict=True)
    return tq.MDP.from_outcomes(*columns, rewards=rewards, terminated=terminated, start=[1, 0, 0])


def drift_step(state, action, rng):
    """Pays the position, for a cost of pushing. It ends past 1."""
    x, y = state
    after = max(x + 0.2 * action - 0.05 + 0.1 * rng.normal(), 0.0)
    return (after, rng.random()), x - 0.3 * action + y, after > 1


@functools.cache
def drift():
    """The third action is allowed only on the left."""
    return tq.Simulator(
        drift_step,
        bounds=[(0, 1), (0, 1)],
        actions=3,
        start=lambda rng: (rng.uniform(0, 0.3), 0),
        allowed=lambda state, action: action < 2 or state[0] < 0.5,
        time_limit=15,
    )


def noisy_step(state, action, rng):
    counts = rng.poisson(20 * state[0]) + rng.binomial(40, state[0]) + rng.integers(3)
    return (rng.random(),), counts + rng.normal() + rng.exponential() + rng.uniform(0, 2), False


@functools.cache
def noisy():
    """It makes every kind of draw."""
    return tq.Simulator(noisy_step, bounds=[(0, 1)], actions=2, start=(0.5,))
