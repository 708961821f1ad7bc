"""Builds a model's samplers. The model keeps their tables for the next call."""

import numpy as np
import torch
from numpy.typing import NDArray

from torchq.engine.alias import Alias, alias_tables
from torchq.engine.samplers import ChosenWalk, Continuing, Episodic, FixedWalk, FullSweep, Restarting, Sweep
from torchq.mdp import chains
from torchq.mdp.model import MDP

SAMPLINGS = "trajectory", "sync"


def starts(mdp: MDP) -> Alias:
    states = np.flatnonzero(mdp.initial)
    return mdp.cached(
        "starts",
        None,
        lambda: alias_tables(np.array([0, len(states)]), mdp.initial[states], [states], np.zeros(1), True),
    )


def walk(mdp: MDP, policy: NDArray[np.floating] | None, position: torch.Tensor) -> FixedWalk:
    """A trajectory under the fixed [S,A] policy, or under the rule's own choices if that is None."""
    episodes = Episodic(starts(mdp), mdp.n_states) if mdp.episodic else Continuing()
    restart = chains.reachability(mdp, mdp.admissible * 1.0 if policy is None else policy).restart
    if restart[:-1].any():
        episodes = Restarting(starts(mdp), mdp.n_states, torch.from_numpy((restart * (2**32 - 1)).astype(np.int64)))
    tables = mdp.cached(
        "outcomes", b"chosen" if policy is None else policy.tobytes(), lambda: _walk_tables(mdp, policy)
    )
    return (ChosenWalk if policy is None else FixedWalk)(tables, position, episodes)


def sweep(mdp: MDP) -> Sweep:
    return mdp.cached("outcomes", b"sweep", lambda: _sweep(mdp))


def _walk_tables(mdp: MDP, policy: NDArray[np.floating] | None) -> Alias:
    (offsets, probability, _, _, landing), pair = mdp.outcomes, mdp.outcomes.pair.astype(np.int32)
    if policy is not None:
        offsets, probability = offsets[:: mdp.n_actions], probability * policy.ravel()[pair]
    return alias_tables(offsets, probability, [landing, pair], *_rewards(mdp))


def _sweep(mdp: MDP) -> Sweep:
    pairs, landed = np.flatnonzero(mdp.admissible), np.append(mdp.active, mdp.episodic)
    offsets, probability, _, _, landing = mdp.outcomes
    offsets = np.append(offsets[pairs], offsets[-1])
    if mdp.episodic:  # the end state is swept too
        pairs, offsets = np.append(pairs, mdp.admissible.size), np.append(offsets, offsets[-1] + 1)
        probability, landing = np.append(probability, 1.0), np.append(landing, mdp.n_states)
    columns = (torch.from_numpy(column.astype(np.int32)) for column in (np.flatnonzero(landed), pairs))
    return (FullSweep if mdp.admissible.all() else Sweep)(
        alias_tables(offsets, probability, [landing], *_rewards(mdp)), *columns
    )


def _rewards(mdp: MDP) -> tuple[NDArray[np.floating], bool]:
    """The rewards, with the end state's last, and whether one per pair is enough."""
    offsets, reward = mdp.outcomes.offsets, mdp.outcomes.reward
    first = reward[np.minimum(offsets[:-1], len(reward) - 1)]
    by_pair = np.array_equal(np.repeat(first, np.diff(offsets)), reward)
    return np.append(first if by_pair else reward, 0.0), by_pair
