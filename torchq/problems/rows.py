"""Builds a model from its outcomes, written one a row."""

from collections.abc import Iterable
from typing import Unpack

from torchq.mdp.arguments import LabelOptions
from torchq.mdp.model import MDP

type OutcomeRow = tuple[int, int, int, float, float, bool]


def from_rows(rows: Iterable[OutcomeRow], **options: Unpack[LabelOptions]) -> MDP:
    """A model from rows of (state, action, next state, probability, reward, terminated), with indices for labels."""
    state, action, next_state, probability, rewards, terminated = zip(*rows, strict=True)
    return MDP.from_outcomes(
        state, action, next_state, probability, rewards=rewards, terminated=terminated, indexed=True, **options
    )
