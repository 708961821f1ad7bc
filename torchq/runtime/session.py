"""An agent's side of one call of `train`."""

import dataclasses
import functools
from collections.abc import Callable, Sequence

import torch

from torchq.engine.backends import loop_for
from torchq.engine.interaction import WorldWalk
from torchq.engine.loop import Loop
from torchq.engine.samplers import Sampler
from torchq.errors import InputError
from torchq.hints import Flags, Floats, Ints
from torchq.kernel.parts import rebind
from torchq.mdp.model import MDP
from torchq.mdp.space import Space
from torchq.protocols import Estimates, Player, Session, Standing
from torchq.rules.explorers import Switching
from torchq.rules.rule import Rule
from torchq.rules.transition import Moment
from torchq.runtime import players, readout
from torchq.runtime.divergence import DivergenceGuard
from torchq.runtime.grid import GridState
from torchq.runtime.rehearsal import rehearse
from torchq.runtime.state import RuleState
from torchq.theory.recursion import Recursion

SOLVED_POINTS = 10  # one in so many is recorded where each takes a solve for every run
CONTINUOUS_SWEEP = 100  # steps; most tiles are never visited, so their number says nothing


class RuleSession(Session):
    """Runs a rule in loops of one back end. It makes a new loop after each block, and when the exploration changes."""

    def __init__(
        self,
        state: RuleState,
        problem: Space,
        describe: Callable[[MDP], Recursion],
        sampling: str | None,
        seed: int | None,
        backend: str,
    ) -> None:
        loop_type = loop_for(state.device, backend)
        state.start(state.synchronous_under(sampling), seed)
        if state.synchronous and isinstance(problem, MDP) and problem.episodic:  # each sweep takes in the end state
            runs = torch.arange(state.plan.options.runs, device=state.device)
            state.parts.baseline.after_end(state.parts.values, Moment(runs, state.steps, None))
        self.problem = problem
        self.backend = loop_type.name
        self.keys = state.keys()
        self.synchronous = state.synchronous
        self.cost = state.parts.cost() if loop_type.fused else None
        self.recording_spacing = SOLVED_POINTS if state.plan.options.counts_outcomes() else 1
        sweep = state.progress.steps_per_sweep
        self.steps_per_sweep = sweep if state.plan.space.finite else min(sweep, CONTINUOUS_SWEEP)
        self._state = state
        self._loop_type = loop_type
        self._describe = describe
        self._guard = DivergenceGuard(state, self._recursion_of)
        self._parts = state.parts
        self._plan = state.plan
        self._loop: Loop | None = None
        self._sampler: Sampler | None = None
        self._given_sampler: Sampler | None = None
        self._recursion: Recursion | None = None

    def loop(self, sampler: Sampler, largest_reward: float) -> Callable[[int], None]:
        self._state.note_reward(largest_reward)
        self._notice_changes()
        if self._sampler is None or sampler is not self._given_sampler:
            self._given_sampler = sampler
            self._sampler = rebind(sampler, lambda _, tensor: tensor.to(self._state.device))
            self._loop = None
        if self._loop is None:
            may_end = not isinstance(self.problem, MDP) or self.problem.episodic
            rule = self._for_the_sampler(self._state.rule(may_end))
            self._loop = self._loop_type(rule, self._sampler, self.keys)
            if not (self._plan.known_rule or self._state.steps) and self._loop_type.fused:
                rehearse(rule, self._sampler, self.keys)
        return functools.partial(self._run, self._loop)

    def player(self, masked: bool) -> Player:
        self._notice_changes()
        return players.player(self._state, masked, compiled=self._loop_type.fused)

    def fuses_with_a_world(self, calls_python: bool) -> bool:
        can_call = self._state.device.type == "cpu" or not calls_python
        return self._loop_type.fused and self._state.plan.layout.compiled and can_call

    def standing(self, trail: int) -> Standing:
        return self._state.standing(trail)

    def followed_policy(self) -> Floats | None:
        return self._state.plan.options.followed_policy()

    def note(self, largest_reward: float, masks: tuple[Ints, Flags] | None) -> None:
        self._state.note_reward(largest_reward)
        if masks:
            self._state.note_masks(*masks)

    def values(self) -> tuple[torch.Tensor, torch.Tensor]:
        return readout.scores(self._state), readout.q_offsets(self._state)

    def visits(self) -> torch.Tensor | None:
        return readout.visits(self._state)

    def recursion(self) -> Recursion | None:
        self._notice_changes()
        if self._recursion is None and isinstance(self.problem, MDP):
            self._recursion = self._describe(self.problem)
        return self._recursion

    def by_target(self) -> Sequence[Estimates]:
        state = self._state
        if not isinstance(state, GridState) or state.has_one_target:
            return [self]
        return [_OfOneSetting(state, number, self._recursion_of(number)) for number in range(len(state.members))]

    def fixed_policy(self) -> Floats | None:
        plan = self._state.plan
        return None if plan.traits.samples_next_action else plan.options.exploration.fixed_policy(plan.space)

    def some_runs_choose(self) -> bool:
        exploration = self._state.parts.exploration
        return isinstance(exploration, Switching) and bool(exploration.seeks.any())

    def next_block_end(self) -> int | None:
        return self._state.next_block_end()

    def check_divergence(self) -> dict[int, str]:
        return self._guard.diverged()

    def _recursion_of(self, number: int) -> Recursion | None:
        if isinstance(self._state, GridState) and isinstance(self.problem, MDP):
            return self._state.members[number].describe(self.problem)
        return self.recursion()

    def _for_the_sampler(self, rule: Rule) -> Rule:
        """In a world the rule needs room for what it is shown. That is new, so it has been shown nothing yet."""
        if not isinstance(self._sampler, WorldWalk):
            return rule
        self._sampler.shown.fill_(False)
        values = self._state.plan.layout.observing(rule.values.weights, len(self.keys), self._sampler.masked)
        return dataclasses.replace(rule, values=values)

    def _run(self, loop: Loop, until: int) -> None:
        loop(self._state.steps, until)
        if self._state.count_steps(until):
            self._loop = None

    def _notice_changes(self) -> None:
        """A `progress` callback may have given the agent another exploration, or a table of counts may have grown."""
        parts = self._state.parts
        if parts is self._parts:
            return
        if parts.values.weights is not self._parts.values.weights:
            raise InputError("an agent cannot be moved to another device while it trains")
        self._parts = parts
        self._loop = None
        if self._state.plan is not self._plan:
            self._plan = self._state.plan
            self._recursion = None


class _OfOneSetting(Estimates):
    def __init__(self, grid: GridState, number: int, recursion: Recursion | None) -> None:
        self.grid = grid
        self.number = number
        self.described = recursion

    def values(self) -> tuple[torch.Tensor, torch.Tensor]:
        state = self.grid.members[self.number].state
        return readout.scores(state), readout.q_offsets(state)

    def recursion(self) -> Recursion | None:
        return self.described
