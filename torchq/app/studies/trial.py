"""One trained agent of a study."""

import dataclasses
from functools import cached_property

import numpy as np
import torch

from torchq.app.jobs.build import Trainable
from torchq.app.output.forecast import Forecast
from torchq.app.settings.schema import Settings
from torchq.app.studies.study import Place, describe
from torchq.display.curves import Series
from torchq.errors import InputError
from torchq.hints import Floats
from torchq.mdp.model import MDP
from torchq.theory import Prediction
from torchq.training.history import History
from torchq.training.losses import losses

SCALED_MEASURES = "scaled_mse", "efficiency"  # steps * mse, and that over the least possible


@dataclasses.dataclass(frozen=True, eq=False)
class Trial:
    """What the panels draw from."""

    place: Place
    agent: Trainable
    mdp: MDP | None
    settings: Settings
    forecast: Forecast
    history: History
    estimates: dict[int, torch.Tensor]  # every run's, by step, if a panel needs them

    def name(self, *without: str) -> str:
        """Its place, less the keys that a panel shows otherwise."""
        return (
            describe({key: value for key, value in self.place.items() if key not in without})
            or type(self.agent).__name__
        )

    @property
    def prediction(self) -> Prediction:
        """For a panel that cannot do without it."""
        if self.forecast.prediction is None:
            raise InputError(f"this study needs a prediction. {self.forecast.notes[0]}")
        return self.forecast.prediction

    @property
    def covariance(self) -> torch.Tensor:
        """The predicted covariance of `scaled_errors`."""
        if self.prediction.covariance is None:
            raise InputError(f"this study needs a finite covariance. {' '.join(self.forecast.notes)}")
        return self.prediction.covariance

    def scaled_errors(self, step: int) -> torch.Tensor:
        """[runs, pairs], sqrt(step) times each run's error."""
        return (self.estimates[step] - self.prediction.target)[:, self.prediction.pairs] * step**0.5

    def series(self, measure: str) -> Series | None:
        """A measure at each recorded step, if it is known. A scaled one is set beside its limit."""
        if measure == "lost":
            return self._lost()
        recorded = "mse" if measure in SCALED_MEASURES else measure
        if recorded not in self.history.measures:
            return None
        steps = self.history.steps.numpy()
        mean = self.history[recorded].numpy()
        error = self.history.standard_error(recorded).numpy()
        if measure not in SCALED_MEASURES:
            return Series(mean, error, self._predicted.get(measure))
        unit = self._least_trace() if measure == "efficiency" else 1.0
        if not unit > 0:
            return None
        scale = steps / unit
        predicted = self._predicted.get("noise_mse")
        return Series(mean * scale, error * scale, None if predicted is None else predicted * scale)

    @cached_property
    def _predicted(self) -> dict[str, Floats]:
        """Kept, since each panel asks again and the transient takes an ODE solve."""
        return self.forecast.curves(self.history.steps.tolist())

    def _lost(self) -> Series:
        """What the greedy policies lose, in percent of the best value. It is known only at the last step."""
        if self.mdp is None:
            raise InputError("this study needs a model, by which to value the policies")
        best, lost = losses(self.mdp, self.agent.gamma, self.agent.policy().numpy())
        by_step = np.full((len(lost), len(self.history.steps)), np.nan)
        by_step[:, -1] = 100 * lost / (abs(best) or np.nan)
        return Series.of_runs(by_step)

    def _least_trace(self) -> float:
        least = self.forecast.prediction.optimal_covariance if self.forecast.prediction else None
        return 0.0 if least is None else float(least.trace())


def matches(place: Place, wanted: Place) -> bool:
    """Whether a trial's place is among those wanted. A key that the command line pinned matches anything."""
    return all(place.get(key, value) == value for key, value in wanted.items())
