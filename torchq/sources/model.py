"""A finite model as a source."""

import dataclasses
from collections.abc import Callable

import numpy as np

from torchq import checks
from torchq.engine import sampling
from torchq.engine.samplers import FixedWalk, ModelWalk, Restarting, Sampler, first_state
from torchq.errors import InputError
from torchq.hints import Floats
from torchq.mdp.model import MDP
from torchq.protocols import Collector, Learner, Recording, Session, Source
from torchq.sources.earnings import EarningsMeter
from torchq.sources.error_meter import MEASURES, ErrorMeter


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

    def collector(self, learner: Learner, session: Session, recording: Recording) -> Collector:
        return ModelCollector(learner, session, recording)


class ModelCollector(Collector):
    """Samples a trajectory or sweeps. It measures the errors against the exact solution, and what is earned."""

    def __init__(self, learner: Learner, session: Session, recording: Recording) -> None:
        mdp = session.problem
        assert isinstance(mdp, MDP)
        self.session = session
        self.mdp = mdp
        self.policy = session.fixed_policy()
        self.largest_reward = max(mdp.outcomes.reward.max(), -mdp.outcomes.reward.min())
        self.earnings: EarningsMeter | None = None
        self.sampler: Sampler
        if session.synchronous:
            self.updates_per_step = mdp.n_pairs
            self.sampler = sampling.sweep(mdp)
        else:
            self.sampler = self._walk(learner, recording)
        self.meters = [ErrorMeter(part, mdp, learner.gamma) for part in session.by_target() if recording.measuring]

    def ready(self) -> Callable[[int], None]:
        if isinstance(self.sampler, FixedWalk) and self.session.some_runs_choose():
            mixed = sampling.mixed_walk(self.mdp, self.policy, self.sampler.position)
            self.sampler = dataclasses.replace(mixed, tally=self.sampler.tally)
        return self.session.loop(self.sampler, self.largest_reward)

    def measure(self) -> dict[str, Floats]:
        parts = [meter.measure() for meter in self.meters]
        names = [name for name in MEASURES if parts and all(name in part for part in parts)]
        errors = {name: np.concatenate([part[name] for part in parts]) for name in names}
        return errors | (self.earnings.measure() if self.earnings else {})

    def notes(self) -> list[str]:
        return [note for meter in self.meters for note in meter.notes] + (self.earnings.notes if self.earnings else [])

    def _walk(self, learner: Learner, recording: Recording) -> ModelWalk:
        """By default it follows what is earned if the learner chooses its own actions, or if it did so far."""
        is_at_a_start = _place(learner, self.session, self.mdp)
        make = sampling.mixed_walk if self.session.some_runs_choose() else sampling.walk
        walk = make(self.mdp, self.policy, learner.position)
        by_default = recording.measuring and (self.policy is None or recording.ledger.is_at(learner.steps))
        if not (by_default if recording.earnings is None else recording.earnings):
            return walk
        leaves_traps = isinstance(walk.episodes, Restarting)
        self.earnings = EarningsMeter(learner, self.mdp, recording.ledger, is_at_a_start, leaves_traps)
        self.records_early = True
        return dataclasses.replace(walk, tally=self.earnings.tally)


def _place(learner: Learner, session: Session, mdp: MDP) -> bool:
    """Draws the first states, or checks those in which an earlier trajectory stopped. Returns whether it is new."""
    position = learner.position.cpu()
    if (position == -1).all():
        learner.position.copy_(first_state(sampling.starts(mdp), session.keys.cpu()))
        return True
    if not mdp.active[checks.indices("the agent's position", position, mdp.n_states)].all():
        raise InputError("the agent stands in a state that has no action in this model")
    return not learner.steps
