"""Random models of the kinds that break solvers. Each is a list of outcomes, so that an oracle can read it too."""

from typing import NamedTuple

import numpy as np

import torchq as tq

GAMMAS = 0, 0.99, 1 - 1e-9, 1
LEFT = 0  # the actions of the corridor
RIGHT = 1


class Outcome(NamedTuple):
    state: int
    action: int
    next_state: int
    probability: float
    reward: float
    terminated: bool = False


def as_mdp(outcomes):
    *moves, rewards, terminated = zip(*outcomes, strict=True)
    return tq.MDP.from_outcomes(*moves, rewards=rewards, terminated=terminated)


def corridor(cells, slip, reward=lambda state, action, ended: -1.0, ends=True):
    """Action 0 goes left and 1 right, but for slips. The left wall holds, and the last cell ends or holds."""
    outcomes = []
    for state in range(cells - ends):
        for action in range(2):
            for way, probability in (2 * action - 1, 1 - slip), (1 - 2 * action, slip):
                to = min(max(state + way, 0), cells - 1)
                ended = ends and to == cells - 1
                outcomes.append(Outcome(state, action, to, probability, reward(state, action, ended), ended))
    return outcomes


def beside_a_trap(states):
    """Action 0 stays and pays 1, action 1 stays and pays 1.03, and action 2 leads to a loss of 1e9 a step."""
    choices = [(0, False, 1.0), (1, False, 1.03), (2, True, 0.0)]
    outcomes = [
        Outcome(state, action, states if trapped else state, 1.0, reward)
        for state in range(states)
        for action, trapped, reward in choices
    ]
    return as_mdp([*outcomes, Outcome(states, 0, states, 1.0, -1e9)])


def rewards_for(random, size):
    """Steps cost, steps are free and the end pays, the end costs, or each pair pays its own amount."""
    table = random.normal(random.choice([-1.0, 0.0, 1.0]), 1, (size, 4))
    return random.choice(
        [
            lambda state, action, ended: -1.0,
            lambda state, action, ended: float(ended),
            lambda state, action, ended: -float(ended),
            lambda state, action, ended: table[state, action],
            lambda state, action, ended: table[state, 0],
        ]
    )


def slippery_line(random):
    cells = int(random.integers(3, 41))
    return corridor(cells, random.choice([0.001, 0.1, 0.25, 0.45]), rewards_for(random, cells), random.random() < 0.7)


def slippery_grid(random):
    """A goal, and perhaps holes, anywhere on a strip."""
    height = int(random.integers(2, 4))
    width = int(random.integers(2, 9))
    slip = random.choice([1e-6, 0.01, 0.1, 2 / 3])
    reward = rewards_for(random, height * width)
    goal, *holes = random.permutation(height * width)[: random.integers(1, 4)].tolist()
    steps = [(-1, 0), (0, 1), (1, 0), (0, -1)]
    outcomes = []
    for state in sorted(set(range(height * width)) - {goal, *holes}):
        for action in range(4):
            for turn, probability in (0, 1 - slip), (1, slip / 2), (3, slip / 2):
                row, column = np.add(divmod(state, width), steps[(action + turn) % 4]).tolist()
                to = row * width + column if 0 <= row < height and 0 <= column < width else state
                paid = reward(state, action, to == goal)
                outcomes.append(Outcome(state, action, to, probability, paid, to == goal or to in holes))
    return outcomes


def scattered(random, states, landings=None, ending=0.0):
    """One to three actions in each state, each with a few random outcomes."""
    outcomes = []
    landings = list(landings or states)
    for state in states:
        for action in random.permutation(3)[: random.integers(1, 4)].tolist():
            reward = random.normal()
            for probability in random.dirichlet(np.ones(random.integers(1, 4))).tolist():
                to = int(random.choice(landings))
                outcomes.append(Outcome(state, action, to, probability, reward, bool(random.random() < ending)))
    return outcomes


def huge_penalty(random):
    """Some pairs pay the penalty once, or lead to a state that pays it for ever."""
    size = int(random.integers(1, 9))
    penalty = -(10.0 ** random.choice([6, 9, 15, 30]))
    outcomes = scattered(random, range(size), ending=random.choice([0, 0.3]))
    trapped = random.random() < 0.5
    for state in range(size):
        outcomes.append(Outcome(state, 3, size, 1.0, 0.0) if trapped else Outcome(state, 3, state, 1.0, penalty))
    return [*outcomes, Outcome(size, 0, size if trapped else 0, 1.0, penalty)]


def huge_offset(random):
    offset = random.choice([-1, 1]) * 10.0 ** random.choice([6, 9, 12])
    outcomes = scattered(random, range(random.integers(1, 9)), ending=random.choice([0, 0.3]))
    return [outcome._replace(reward=outcome.reward + offset) for outcome in outcomes]


def absorbing_states(random):
    size = int(random.integers(1, 8))
    traps = int(random.integers(1, 4))
    outcomes = scattered(random, range(size), range(size + traps), ending=random.choice([0, 0, 0.2]))
    rewards = random.choice([0.0, 2.5, -1.0], traps if random.random() < 0.3 else 1).tolist() * traps
    return outcomes + [Outcome(size + k, 0, size + k, 1.0, rewards[k]) for k in range(traps)]


def states_with_no_action(random):
    """Their numbers are never mentioned, or are reached only by ending."""
    outcomes = scattered(
        random, random.permutation(14)[: random.integers(1, 8)].tolist(), ending=random.choice([0, 0.3])
    )
    return [outcome._replace(next_state=14) if outcome.terminated else outcome for outcome in outcomes]


def nearly_decomposable(random):
    """Blocks that are left, or ended, only once in a very long while."""
    blocks = int(random.integers(2, 4))
    size = int(random.integers(1, 4))
    leak = 10.0 ** -random.choice([6, 10, 14, 20, 40])
    ends = random.random() < 0.4
    outcomes = []
    for block in range(blocks):
        inside = scattered(random, range(block * size, (block + 1) * size))
        outcomes += [outcome._replace(probability=outcome.probability * (1 - leak)) for outcome in inside]
        for state, action, reward in sorted({(each.state, each.action, each.reward) for each in inside}):
            to = int(random.integers(blocks * size))
            outcomes.append(Outcome(state, action, to, leak, reward, ends and random.random() < 0.5))
    return outcomes


FAMILIES = {
    family.__name__: family
    for family in (
        slippery_line,
        slippery_grid,
        huge_penalty,
        huge_offset,
        absorbing_states,
        states_with_no_action,
        nearly_decomposable,
    )
}
