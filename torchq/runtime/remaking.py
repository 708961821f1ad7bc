"""How an agent is made again: by `remade`, from a checkpoint, or on a space with a mask."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import torch

from torchq.errors import InputError
from torchq.mdp.model import MDP
from torchq.mdp.space import Space
from torchq.protocols import Stored
from torchq.runtime.grid import GridState
from torchq.runtime.options import Options
from torchq.runtime.sequences import grouping, options_of, sequences_among
from torchq.runtime.state import RuleState
from torchq.runtime.tuning import FROM_MODEL
from torchq.values.bases import Basis
from torchq.values.features import FeatureLayout

NOT_TUNED_FOR = {"runs", "seed", "first_run", "init"}
CALLABLE = "callable"  # stored in place of features that are code


class Recipe(NamedTuple):
    """A constructor's arguments, and those of the options that the user had given otherwise."""

    space: Space
    arguments: dict[str, Any]
    asked: dict[str, Any]


def with_changes(options: Options, state: RuleState, changes: dict[str, Any]) -> Recipe:
    """The recipe for `remade`."""
    plan = state.plan
    stream = _stream(state)
    if changes.keys() <= NOT_TUNED_FOR:  # tuning again would take time, and give the same step
        return Recipe(plan.origin, state.settled_arguments() | stream | changes, _left_to_choose(options))
    new_step = bool(changes.keys() & {"gain", "step"})
    if plan.tuning.source == FROM_MODEL and not (new_step or "space" in changes or isinstance(plan.origin, MDP)):
        raise InputError(
            "this agent's gain came from a model that it no longer has; give remade(space=mdp, ...), or a gain or step"
        )
    arguments = options.arguments() | stream
    if new_step:
        arguments.update(gain="auto", step=None)
    arguments.update(changes)
    return Recipe(arguments.pop("space", plan.origin), arguments, {})


def stored(options: Options, state: RuleState, state_dict: dict[str, torch.Tensor]) -> Stored:
    """What a checkpoint keeps. Features that are code are kept as their values, where there are finitely many."""
    layout = state.plan.layout
    settings = state.settled_arguments()
    del settings["seed"], settings["first_run"]  # the state has them
    if isinstance(layout, FeatureLayout) and not isinstance(layout.features, Basis):
        settings["features"] = layout.sample if layout.space.finite else CALLABLE
    return Stored(settings, _left_to_choose(options), state.dtype, state_dict)


def from_stored(space: Space, stored: Stored) -> Recipe:
    """The recipe for `load`."""
    seed, first_run = stored.state["stream"].tolist()
    return Recipe(space, stored.settings, stored.asked | {"seed": seed, "first_run": first_run})


def by_setting(options: Options, state: RuleState) -> Iterator[tuple[Recipe, dict[str, torch.Tensor]]]:
    """For each setting of a grid, the recipe of an agent that has only its runs, and their buffers."""
    if not isinstance(state, GridState):
        raise InputError("all the runs have the same setting, so there is nothing to split")
    sequences = sequences_among(type(options), vars(options))
    settings, of_run = grouping(sequences, options.runs)
    for number in range(len(settings)):
        members = [member for member in state.members if of_run[member.block.runs.start] == number]
        first = members[0].state
        own = options_of(members[0].block, options.unchecked(first_run=state.first_run), sequences)
        arguments = first.settled_arguments() | {"seed": state.seed, "first_run": own.first_run}
        arguments["runs"] = int((of_run == number).sum())
        arguments["mu"] = own.mu if own.delta else None
        buffers = {
            name: torch.cat([member.state[name] for member in members]) if name in state.by_run else first[name].clone()
            for name in first.buffers
        }
        buffers["stream"][1] = own.first_run
        yield Recipe(state.plan.origin, arguments, _left_to_choose(own)), buffers


def fitted(buffers: dict[str, torch.Tensor], fresh: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    """Those of them that a new agent has. A trace that had room for a longer one starts empty."""
    traces = [name for name in fresh if name.startswith("trace_")]
    fits = all(name in buffers and buffers[name].shape == fresh[name].shape for name in traces)
    return {name: buffers[name] if fits or name not in traces else fresh[name] for name in fresh}


def untuned(options: Options, state: RuleState) -> Options:
    """The options of a new agent that takes on another space's mask and sign, for which its step is chosen again."""
    asked = {"gain": options.gain, "step": options.step}
    return state.plan.options.unchecked(**state.settled_arguments() | asked | _stream(state))


def _stream(state: RuleState) -> dict[str, Any]:
    return {"seed": state.seed, "first_run": state.first_run}


def _left_to_choose(options: Options) -> dict[str, Any]:
    """The options that a plan settles, as they were asked for."""
    return {name: getattr(options, name) for name in options.automatic}
