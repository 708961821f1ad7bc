"""Errors against the exact answer, reduced over runs at log-spaced steps."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from torchq.algorithms.agent import Agent
from torchq.errors import ConvergenceError, TooLargeError
from torchq.kernel.compiler import jit
from torchq.kernel.pool import shared_out
from torchq.mdp.model import MDP
from torchq.solvers.optimum import optimum
from torchq.theory.limit import exact_setting, limit, unknown_target

POINTS_PER_DECADE = 10
MEASURES = "sup", "span", "mse", "q_sup", "optimal"


@dataclass
class History:
    """What `train` recorded. `history["sup"]` is a curve of means over runs, one entry for each of `history.steps`.

    sup, span, mse: the error of `agent.estimate()` against its limit, over the pairs that sampling keeps
        visiting. mse is the sum of squares, so steps * mse tends to the trace of the covariance.
    q_sup: the sup error of `agent.q_values()` against the exact Q.
    optimal: 1 for a run whose greedy policy is worth the optimum in every state that is visited.
    reward: on a live environment, the mean reward per step since the last point.
    return: likewise, the mean return of the episodes that ended since then, or else of the last that did. A run that
        has ended none is left out, and it is NaN until some run has.
    """

    runs: int = 0
    points: list[dict[str, Any]] = field(default_factory=list)  # each: step, seconds, and (mean, sd) by measure
    seconds: float = 0.0  # spent in training, compiling excluded
    updates: int = 0
    backend: str = ""
    notes: list[str] = field(default_factory=list)

    @property
    def steps(self) -> torch.Tensor:
        return torch.tensor([point["step"] for point in self.points], dtype=torch.long)

    @property
    def measures(self) -> list[str]:
        return [name for name in (self.points[-1] if self.points else ()) if name not in ("step", "seconds")]

    @property
    def updates_per_second(self) -> float:
        return self.updates / max(self.seconds, 1e-9)

    def __getitem__(self, measure: str) -> torch.Tensor:
        return self._column(measure, 0)

    def standard_error(self, measure: str) -> torch.Tensor:
        return self._column(measure, 1) / (math.sqrt(self.runs - 1) or math.nan)

    def _column(self, measure: str, statistic: int) -> torch.Tensor:
        if self.points and measure not in self.measures:
            raise KeyError(" ".join([f"{measure} was not recorded, only {', '.join(self.measures)}.", *self.notes]))
        unknown = math.nan, math.nan
        return torch.tensor([point.get(measure, unknown)[statistic] for point in self.points], dtype=torch.float64)

    def add(self, step: int, per_run: dict[str, NDArray[np.floating]]) -> None:
        self.points.append(
            {"step": step, "seconds": self.seconds} | {name: _statistics(values) for name, values in per_run.items()}
        )

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    @classmethod
    def merged(cls, parts: list["History"]) -> "History":
        """The history of all the parts' runs together. Their seconds add up."""
        runs = np.array([part.runs for part in parts])
        whole = cls(
            int(runs.sum()),
            [],
            sum(part.seconds for part in parts),
            sum(part.updates for part in parts),
            parts[0].backend,
            parts[0].notes,
        )
        for points in zip(*(part.points for part in parts), strict=True):
            whole.points.append({"step": points[0]["step"], "seconds": sum(point["seconds"] for point in points)})
            for name in parts[0].measures:
                means, spreads = np.array([point[name] for point in points]).T
                mean = np.average(means, weights=runs)
                whole.points[-1][name] = [
                    float(mean),
                    math.sqrt(np.average(spreads**2 + (means - mean) ** 2, weights=runs)),
                ]
        return whole


def _statistics(values: NDArray[np.floating]) -> list[float]:
    known = values[~np.isnan(values)]
    return [float(known.mean()), float(known.std())] if known.size else [math.nan, math.nan]


