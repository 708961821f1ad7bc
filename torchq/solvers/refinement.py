"""Evaluates policies in floats: an approximate solver corrects the values until every state's equation holds."""

from collections.abc import Iterator

import numpy as np

from torchq.errors import ConvergenceError
from torchq.hints import Floats
from torchq.kernel.pool import shared_out
from torchq.mdp import graphs
from torchq.solvers import bellman, corrections
from torchq.solvers.bellman import AVERAGE, EPSILON, HIGH, LOW, STATES, Terms
from torchq.solvers.corrections import NEARLY_ONE, Correction
from torchq.solvers.evaluator import FIRST_CAUTION, Evaluator
from torchq.solvers.model import Model, Policy

RESOLUTION = 1e-30  # of a value that is the sum of two floats
LEAST_GAIN = 1e-26  # relative to a value; well above the noise that RESOLUTION leaves
UNDERFLOW = 1e-305  # the least residual that counts, a little above the subnormal numbers
UNDERFLOW_MARGIN = 1e4  # how far above that a gain must be
ROUGH = 0.1  # of a residual, what a rough evaluation may leave
FINEST = 1e-14  # of a residual, the least that one correction in floats can leave
SLACK_SHARE = 0.25  # of the least slack, what an exact evaluation's correction may leave
MAX_ROUNDS = 200  # of correction
FULL_ROUNDS = 2  # the first ones, which correct every residual however small
NEGLIGIBLE = 0.5  # of its slack: a smaller residual is left alone in later rounds
PROGRESS = 0.7  # of the best residual so far: a round that leaves more is a setback
MAX_SETBACKS = 3  # in a row
FORGETTING = 2.0**-43  # a rate of discount that is slower than any chain on which floats succeed
MAX_MEANS = 10  # discounted means that are taken in turn, to find a long-run one
MEAN_ROUNDINGS = 64  # by which the last two of those may differ


class Refinement(Evaluator[float]):
    """Evaluates policies by iterative refinement in floats. It remembers which methods were too slow for the model."""

    number = float
    improvement = staticmethod(bellman.improve)

    def __init__(self, model: Model, gamma: float) -> None:
        super().__init__(model, gamma, model.rows)
        self.krylov_works = True
        self.anchor = 0  # a recurrent state, from which relative values are measured; a transient one may be huge

    def float_values(self) -> Floats:
        return self.values

    def terms(self) -> Terms[float]:
        underflow = self.caution * UNDERFLOW_MARGIN * UNDERFLOW
        return Terms(self.gamma, self.caution * EPSILON, self.caution * LEAST_GAIN, underflow)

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
            self.anchor = chain.numbers[np.where(label >= 0, np.abs(self.values[STATES, HIGH]), np.inf).argmin()]
            self._centre(chain, single_class)
        return True

    def _solve(self, chain: Model, values: Floats, gamma: float, rough: bool = False) -> bool:
        """Refines the values in place. States that are never paid are worth 0, which refining would only approach."""
        paid = graphs.reaching(chain.rows.offsets, chain.rows.landing, np.append(chain.rows.reward != 0, False))[:-1]
        if paid.all():
            return self._solve_paid(chain, values, gamma, rough)
        kept = np.append(paid, [True, False])  # with the end's row; the average's starts again from 0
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
        if not (self.is_slow or direct):
            if self._refine(chain, values, gamma, corrections.by_sweeps(chain, gamma, anchor), rough):
                return not rough
            self.is_slow = True
        if self.krylov_works and not (direct or corrections.factorises_cheaply(chain)):
            if self._refine(chain, values, gamma, corrections.by_krylov(chain, gamma, anchor), rough):
                return not rough
            self.krylov_works = False
        for correction in self._factorisations(chain, gamma, anchor):
            if self._refine(chain, values, gamma, correction, False):
                return True
        raise ConvergenceError("a policy's equations are singular to working precision")

    def _factorisations(self, chain: Model, gamma: float, anchor: int) -> Iterator[Correction]:
        if gamma > NEARLY_ONE and not chain.episodic:
            yield corrections.by_factors(chain, NEARLY_ONE, anchor)
        if gamma < 1 or chain.episodic:
            yield corrections.by_factors(chain, gamma, None)

    def _centre(self, chain: Model, single_class: bool) -> None:
        """Subtracts the values' long-run mean, which each recurrent class has for itself."""
        if single_class:
            mean = np.zeros_like(self.values)
            self._solve(chain.paying(self.values[STATES, HIGH]), mean, 1.0)
            mean[STATES] = mean[AVERAGE]
        else:
            mean = self._mean_by_discounting(chain)
        for column in HIGH, LOW:
            bellman.add_to_all(self.values, -mean[STATES, column], 0.0, 0.0)

    def _mean_by_discounting(self, chain: Model) -> Floats:
        """A discounted mean keeps the long-run mean and shrinks the rest, so it is taken until nothing else is left."""
        mean = self.values
        noise = RESOLUTION * np.abs(mean).max()
        for _ in range(MAX_MEANS):
            earlier = mean[STATES, HIGH]
            mean = np.zeros_like(mean)
            self._solve(chain.paying(FORGETTING * earlier), mean, 1 - FORGETTING)
            if (np.abs(mean[STATES, HIGH] - earlier) <= MEAN_ROUNDINGS * EPSILON * np.abs(earlier) + noise).all():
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
            arguments = chain.rows, trial, terms, residual, self._negligible(round_)
            parts = shared_out(bellman.residuals, arguments, chain.n_states, len(chain.rows.landing))
            miss = max(largest for largest, _ in parts)
            slack = min(least_slack for _, least_slack in parts)
            if miss == 0:
                break
            setbacks = 0 if miss < PROGRESS * least else setbacks + 1
            least = min(least, miss) if round_ else np.inf
            if miss == np.inf or setbacks == MAX_SETBACKS:
                return False
            goal = ROUGH * miss if rough else max(SLACK_SHARE * slack, FINEST * miss)
            found = correction(residual, goal)
            if found is None:
                return False
            change, level = found
            if gamma < 1:
                bellman.add_to_all(trial, change, level / (1 - gamma), 0.0)
            else:
                bellman.add_to_all(trial, change, 0.0, level)
            if rough:
                break
        else:
            return False
        values[:] = trial
        return True

    def _negligible(self, round_: int) -> float:
        """The share of its slack below which a residual is not corrected.

        Correcting the rounding noise of large states would drown small ones, and can make policy iteration cycle.
        """
        if self.caution > FIRST_CAUTION:
            return 1.0
        return 0.0 if round_ < FULL_ROUNDS else NEGLIGIBLE
