"""What an agent has learned."""

from typing import Any

import torch

from torchq import checks
from torchq.algorithms.baselines import gradients
from torchq.algorithms.state import State
from torchq.errors import InputError


class Readout(State):
    """On a continuous space, pass a batch of observations, which takes the place of S."""

    gamma: float
    delta: float

    def estimate(self, observations: Any = None) -> torch.Tensor:
        """[runs,S,A], what the rule estimates: H for a relative rule, else Q."""
        return self._for_user(self.scores(observations))

    def q_values(self, observations: Any = None) -> torch.Tensor:
        """[runs,S,A], the estimate of Q. For a continuing model at gamma = 1, which has none, it is H - <mu, H>."""
        return self._for_user(self.scores(observations) + self.q_offset()[:, None, None])

    def policy(self, observations: Any = None) -> torch.Tensor:
        """[runs,S], greedy, with ties to the lowest action; -1 in a state that has no action."""
        top, action = self.scores(observations).max(-1)
        return action.masked_fill(top == -torch.inf, -1)

    def average_reward(self) -> torch.Tensor:
        """[runs], delta * <mu, H>: the estimate of the long-run average reward (or cost) as gamma nears 1."""
        if not self.delta:
            raise InputError("only a relative rule estimates the average reward; use RelativeQ")
        return self._for_user(self._level())

    def weights(self) -> torch.Tensor:
        """[runs,k], theta; for a table, the admissible pairs in row-major order."""
        return self._for_user(self.reported_weights()[:, self.layout.columns])

    def reported(self, per_lane: torch.Tensor) -> torch.Tensor:
        """[runs, ...] from [lanes, ...]."""
        return per_lane

    def reported_weights(self) -> torch.Tensor:
        """[runs, width], in the layout's order and signed to be maximised."""
        rule = self.parts()
        deviation = self._deviation(rule)
        return self.reported(rule.values.weights if deviation is None else rule.values.weights + deviation)

    def scores(self, observations: Any = None) -> torch.Tensor:
        """The estimate, signed to be maximised. It may share memory with the agent."""
        space, layout, weights = self.space, self.layout, self.reported_weights()
        if space.bounds is None:
            table = layout.values_of(weights, self.parts().values)
            table = table if self.allowed.all() else table.masked_fill(~self.allowed, -torch.inf)
            return (
                table
                if observations is None
                else table[:, torch.tensor(checks.indices("observations", observations, space.n_states)).ravel()]
            )
        points = None if observations is None else checks.reals("observations", observations)
        if points is None or points.shape[1:] != space.bounds.shape[1:]:
            raise InputError(
                "the observations are continuous, so pass a batch of them, "
                f"of shape {['batch', *space.bounds.shape[1:]]}"
            )
        features = layout.of_observations(torch.tensor(points, device=self.device)).to(weights)
        return torch.einsum("rk,bak->rba", weights[:, : layout.size], features)

    def q_offset(self) -> torch.Tensor:
        """[runs], Q - H: by (66), or from the end state once an episode has ended."""
        end = self.reported_weights()[:, self.layout.end]
        if not self.delta:
            return torch.zeros_like(end)
        by_level, share = self._level() / (1 - self.gamma if self.gamma < 1 else -self.delta), self.tuning.end_share
        return torch.where(end != 0, (1 - share) * by_level - share * end, by_level)

    def _for_user(self, maximised: torch.Tensor) -> torch.Tensor:
        return (self.space.sign * maximised + 0.0).to(self.dtype)

    def _deviation(self, rule: Any) -> torch.Tensor | None:
        """The mean iterate less the last one, once averaging has begun."""
        return -rule.average.lag / (self.steps - self.burn_in) if self.averaging and self.steps > self.burn_in else None

    def _level(self) -> torch.Tensor:
        rule = self.parts()
        level, deviation = rule.baseline.level(torch.arange(self.lanes, device=self.device)), self._deviation(rule)
        return self.reported(
            level if deviation is None else level + (gradients(rule.baseline, deviation) * deviation).sum(1)
        )