def recording_steps(done: int, until: int, steps_per_sweep: int) -> list[int]:
    """The points after `done`.

    They are sparse early on, where measuring would cost more than the steps between them.
    """
    points, sparse = {until}, 2 if steps_per_sweep < 100 else POINTS_PER_DECADE
    for k in range(POINTS_PER_DECADE * len(str(until))):
        step = round(10 ** (k / POINTS_PER_DECADE))
        if done < step < until and step >= (20 * steps_per_sweep if k % sparse else steps_per_sweep // 2):
            points.add(step)
    return sorted(points)


class Gauge:
    """Measures an agent's runs against the exact solution of the model that it samples."""

    def __init__(self, agent: Agent, mdp: MDP, history: History) -> None:
        self.agent, exact, best = agent, agent.exact(mdp), optimum(mdp, agent.gamma)
        self.exploration = agent.exploration
        self.names = [name for name in MEASURES if name != "optimal" or mdp.n_actions > 1]
        self.q, self.level = exact.q, exact.level / (1 - agent.gamma) if agent.gamma < 1 else 0.0
        if agent.gamma == 1 and not mdp.episodic:
            self.names.remove("q_sup")
        self.table, learned = self.q, exact_setting(agent, mdp, agent.sampling).learned
        if not agent.has_target:
            history.note(f"Only the policy is measured: {unknown_target(agent)}.")
            self.names = [name for name in self.names if name == "optimal"]
        else:
            try:
                self.limit = limit(agent, mdp, agent.sampling)
                self.table, learned = self.limit.table, self.limit.setting.learned
            except (ConvergenceError, TooLargeError) as reason:
                history.note(f"The estimate's limit is unknown, so only Q and the policy are measured: {reason}.")
                self.names = [name for name in self.names if name in ("q_sup", "optimal")]
        self.learned = learned[:-1].reshape(mdp.shape)
        self.best = best

    @classmethod
    def where_possible(cls, agent: Agent, mdp: MDP, history: History) -> "Gauge | None":
        try:
            return cls(agent, mdp, history)
        except ConvergenceError as reason:
            history.note(f"No error was measured: {reason}.")
            return None

    def __call__(self) -> dict[str, NDArray[np.floating]]:
        agent, results = self.agent, np.empty((self.agent.runs, len(MEASURES)))
        offsets = self.limit.offsets() if "sup" in self.names else np.zeros(agent.runs)
        per_run = (
            agent.scores().flatten(1).cpu().numpy(),
            offsets,
            agent.q_offset().cpu().numpy() - self.level,
            results,
        )
        exact = self.table, self.q, self.learned, self.best.optimal
        shared_out(_measure, (*per_run, *exact), agent.runs, agent.runs * self.q.size)
        if "optimal" in self.names and self.best.may_rest is not None:
            optimal = results[:, MEASURES.index("optimal")]
            policies = per_run[0][optimal > 0].reshape(-1, *self.q.shape).argmax(2)
            optimal[optimal > 0] = self.best.ends_properly(policies, np.asarray(self.learned.any(1)))
        return {name: results[:, MEASURES.index(name)] for name in self.names}


@jit
def _measure(
    scores: Any,
    offsets: Any,
    q_offsets: Any,
    results: Any,
    table: Any,
    q: Any,
    learned: Any,
    good: Any,
    first: int,
    last: int,
) -> None:
    n_states, n_actions = table.shape
    for run in range(first, last):
        low, high, squares, q_error, optimal = np.inf, -np.inf, 0.0, 0.0, True
        for state in range(n_states):
            top, top_good, visited = -np.inf, -np.inf, False
            for action in range(n_actions):
                score = scores[run, np.uint64(state * n_actions + action)]
                top_good = score if (score > top) & good[state, action] else top_good  # ties go to the lowest action
                top = score if score > top else top
                if learned[state, action]:
                    error, q_miss = (
                        score - table[state, action] - offsets[run],
                        abs(score - q[state, action] + q_offsets[run]),
                    )
                    low, high = error if error < low else low, error if error > high else high
                    squares, q_error, visited = squares + error * error, q_miss if q_miss > q_error else q_error, True
            optimal &= (top_good == top) | (not visited)
        # One at a time: assigning a whole row takes seconds to compile.
        for column, value in enumerate((max(high, -low), high - low, squares, q_error, 1.0 * optimal)):
            results[run, column] = value
