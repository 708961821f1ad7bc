"""Models on which default learners have gone wrong, for the tests and the benchmarks."""

import torchq as tq
from torchq.problems.rows import from_rows


def gambler(win, goal=60):
    """Bet whole chips until the purse is 0 or the goal, which pays 1. State k is a purse of k + 1."""
    rows = []
    for purse in range(1, goal):
        for bet in range(1, min(purse, goal - purse) + 1):
            for chance, after in (win, purse + bet), (1 - win, purse - bet):
                ended = after in (0, goal)
                rows.append((purse - 1, bet - 1, 0 if ended else after - 1, chance, float(after == goal), ended))
    return from_rows(rows)


def patrol():
    """Walking round eight posts pays 1 a step, and seldom ends. A jump pays nothing, and often does."""
    rows = []
    for post in range(8):
        stop = 0.002 if post == 0 else 0.0
        rows += [(post, 0, (post + 1) % 8, 1 - stop, 1, False), (post, 0, post, stop, 0, True)]
        for jump in 1, 2, 3:
            rows += [(post, jump, (post + jump + 1) % 8, 0.7, 0, False), (post, jump, post, 0.3, 0, True)]
    return from_rows(rows)


def rooms(count=3, ending=0.001):
    """Going on pays 1, or ends unpaid."""
    rows = [(room, 0, (room + 1) % count, 1 - ending, 1, False) for room in range(count)]
    return from_rows(rows + [(room, 0, room, ending, 0, True) for room in range(count)])


def sure_or_gamble(sure=0.6, toll=0.0):
    """End with a sure amount, or gamble: end with 1, or pay the toll and fall into a state that pays 0 for ever."""
    rows = [(0, 0, 0, 0.5, 1, True), (0, 0, 1, 0.5, -toll, False), (1, 0, 1, 1, 0, False)]
    return from_rows(rows + ([] if sure is None else [(0, 1, 0, 1, sure, True)]), start=0)


def with_a_penalty(penalty=-1e6, added=0.0):
    """Two states. The first action leads to state 0, the second to either, and the third stays and is punished."""
    moves = [[[1, 0], [0.5, 0.5], [1, 0]], [[1, 0], [0.5, 0.5], [0, 1]]]
    rewards = [[added + paid for paid in row] for row in ((1.2, 1.35, penalty), (1.6, 1.85, penalty))]
    return tq.MDP.from_arrays(moves, rewards=rewards)


def rarely_ending(ending=1e-5):
    """One state, which pays 1."""
    return from_rows([(0, 0, 0, 1 - ending, 1, False), (0, 0, 0, ending, 1, True)])
