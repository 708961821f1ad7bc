"""Predicts a learner's error from the model, before or after a run. Equation numbers are Devraj and Meyn's."""

from torchq.theory.bounds import SampleSizes, double_q_samples, double_q_step
from torchq.theory.modes import Modes
from torchq.theory.prediction import Prediction, predict

__all__ = ["Modes", "Prediction", "SampleSizes", "double_q_samples", "double_q_step", "predict"]
