"""Checks what a Gymnasium environment publishes against its real steps and resets."""

import copy
from collections import Counter, defaultdict
from collections.abc import Iterator

import gymnasium
import numpy as np
import scipy.special

from torchq.hints import ArrayLike

PLAYED_STEPS = 5000  # of random play
PLACED_STEPS = 30_000  # shared among all pairs, but at least one each
EPISODE_STEPS = 200  # after which random play starts again
RESETS = 1000  # from which the start distribution is counted
START_DEVIATIONS = 6  # standard deviations by which the count of a start state may miss
START_SLACK = 6  # resets by which it may miss besides, which matters for a rare one
FALSE_ALARMS = 1e-9  # the chance that a true table's frequencies are doubted
LEAST_EXPECTED = 20  # draws of a pair's rarest outcome, for its frequencies to be tested

type Pair = tuple[int, int]  # state, action
type Outcome = tuple[int, float, bool]  # next state, reward, terminated
type TransitionTable = dict[Pair, list[tuple[float, int, float, bool]]]  # each outcome after its probability


def disagreement(core: gymnasium.Env, table: TransitionTable) -> str | None:
    """How an unwrapped environment's steps differ from its table, or None if they do not."""
    return None if _is_stock(core, "step") else _first_difference(table, _real_steps(core, table))


def start(core: gymnasium.Env, states: range) -> ArrayLike:
    """The published start distribution, or the one that real resets show if they disagree with it."""
    published = getattr(core, "initial_state_distrib", None)
    if published is not None and _is_stock(core, "reset"):
        return published
    spare = _spare(core)
    counts = np.bincount([spare.reset(seed=seed)[0] - states[0] for seed in range(RESETS)], minlength=len(states))
    if published is not None:
        expected = RESETS * np.asarray(published)
        allowed = START_DEVIATIONS * np.sqrt(expected) + np.where(expected > 0, START_SLACK, 0)
        if (np.abs(counts - expected) <= allowed).all():
            return published
    return counts / RESETS


def _is_stock(core: gymnasium.Env, method: str) -> bool:
    """Whether the method is one of Gymnasium's own, which draw from the published tables."""
    return getattr(getattr(core, method), "__module__", "").startswith("gymnasium.envs.toy_text.")


def _spare(core: gymnasium.Env) -> gymnasium.Env:
    """A copy that can be stepped without drawing anything, or disturbing the user's environment."""
    spare = copy.deepcopy(core)
    spare.render_mode = None
    return spare


def _real_steps(core: gymnasium.Env, table: TransitionTable) -> Iterator[tuple[Pair, Outcome]]:
    """Pairs and their outcomes: from random play, and then from every pair, if the state is kept in `s` as usual."""
    spare = _spare(core)
    random = np.random.default_rng(0)
    choices: dict[int, list[int]] = defaultdict(list)
    for (state, action), outcomes in table.items():
        if outcomes:
            choices[state].append(action)
    state = spare.reset(seed=0)[0]
    can_be_placed = True
    for count in range(1, PLAYED_STEPS + 1):
        can_be_placed &= getattr(spare, "s", None) == state
        action = choices[state][random.integers(len(choices[state]))]
        to, reward, terminated, truncated, _ = spare.step(action)
        yield (int(state), action), (int(to), float(reward), bool(terminated))
        state = spare.reset()[0] if terminated or truncated or count % EPISODE_STEPS == 0 else to
    if can_be_placed:
        yield from _placed_steps(spare, table)


def _placed_steps(spare: gymnasium.Env, table: TransitionTable) -> Iterator[tuple[Pair, Outcome]]:
    """Steps from each pair whose state an episode can enter, with the environment put in that state."""
    entered = {to for outcomes in table.values() for _, to, _, ended in outcomes if not ended}
    for (state, action), outcomes in table.items():
        if outcomes and state in entered:
            for _ in range(1 + PLACED_STEPS // len(table)):
                spare.reset()
                spare.s = state
                to, reward, terminated, _, _ = spare.step(action)
                yield (state, action), (int(to), float(reward), bool(terminated))


def _first_difference(table: TransitionTable, steps: Iterator[tuple[Pair, Outcome]]) -> str | None:
    """Looks for an outcome that the table does not list, and then for wrong frequencies."""
    chances: dict[Pair, dict[Outcome, float]] = defaultdict(lambda: defaultdict(float))
    for pair, outcomes in table.items():
        for p, to, reward, ended in outcomes:
            if p > 0:
                chances[pair][to, reward, ended] += p
    seen: dict[Pair, Counter[Outcome]] = defaultdict(Counter)
    for pair, outcome in steps:
        if outcome not in chances[pair]:
            to, reward, ended = outcome
            ending = ", and ended" if ended else ""
            return (
                f"in state {pair[0]}, action {pair[1]} led to state {to} with the reward {reward:g}{ending}, "
                "which its table does not list"
            )
        seen[pair][outcome] += 1
    if _frequencies_differ(chances, seen):
        return "its steps do not have the probabilities in its table"
    return None


def _frequencies_differ(chances: dict[Pair, dict[Outcome, float]], seen: dict[Pair, Counter[Outcome]]) -> bool:
    """Pearson's chi-squared test, over the pairs that were drawn often enough."""
    statistic = 0.0
    freedom = 0
    for pair, counts in seen.items():
        expected = {outcome: p * counts.total() for outcome, p in chances[pair].items()}
        if min(expected.values()) >= LEAST_EXPECTED:
            statistic += sum((counts[outcome] - mean) ** 2 / mean for outcome, mean in expected.items())
            freedom += len(expected) - 1
    return freedom > 0 and scipy.special.chdtrc(freedom, statistic) < FALSE_ALARMS
