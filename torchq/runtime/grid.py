"""The state of an agent whose runs have different settings.

One rule serves all the runs in the loop. On the host each block of runs has an ordinary `RuleState`, whose buffers are
views of the whole's, so that nothing there needs to know of grids.
"""

import dataclasses
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import torch

from torchq.errors import InputError
from torchq.kernel.parts import rebind, tensors
from torchq.rules.rule import Rule
from torchq.rules.steps import Schedule
from torchq.rules.transition import Progress
from torchq.runtime import stacking
from torchq.runtime.options import Options
from torchq.runtime.sequences import Block, Sequences, length_of
from torchq.runtime.state import COUNTERS_BY_RUN, RuleState
from torchq.theory.recursion import Recursion

ONLY_THE_STEP = {"gain", "step"}  # options that leave the target as it is


class Member(NamedTuple):
    """One block of runs, as an agent of its own would have it."""

    block: Block
    state: RuleState
    rule: Rule  # at its initial values; or only its form, once the grid has its buffers
    describe: Callable[..., Recursion]  # as `RuleSession` takes it


class GridState(RuleState):
    """Its plan is that of the setting with the largest delta, but for all the runs."""

    def __init__(
        self, members: list[Member], sequences: Sequences, asked: Options, buffers: dict[str, torch.Tensor | None]
    ) -> None:
        plan = max((member.state.plan for member in members), key=lambda plan: plan.options.delta)
        options = plan.options.unchecked(runs=asked.runs, first_run=asked.first_run, paired=asked.paired)
        super().__init__(dataclasses.replace(plan, options=options), buffers)
        self.varied = set(sequences)
        self.entries = length_of(sequences)
        self._members = members
        self._viewed: list[torch.Tensor | None] = []
        sizes = torch.tensor([member.state.plan.options.runs for member in members])
        self._setting = torch.arange(len(members), dtype=torch.int32).repeat_interleave(sizes)
        self._schedules = {
            synchronous: stacking.stacked(
                [member.state.plan.tuning.schedule(synchronous) for member in members], self._setting, prefix="step_"
            )
            for synchronous in (False, True)
        }

    def allocate_together(self, with_more_runs: Rule, module: torch.nn.Module) -> None:
        """`allocate`, for the members' rules. The other rule is the first one's for more runs."""
        rules = [member.rule for member in self._members]
        if len({rule.next_block_end(Progress(0, self.plan.layout.size, False)) for rule in rules}) > 1:
            raise InputError(f"these settings of {self.plan.algorithm} work in blocks of different lengths; give those")
        by_run = stacking.names_by_run(rules[0], with_more_runs)
        self.by_run = by_run | set(COUNTERS_BY_RUN)
        self.require_memory(sum(tensor.nbytes for rule in rules for name, tensor, _ in tensors(rule) if name in by_run))
        self.allocate(stacking.stacked(rules, self._setting, by_run), module)
        self._members = [member._replace(rule=_form_of(member.rule)) for member in self._members]

    @property
    def members(self) -> list[Member]:
        """With their states on the buffers as they now are."""
        if len(self._viewed) != len(self.buffers) or any(
            map(operator.is_not, self._viewed, self.buffers.values(), strict=True)
        ):
            self._viewed = list(self.buffers.values())
            for number, member in enumerate(self._members):
                names = [*(name for name, _, _ in tensors(member.rule)), *self.counter_names]
                member.state.buffers.update({name: self._view(name, number, member.block) for name in names})
                member.state.bind(member.rule)
        return self._members

    @property
    def has_one_target(self) -> bool:
        """Whether all the settings converge to the same values."""
        return self.varied <= ONLY_THE_STEP

    @property
    def schedule(self) -> Schedule:
        return self._schedules[self.synchronous]

    def by_baseline(self) -> list[RuleState]:
        return self.by_setting() if "delta" in self.varied else [self]

    def by_setting(self) -> list[RuleState]:
        return [member.state for member in self.members]

    def keys(self) -> torch.Tensor:
        keys = super().keys()
        return keys[: len(keys) // self.entries].repeat(self.entries) if self.plan.options.paired else keys

    def settled_arguments(self) -> dict[str, Any]:
        each = self.plan.options.runs // self.entries
        plans = [member.state.plan for member in self._members for _ in range(member.state.plan.options.runs // each)]
        names = self.varied - {"gain"} | {"step"}
        return super().settled_arguments() | {name: [vars(plan.options)[name] for plan in plans] for name in names}

    def outdate(self) -> None:
        super().outdate()
        for member in self._members:
            member.state.solved = None

    def change(self, asked: Options, name: str, value: object) -> Options:
        if name in self.varied:
            raise InputError(f"{name} differs from run to run, so it cannot be changed; give it a schedule instead")
        changed = super().change(asked, name, value)
        for number, member in enumerate(self.members):
            member.state.change(member.state.plan.options, name, value)
            self._members[number] = member._replace(rule=_form_of(member.state.parts))
        return changed

    def describe_step(self) -> str:
        return f"{len(self._members):,} settings"

    def __getstate__(self) -> dict[str, object]:
        """A copy makes views of its own."""
        self._viewed = []
        for member in self._members:
            member.state.unbind()
        return super().__getstate__()

    def _view(self, name: str, number: int, block: Block) -> torch.Tensor:
        if name not in self.buffers:  # a table in which the settings differ
            return self[f"{name}_values"][number]
        if name not in self.by_run:
            return self[name]
        rows = len(self[name]) // self.plan.options.runs
        return self[name][rows * block.runs.start : rows * block.runs.stop]


def _form_of(rule: Rule) -> Rule:
    """The rule without its memory."""
    return rebind(rule, lambda *_: torch.empty(0))
