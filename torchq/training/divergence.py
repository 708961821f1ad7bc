"""Notices a run that diverges, and names the likely cause."""

from typing import Any

import numpy as np
import torch

from torchq.algorithms.agent import Agent
from torchq.algorithms.assembly import initial_values
from torchq.errors import DivergenceError, TorchqError
from torchq.mdp.model import MDP
from torchq.theory.limit import exact_setting
from torchq.theory.linearisation import preconditioner

MARGIN = 1e6  # times the largest value that the rewards allow


class Watch:
    def __init__(self, agent: Agent, largest_reward: float, mdp: MDP | None = None) -> None:
        self.agent, self.mdp, self.largest_reward = agent, mdp, largest_reward
        self.initial = float(initial_values(agent.space, agent.options["init"]).abs().max())
        self.unused = (
            int(agent.layout.width - agent.layout.size - 1) if agent.layout.tabular else 0
        )  # weights that hold -inf

    def check(self) -> None:
        agent = self.agent
        bound = MARGIN * (self.largest_reward / max(1 - agent.gamma, 1e-9) + self.initial)
        weights = agent.parts().values.weights
        if not agent.layout.tabular:
            weights = (
                weights @ agent.layout.part(weights).features.T
                if agent.space.finite
                else weights * agent.layout.longest**0.5 / MARGIN
            )
        xp: Any = np if weights.is_cpu else torch  # torch's own threads would spin while the fused loop runs
        values = weights.numpy() if weights.is_cpu else weights
        if not values.max() <= bound or xp.count_nonzero(values < -bound) > self.unused * len(values):
            sizes = weights.nan_to_num(torch.inf, torch.inf, 0).abs().amax(1)
            raise DivergenceError(
                f"the run diverged by step {agent.steps:,}: its values passed {bound:.1e}. "
                f"{self._cause(int(sizes.argmax()) // agent.tables)}"
            )

    def _cause(self, run: int) -> str:
        agent, first = self.agent, float(self.agent.schedule.size(1.0))
        if agent.preconditioner in ("pair", "none") and first * agent.layout.longest > 1 + 1e-9:
            advice = (
                "g/(n + g)"
                if agent.layout.tabular
                else f"a step below {1 / agent.layout.longest:.3g}, or the default matrix gain"
            )
            return f"The likely cause is the step size, which starts at {first:.3g} and overshoots; use {advice}"
        if not agent.layout.tabular:
            return (
                f"The likely cause is off-policy learning with features{self._evidence(run)}: "
                "the pairs are not sampled in the proportions "
                "in which the greedy policy visits them. Use Zap, richer features, or exploration nearer to greedy"
            )
        if agent.delta:
            return (
                f"The likely cause is delta = {agent.delta:g}: with this step size and mu, "
                "the correction delta * <mu, H> overshoots; lower delta or the step"
            )
        return "The likely cause is the step size; lower it, or leave the gain at auto"

    def _evidence(self, run: int) -> str:
        if self.mdp is None or not self.agent.linearised:
            return ""
        scores = np.where(self.mdp.admissible, self.agent.scores()[run].nan_to_num().double().cpu().numpy(), -np.inf)
        try:
            setting = exact_setting(self.agent, self.mdp, self.agent.sampling).following(scores)
            slope = setting.equations()[0]
            growth = np.linalg.eigvals(preconditioner(setting, slope, 1.0) @ slope).real.max()
        except (TorchqError, np.linalg.LinAlgError):
            return ""
        return (
            " (the mean update has an eigenvalue with a positive real part, so no step size helps)"
            if growth > 0
            else ""
        )
