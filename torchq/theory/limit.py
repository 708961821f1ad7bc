"""What a recursion converges to: the exact table, or the Galerkin root (42) of its features."""

from dataclasses import dataclass

import numpy as np

from torchq.errors import ConvergenceError
from torchq.hints import Floats
from torchq.theory.differentiation import root
from torchq.theory.dynamics import Dynamics
from torchq.theory.recursion import Recursion

MAX_NEWTON_STEPS = 200
UNDAMPED_STEPS = 30
ROOT_TOLERANCE = 1e-10  # relative to the largest value


@dataclass(frozen=True)
class Limit:
    """The values in the long run, and the dynamics there."""

    dynamics: Dynamics
    table: Floats  # [S,A], to be maximised, and -inf where inadmissible
    end: float  # the end state's value

    @property
    def cells(self) -> Floats:
        """The table flattened, with 0 where inadmissible, and then the end state."""
        return np.append(np.where(self.dynamics.mdp.admissible, self.table, 0), self.end)

    def offsets(self) -> Floats:
        """What each run's limit adds to `table`: [runs], or one 0 for all.

        Entries that are never updated keep their initial values, and still count in <mu, H>.
        """
        recursion = self.dynamics.recursion
        if recursion.mu is None or recursion.scores is None or not recursion.layout.tabular:
            return np.zeros(1)
        unlearned = np.flatnonzero(~self.dynamics.learned[:-1])
        pairs = unlearned[self.dynamics.mu[unlearned] != 0]
        if not len(pairs):
            return np.zeros(1)
        weights = self.dynamics.mu[pairs]
        held = recursion.scores().flatten(1)[:, pairs].cpu().numpy() @ weights
        return -recursion.delta * held / (1 - recursion.gamma + recursion.delta * (1 - weights.sum()))


def limit(recursion: Recursion) -> Limit:
    """Finds it, or raises `ConvergenceError` if there is none."""
    dynamics = Dynamics.at_exact(recursion)
    if not recursion.update:
        return _table_limit(dynamics) if recursion.layout.tabular else _galerkin_root(dynamics)
    start = _table_limit(dynamics)
    if not recursion.layout.tabular:
        return _galerkin_root(dynamics.at(start.table, start.end))
    end_moves = recursion.delta > 0 or recursion.gamma < 1
    moving = dynamics.learned & np.append(dynamics.mdp.admissible, end_moves)
    cells = root(recursion.update, start.cells, moving, dynamics.baseline)
    table = np.where(dynamics.mdp.admissible, cells[:-1].reshape(dynamics.mdp.shape), -np.inf)
    return Limit(dynamics.at(table, cells[-1]), table, float(cells[-1]))


def _table_limit(dynamics: Dynamics) -> Limit:
    """H* is Q* less a constant, by (66). It is written in a form that stays exact as gamma nears 1."""
    recursion = dynamics.recursion
    _, q, level = recursion.exact
    pairs = np.flatnonzero(dynamics.mu * dynamics.learned)
    mean = dynamics.mu[pairs] @ np.append(q, 0.0)[pairs]
    restoring = 1 - recursion.gamma + recursion.delta * dynamics.mu[pairs].sum()  # the decay rate of a constant error
    if not restoring and not dynamics.mdp.episodic:
        raise ConvergenceError("at gamma = 1, mu must give weight to pairs that are visited, or H has no limit")
    constant = (level - recursion.delta * mean) / restoring if restoring else 0.0
    return Limit(dynamics, q + constant, constant if recursion.delta else 0.0)


def _galerkin_root(dynamics: Dynamics) -> Limit:
    """Newton's method, which is policy iteration; damped once it has had time to settle."""
    mdp = dynamics.mdp
    values = np.zeros(len(dynamics.learned))
    for step in range(MAX_NEWTON_STEPS):
        slope, intercept = dynamics.mean_update()
        change = dynamics.features @ np.linalg.lstsq(-slope, intercept, rcond=1e-15)[0] - values
        values += change if step < UNDAMPED_STEPS else change / 2
        table = np.where(mdp.admissible, values[:-1].reshape(mdp.shape), -np.inf)
        if step and np.abs(change).max() <= ROOT_TOLERANCE * np.abs(values).max():
            return Limit(dynamics, table, float(values[-1]))
        dynamics = dynamics.at(table, values[-1])
    raise ConvergenceError(
        "no root of the Galerkin equation (42) was found: the greedy policy keeps changing, "
        "so the learner may not settle either"
    )
