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
    return mdp.remembered(
        "starts", b"", lambda: alias_tables(np.array([0, len(states)]), mdp.initial[states], states, 0.0 * states)
    )


def walk(mdp: MDP, policy: NDArray[np.float64] | None, position: torch.Tensor) -> FixedWalk:
    """A trajectory under the fixed [S,A] policy, or under the rule's own choices if that is None."""
    episodes = Episodic(starts(mdp), mdp.n_states) if mdp.episodic else Continuing()
    restart = chains.tour(mdp, mdp.admissible * 1.0 if policy is None else policy).restart
    if restart[:-1].any():
        episodes = Restarting(starts(mdp), mdp.n_states, torch.from_numpy(restart))
    if policy is None:
        offsets, probability, reward, _, landing = mdp.outcomes
        return ChosenWalk(
            mdp.remembered(
                "outcomes", b"pairs", lambda: alias_tables(offsets, probability, landing, reward, mdp.outcomes.pair)
            ),
            position,
            episodes,
        )
    return FixedWalk(
        mdp.remembered("outcomes", policy.tobytes(), lambda: _joint_tables(mdp, policy)), position, episodes
    )


def sweep(mdp: MDP) -> Sweep:
    return mdp.remembered("outcomes", b"sweep", lambda: _sweep(mdp))


def _joint_tables(mdp: MDP, policy: NDArray[np.float64]) -> Alias:
    offsets, probability, reward, _, landing = mdp.outcomes
    counts = np.diff(offsets)
    pair = np.repeat(np.arange(len(counts), dtype=np.int32), counts)
    return alias_tables(
        offsets[:: mdp.n_actions], probability * np.repeat(policy.ravel(), counts), landing, reward, pair
    )


def _sweep(mdp: MDP) -> Sweep:
    pairs, landed = np.flatnonzero(mdp.admissible), np.append(mdp.active, mdp.episodic)
    offsets, probability, reward, _, landing = mdp.outcomes
    offsets = np.append(offsets[pairs], offsets[-1])
    if mdp.episodic:  # the end state is swept too
        pairs, offsets = np.append(pairs, mdp.admissible.size), np.append(offsets, offsets[-1] + 1)
        probability, reward, landing = (
            np.append(probability, 1.0),
            np.append(reward, 0.0),
            np.append(landing, mdp.n_states),
        )
    columns = (torch.from_numpy(column.astype(np.int32)) for column in (np.flatnonzero(landed), pairs))
    return (FullSweep if mdp.admissible.all() else Sweep)(alias_tables(offsets, probability, landing, reward), *columns)
