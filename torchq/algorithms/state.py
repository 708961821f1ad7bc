"""A rule's tensors as the buffers of an nn.Module, with the counters that say where training stands."""

import dataclasses
from collections.abc import Callable
from typing import Any, ClassVar, Self

import torch

from torchq import checks, memory
from torchq.algorithms.averaging import BURN_IN_VISITS, Averaging
from torchq.algorithms.rule import Rule
from torchq.algorithms.steps import Schedule
from torchq.algorithms.tuning import Tuning
from torchq.engine.sampling import SAMPLINGS
from torchq.errors import InputError
from torchq.kernel.bits import run_keys
from torchq.kernel.parts import rebind, tensors
from torchq.mdp.space import Space


class State(torch.nn.Module):
    tables: ClassVar[int] = 1  # per run; each is a lane

    space: Space
    layout: Any
    runs: int
    tuning: Tuning
    averaging: Averaging | None

    dtype = torch.float64  # of the read-outs

    _parts: Any
    steps_taken: torch.Tensor
    stream: torch.Tensor
    synchronous: torch.Tensor
    position: torch.Tensor
    minimizes: torch.Tensor
    replay: torch.Tensor  # the fingerprint of the log that was replayed last, and its next row
    allowed: torch.Tensor  # [S,A], the last action mask that an environment gave in each state

    @property
    def steps(self) -> int:
        return int(self.steps_taken)

    @property
    def seed(self) -> int:
        return int(self.stream[0])

    @property
    def sampling(self) -> str:
        return SAMPLINGS[int(self.synchronous)]

    @property
    def schedule(self) -> Schedule:
        return getattr(self.tuning, self.sampling)

    @property
    def steps_per_sweep(self) -> int:
        """How many steps give each weight one visit, on average."""
        return 1 if self.sampling == "sync" else self.layout.size

    @property
    def burn_in(self) -> int:
        return (
            BURN_IN_VISITS * self.steps_per_sweep
            if not self.averaging or self.averaging.burn_in is None
            else self.averaging.burn_in
        )

    @property
    def lanes(self) -> int:
        return self.runs * self.tables

    @property
    def device(self) -> torch.device:
        return self.stream.device

    def keys(self) -> torch.Tensor:
        return run_keys(self.seed, int(self.stream[1]), self.runs).to(self.device)

    def rule(self) -> Any:
        """The rule, working in place on this module's buffers."""
        return self.adapt(self.parts())

    def parts(self) -> Any:
        """The rule before `adapt`, which is enough for reading its state."""
        moved = any(old is not new for old, new in zip(self._bound_to, self._buffers.values(), strict=True))
        if moved:  # by `.to()`
            self._bind(self._parts)
        return self._parts

    def adapt(self, rule: Any) -> Rule:
        """The rule with the settings that depend on the sampling or on the phase."""
        schedule = rebind(self.schedule, lambda _, tensor: tensor.to(self.device))
        rule = dataclasses.replace(rule, gain=dataclasses.replace(rule.gain, schedule=schedule))
        return (
            dataclasses.replace(rule, average=dataclasses.replace(rule.average, burn_in=self.burn_in))
            if self.averaging
            else rule
        )

    def next_pause(self) -> int | None:
        """The step count at which `pause` must run, for a rule that works in blocks or epochs."""
        return None

    def pause(self) -> None:
        """The work between two blocks or epochs."""

    def advanced_to(self, steps: int) -> None:
        """Notes the steps that a loop has run. It must not have gone past `next_pause`."""
        due = steps == self.next_pause()
        self.steps_taken.fill_(steps)
        if due:
            self.pause()

    def per_lane(self, tensor: torch.Tensor) -> torch.Tensor:
        """For `own_fields`: a copy of the tensor in each lane."""
        return tensor.expand(self.lanes, *tensor.shape)

    def zeros(self, *shape: int, dtype: torch.dtype = torch.float64) -> torch.Tensor:
        """For `own_fields`: [lanes, *shape] zeros."""
        return torch.zeros((), dtype=dtype).expand(self.lanes, *shape)

    def check_state(self, state: dict[str, torch.Tensor]) -> None:
        """Refuses a state to be loaded that does not fit this agent, or that compiled loops could not index with."""
        for name, limit in ("steps_taken", 2**47), ("gain_visits", 2**47), ("replay", 2**63):
            if name in state and state[name].numel():
                checks.whole(name, state[name].min(), 0, limit - 1)
                checks.whole(name, state[name].max(), 0, limit - 1)
        if bool(state["minimizes"]) != self.space.minimize:
            raise InputError("one of the agent and the state is for costs, and the other for rewards")
        weights = state.get("values_weights")
        if self.layout.tabular and weights is not None and weights.shape[1:] == (self.layout.width,):
            masked = (weights[:, : self.layout.end] == -torch.inf).all(0).cpu()
            if (differs := masked == self.space.mask.flatten()).any():
                raise InputError(
                    f"the agent and the state disagree on whether {self.space.pair_name(int(differs.byte().argmax()))} "
                    "is admissible; make both agents from the same model"
                )

    def _load_from_state_dict(self, state: dict[str, Any], prefix: str, *others: Any) -> None:
        state.setdefault(prefix + "replay", torch.zeros_like(self.replay))  # release 0.1.0 had neither
        state.setdefault(prefix + "minimizes", self.minimizes)
        self.check_state({name.removeprefix(prefix): state[name] for name in state if name.startswith(prefix)})
        super()._load_from_state_dict(state, prefix, *others)

    def _apply(self, convert: Callable[[torch.Tensor], torch.Tensor], recurse: bool = True) -> Self:
        """`.float()` changes only the read-outs. In float32, late steps would round to nothing."""
        dtype = convert(torch.empty(0, dtype=self.dtype, device=self.device)).dtype
        if dtype not in (torch.float32, torch.float64):
            raise InputError(f"an agent gives its values in float64 or float32, not in {dtype}")
        self.dtype = dtype

        def keeping_dtype(tensor: torch.Tensor) -> torch.Tensor:
            sample = convert(tensor.new_empty(0))
            return convert(tensor) if sample.dtype == tensor.dtype else tensor.to(sample.device)

        return super()._apply(keeping_dtype, recurse)

    def _register(self, rule: Rule) -> None:
        counters = {
            "steps_taken": torch.tensor(0),
            "synchronous": torch.tensor(False),
            "position": torch.tensor(-1).expand(self.runs),
            "minimizes": torch.tensor(self.space.minimize),
            "replay": torch.zeros(2, dtype=torch.long),
            "allowed": torch.ones(self.space.shape, dtype=torch.bool),
        }
        names = [name for name, _, _ in tensors(rule)]
        for name in names:
            taken = hasattr(type(self), name) or name in vars(self)
            if taken or name in ("stream", *counters) or names.count(name) > 1:
                raise InputError(f"{type(rule).__name__} has a field {name}, a name that the agent needs; rename it")
        size = sum(tensor.numel() * tensor.element_size() for _, tensor, _ in tensors(rule)) + 32 * self.runs
        fitting = int(0.5 * self.runs * memory.available() / size) if size > memory.ALWAYS_FITS else self.runs
        remedy = (
            f"lower runs to {fitting:,} or fewer"
            if fitting
            else "use a rule with a scalar gain, fewer features or a smaller model"
        )
        memory.require(size, f"{type(self).__name__} with runs={self.runs:,} and {self.layout.size:,} weights", remedy)
        for name, tensor, saved in tensors(rule):
            room = torch.from_numpy(memory.aligned_bytes(tensor.nbytes)).view(tensor.dtype)
            self.register_buffer(name, room.view(tensor.shape).copy_(tensor), persistent=saved)
        for name, counter in counters.items():
            self.register_buffer(name, counter.clone())
        self._bind(rule)

    def _bind(self, rule: Rule) -> None:
        self._parts, self._bound_to = rebind(rule, lambda name, _: getattr(self, name)), list(self._buffers.values())
