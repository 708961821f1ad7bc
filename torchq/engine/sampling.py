"""Builds a model's samplers. The model keeps their tables for the next call."""

from dataclasses import replace

import numpy as np
import torch

from torchq.engine.alias import Alias, alias_tables
from torchq.engine.samplers import (
    ChosenWalk,
    Continuing,
    Episodes,
    Episodic,
    FixedWalk,
    FullSweep,
    MixedWalk,
    ModelSweep,
    ModelWalk,
    Restarting,
    Sweep,
)
from torchq.engine.tallies import Tally
from torchq.hints import Floats
from torchq.kernel.bits import LOW_HALF
from torchq.mdp import chains
from torchq.mdp.model import MDP


def starts(mdp: MDP) -> Alias:
    """The table that draws the first state of an episode."""

    def build() -> Alias:
        states = np.flatnonzero(mdp.initial)
        return alias_tables(np.array([0, len(states)]), mdp.initial[states], [states], np.zeros(1), by_pair=True)

    return mdp.cached("starts", None, build)


def outcomes(mdp: MDP, policy: Floats | None) -> Alias:
    """The table that draws a state's pair and outcome under a fixed [S,A] policy, or with none a pair's outcome."""
    key = b"chosen" if policy is None else policy.tobytes()
    return mdp.cached("outcomes", key, lambda: _walk_tables(mdp, policy))


def walk(mdp: MDP, policy: Floats | None, position: torch.Tensor) -> ModelWalk:
    """A trajectory under the fixed [S,A] policy, or under the rule's own choices if that is None."""
    episodes = _episodes(mdp, mdp.admissible.astype(float) if policy is None else policy)
    tables = outcomes(mdp, policy)
    return (ChosenWalk if policy is None else FixedWalk)(tables, position, episodes, Tally())


def mixed_walk(mdp: MDP, policy: Floats | None, position: torch.Tensor) -> ModelWalk:
    """A trajectory under the rule's own choices in some runs, and under the fixed [S,A] policy in the others."""
    assert policy is not None

    def build() -> tuple[Alias, Alias, Alias]:
        fixed = _walk_tables(mdp, policy)
        chosen = _walk_tables(mdp, None)
        codes = torch.cat([fixed.codes, chosen.codes])
        split = len(fixed.codes)
        return replace(fixed, codes=codes), replace(fixed, codes=codes[:split]), replace(chosen, codes=codes[split:])

    both, fixed, chosen = mdp.cached("outcomes", (b"mixed", policy.tobytes()), build)
    return MixedWalk(both, position, _episodes(mdp, policy), Tally(), fixed, chosen)


def sweep(mdp: MDP) -> Sweep:
    """A step that samples every admissible pair."""
    return mdp.cached("outcomes", b"sweep", lambda: _sweep(mdp))


def _episodes(mdp: MDP, policy: Floats) -> Episodes:
    restart = chains.reachability(mdp, policy).restart
    if restart[:-1].any():
        return Restarting(starts(mdp), mdp.n_states, torch.from_numpy((restart * LOW_HALF).astype(np.int64)))
    return Episodic(starts(mdp), mdp.n_states) if mdp.episodic else Continuing()


def _walk_tables(mdp: MDP, policy: Floats | None) -> Alias:
    offsets, probability, _, _, landing = mdp.outcomes
    pair = mdp.outcomes.pair.astype(np.int32)
    if policy is not None:
        offsets = offsets[:: mdp.n_actions]
        probability = probability * policy.ravel()[pair]
    return alias_tables(offsets, probability, [landing, pair], *_rewards(mdp))


def _sweep(mdp: MDP) -> Sweep:
    offsets, probability, _, _, landing = mdp.outcomes
    pairs = np.flatnonzero(mdp.admissible)
    offsets = np.append(offsets[pairs], offsets[-1])
    if mdp.episodic:  # the end state is swept too
        pairs = np.append(pairs, mdp.admissible.size)
        offsets = np.append(offsets, offsets[-1] + 1)
        probability = np.append(probability, 1.0)
        landing = np.append(landing, mdp.n_states)
    states = np.flatnonzero(np.append(mdp.active, mdp.episodic))
    tables = alias_tables(offsets, probability, [landing], *_rewards(mdp))
    kind = FullSweep if mdp.admissible.all() else ModelSweep
    return kind(torch.from_numpy(states.astype(np.int32)), torch.from_numpy(pairs.astype(np.int32)), tables)


def _rewards(mdp: MDP) -> tuple[Floats, bool]:
    """The rewards, with the end state's last, and whether one per pair is enough."""
    offsets, _, reward, _, _ = mdp.outcomes
    first = reward[np.minimum(offsets[:-1], len(reward) - 1)]
    by_pair = np.array_equal(np.repeat(first, np.diff(offsets)), reward)
    return np.append(first if by_pair else reward, 0.0), by_pair
