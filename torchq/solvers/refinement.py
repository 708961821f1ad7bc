"""Evaluates policies in floats: an approximate solver corrects the values until every state's equation holds."""

from collections.abc import Iterator

import numpy as np

from torchq.errors import ConvergenceError
from torchq.kernel.pool import shared_out
from torchq.mdp import graphs
from torchq.solvers import bellman, corrections
from torchq.solvers.bellman import AVERAGE, EPSILON, HIGH, LOW, Terms
from torchq.solvers.corrections import NEARLY_ONE, Correction
from torchq.solvers.evaluator import FIRST_CAUTION, Evaluator
from torchq.solvers.model import Floats, Model, Policy

RESOLUTION = 1e-30  # of a value that is the sum of two floats
LEAST_GAIN = 1e-26  # relative to a value; well above the noise that RESOLUTION leaves
UNDERFLOW = 1e-305
ROUGH = 0.03  # of a residual, what a rough evaluation may leave
MAX_ROUNDS = 200
MAX_SETBACKS = 3  # rounds in a row that gain nothing
FORGETTING = 2.0**-43  # a rate of discount that is slower than any chain on which floats succeed


class Refinement(Evaluator):
    """It remembers which methods proved too slow for the model."""

    number = float
    improvement = staticmethod(bellman.improve)

    def __init__(self, model: Model, gamma: float) -> None:
        super().__init__(model, gamma, model.rows)
        self.mixes_fast = True
        self.krylov_works = True
        self.anchor = 0  # a recurrent state, from which relative values are measured; a transient one may be huge

    def float_values(self) -> Floats:
        return self.values

    def terms(self) -> Terms:
        return Terms(self.gamma, self.caution * EPSILON, self.caution * LEAST_GAIN, self.caution * 1e4 * UNDERFLOW)

    def evaluate(self, policy: Policy, rough: bool) -> bool:
        chain = self.model.following(policy)
        with np.errstate(all="ignore"):  # a method that fails may overflow
            if not self.averaged:
                return self._solve(chain, self.values, self.gamma, rough)
            label = graphs.closed_classes(chain.graph())[:-1]
            self.anchor = chain.numbers[label.argmax()]
            self._solve(chain, self.values, 1.0)
            single_class = graphs.count_classes(label) == 1
            self._centre(chain, single_class)
            # That mean was rounded on the scale of the anchor, which may lie far from where the chain spends its time.
            self.anchor = chain.numbers[np.where(label >= 0, np.abs(self.values[:-2, HIGH]), np.inf).argmin()]
            self._centre(chain, single_class)
        return True

    def _solve(self, chain: Model, values: Floats, gamma: float, rough: bool = False) -> bool:
        """Refines the values in place. States that are never paid are worth 0, which refining would only approach."""
        paid = graphs.reaching(chain.rows.offsets, chain.rows.landing, np.append(chain.rows.reward != 0, False))[:-1]
        if paid.all():
            return self._solve_paid(chain, values, gamma, rough)
        kept = np.append(paid, [True, False])
        part = np.vstack([values[kept], [0.0, 0.0]])
        exact = not paid.any() or self._solve_paid(chain.restricted(paid), part, gamma, rough)
        if part[AVERAGE, HIGH] != 0:
            raise ConvergenceError("a policy has more than one long-run average")
        values[:] = 0
        values[kept] = part[:-1]
        return exact

    def _solve_paid(self, chain: Model, values: Floats, gamma: float, rough: bool) -> bool:
        direct = corrections.factorises_at_once(chain)
        anchor = int((chain.numbers == self.anchor).argmax()) if self.averaged else 0
        if self.mixes_fast and not direct:
            if self._refine(chain, values, gamma, corrections.by_sweeps(chain, gamma, anchor), rough):
                return not rough
            self.mixes_fast = False
        for correction in self._slower_corrections(chain, gamma, direct, anchor):
            if self._refine(chain, values, gamma, correction, False):
                return True
        raise ConvergenceError("a policy's equations are singular to working precision")

    def _slower_corrections(self, chain: Model, gamma: float, direct: bool, anchor: int) -> Iterator[Correction]:
        if self.krylov_works and not direct and not corrections.fills_little(chain):
            yield corrections.by_krylov(chain, gamma, anchor)
            self.krylov_works = False
        if gamma > NEARLY_ONE and not chain.episodic:
            yield corrections.by_factors(chain, NEARLY_ONE, anchor)
        if gamma < 1 or chain.episodic:
            yield corrections.by_factors(chain, gamma, None)

    def _centre(self, chain: Model, single_class: bool) -> None:
        """Subtracts the values' long-run mean, which each recurrent class has for itself."""
        if single_class:
            mean = np.zeros_like(self.values)
            self._solve(chain.paying(self.values[:-2, HIGH]), mean, 1.0)
            mean[:-2] = mean[AVERAGE]
        else:
            mean = self._mean_by_discounting(chain)
        for column in HIGH, LOW:
            bellman.add_to_all(self.values, -mean[:-2, column], 0.0, 0.0)

    def _mean_by_discounting(self, chain: Model) -> Floats:
        """A discounted mean keeps the long-run mean and shrinks the rest, so it is taken until nothing else is left."""
        mean = self.values
        noise = RESOLUTION * np.abs(mean).max()
        for _ in range(10):
            earlier = mean[:-2, HIGH]
            mean = np.zeros_like(mean)
            self._solve(chain.paying(FORGETTING * earlier), mean, 1 - FORGETTING)
            if (np.abs(mean[:-2, HIGH] - earlier) <= 64 * EPSILON * np.abs(earlier) + noise).all():
                return mean
        raise ConvergenceError("a policy's chain takes too long to forget its start")

    def _refine(self, chain: Model, values: Floats, gamma: float, correction: Correction, rough: bool) -> bool:
        """Whether the correction led to values that satisfy every equation. If not, they stay as they were."""
        terms = Terms(gamma, EPSILON, RESOLUTION, UNDERFLOW)
        trial = values.copy()
        residual = np.empty(chain.n_states)
        least = np.inf
        setbacks = 0
        for round_ in range(MAX_ROUNDS):
            # Correcting the rounding noise of large states would drown small ones, and can make policy iteration cycle.
            negligible = 1.0 if self.caution > FIRST_CAUTION else 0.5 if round_ >= 2 else 0.0
            arguments = chain.rows, trial, terms, residual, negligible
            parts = shared_out(bellman.residuals, arguments, chain.n_states, len(chain.rows.landing))
            miss = max(largest for largest, _ in parts)
            slack = min(least_slack for _, least_slack in parts)
            if miss == 0:
                break
            setbacks = 0 if miss < 0.7 * least else setbacks + 1
            least = min(least, miss) if round_ else np.inf
            if miss == np.inf or setbacks == MAX_SETBACKS:
                return False
            found = correction(residual, ROUGH * miss if rough else max(slack / 4, 1e-14 * miss))
            if found is None:
                return False
            change, level = found
            bellman.add_to_all(trial, change, *((level / (1 - gamma), 0.0) if gamma < 1 else (0.0, level)))
            if rough:
                break
        else:
            return False
        values[:] = trial
        return True
