"""Digests by which a job that is resumed notices that its problem has changed."""

import hashlib
import weakref

from torchq.mdp.model import MDP
from torchq.neural.logs import WholeLog
from torchq.protocols import Source
from torchq.sources.simulating import simulate
from torchq.sources.simulator.simulator import Simulator

# Of random play. A continuous trajectory may be chaotic, so a long one could differ from one machine to another.
FINGERPRINT_STEPS = {"compiled": 200_000, "interpreted": 5000, "continuous": 100}

_OF_SIMULATORS: weakref.WeakKeyDictionary[Simulator, str | None] = weakref.WeakKeyDictionary()


def fingerprint(source: Source) -> str | None:
    """Of a model or a log, or of some of a simulator's steps. None for a source that does not repeat itself."""
    if isinstance(source, WholeLog):
        return source.fingerprint
    if not isinstance(source, Simulator):
        mdp = source.model
        return None if mdp is None else mdp.cached("fingerprint", None, lambda: _of_outcomes(mdp))
    if source not in _OF_SIMULATORS:
        first = _of_steps(source)
        _OF_SIMULATORS[source] = first if first == _of_steps(source) else None
    return _OF_SIMULATORS[source]


def _of_steps(source: Simulator) -> str:
    kind = "continuous" if not source.space.finite else "compiled" if source.compiled else "interpreted"
    rows = simulate(source, None, FINGERPRINT_STEPS[kind]).columns
    steps = [rows.reward.astype("f4"), rows.terminated, *([rows.next_state] if source.space.finite else [])]
    return hashlib.sha256(b"".join(column.tobytes() for column in steps)).hexdigest()  # in float32, for any machine


def _of_outcomes(mdp: MDP) -> str:
    total = hashlib.sha256()
    for array in *mdp.outcomes, mdp.initial:
        rounded = array.astype("f4") if array.dtype.kind == "f" else array  # the last bits may differ between machines
        total.update(rounded.data)
    return total.hexdigest()
