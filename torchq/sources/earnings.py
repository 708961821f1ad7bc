"""Measures what a learner earns on a model while it learns, and how much less that is than the best."""

import numpy as np
import torch

from torchq.engine.ledger import Ledger, Period
from torchq.engine.tallies import UNKNOWN
from torchq.errors import ConvergenceError, NoSolutionError, TooLargeError
from torchq.hints import Floats
from torchq.mdp.model import MDP
from torchq.protocols import Learner
from torchq.solvers.optimum import optimum

MAX_SOLVED_STATES = 10_000  # for regret alone, which needs a solution at gamma = 1


class EarningsMeter:
    """Regret is not discounted, whatever the learner's gamma. `History` defines it."""

    def __init__(self, learner: Learner, mdp: MDP, ledger: Ledger, is_at_a_start: bool, leaves_traps: bool) -> None:
        self.position = learner.position
        self.mdp = mdp
        self.ledger = ledger
        self.notes: list[str] = []
        began = torch.full_like(learner.position, learner.steps if is_at_a_start else UNKNOWN)
        is_new = not ledger.is_at(learner.steps)
        self.tally = ledger.open(learner.steps, began, float(mdp.sign), keeps_episodes=mdp.episodic)
        self.best = None
        if leaves_traps:
            self.notes.append("No regret is measured, since a run is now and then taken out of states that trap it.")
        elif mdp.n_states > MAX_SOLVED_STATES and learner.gamma < 1:
            self.notes.append(f"Above {MAX_SOLVED_STATES:,} states, regret is measured only at gamma = 1.")
        else:
            try:
                self.best = optimum(mdp, 1.0)
            except (NoSolutionError, ConvergenceError, TooLargeError) as reason:
                self.notes.append(f"No regret is measured: {reason}.")
        if is_new and self.best:
            ledger.accounts["last_worth"].copy_(torch.from_numpy(self._worths()))

    def measure(self) -> dict[str, Floats]:
        """[runs] values, by their names in `History`."""
        period = self.ledger.settle()
        measures = period.measures if self.mdp.episodic else {"reward": period.measures["reward"]}
        return measures | {"regret": self._regret(period)} if self.best else measures

    def _regret(self, period: Period) -> Floats:
        """An episode that is under way counts as if it went on at its best from here."""
        assert self.best
        total = self.ledger.accounts["regret"]
        possible = period.steps * self.best.level
        if self.mdp.episodic:
            last_worth = self.ledger.accounts["last_worth"]
            worths = self._worths()
            possible = period.closed * (self.mdp.initial @ self.best.v) + last_worth.cpu().numpy() - worths
            last_worth.copy_(torch.from_numpy(worths))
        total += torch.from_numpy(possible - self.mdp.sign * period.earned).to(total.device)
        return total.cpu().numpy().copy()

    def _worths(self) -> Floats:
        assert self.best
        return np.asarray(self.best.v[self.position.cpu().numpy()])
