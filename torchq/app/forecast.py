"""A prediction as the numbers that summaries and figures show."""

from typing import Any

import numpy as np
import torch

from torchq.algorithms.agent import Agent
from torchq.errors import ConvergenceError, TooLargeError
from torchq.mdp.model import MDP
from torchq.theory import Prediction, predict

MAX_FOR_EXTRAS = 300  # pairs, for the transient and the best gain, which take many solves
MAX_FOR_SPECTRUM = 1200
FEW_VISITS = 5  # per pair: before that, no asymptotic prediction means anything
ERRORS = "sup", "span", "mse"


class Forecast:
    """`prediction` is None where there is none, and `notes` then says why."""

    def __init__(self, agent: Agent, source: Any, sampling: str | None = None) -> None:
        self.prediction: Prediction | None = None
        self.notes: list[str] = []
        if isinstance(source, MDP):
            try:
                prediction = predict(agent, source, sampling)
                self.prediction, self.notes = prediction, prediction.notes
            except (TooLargeError, ConvergenceError, np.linalg.LinAlgError) as reason:
                self.notes = [f"No prediction: {reason}."]
        self.pairs = int(self.prediction.pairs.sum()) if self.prediction else 0

    @property
    def earliest(self) -> float:
        """The first step by which even the rarest pair has had a few visits."""
        assert self.prediction
        law = self.prediction.stationary_law[self.prediction.pairs]
        return FEW_VISITS / (float(law.min()) if self.prediction.sampling == "trajectory" else 1)

    @property
    def has_spectrum(self) -> bool:
        return self.prediction is not None and (self.pairs <= MAX_FOR_SPECTRUM or self.prediction.rate is not None)

    def curves(self, steps: Any) -> dict[str, np.ndarray]:
        """The predicted errors at those steps: the noise, and for a small model what is left of the start."""
        prediction = self.prediction
        if prediction is None or prediction.rate is None or not prediction.stable:
            return {}
        noise, left = [prediction.error(step) for step in steps], self._transient(steps)
        curves = {f"noise_{name}": np.array([point[name] for point in noise if point]) for name in ERRORS if noise[0]}
        curves |= {f"transient_{name}": values.numpy() for name, values in left.items()}
        for name in ERRORS if noise[0] else ():
            power = 1 if name == "mse" else 2
            total = (curves[f"noise_{name}"] ** power + curves.get(f"transient_{name}", 0) ** power) ** (1 / power)
            curves[name] = np.where(np.array(steps) >= self.earliest, total, np.nan)
        return curves

    def numbers(self, steps: int) -> dict[str, Any] | None:
        prediction = self.prediction
        if prediction is None:
            return None
        least = prediction.optimal_covariance
        numbers = {
            name: getattr(prediction, name)
            for name in ("assumptions", "rho_star", "rho", "rate", "trace", "action_gap", "distance")
        }
        numbers |= {"least_trace": None if least is None else float(least.trace()), "pairs": self.pairs}
        if prediction.rate is not None:
            numbers |= {
                "passes_eigenvalue_test": prediction.passes_eigenvalue_test,
                "best_gain": prediction.best_gain if self.pairs <= MAX_FOR_EXTRAS else None,
            }
        return numbers | {"errors": {name: float(curve[0]) for name, curve in self.curves([steps]).items()}}

    def _transient(self, steps: Any) -> dict[str, torch.Tensor]:
        try:
            return (self.prediction and self.pairs <= MAX_FOR_EXTRAS and self.prediction.transient(steps)) or {}
        except ConvergenceError:
            return {}
