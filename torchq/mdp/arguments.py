"""The keyword arguments of `MDP`'s constructors, for type checkers."""

from collections.abc import Hashable
from typing import Required, TypedDict

from torchq.hints import ByState, EndStates, Floats, Ints, LabelsLike, Numbers, TableOptions

type Start = ByState | Hashable  # a distribution over the states, or one state's label or index


class ModelOptions(TypedDict, total=False):
    """The options that every constructor from arrays passes on to `MDP` itself."""

    start: Start | None
    coordinates: ByState | None


class LabelOptions(ModelOptions, total=False):
    """The options of `MDP.from_arrays`."""

    states: LabelsLike | None
    actions: LabelsLike | None


class MaskOptions(ModelOptions, total=False):
    """The options of `MDP.from_outcomes`."""

    mask: ByState | None


class PairOptions(LabelOptions, MaskOptions, total=False):
    """The options of `MDP.from_pairs`."""


class LoadOptions(TableOptions, total=False):
    """The options of `MDP.load`."""

    start: Start | None
    layout: str | None
    end_states: EndStates | None


class OutcomeArguments(PairOptions, total=False):
    """A model as the arguments of `MDP.from_outcomes`, which is what the importers produce."""

    state: Required[Ints]
    action: Required[Ints]
    next_state: Required[Ints]
    probability: Required[Floats]
    rewards: Numbers | None
    costs: Numbers | None
    terminated: Numbers | None
