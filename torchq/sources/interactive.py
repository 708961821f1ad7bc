"""What a simulator and a live environment share: a learner or a policy acts in them."""

import abc
import contextlib
import math

import torch

from torchq import checks
from torchq.engine.playing import Played
from torchq.engine.policies import Policy
from torchq.kernel.bits import run_keys
from torchq.protocols import Collector, Learner, Recording, Scorer, Session, Source, Standing
from torchq.sources import playing, policies
from torchq.sources.batches import WorldBatch
from torchq.sources.collectors import BatchCollector, Meters, WorldCollector, followed_policy
from torchq.sources.copies import Copies
from torchq.sources.greedy import EPISODE_STEPS, GreedyMeter
from torchq.sources.policies import AnyPolicy, Following


class Interactive(Source):
    """A source of which each run gets a copy."""

    time_limit: int | None = None  # the steps after which it cuts an episode, if that is known
    masked: bool = False  # whether it may forbid actions that its space admits
    trail_length: int = 0  # that a `Standing` needs

    def returns(
        self,
        agent: AnyPolicy,
        episodes: int = 100,
        *,
        runs: int | None = None,
        max_steps: int | None = None,
        budget: float = math.inf,
        seed: int = 0,
    ) -> torch.Tensor:
        """[runs, episodes]: the undiscounted returns of the first runs' greedy policies.

        In place of an agent it takes a function from a state to an action, a table, or None for the uniform policy.
        An episode is cut at `max_steps`, which is by default the time limit, or else 1,000.
        No further episode starts once `budget` steps have been played.
        """
        return torch.from_numpy(self.play(agent, episodes, runs, max_steps, budget, seed).totals)

    def play(
        self, agent: AnyPolicy, episodes: int, runs: int | None, max_steps: int | None, budget: float, seed: int
    ) -> Played:
        """`returns`, with each episode's length and whether it ended."""
        most = agent.runs if isinstance(agent, Learner) else checks.MAX_WHOLE
        count = checks.whole("runs", runs or (most if isinstance(agent, Learner) else 1), high=most)
        keys = run_keys(checks.seed(seed), 0, count)
        cut_at = checks.whole("max_steps", self.episode_steps if max_steps is None else max_steps)
        return self.play_with(agent, keys, checks.whole("episodes", episodes), cut_at, budget)

    @property
    def episode_steps(self) -> int:
        """Where an episode is cut by default, when a policy plays."""
        return self.time_limit or EPISODE_STEPS

    # For a subclass.

    @abc.abstractmethod
    def copies(self, standing: Standing) -> Copies:
        """One for each run, which stands where `standing` says if it can, and keeps that up to date."""

    @abc.abstractmethod
    def calls_python(self) -> bool:
        """Whether Python takes the steps."""

    def notes(self) -> list[str]:
        """What a user should know of how it runs."""
        return []

    def training_copies(self, learner: Learner, standing: Standing) -> Copies:
        """Those in which a learner goes on."""
        return self.copies(standing)

    def why_no_greedy_play(self) -> str | None:
        """The reason, if no policy can play while a learner trains."""
        return None

    def play_with(self, agent: AnyPolicy, keys: torch.Tensor, episodes: int, max_steps: int, budget: float) -> Played:
        """`play`, with checked arguments."""
        with contextlib.closing(self.copies(Standing.own(self.space, len(keys)))) as copies:
            if isinstance(agent, Learner):
                scorer = policies.scorer_of(agent, self.space, len(keys), self.kind)
                return self._play_greedily(copies, scorer, keys, episodes, max_steps, budget)
            following = Following(agent, self.space, copies)
            try:
                return playing.in_a_world(copies, following.part, keys, episodes, max_steps, budget)
            finally:
                following.raise_error()

    def _play_greedily(
        self, copies: Copies, scorer: Scorer, keys: torch.Tensor, episodes: int, max_steps: int, budget: float
    ) -> Played:
        greedy = policies.greedy(scorer)
        if greedy:
            return playing.in_a_world(copies, greedy, keys, episodes, max_steps, budget)
        batch = WorldBatch(copies, self.space, self.masked, Policy(), keys, 0)
        return playing.in_a_batch(batch, scorer, keys, episodes, max_steps, budget)

    # As a `Source`.

    def collector(self, learner: Learner, session: Session, recording: Recording) -> Collector:
        kept = session.standing(self.trail_length)
        fuses = session.fuses_with_a_world(self.calls_python())
        standing = kept if fuses else Standing._make(part.cpu() for part in kept)
        if session.synchronous:  # a sweep moves the runs about, and leaves their episodes as they are
            standing = Standing._make(part.clone() for part in standing)
        followed = followed_policy(session, self.space)
        masked = self.masked and session.followed_policy() is None
        copies = self.training_copies(learner, standing)
        standing.earned.masked_fill_(standing.age < 0, 0)
        meters = Meters(learner, session, standing, recording)
        meters.notes = [*self.notes(), *copies.notes]
        if recording.measuring and session.followed_policy() is None:
            reason = self.why_no_greedy_play()
            if reason:
                meters.notes.append(f"The greedy policy was not played during training, since {reason}.")
            else:
                meters.greedy = GreedyMeter(self.play_with, learner, session, self.time_limit)
        if fuses:
            return WorldCollector(session, meters, copies, followed, masked)

        def keep() -> None:
            for own, on_the_host in zip(kept, standing, strict=True):
                own.copy_(on_the_host)

        batch = WorldBatch(copies, self.space, masked, followed, session.keys, learner.steps)
        return BatchCollector(session, meters, batch, keep, copies.close)
