"""A rule's tensors as the buffers of an nn.Module, with the counters that say where training stands."""

import dataclasses
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from torchq import checks, memory
from torchq.errors import InputError
from torchq.hints import Flags, Ints
from torchq.kernel.bits import run_keys
from torchq.kernel.parts import rebind, tensors
from torchq.mdp.space import Space
from torchq.protocols import MAX_STEPS, Player, Standing
from torchq.rules import reviews
from torchq.rules.averaging import BURN_IN_VISITS, MeanIterate
from torchq.rules.baselines import EndAsReference
from torchq.rules.counting import Counting
from torchq.rules.gains import Preconditioner
from torchq.rules.rule import Rule
from torchq.rules.steps import Schedule
from torchq.rules.traces import Traced
from torchq.rules.transition import Progress
from torchq.runtime import reviewing
from torchq.runtime.options import Options
from torchq.runtime.plan import Plan

BYTES_PER_RUN = 48  # besides the rule's tensors: its position, its key and their copies
ENTRIES = "gain_entries"  # the buffers of `Counting` that grow
SLOTS = "gain_slots"
TRAIL = "episode_trail"  # which is empty until the agent meets a live environment
COUNTERS_BY_RUN = "position", "episode_point", "episode_age", "episode_return", TRAIL  # a `Standing`

Conversion = Callable[[torch.Tensor], torch.Tensor]


