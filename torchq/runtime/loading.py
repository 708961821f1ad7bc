"""Checks a `state_dict` before it is loaded, since compiled loops index with what it holds."""

import torch

from torchq import checks
from torchq.errors import InputError
from torchq.protocols import MAX_STEPS
from torchq.rules.counting import Counting
from torchq.rules.explorers import Explorer
from torchq.rules.traces import Traced
from torchq.runtime.state import ENTRIES, SLOTS, TRAIL, RuleState
from torchq.values.layout import Layout

COUNT_LIMITS = {"steps_taken": MAX_STEPS, "gain_visits": MAX_STEPS, "replay": 2**63}


def prepare(own: RuleState, state_dict: dict[str, torch.Tensor], prefix: str) -> None:
    """Refuses a state that does not fit the agent, and resizes the buffers whose size varies."""
    _complete(own, state_dict, prefix)
    state = {name.removeprefix(prefix): state_dict[name] for name in state_dict if name.startswith(prefix)}
    for name, limit in COUNT_LIMITS.items():
        if name in state and state[name].numel():
            checks.whole(name, state[name].min(), 0, limit - 1)
            checks.whole(name, state[name].max(), 0, limit - 1)
    if bool(state["minimizes"]) != own.plan.space.minimize:
        raise InputError("one of the agent and the state is for costs, and the other for rewards")
    if "values_weights" in state:
        _require_same_mask(own.plan.layout, state["values_weights"])
    rule = own.parts
    rule.check_state(state)
    if isinstance(rule.exploration, Explorer):
        rule.exploration.check_state(state)
    if isinstance(rule.gain, Counting) and ENTRIES in state:
        rule.gain.check_state(state, own.plan.space)
        own.buffers[ENTRIES] = state[ENTRIES].to(own.device, torch.float64, copy=True)
        own.buffers[SLOTS] = own[SLOTS][:, :1].clone()  # too few, so they are made again
    own.buffers[TRAIL] = own[TRAIL].new_zeros(len(own[TRAIL]), state[TRAIL].shape[-1])
    own.solved = None
    own.outdate()


def _complete(own: RuleState, state_dict: dict[str, torch.Tensor], prefix: str) -> None:
    """Release 0.1.0 had fewer counters, and kept every trace as a vector that had not yet decayed."""
    for name, counter in own.first_counters().items():
        if name in ("replay", "minimizes", "step_offset") or name.startswith("episode_"):
            state_dict.setdefault(prefix + name, counter)
    rule = own.parts
    if isinstance(rule, Traced) and prefix + "trace" in state_dict:
        vectors = rule.trace.decay * state_dict.pop(prefix + "trace").double()
        state_dict.update({f"{prefix}trace_{name}": value for name, value in rule.trace.state_for(vectors).items()})


def _require_same_mask(layout: Layout, weights: torch.Tensor) -> None:
    if layout.tabular and weights.shape[1:] == (layout.width,):
        masked = (weights[:, : layout.end] == -torch.inf).all(0).cpu()
        differs = masked == layout.space.mask.flatten()
        if differs.any():
            pair = layout.space.pair_name(int(differs.byte().argmax()))
            raise InputError(
                f"the agent and the state disagree on whether {pair} is admissible; "
                "make both agents from the same model"
            )
