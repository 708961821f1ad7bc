"""Plays policies for whole episodes, and learns nothing."""

import math

import numpy as np
import torch

from torchq.engine import playing
from torchq.engine.playing import PLAYING_STREAM, Played
from torchq.engine.policies import Policy
from torchq.kernel import fold_in
from torchq.kernel.calls import prepared
from torchq.protocols import Scorer
from torchq.sources.batches import Batch
from torchq.sources.copies import Copies

STEPS_AT_ONCE = 10**6  # of all runs, between two chances to answer Ctrl-C


def in_a_world(
    copies: Copies, policy: Policy, keys: torch.Tensor, episodes: int, max_steps: int, budget: float
) -> Played:
    """Each run plays that many episodes, but none starts once `budget` steps have been played."""
    played = Played.new(len(keys), episodes)
    progress = np.array([0, episodes])
    play = prepared(playing.play, copies.world, policy, keys, played, progress, later=(0, 0))
    while progress[0] < episodes and budget > 0:
        with copies.explained():
            budget -= play(max_steps, math.ceil(min(budget, STEPS_AT_ONCE / len(keys))))
    return played.first(progress[0])


def in_a_batch(
    batch: Batch, scorer: Scorer, keys: torch.Tensor, episodes: int, max_steps: int, budget: float
) -> Played:
    """The same from the host, for greedy policies."""
    played = Played.new(len(keys), episodes)
    for episode in range(episodes):
        if budget <= 0:
            return played.first(episode)
        batch.reset(fold_in(keys, PLAYING_STREAM - episode))
        going = np.ones(len(keys), bool)
        for _ in range(max_steps):
            step = batch.step(batch.best_action(scorer))
            played.totals[going, episode] += step.reward[going]
            played.lengths[going, episode] += 1
            going = going & ~(step.terminated | step.truncated)
            budget -= 1
            if not going.any():
                break
        played.ended[:, episode] = ~going
    return played
