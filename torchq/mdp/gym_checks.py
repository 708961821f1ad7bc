"""Checks what a Gymnasium environment publishes against its real steps and resets."""

import copy
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.special

PLAYED_STEPS = 5000
PLACED_STEPS = 30_000  # shared among all pairs, but at least one each
EPISODE_STEPS = 200
RESETS = 1000
FALSE_ALARMS = 1e-9  # the chance that a true table's frequencies are doubted
LEAST_EXPECTED = 20  # draws of a pair's rarest outcome, for its frequencies to be tested

Table = dict[tuple[int, int], list[tuple[float, int, float, bool]]]  # probability, next state, reward, terminated


def disagreement(core: Any, table: Table) -> str | None:
    """How the environment's steps differ from its table, if they do."""
    return None if _is_stock(core, "step") else _first_difference(table, _real_steps(core, table))


def _is_stock(core: Any, method: str) -> bool:
    """Whether the method is one of Gymnasium's own, which draw from the published tables."""
    return getattr(getattr(core, method), "__module__", "").startswith("gymnasium.envs.toy_text.")


def _spare(core: Any) -> Any:
    spare = copy.deepcopy(core)
    spare.render_mode = None
    return spare


def start(core: Any, states: range) -> Any:
    """The published start distribution, unless real resets disagree with it."""
    published = getattr(core, "initial_state_distrib", None)
    if published is not None and _is_stock(core, "reset"):
        return published
    spare = _spare(core)
    counts = np.bincount([spare.reset(seed=seed)[0] - states[0] for seed in range(RESETS)], minlength=len(states))
    if published is not None:
        expected = RESETS * np.asarray(published)
        if (np.abs(counts - expected) <= 6 * np.sqrt(expected) + 6 * (expected > 0)).all():
            return published
    return counts / RESETS


def _real_steps(core: Any, table: Table) -> Iterator[tuple[tuple[int, int], tuple[int, float, bool]]]:
    """Pairs and their outcomes: from random play, and then from every pair, if the state is kept in `s` as usual."""
    spare = _spare(core)
    random = np.random.default_rng(0)
    choices: dict[int, list[int]] = defaultdict(list)
    for (state, action), outcomes in table.items():
        choices[state] += [action] * bool(outcomes)
    state = spare.reset(seed=0)[0]
    can_be_placed = True
    for count in range(1, PLAYED_STEPS + 1):
        can_be_placed &= getattr(spare, "s", None) == state
        action = choices[state][random.integers(len(choices[state]))]
        to, reward, terminated, truncated, _ = spare.step(action)
        yield (int(state), action), (int(to), float(reward), bool(terminated))
        state = spare.reset()[0] if terminated or truncated or count % EPISODE_STEPS == 0 else to
    if can_be_placed:
        entered = {to for outcomes in table.values() for _, to, _, ended in outcomes if not ended}
        for pair in (pair for pair in table if table[pair] and pair[0] in entered):
            for _ in range(1 + PLACED_STEPS // len(table)):
                spare.reset()
                spare.s = pair[0]
                to, reward, terminated, _, _ = spare.step(pair[1])
                yield pair, (int(to), float(reward), bool(terminated))


def _first_difference(table: Table, steps: Iterator[Any]) -> str | None:
    """Looks for an outcome that the table does not list, and then for wrong frequencies, by Pearson's test."""
    chances: dict[Any, Counter[Any]] = defaultdict(Counter)
    for pair, outcomes in table.items():
        for p, *outcome in outcomes:
            if p > 0:
                chances[pair][tuple(outcome)] += p  # type: ignore[assignment]
    seen: dict[Any, Counter[Any]] = defaultdict(Counter)
    for pair, outcome in steps:
        if outcome not in chances[pair]:
            return (
                f"in state {pair[0]}, action {pair[1]} led to state {outcome[0]} with the reward {outcome[1]:g}"
                f"{', and ended' * outcome[2]}, which its table does not list"
            )
        seen[pair][outcome] += 1
    statistic = 0.0
    freedom = 0
    for pair, counts in seen.items():
        expected = {outcome: p * counts.total() for outcome, p in chances[pair].items()}
        if min(expected.values()) >= LEAST_EXPECTED:
            statistic += sum((counts[outcome] - mean) ** 2 / mean for outcome, mean in expected.items())
            freedom += len(expected) - 1
    if freedom and scipy.special.chdtrc(freedom, statistic) < FALSE_ALARMS:
        return "its steps do not have the probabilities in its table"
    return None
