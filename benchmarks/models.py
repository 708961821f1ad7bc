"""The models on which the defaults are judged, each with its discount."""

import itertools
import math

import numpy as np

import torchq as tq
from tests.support.learning_models import patrol
from torchq.problems.rows import from_rows

Judged = dict[str, tuple[tq.MDP, float]]
gym = tq.MDP.from_gymnasium


def tuned_on() -> Judged:
    """The constants of the defaults were chosen on these."""
    return {
        "six_state": (tq.problems.six_state(), 0.9999),
        "queue": (tq.problems.queue(), 0.9999),
        "gridworld": (tq.problems.gridworld(), 0.9999),
        "forest 20": (tq.problems.forest(20), 0.999),
        "river 12": (tq.problems.river(12), 0.999),
        "river 30": (tq.problems.river(30), 0.999),
        "deep sea 20": (tq.problems.deep_sea(20), 0.999),
        "patrol": (patrol(), 1 - 1e-9),
        "lake": (gym("FrozenLake-v1"), 0.99),
        "lake, .9999": (gym("FrozenLake-v1"), 0.9999),
        "lake 8x8": (gym("FrozenLake8x8-v1"), 0.99),
        "slippery cliff": (gym("CliffWalkingSlippery-v1"), 0.99),
        "taxi": (gym("Taxi-v4"), 0.9999),
    }


def held_out() -> Judged:
    """These were fixed before the constants were chosen, and had no part in that."""
    maze = "S..#....", ".#.#.##.", ".#...#..", ".####.#.", "......#.", ".##.#...", "..#.#.#C", "#...#..G"
    return {
        "access control": (tq.problems.access_control(), 0.9999),
        "tandem queue": (tandem_queue(), 0.999),
        "inventory": (inventory(), 0.9999),
        "replacement": (replacement(), 1.0),
        "garnet 50 x 5": (tq.problems.garnet(50, 5, 3, seed=1201, reward_noise=1), 0.9999),
        "ending garnet": (tq.problems.garnet(30, 3, 2, seed=1202, termination=0.002), 1.0),
        "slippery maze": (tq.problems.gridworld(maze, slip=0.2), 1.0),
        "rainy taxi": (gym("Taxi-v4", is_rainy=True), 0.99),
        "combination lock": (combination_lock(), 0.999),
        "selling an asset": (selling(), 0.999),
    }


def tandem_queue(size: int = 10) -> tq.MDP:
    """Two queues in a row, and one server that works at either. A job costs 1 a step in the first, 2 in the second."""
    rows = []
    for first, second, action in itertools.product(range(size), range(size), range(2)):
        served = first, max(second - 1, 0)
        if action == 0:
            served = (first - 1, second + 1) if first and second < size - 1 else (first, second)
        for chance, after in (0.25, (min(first + 1, size - 1), second)), (0.6, served), (0.15, (first, second)):
            rows.append((first * size + second, action, after[0] * size + after[1], chance, -first - 2 * second, False))
    return from_rows(rows, start=0)


def inventory(capacity: int = 20, largest_order: int = 8) -> tq.MDP:
    """Poisson demand of mean 3 with lost sales, a fixed cost for an order, and a cost for what is left."""
    demand = [math.exp(-3) * 3**units / math.factorial(units) for units in range(12)]
    demand.append(1 - sum(demand))
    rows = []
    for stock in range(capacity + 1):
        for order in range(min(largest_order, capacity - stock) + 1):
            for units, chance in enumerate(demand):
                sold = min(units, stock + order)
                left = stock + order - sold
                rows.append((stock, order, left, chance, 5 * sold - 2 * order - 3 * (order > 0) - 0.2 * left, False))
    return from_rows(rows, start=0)


def replacement(levels: int = 25) -> tq.MDP:
    """A machine wears, earns less and fails more often, until it is repaired or replaced."""
    rows = []
    for wear in range(levels):
        earned = 10 - 0.3 * wear
        fails = 0.0004 * wear**2
        rows += [
            (wear, 0, wear, 0.7 * (1 - fails), earned, False),
            (wear, 0, min(wear + 1, levels - 1), 0.3 * (1 - fails), earned, False),
            (wear, 0, 0, fails, -100, False),
            (wear, 1, max(wear - 3, 0), 1, -15, False),
            (wear, 2, 0, 1, -40, False),
        ]
    return from_rows(rows, start=0)


def combination_lock(length: int = 15) -> tq.MDP:
    """One of three actions gets on, nine times in ten. The others pay a little, and lead back to the start."""
    keys = np.random.default_rng(1203).integers(3, size=length)
    rows = []
    for place, action in itertools.product(range(length), range(3)):
        if action == keys[place]:
            rows.append((place, action, (place + 1) % length, 0.9, 10.0 * (place == length - 1), False))
            rows.append((place, action, max(place - 1, 0), 0.1, 0, False))
        else:
            rows.append((place, action, 0, 1, 0.05, False))
    return from_rows(rows, start=0)


def selling(prices: int = 30) -> tq.MDP:
    """The price walks at random, drawn toward the middle. Waiting costs 0.02 a step, and selling ends the episode."""
    rows = []
    for price in range(prices):
        up = 0.5 + 0.2 * (1 - 2 * price / (prices - 1))
        rows += [
            (price, 0, min(price + 1, prices - 1), up, -0.02, False),
            (price, 0, max(price - 1, 0), 1 - up, -0.02, False),
            (price, 1, price, 1, price, True),
        ]
    return from_rows(rows, start=prices // 3)
