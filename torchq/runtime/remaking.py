"""How an agent is made again: by `remade`, from a checkpoint, or on a space with a mask."""

import dataclasses
from typing import Any, NamedTuple

import torch

from torchq.errors import InputError
from torchq.mdp.model import MDP
from torchq.mdp.space import Space
from torchq.protocols import Stored
from torchq.runtime.options import Options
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
        return Recipe(plan.origin, plan.options.arguments() | stream | changes, _left_to_choose(options))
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
    settings = state.plan.options.arguments()
    del settings["seed"], settings["first_run"]  # the state has them
    if isinstance(layout, FeatureLayout) and not isinstance(layout.features, Basis):
        settings["features"] = layout.sample if layout.space.finite else CALLABLE
    return Stored(settings, _left_to_choose(options), state.dtype, state_dict)


def from_stored(space: Space, stored: Stored) -> Recipe:
    """The recipe for `load`."""
    seed, first_run = stored.state["stream"].tolist()
    return Recipe(space, stored.settings, stored.asked | {"seed": seed, "first_run": first_run})


def untuned(options: Options, state: RuleState) -> Options:
    """The options of a new agent that takes on another space's mask and sign, for which its step is chosen again."""
    return dataclasses.replace(state.plan.options, gain=options.gain, step=options.step, **_stream(state))


def _stream(state: RuleState) -> dict[str, Any]:
    return {"seed": state.seed, "first_run": state.first_run}


def _left_to_choose(options: Options) -> dict[str, Any]:
    """The options that a plan settles, as they were asked for."""
    return {name: getattr(options, name) for name in options.automatic}
