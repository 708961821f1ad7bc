"""Recovers Q from H, the values that a relative rule learns. They differ by one constant."""

import torch


def q_minus_h(
    baseline: torch.Tensor, end: torch.Tensor, gamma: float, delta: float, end_share: float = 1.0
) -> torch.Tensor:
    """That constant, from the baseline delta * <mu, H> and from the end state's value.

    Until an episode has ended, the end state's value is 0, and the constant is baseline / (1 - gamma), by (66).
    After that it is minus the end state's value, or a blend that takes `end_share` of that. A continuing model has
    no Q at gamma = 1, so there the constant is -<mu, H>.
    """
    by_baseline = baseline / (1 - gamma if gamma < 1 else -(delta or 1))
    return torch.where(end != 0, (1 - end_share) * by_baseline - end_share * end, by_baseline)
