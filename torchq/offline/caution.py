"""Two ways to choose a policy from a log: by the estimates alone, or departing from practice only on evidence."""

from typing import NamedTuple

import numpy as np

from torchq.hints import Flags, Floats, Ints
from torchq.mdp.empirical import FEW_ROWS
from torchq.offline.evidence import SEEN, Evidence

STANDARD_ERRORS = 1.5  # by which an action must beat the logged mix
USUAL_SHARE = 2 / 3  # of a state's rows, from which an action is the usual one there
ROUNDS = 2
TIE = 1e-9  # relative to the rewards: a gain that is no reason to change


class Cautious(NamedTuple):
    """A cautious policy, and what its penalties came from."""

    choice: Ints  # [S]
    judged_by: list[Floats]  # the values of each round
    penalties: Floats


def departures(behaviour: Floats) -> Flags:
    """[S, A + 1]: the choices that depart from practice, which are all actions but the usual one."""
    return np.column_stack([behaviour < USUAL_SHARE, np.zeros(len(behaviour), bool)])


def greedy_penalties(support: Floats) -> Floats:
    """Any action that was seen is free. A state with none goes on as logged."""
    seen = support >= SEEN
    return np.where(np.column_stack([seen, ~seen.any(1)]), 0.0, np.inf)


def greedy_choice(evidence: Evidence) -> Ints:
    """[S]: what the estimates alone would pick."""
    return evidence.best(greedy_penalties(evidence.support))[0]


def cautious(evidence: Evidence) -> Cautious:
    """The best policy when each departure from practice is charged for the uncertainty of its gain.

    That uncertainty depends on the values of the next states. They start as those of the logged behaviour, and the
    second round has those of the first one's policy, which can be far less spread.
    """
    support = evidence.support
    behaviour = evidence.behaviour
    only_as_logged = np.column_stack([np.full(support.shape, np.inf), np.zeros(len(support))])
    _, values = evidence.best(only_as_logged)
    judged_by = []
    variances = []
    for _ in range(ROUNDS):
        judged_by.append(values)
        variances.append(evidence.variances(values))
        penalties = cautious_penalties(evidence, support, behaviour, variances)
        choice, values = evidence.best(penalties)
    return Cautious(choice, judged_by, penalties)


def cautious_choice(evidence: Evidence) -> Ints:
    """[S]: the choices of `cautious`."""
    return cautious(evidence).choice


def cautious_penalties(evidence: Evidence, support: Floats, behaviour: Floats, variances: list[Floats]) -> Floats:
    """[S, A + 1]: some standard errors of each action's gain over the logged mix. One with few rows is barred.

    The usual action is free, since to keep to it is no departure. Where it is the only one, it stands for the mix.
    """
    variance = np.min(variances, 0)
    least = TIE * np.abs(evidence.tally.reward).mean()
    with np.errstate(invalid="ignore"):  # a variance is infinite only where no pair has two rows
        of_the_mix = np.where(behaviour > 0, behaviour**2 * variance, 0).sum(1, keepdims=True)
        errors = np.sqrt(np.maximum(variance * (1 - 2 * behaviour) + of_the_mix, 0))
    penalties = np.where(support >= FEW_ROWS, STANDARD_ERRORS * errors + least, np.inf)
    penalties[behaviour >= USUAL_SHARE] = 0
    return np.column_stack([penalties, np.where((behaviour == 1).any(1), np.inf, 0)])
