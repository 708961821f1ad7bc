"""All that a neural learner keeps on the host, where the samplers run."""

from typing import Any, Self

import numpy as np
import torch

from torchq import checks, memory
from torchq.errors import InputError
from torchq.hints import Flags, Floats, Ints
from torchq.kernel.bits import run_keys
from torchq.mdp.space import Space
from torchq.neural import rows
from torchq.neural.minibatches import ByState, Coordinates, Inputs, OneHot, Scales, new_statistics
from torchq.neural.options import NetworkOptions
from torchq.protocols import Standing


class Experience(torch.nn.Module):
    """The replay memory, the scales, the counts and where each run stands. It stays on the CPU, in float64."""

    transitions: torch.Tensor
    stored: torch.Tensor
    statistics: torch.Tensor
    samples: torch.Tensor
    has_ended: torch.Tensor
    allowed: torch.Tensor
    stream: torch.Tensor
    steps: torch.Tensor
    updates: torch.Tensor
    position: torch.Tensor
    trail: torch.Tensor

    def __init__(self, space: Space, options: NetworkOptions) -> None:
        super().__init__()
        runs = options.runs
        self.space = space
        self.coordinates = space.n_coordinates or 1
        self.inputs, self.n_inputs = _inputs_of(space, options)
        shape = options.replay_size, runs, rows.width(self.coordinates, space.n_actions)
        job = f"a replay memory of {options.replay_size:,} transitions for each of {runs:,} runs"
        memory.require(8 * np.prod(shape, dtype=float), job, "lower replay_size or runs")
        buffers = {
            "transitions": torch.from_numpy(memory.aligned_zeros(shape, np.float64)),
            "stored": torch.zeros(runs, dtype=torch.long),
            "statistics": new_statistics(runs, self.n_inputs),
            "samples": torch.zeros(runs, dtype=torch.long),
            "has_ended": torch.zeros(runs, dtype=torch.bool),
            "allowed": space.mask,  # under the last action mask that was seen in each state
            "stream": torch.tensor([options.seed, options.first_run]),
            "steps": torch.tensor(0),
            "updates": torch.tensor(0),
        }
        for name, tensor in (buffers | Standing.own(space, runs)._asdict()).items():
            self.register_buffer(name, tensor)

    def memory(self) -> rows.Rows:
        """The replay memory, for compiled code."""
        return rows.Rows(self.transitions, self.stored)

    def scales(self) -> Scales:
        """The same for the scales."""
        return Scales(self.statistics, self.samples, self.has_ended)

    def store(self, new: Floats, real: Flags) -> None:
        """Adds a row for each run that has a `real` one."""
        stored = self.stored.numpy()
        self.transitions.numpy()[stored[real] % len(self.transitions), real] = new[real]
        stored += real

    def keys(self) -> torch.Tensor:
        """[runs], each run's random key."""
        seed, first_run = self.stream.tolist()
        return run_keys(seed, first_run, len(self.stored))

    def standing(self, trail: int) -> Standing:
        """Where the runs stand in their episodes, with at least that much room for each trail."""
        if self.trail.shape[1] < trail:
            self.trail = self.trail.new_zeros(len(self.trail), trail)
        return Standing._make(map(self.get_buffer, Standing._fields))

    def note_masks(self, states: Ints, allowed: Flags) -> None:
        """Keeps them for the read-outs."""
        self.allowed.numpy()[states] = allowed & self.space.admissible[states]

    def _apply(self, *_: object, **__: object) -> Self:
        return self

    def _save_to_state_dict(self, destination: dict[str, torch.Tensor], prefix: str, keep_vars: bool) -> None:
        super()._save_to_state_dict(destination, prefix, keep_vars)
        destination[f"{prefix}transitions"] = self.transitions[: int(self.stored.max())]

    def _load_from_state_dict(
        self, state_dict: dict[str, torch.Tensor], prefix: str, metadata: dict[str, object], *others: Any
    ) -> None:
        """Checks what compiled code will index with, and makes room."""
        whole = self.transitions
        if {prefix + name for name in self._buffers} <= state_dict.keys():
            given = {name: state_dict[prefix + name] for name in self._buffers}
            self._check(given)
            self.trail = self.trail.new_zeros(len(self.trail), given["trail"].shape[-1])
            self.transitions = whole[: len(given["transitions"])]
        try:
            by_copy = metadata | {"assign_to_params_buffers": False}  # whatever was asked, these stay on the host
            super()._load_from_state_dict(state_dict, prefix, by_copy, *others)
        finally:
            self.transitions = whole

    def _check(self, given: dict[str, torch.Tensor]) -> None:
        table = given["transitions"]
        stored = checks.indices("stored", given["stored"], checks.MAX_WHOLE)
        if table.shape != self.transitions[: stored.max()].shape:
            raise InputError(f"the replay memory has shape {list(table.shape)}, so it is another agent's")
        checks.indices("the replay memory's actions", table[..., rows.ACTION], self.space.n_actions)
        if self.space.finite:
            states = table[..., rows.OBSERVATION : rows.OBSERVATION + 2]
            checks.indices("the replay memory's states", states, self.space.n_states)
            checks.indices("position + 1", given["position"] + 1, self.space.n_states + 1)


def _inputs_of(space: Space, options: NetworkOptions) -> tuple[Inputs, int]:
    """What the network is given, and how many numbers that is."""
    if not space.finite:
        return Coordinates(), space.n_coordinates
    features = space.coordinates if options.features is None else options.features
    if features is None:
        return OneHot(), space.n_states
    table = torch.tensor(features).contiguous()
    return ByState(table), table.shape[1]
