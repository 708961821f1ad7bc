"""Feeds a learner from a simulator or a live environment: inside its fused loop, or through its `Player`."""

from collections.abc import Callable

import numpy as np
import torch

from torchq.engine import playing
from torchq.engine.interaction import WorldSweep, WorldWalk
from torchq.engine.policies import Policy
from torchq.engine.tallies import Tally
from torchq.errors import InputError
from torchq.hints import Floats
from torchq.kernel import Num
from torchq.kernel.calls import prepared
from torchq.kernel.parts import rebind
from torchq.mdp.space import Space
from torchq.protocols import Collector, Learner, Observed, Recording, Session, Standing
from torchq.sources import policies
from torchq.sources.batches import Batch
from torchq.sources.copies import Copies
from torchq.sources.greedy import GreedyMeter
from torchq.sources.settling import SettlingMeter


def followed_policy(session: Session, space: Space) -> Policy:
    """The one that the learner evaluates, or else the one that takes the learner's own actions."""
    table = session.followed_policy()
    if table is None:
        return Policy()
    if table.size and table.shape != space.shape:
        raise InputError(f"the agent's policy has {table.shape[1]} actions, but the source has {space.n_actions}")
    return policies.drawn(space, table)


class Meters:
    """All that can be measured with no model."""

    def __init__(self, learner: Learner, session: Session, standing: Standing, recording: Recording) -> None:
        self.learner = learner
        self.ledger = None if session.synchronous else recording.ledger
        self.tally = Tally()
        if self.ledger:
            keeps_episodes = recording.measuring if recording.earnings is None else recording.earnings
            self.tally = self.ledger.open_in_episodes(learner.steps, standing.age, standing.earned, keeps_episodes)
        self.settling = SettlingMeter(learner, session) if recording.measuring else None
        self.greedy: GreedyMeter | None = None
        self.notes: list[str] = []
        self.first_step = learner.steps
        self.ended = 0.0  # episodes since then, of all runs

    def measure(self) -> dict[str, Floats]:
        """[runs] values, by their names in `History`."""
        earned: dict[str, Floats] = {}
        if self.ledger:
            period = self.ledger.settle()
            earned = {name: period.measures[name] for name in ("return", "reward", "length")}
            self.ended += period.closed.sum()
        length = self.learner.runs * (self.learner.steps - self.first_step) / self.ended if self.ended else 0
        played = self.greedy.measure(length) if self.greedy else {}
        return played | earned | (self.settling.measure() if self.settling else {})


class Measured(Collector):
    """What the two ways share."""

    interpreted = True

    def __init__(self, session: Session, meters: Meters) -> None:
        self.session = session
        self.meters = meters

    def measure(self) -> dict[str, Floats]:
        return self.meters.measure()

    def notes(self) -> list[str]:
        return self.meters.notes + (self.meters.greedy.notes if self.meters.greedy else [])


class WorldCollector(Measured):
    """The world's steps are part of the learner's loop."""

    def __init__(self, session: Session, meters: Meters, copies: Copies, followed: Policy, masked: bool) -> None:
        super().__init__(session, meters)
        space = session.problem
        device = session.keys.device
        self.copies = copies
        self.masked = masked
        fields: dict[str, Num] = {
            "world": copies.world,
            "followed": rebind(followed, lambda _, tensor: tensor.to(device)),
            "tally": meters.tally,
            "largest": torch.zeros_like(session.keys, dtype=torch.float64),
            "sign": space.sign,
            "end": space.n_states,
        }
        self.sampler: WorldWalk | WorldSweep
        if session.synchronous:
            self.updates_per_step = space.n_pairs
            states = np.flatnonzero(np.append(space.admissible.any(1), True))
            pairs = np.flatnonzero(space.admissible)
            self.sampler = WorldSweep(states=torch.tensor(states).int(), pairs=torch.tensor(pairs).int(), **fields)
        else:
            kinds = {"shown": torch.bool, "state": torch.long, "reward": torch.float64, "terminated": torch.bool}
            scratch: dict[str, Num] = {name: torch.zeros_like(session.keys, dtype=kind) for name, kind in kinds.items()}
            self.sampler = WorldWalk(**fields, **scratch, masked=masked)

    def ready(self) -> Callable[[int], None]:
        loop = self.session.loop(self.sampler, 0.0)

        def advance(until: int) -> None:
            with self.copies.explained():
                loop(until)
            self.session.note(float(self.sampler.largest.max()), self.copies.masks() if self.masked else None)

        return advance

    def close(self) -> None:
        self.copies.close()


class BatchCollector(Measured):
    """The host takes each step. `after_chunk` and `close` are the source's own."""

    def __init__(
        self, session: Session, meters: Meters, batch: Batch, after_chunk: Callable[[], None], close: Callable[[], None]
    ) -> None:
        if session.synchronous:
            close()
            raise InputError("a simulator's sweeps need the fused loop, and the CPU if it runs as Python")
        super().__init__(session, meters)
        self.batch = batch
        self.after_chunk = after_chunk
        self.on_close = close
        flags = np.zeros(0, bool)
        self.tally_each = prepared(playing.tally_each, meters.tally, later=(np.zeros(0), flags, flags, 0))

    def ready(self) -> Callable[[int], None]:
        return self._advance

    def close(self) -> None:
        self.on_close()

    def _advance(self, until: int) -> None:
        meters = self.meters
        for _ in range(until - meters.learner.steps):
            state, mask = self.batch.observe()
            action = self.session.player(mask is not None).act(state, mask).cpu().numpy()
            step = self.batch.step(action)
            outcome = step.reward, step.next_state, step.terminated, step.truncated, step.next_mask
            self.session.player(step.next_mask is not None).update(Observed(state, action, *outcome, real=step.real))
            is_last = step.terminated | step.truncated
            self.tally_each(np.array(step.reward, float), is_last, step.real, meters.learner.steps)
            if meters.ledger and not step.real.all():
                meters.ledger.skip(torch.from_numpy(~step.real))
        self.after_chunk()
