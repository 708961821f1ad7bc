"""A prediction as the numbers and figures that a job shows."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import torch

from torchq.app.output import figures, plots
from torchq.app.output.summary import Predicted
from torchq.errors import ConvergenceError, InputError, TooLargeError
from torchq.hints import Floats
from torchq.mdp.model import MDP
from torchq.theory.prediction import Predictable, Prediction, predict

MAX_FOR_EXTRAS = 300  # pairs, for the transient and the best gain, which take many solves
MAX_FOR_SPECTRUM = 1200
FEW_VISITS = 5  # per pair: before that, no asymptotic prediction means anything
ERRORS = "sup", "span", "mse"


@dataclass(frozen=True)
class Forecast:
    """`prediction` is None where there is none, and `notes` then says why."""

    prediction: Prediction | None
    notes: list[str]
    _errors_at: dict[int, dict[str, float]] = field(default_factory=dict)  # by step: where earlier curves ended

    @classmethod
    def where_possible(cls, agent: Predictable, mdp: MDP | None, sampling: str | None = None) -> Forecast:
        """With a note in place of an error, if the model is too hard to predict."""
        if mdp is None:
            return cls(None, [])
        try:
            prediction = predict(agent, mdp, sampling)
            return cls(prediction, prediction.notes)
        except (InputError, TooLargeError, ConvergenceError, np.linalg.LinAlgError) as reason:
            return cls(None, [f"No prediction: {reason}."])

    @property
    def pairs(self) -> int:
        """How many pairs the prediction covers."""
        return int(self.prediction.pairs.sum()) if self.prediction else 0

    def curves(self, steps: list[int]) -> dict[str, Floats]:
        """The predicted errors at those steps: the noise, for a small model what is left of the start, and both."""
        prediction = self.prediction
        if prediction is None or prediction.rate is None or not prediction.stable:
            return {}
        transient = {f"transient_{name}": values.numpy() for name, values in self._transient(steps).items()}
        points = [point for point in map(prediction.error, steps) if point]
        if not points:
            return transient
        curves = {f"noise_{name}": np.array([point[name] for point in points]) for name in ERRORS} | transient
        for name in ERRORS:
            power = 1 if name == "mse" else 2
            total = (curves[f"noise_{name}"] ** power + curves.get(f"transient_{name}", 0) ** power) ** (1 / power)
            curves[name] = np.where(np.array(steps) >= _earliest(prediction), total, np.nan)
        self._errors_at[steps[-1]] = _ends(curves)
        return curves

    def numbers(self, steps: int) -> Predicted | None:
        """For the summary of a run of that many steps."""
        prediction = self.prediction
        if prediction is None:
            return None
        least = prediction.optimal_covariance
        numbers = Predicted(
            assumptions=prediction.assumptions,
            rho_star=prediction.rho_star,
            rho=prediction.rho,
            rate=prediction.rate,
            trace=prediction.trace,
            action_gap=prediction.action_gap,
            distance=prediction.distance,
            least_trace=None if least is None else float(least.trace()),
            pairs=self.pairs,
            errors=self._errors_at.get(steps) or _ends(self.curves([steps])),
        )
        if prediction.rate is not None:
            numbers["passes_eigenvalue_test"] = prediction.passes_eigenvalue_test
            numbers["best_gain"] = prediction.best_gain if self.pairs <= MAX_FOR_EXTRAS else None
        return numbers

    def spectrum(self) -> Iterator[figures.Drawing]:
        """The figure of the eigenvalues, unless a large model's would be computed only for it."""
        if self.prediction is None or (self.pairs > MAX_FOR_SPECTRUM and self.prediction.rate is None):
            return
        caption = "The error falls like 1/n when every eigenvalue of A lies left of the dashed line."
        titles = {"PS": "Pair transitions PS", "A": "Linearisation A"}
        with figures.drawing("eigenvalues", len(titles), caption) as drawing:
            for axis, matrix in zip(drawing.axes, titles, strict=True):
                plots.spectrum(axis, self.prediction, matrix)
                figures.title(axis, titles[matrix])
        yield drawing

    def _transient(self, steps: list[int]) -> dict[str, torch.Tensor]:
        if self.prediction is None or self.pairs > MAX_FOR_EXTRAS:
            return {}
        try:
            return self.prediction.transient(steps) or {}
        except ConvergenceError:
            return {}


def _ends(curves: dict[str, Floats]) -> dict[str, float]:
    return {name: float(curve[-1]) for name, curve in curves.items()}


def _earliest(prediction: Prediction) -> float:
    """The first step by which even the rarest pair has had a few visits."""
    if prediction.recursion.synchronous:
        return FEW_VISITS
    return FEW_VISITS / float(prediction.stationary_law[prediction.pairs].min())
