"""The defaults on a continuous space. docs/simulators.md gives their reasons."""

import dataclasses
from typing import Any

from torchq.errors import InputError
from torchq.mdp.space import Space
from torchq.rules.exploration import EpsilonGreedy
from torchq.rules.steps import InverseRoot
from torchq.runtime.options import Options
from torchq.values import bases
from torchq.values.continuous import SparseLayout
from torchq.values.layout import Layout

EPSILON = 0.05
DELTA = 0.03  # times the usual one
FIRST_STEP = 0.5  # of the way to the target
TILE_HOLD = 100  # visits
GLOBAL_HOLD = 10_000  # steps
SMALL_BASIS = 200  # features
MAX_FOURIER_ORDER = 7
MAX_QUADRATIC_DIMENSIONS = 12


def with_continuous_defaults(options: Options, space: Space, given: set[str]) -> Options:
    """The options, with a choice for the features, the exploration and delta, unless they are among those `given`."""
    chosen: dict[str, Any] = {}
    if options.features is None:
        chosen["features"] = _small_basis(space) if options.needs_a_matrix() else bases.MixedTiles()
    if "exploration" not in given and options.followed_policy() is None:
        chosen["exploration"] = EpsilonGreedy(EPSILON)
    if "delta" not in given and isinstance(chosen.get("features", options.features), bases.Basis):
        chosen["delta"] = DELTA * options.delta
    return dataclasses.replace(options, **chosen)


def with_its_clock(options: Options, layout: Layout) -> Options:
    """`MixedTiles` count their own visits. So do other tiles, unless the user has given a step."""
    if not isinstance(layout, SparseLayout):
        if options.clock == "tile":
            raise InputError('clock="tile" needs tiles on a continuous space')
        return options
    is_open = options.clock is None and not options.needs_a_matrix() and options.matrix_gain == "auto"
    has_no_step = options.gain == "auto" and options.step is None
    takes_it = is_open and (has_no_step or isinstance(layout.features, bases.MixedTiles))
    return dataclasses.replace(options, clock="tile") if takes_it else options


def step(options: Options, layout: Layout) -> InverseRoot:
    """For a scalar gain. It falls slowly, since the policy keeps changing. The mean of the iterates takes the noise."""
    first = FIRST_STEP / max(options.delta, 1)
    if options.clock == "tile":
        return InverseRoot(first, TILE_HOLD)
    return InverseRoot(first / layout.longest, GLOBAL_HOLD)


def _small_basis(space: Space) -> bases.Basis:
    """The richest one for which a matrix gain is still quick."""
    for order in range(MAX_FOURIER_ORDER, 1, -1):
        if bases.Fourier(order).size(space) * space.n_actions <= SMALL_BASIS:
            return bases.Fourier(order)
    return bases.Polynomial(2 if bases.dimensions(space) <= MAX_QUADRATIC_DIMENSIONS else 1)
