"""Whether a learner's runs have settled, as far as that can be told with no model."""

import numpy as np
import torch

from torchq.hints import Floats
from torchq.protocols import Learner, Session

FEW_VISITS = 10


class SettlingMeter:
    """It compares each greedy policy with the one at half the steps or, if this call began later, at its start."""

    def __init__(self, learner: Learner, session: Session) -> None:
        self.learner = learner
        self.session = session
        self.earlier: dict[int, torch.Tensor] = {}  # policies, by step
        self.measure()

    def measure(self) -> dict[str, Floats]:
        """[runs] values of `History`'s "changed" and, if the learner counts visits, "rare"."""
        if not self.learner.space.finite:
            return {}
        steps = self.learner.steps
        scores = self.session.values()[0].cpu()
        visits = self.session.visits()
        allowed = scores > -torch.inf
        visited = allowed.any(2) if visits is None else visits.cpu().any(2)
        policy = scores.argmax(2).int()
        compared = max((step for step in self.earlier if 2 * step <= steps), default=min(self.earlier, default=steps))
        self.earlier = {step: self.earlier[step] for step in self.earlier if step >= compared} | {steps: policy}
        measures = {"changed": _share(policy != self.earlier[compared], visited)}
        if visits is not None:
            measures["rare"] = _share(visits.cpu() < FEW_VISITS, allowed & visited[..., None])
        return measures


def _share(marked: torch.Tensor, among: torch.Tensor) -> Floats:
    return (marked & among).flatten(1).sum(1).numpy() / np.maximum(among.flatten(1).sum(1).numpy(), 1)
