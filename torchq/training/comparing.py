"""Learners side by side, on the same random numbers, with the differences between them."""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import scipy.special

from torchq import checks
from torchq.algorithms.agent import Agent
from torchq.display.frames import TableColumn, frame
from torchq.errors import InputError
from torchq.hints import Floats
from torchq.mdp.model import MDP
from torchq.neural.deep_q import DeepQ
from torchq.protocols import Source
from torchq.rules.exploration import Exploration
from torchq.runtime.tuning import FROM_MODEL
from torchq.training.history import History, plot_curves
from torchq.training.train import train

if TYPE_CHECKING:
    import pandas
    from matplotlib.axes import Axes

MAX_LEVEL = 1 - 1e-12
SHOWN = 6  # learners, in a repr


class Difference(NamedTuple):
    """One learner's mean less another's, with Student's interval. That is NaN if there is only one run."""

    value: float
    low: float
    high: float

    def __repr__(self) -> str:
        return f"Difference({self.value:.4g}, from {self.low:.4g} to {self.high:.4g})"


def difference(first: Floats, second: Floats, level: float = 0.95) -> Difference:
    """From each run's value. Equally many runs are paired in order, and otherwise the interval is Welch's."""
    level = checks.number("level", level, 0, MAX_LEVEL, above=True)
    samples = [first - second] if len(first) == len(second) else [first, -second]
    samples = [sample[~np.isnan(sample)] for sample in samples]
    counts = np.array([len(sample) for sample in samples])
    value = sum(float(sample.mean()) for sample in samples) if counts.all() else math.nan
    if counts.min() < 2:
        return Difference(value, math.nan, math.nan)
    variances = np.array([sample.var(ddof=1) for sample in samples]) / counts
    if not variances.any():
        return Difference(value, value, value)
    freedom = 1 / np.sum((variances / variances.sum()) ** 2 / (counts - 1))
    half = float(scipy.special.stdtrit(freedom, 0.5 + level / 2) * variances.sum() ** 0.5)
    return Difference(value, value - half, value + half)


class Comparison:
    """Histories by name, or the settings of one history. `comparison[name]` is a history."""

    def __init__(self, histories: Mapping[str, History] | History, notes: Sequence[str] = ()) -> None:
        named = {"": histories} if isinstance(histories, History) else histories
        self.histories = {
            ", ".join(filter(None, (str(name), label))): part
            for name, history in named.items()
            for label, part in zip(history.labels or [""], history.split(), strict=True)
        }
        self.notes = list(notes)
        if not self.histories:
            raise InputError("there is nothing to compare")

    def __getitem__(self, name: str) -> History:
        return self.histories[checks.choice("the name", name, self.histories)]

    @property
    def measures(self) -> list[str]:
        """Those that all the histories have."""
        first, *others = self.histories.values()
        return [name for name in first.measures if all(name in other.measures for other in others)]

    def difference(self, first: str, second: str, measure: str | None = None, level: float = 0.95) -> Difference:
        """The first's measure at the last point, less the second's."""
        measure = measure or self[first].main_measure()
        return difference(self[first].last(measure).numpy(), self[second].last(measure).numpy(), level)

    def table(
        self, measure: str | None = None, level: float = 0.95, against: str | None = None
    ) -> dict[str, TableColumn]:
        """The columns of `to_frame`, for use without pandas."""
        against = next(iter(self.histories)) if against is None else against
        measure = measure or self[against].main_measure()
        differences = [self.difference(name, against, measure, level) for name in self.histories]
        return {
            "name": list(self.histories),
            measure: np.array([history[measure][-1] for history in self.histories.values()]),
            "standard_error": np.array([history.standard_error(measure)[-1] for history in self.histories.values()]),
            **dict(zip(("difference", "low", "high"), np.array(differences).T, strict=True)),
        }

    def to_frame(self, measure: str | None = None, level: float = 0.95, against: str | None = None) -> pandas.DataFrame:
        """Each learner's measure at the last point, and its difference from the first's, or from `against`'s."""
        return frame(self.table(measure, level, against), "name")

    def plot(self, measure: str | None = None, axis: Axes | None = None, *, by: str = "step") -> Axes:
        """As `History.plot`, with a curve for each learner."""
        return plot_curves(self.histories, measure, axis, by)

    def __repr__(self) -> str:
        if not self.measures:
            return f"Comparison({', '.join(self.histories)})"
        measure = next(iter(self.histories.values())).main_measure()
        shown = [f"{name}: {history[measure][-1]:.4g}" for name, history in list(self.histories.items())[:SHOWN]]
        more = "; ..." * (len(self.histories) > SHOWN)
        return "\n".join([f"Comparison({measure} of {'; '.join(shown)}{more})", *self.notes])


def compare(
    agents: Mapping[str, Agent | DeepQ] | Sequence[Agent | DeepQ],
    source: MDP | Source,
    steps: float | None = None,
    *,
    seed: int = 0,
    sampling: str | None = None,
    record: bool | int | Sequence[float] = True,
    progress: bool = False,
) -> Comparison:
    """Trains new agents for the same steps, and gives run i of each the same random numbers.

    >>> import torchq as tq
    >>> mdp = tq.problems.six_state()
    >>> agents = {"plain": tq.QLearning(mdp, 0.999, runs=20), "relative": tq.RelativeQ(mdp, 0.999, runs=20)}
    >>> tq.compare(agents, mdp, steps=10_000).difference("relative", "plain", "sup").high < 0
    True
    """
    named = dict(agents) if isinstance(agents, Mapping) else {type(agent).__name__: agent for agent in agents}
    if len(named) < len(agents):
        raise InputError("two of the agents are of one class; give them names, in a dict")
    for name, agent in named.items():
        if not isinstance(agent, Agent | DeepQ):
            raise InputError(f"compare takes agents; {name} is {checks.type_name(agent)}")
        if agent.steps:
            raise InputError(f"{name} has taken {agent.steps:,} steps already; pass agent.remade()")
    earns = any(_exploration(agent).follows_values() for agent in named.values()) or None
    histories = {
        name: train(
            agent, source, steps, seed=seed, sampling=sampling, record=record, earnings=earns, progress=progress
        )
        for name, agent in named.items()
    }
    return Comparison(histories, unequal_terms(named))


def _exploration(agent: Agent | DeepQ) -> Exploration:
    return agent.resolved.options.exploration if isinstance(agent, Agent) else agent.exploration


def unequal_terms(agents: Mapping[str, Agent | DeepQ]) -> list[str]:
    """Notes on whatever the learners do not have in common, besides their rules."""
    notes = []
    rules = {name: agent for name, agent in agents.items() if isinstance(agent, Agent)}
    informed = [name for name, agent in rules.items() if agent.resolved.tuning.source == FROM_MODEL]
    if 0 < len(informed) < len(agents):
        notes.append(f"Only {' and '.join(informed)} had a step size from the true model.")
    explorations = {name: repr(agent.exploration) for name, agent in agents.items()}
    if len(set(explorations.values())) > 1:
        listed = "; ".join(f"{name} by {how:.60}" for name, how in explorations.items())
        notes.append(f"The learners explored in different ways, and so had different samples: {listed}.")
    return notes
