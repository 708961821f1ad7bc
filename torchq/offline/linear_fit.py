"""A fit on features, for a log of continuous readings."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch

from torchq import checks, memory
from torchq.errors import InputError, TooLargeError
from torchq.hints import ArrayLike, Floats, Ints
from torchq.mdp import labels
from torchq.mdp.columns import ignored_note
from torchq.mdp.space import Space
from torchq.offline import caution
from torchq.offline.advice import Advice
from torchq.offline.evidence import AS_LOGGED, spelled_out
from torchq.offline.linear import Iterated, LinearEvidence
from torchq.offline.tally import TalliedRows
from torchq.sources.log import Log
from torchq.values import bases
from torchq.values.features import RANK_TOLERANCE, Features

MAX_WEIGHTS = 4096
BYTES_PER_ENTRY = 40  # of the table of features, with its working copies


class Whitening(NamedTuple):
    """Turns raw features into a constant and an orthonormal basis of the rest, over the log's rows."""

    mean: Floats
    mixing: Floats

    @classmethod
    def of(cls, raw: Floats, rows: Floats) -> Whitening:
        """Directions in which the rows do not vary are dropped."""
        shares = rows / rows.sum()
        mean = shares @ raw
        centred = (raw - mean) * np.sqrt(shares)[:, None]
        covariance = centred.T @ centred
        variance = covariance.diagonal()
        varies = variance > RANK_TOLERANCE**2 * mean**2
        scale = varies / np.sqrt(np.where(varies, variance, 1))
        eigenvalues, vectors = np.linalg.eigh(covariance * np.outer(scale, scale))
        kept = eigenvalues > RANK_TOLERANCE * eigenvalues[-1]
        return cls(mean, scale[:, None] * vectors[:, kept] / np.sqrt(eigenvalues[kept]))

    def __call__(self, raw: Floats) -> Floats:
        return np.column_stack([np.ones(len(raw)), (raw - self.mean) @ self.mixing])


class LinearFit(Advice):
    """What `fit` gives with `features=`. Its states are the log's different readings, and `recommend` takes new ones.

    The intervals cover the luck of the rows. They do not cover what the features cannot express.

    Attributes:
        greedy: [S], the action that the estimates alone would pick, or -1 where none has rows nearby.
    """

    _evidence: LinearEvidence

    def __init__(self, log: Log, gamma: float, features: Features) -> None:
        self.features = features
        self._readings = log.coordinates() if callable(features) else None
        self._encode = None if self._readings is None else _encoder(features, self._readings, len(log.actions))
        raw = _table(features, log) if self._encode is None else self._encode(self._readings)
        _require_room(len(raw), raw.shape[1], len(log.actions))
        tallied = TalliedRows(log.columns, log.minimize)
        unused = tallied.tally.visits.sum(0) == 0
        if unused.any():
            raise InputError(f"the log never shows the action {log.actions[int(unused.argmax())]}; leave it out")
        self._whitening = Whitening.of(raw, tallied.tally.visits.sum(1))
        super().__init__(log, gamma, tallied, LinearEvidence(tallied.tally, gamma, self._whitening(raw)))
        self._greedy = self._evidence.iterated(caution.greedy_penalties(self._evidence.support))
        choice = self._greedy.scores.argmax(1)
        self.greedy = torch.tensor(np.where(choice == len(self.actions), -1, choice))

    def recommend(self, readings: ArrayLike) -> list[object]:
        """What `recommendations` would have for each of [n,D] readings, or of [n] if a state is one number."""
        return self._labelled(*self._at(readings))

    def policy_at(self, readings: ArrayLike) -> torch.Tensor:
        """[n,A]: what `policy` would have for them."""
        choice, behaviour = self._at(readings)
        return torch.tensor(spelled_out(self._as_table(choice), behaviour))

    @property
    def notes(self) -> list[str]:
        notes = ["The intervals cover the luck of the rows, but not what the features cannot express."]
        if not self._recommended.settled:
            notes.append(
                "Policy iteration did not settle, so the policy may be poor; its value is still estimated. "
                "Try other features, or more rows."
            )
        return notes + self.log.notes + ignored_note(self.log.ignored_columns)

    @property
    def drawing_options(self) -> dict[str, Any]:
        return super().drawing_options | {"coordinates": self._readings}

    @cached_property
    def _recommended(self) -> Iterated:
        return self._evidence.iterated(self._cautious.penalties)

    def _at(self, readings: ArrayLike) -> tuple[Ints, Floats]:
        """The choice and the logged shares at each point."""
        if self._encode is None or self._readings is None:
            raise InputError("a table of features covers only the log's own states; give a basis or a function")
        points = checks.reals("readings", readings)
        axes = self._readings.shape[1]
        points = points[:, None] if points.ndim == 1 and axes == 1 else points
        if points.ndim != 2 or points.shape[1] != axes:
            raise InputError(f"readings must have shape [n, {axes}]; got {list(points.shape)}")
        evidence = self._evidence
        features = self._whitening(self._encode(points))
        support = evidence.support_at(features)
        behaviour = evidence.behaviour_at(features, support)
        variances = [evidence.variances_at(features, support, values) for values in self._cautious.judged_by]
        penalties = caution.cautious_penalties(evidence, support, behaviour, variances)
        low = self._readings.min(0)
        high = self._readings.max(0)
        is_outside = ((points < low) | (points > high)).any(1)  # a basis would take it for the nearest edge
        penalties[is_outside] = np.inf
        penalties[is_outside, AS_LOGGED] = 0
        return (features @ self._recommended.weights.T - penalties).argmax(1), behaviour


def _encoder(features: Features, readings: Floats, n_actions: int) -> Callable[[ArrayLike | None], Floats]:
    """The function from [n,D] readings to [n,k] features. A basis sees them scaled by the log's own range."""
    assert callable(features)
    space = Space(None, n_actions, bounds=(readings.min(0), readings.max(0)))
    if isinstance(features, bases.Basis):
        _require_room(len(readings), features.size(space), n_actions)

    def encode(points: ArrayLike | None) -> Floats:
        tensor = torch.tensor(points)
        with torch.no_grad():
            raw = features(bases.unit_points(space, tensor) if isinstance(features, bases.Basis) else tensor)
        return _checked(raw, len(tensor))

    return encode


def _table(features: object, log: Log) -> Floats:
    return _checked(labels.aligned("features", features, log.states), len(log.states))


def _checked(features: object, count: int) -> Floats:
    table = checks.reals("features", features)
    if table.ndim != 2 or len(table) != count or not table.size:
        raise InputError(f"features must have shape [{count}, k], with a row for each state; got {list(table.shape)}")
    return table


def _require_room(n_states: int, n_features: int, n_actions: int) -> None:
    if n_features * (n_actions + 1) > MAX_WEIGHTS:
        raise TooLargeError(
            f"least-squares policy iteration takes at most {MAX_WEIGHTS // (n_actions + 1):,} features with "
            f"{n_actions} actions, and these are {n_features:,}; use a smaller basis, such as Radial or Fourier"
        )
    job = f"{n_features:,} features of {n_states:,} readings"
    memory.require(BYTES_PER_ENTRY * n_states * n_features, job, "use fewer features, or round the readings")
