"""A finite model as a source."""

from collections.abc import Callable

from torchq import checks
from torchq.engine import sampling
from torchq.engine.samplers import FixedWalk, Sampler, first_state
from torchq.errors import InputError
from torchq.hints import Floats
from torchq.mdp.model import MDP
from torchq.protocols import Collector, Learner, Session, Source
from torchq.sources.error_meter import ErrorMeter


def as_source(source: object) -> Source:
    """A source as it is, or an `MDP` as one."""
    if isinstance(source, MDP):
        return ModelSource(source)
    if isinstance(source, type) or not isinstance(source, Source):
        raise InputError(
            f"train takes an MDP, a Log, a tq.Simulator or a tq.Environment; got {checks.type_name(source)}"
        )
    return source


class ModelSource(Source):
    """It stands in for an `MDP`, which knows nothing of learners."""

    kind = "the model"

    def __init__(self, mdp: MDP) -> None:
        self.space = mdp
        self.model = mdp

    def collector(self, learner: Learner, session: Session, measuring: bool) -> Collector:
        return ModelCollector(learner, session, measuring)


class ModelCollector(Collector):
    """Samples a trajectory or sweeps, and measures the errors against the exact solution."""

    def __init__(self, learner: Learner, session: Session, measuring: bool) -> None:
        mdp = session.problem
        assert isinstance(mdp, MDP)
        self.session = session
        self.mdp = mdp
        self.policy = session.fixed_policy()
        self.largest_reward = max(mdp.outcomes.reward.max(), -mdp.outcomes.reward.min())
        self.sampler: Sampler
        if session.synchronous:
            self.updates_per_step = mdp.n_pairs
            self.sampler = sampling.sweep(mdp)
        else:
            _place(learner, session, mdp)
            walk = sampling.mixed_walk if session.some_runs_choose() else sampling.walk
            self.sampler = walk(mdp, self.policy, learner.position)
        self.meter = ErrorMeter(session, mdp, learner.gamma) if measuring else None

    def ready(self) -> Callable[[int], None]:
        if isinstance(self.sampler, FixedWalk) and self.session.some_runs_choose():
            self.sampler = sampling.mixed_walk(self.mdp, self.policy, self.sampler.position)
        return self.session.loop(self.sampler, self.largest_reward)

    def measure(self) -> dict[str, Floats]:
        return self.meter.measure() if self.meter else {}

    def notes(self) -> list[str]:
        return self.meter.notes if self.meter else []


def _place(learner: Learner, session: Session, mdp: MDP) -> None:
    """Draws the first states, or checks those in which an earlier trajectory stopped."""
    position = learner.position.cpu()
    if (position == -1).all():
        learner.position.copy_(first_state(sampling.starts(mdp), session.keys.cpu()))
    elif not mdp.active[checks.indices("the agent's position", position, mdp.n_states)].all():
        raise InputError("the agent stands in a state that has no action in this model")