class RuleState:
    """Everything about an agent that changes as it learns. `agent.rule_state` holds it.

    The tensors live in `buffers`, the module's own dictionary, so they follow `.to()` and `state_dict()`.
    """

    def __init__(self, plan: Plan[Options], buffers: dict[str, torch.Tensor | None]) -> None:
        self.plan = plan
        self.buffers = buffers
        self.dtype = torch.float64  # of the read-outs
        self.largest_reward = 0.0  # in size, since the agent was made or loaded
        self.solved: tuple[int, torch.Tensor] | None = None  # the step at which counts were last solved, and the result
        self.idle_until = 0  # a step count before which no work is due, as far as is known
        self.version = 0  # it rises whenever a loop that was made for the rule is out of date
        self.players: dict[tuple[bool, bool], Player] = {}
        self._settings_of_the_rule: set[str] = set()  # its fields that are no buffers

    def allocate(self, rule: Rule, module: torch.nn.Module) -> None:
        """Gives the rule's tensors memory of their own, and registers them and the counters with the module."""
        counters = self.first_counters()
        names = [name for name, _, _ in tensors(rule)]
        for name in names:
            if hasattr(type(module), name) or name in vars(module) or name in counters or names.count(name) > 1:
                raise InputError(f"{type(rule).__name__} has a field {name}, a name that the agent needs; rename it")
        self.require_memory(sum(tensor.nbytes for _, tensor, _ in tensors(rule)))
        for name, tensor, saved in tensors(rule):
            room = torch.from_numpy(memory.aligned_zeros((tensor.nbytes,), np.uint8)).view(tensor.dtype)
            module.register_buffer(name, room.view(tensor.shape).copy_(tensor), persistent=saved)
        for name, counter in counters.items():
            module.register_buffer(name, counter.clone())
        self._settings_of_the_rule = {*vars(rule), *(vars(rule.trace) if isinstance(rule, Traced) else ())} - {*names}
        self.counter_names = list(counters)
        self.bind(rule)

    def first_counters(self) -> dict[str, torch.Tensor]:
        """The buffers that are no part of the rule, as they are in a new agent."""
        options = self.plan.options
        space = self.plan.space
        standing = Standing.new(space, options.runs)
        return {
            "stream": torch.tensor([options.seed, options.first_run]),
            "steps_taken": torch.tensor(0),
            "synchronous": torch.tensor(False),
            "step_offset": torch.tensor(0),  # see `Progress`
            "position": standing.position,
            "minimizes": torch.tensor(space.minimize),
            "replay": torch.zeros(2, dtype=torch.long),
            "allowed": torch.ones(space.shape, dtype=torch.bool),  # by the last mask seen in each state
            "episode_point": standing.point,
            "episode_age": standing.age,
            "episode_return": standing.earned,
            TRAIL: standing.trail,
        }

    def __getstate__(self) -> dict[str, object]:
        """A copy makes players of its own, since those hold the addresses of the buffers."""
        return vars(self) | {"players": {}}

    def __getitem__(self, name: str) -> torch.Tensor:
        buffer = self.buffers[name]
        assert buffer is not None
        return buffer

    @property
    def steps(self) -> int:
        return int(self["steps_taken"])

    @property
    def seed(self) -> int:
        return int(self["stream"][0])

    @property
    def first_run(self) -> int:
        return int(self["stream"][1])

    @property
    def synchronous(self) -> bool:
        return bool(self["synchronous"])

    @property
    def device(self) -> torch.device:
        return self["stream"].device

    @property
    def schedule(self) -> Schedule:
        return self.plan.tuning.schedule(self.synchronous)

    @property
    def progress(self) -> Progress:
        synchronous = self.synchronous
        return Progress(self.steps, 1 if synchronous else self.plan.layout.size, synchronous, int(self["step_offset"]))

    @property
    def parts(self) -> Rule:
        """The rule on the module's buffers, for reading. It is the same object until they move or an option changes."""
        if any(map(operator.is_not, self._bound_to, self.buffers.values(), strict=False)):
            self.bind(self._parts)
        return self._parts

    def rule(self, may_end: bool = True) -> Rule:
        """The rule for the steps to come: `parts`, with what depends on the sampling or on the block.

        If no transition `may_end`, it is spared the work of watching for that.
        """
        progress = self.progress
        self._make_room(progress)
        rule = self.parts
        schedule = rebind(self.schedule, lambda _, tensor: tensor.to(self.device))
        rule = dataclasses.replace(
            rule,
            gain=dataclasses.replace(rule.gain, schedule=schedule),
            tuner=rule.tuner.for_block(progress),
            exploration=rule.exploration.for_block(progress),
        )
        in_warm_up = self.plan.tunes_itself and progress.sweeps < reviews.WARM_UP  # which is not worth another loop
        spared = not (may_end or in_warm_up)
        if isinstance(rule.baseline, EndAsReference) and spared and rule.baseline.relative.all():
            rule = dataclasses.replace(rule, baseline=rule.baseline.continuing)
        averaging = self.plan.options.averaging
        if averaging and isinstance(rule.average, MeanIterate):
            burn_in = BURN_IN_VISITS * progress.steps_per_sweep if averaging.burn_in is None else averaging.burn_in
            rule = dataclasses.replace(rule, average=dataclasses.replace(rule.average, burn_in=burn_in))
        return rule.configured(progress)

    def by_setting(self) -> list[RuleState]:
        """The states of all the runs in order, in parts that have one setting each."""
        return [self]

    def by_baseline(self) -> list[RuleState]:
        """The same, in parts that have one delta each."""
        return [self]

    def settled_arguments(self) -> dict[str, Any]:
        """A constructor's keywords, with nothing left to choose."""
        return self.plan.options.arguments()

    def keys(self) -> torch.Tensor:
        """[runs], each run's random key."""
        return run_keys(self.seed, self.first_run, self.plan.options.runs).to(self.device)

    def next_block_end(self) -> int | None:
        """The step count at which there is next work to do on the host."""
        rule = self.parts
        progress = self.progress
        ends = [rule.next_block_end(progress), reviewing.next_review(rule, progress)]
        if isinstance(rule.gain, Counting):
            safe = rule.gain.safe_steps(progress, self.plan.layout.size)
            ends.append(None if safe is None else progress.steps + safe)
        return min((end for end in ends if end is not None), default=None)

    def count_steps(self, until: int) -> bool:
        """Notes the steps that a loop has taken, and does the work that is due. Returns whether that outdates it."""
        if until < self.idle_until:
            self["steps_taken"].fill_(until)
            return False
        rule = self.parts
        before = self.progress
        self["steps_taken"].fill_(until)
        progress = before._replace(steps=until)
        outdated = until == rule.next_block_end(before)
        for part in self.by_setting() if outdated else ():
            part.rule().finish_block(progress, self.plan.layout)
        if until == reviewing.next_review(rule, before):
            for part in self.by_setting() if self.plan.tunes_itself else self.by_baseline():
                outdated |= reviewing.review(part.parts, part.plan, before, progress)
        outdated |= self._make_room(progress)
        self.version += outdated
        self.idle_until = self.next_block_end() or MAX_STEPS
        return outdated

    def outdate(self) -> None:
        """Says that the buffers or the options have changed."""
        self.version += 1
        self.idle_until = 0

    def standing(self, trail: int) -> Standing:
        """Where the runs stand in their episodes, with at least that much room for each trail."""
        if self[TRAIL].shape[1] < trail:
            self.buffers[TRAIL] = self[TRAIL].new_zeros(len(self[TRAIL]), trail)
        return Standing(*(self[name] for name in COUNTERS_BY_RUN))

    def note_masks(self, states: Ints, allowed: Flags) -> None:
        """Keeps the last action mask that was seen in each of these states, for the read-outs."""
        self["allowed"][torch.tensor(states)] = torch.tensor(allowed, device=self.device)

    def note_reward(self, size: float) -> None:
        """Keeps `largest_reward` up to date."""
        self.largest_reward = max(self.largest_reward, size)

    def synchronous_under(self, sampling: str | None) -> bool:
        """Whether the sampling, by default the last, is synchronous."""
        return self.plan.is_synchronous(sampling) if sampling else self.synchronous

    def start(self, synchronous: bool, seed: int | None) -> None:
        """Sets the sampling and the seed of the steps to come."""
        if synchronous != self.synchronous and self.steps and self._counts_steps():
            last, asked = ("sync", "trajectory") if self.synchronous else ("trajectory", "sync")
            raise InputError(f"this agent counts {last} steps, so it cannot go on with sampling={asked}")
        if seed is not None:
            self["stream"][0] = checks.seed(seed)
            self.outdate()
        if synchronous != self.synchronous:
            self.outdate()
            sweeps = self.progress.sweeps
            self["synchronous"].fill_(synchronous)
            self["step_offset"].fill_(sweeps * self.progress.steps_per_sweep - self.steps)

    def lacks_mask_or_sign(self, other: Space) -> bool:
        """Whether the agent is new and from a bare `Space`, and the other has a mask or costs for it to take on."""
        return not self.steps and self.plan.space.lacks_mask_or_sign(other)

    def is_an_option(self, name: str) -> bool:
        """Whether assigning this attribute of the agent would be meant to change how it learns."""
        return name in ("options", "policy") or name in vars(self.plan.options) or name in self._settings_of_the_rule

    def change(self, asked: Options, name: str, value: object) -> Options:
        """Changes one of the few options that may change after an agent is made. Returns `asked` with the change."""
        if name not in asked.adjustable:
            raise InputError(f"{name} is fixed once an agent is made; make another with agent.remade({name}=...)")
        change: dict[str, Any] = {name: value}
        options = dataclasses.replace(self.plan.options, **change)
        rule = self.parts
        fields = {name: vars(options)[name]} if name in vars(rule) else {}
        if name == "exploration":
            keeps_its_form = type(options.exploration) is type(rule.exploration)
            if not keeps_its_form or list(tensors(rule.exploration)) or list(tensors(options.exploration)):
                raise InputError("an agent's exploration can change only in its epsilon or temperature")
            fields[name] = options.exploration.as_part(self.plan.space, options.runs)
        self.plan = dataclasses.replace(self.plan, options=options)
        self._parts = dataclasses.replace(rule, **fields)  # a new object, by which a running session notices the change
        self.outdate()
        return asked.unchecked(**{name: vars(options)[name]})

    def summary(self) -> str:
        """For the agent's repr."""
        plan = self.plan
        options = plan.options
        return f"{plan.space}, gamma={options.gamma}, runs={options.runs}, {self.describe_step()}, steps={self.steps}"

    def describe_step(self) -> str:
        """For `summary`."""
        return f"step={self.schedule} ({self.plan.tuning.source})"

    def keeping_float64(self, convert: Conversion) -> Conversion:
        """A module's conversion, with its dtype kept for the read-outs. In float32, late steps would round to 0."""
        dtype = convert(torch.empty(0, dtype=self.dtype, device=self.device)).dtype
        if dtype not in (torch.float32, torch.float64):
            raise InputError(f"an agent gives its values in float64 or float32, not in {dtype}")
        self.dtype = dtype
        self.players = {}
        self.outdate()

        def move(tensor: torch.Tensor) -> torch.Tensor:
            sample = convert(tensor.new_empty(0))
            return convert(tensor) if sample.dtype == tensor.dtype else tensor.to(sample.device)

        return move

    def trim(self, state_dict: dict[str, torch.Tensor], prefix: str) -> None:
        """Leaves the spare room out of a state that is being saved."""
        gain = self.parts.gain
        if isinstance(gain, Counting):
            state_dict[prefix + ENTRIES] = gain.entries[:, : int(gain.used.max()) + 1]

    def _make_room(self, progress: Progress) -> bool:
        """Enlarges the table of a rule that counts, if it is nearly full. Returns whether it did."""
        gain = self.parts.gain
        larger = gain.grown(progress, self.plan.layout.size) if isinstance(gain, Counting) else None
        if larger:
            self.outdate()
            self.buffers[ENTRIES], self.buffers[SLOTS] = larger
        return larger is not None

    def _counts_steps(self) -> bool:
        """Whether the rule depends on the number of steps, and not only on that of visits or samples."""
        by_visits = self.plan.preconditioner in (Preconditioner.PAIR, Preconditioner.NEWTON)
        return bool(self.plan.options.averaging or self.parts.next_block_end(self.progress) or not by_visits)

    def require_memory(self, rule_bytes: int) -> None:
        """Refuses a rule that would not fit."""
        plan = self.plan
        runs = plan.options.runs
        size = rule_bytes + BYTES_PER_RUN * runs
        fitting = int(runs * memory.available() / size / 2) if size > memory.ALWAYS_FITS else runs
        remedy = f"lower runs to {fitting:,} or fewer"
        if not fitting:
            remedy = "use a rule with a scalar gain, fewer features or a smaller model"
        memory.require(size, f"{plan.algorithm} with runs={runs:,} and {plan.layout.size:,} weights", remedy)

    def unbind(self) -> None:
        """Lets go of the buffers."""
        self.buffers.clear()
        self._bound_to: list[torch.Tensor | None] = []
        vars(self).pop("_parts", None)

    def bind(self, rule: Rule) -> None:
        """Makes `parts` that rule, on the buffers."""
        self._parts = rebind(rule, lambda name, _: self[name])
        self._bound_to = list(self.buffers.values())
