"""What the user asks of a neural learner."""

import dataclasses
import functools
from collections.abc import Mapping
from typing import Any

import numpy as np
from torch import nn

from torchq import checks
from torchq.errors import InputError
from torchq.hints import ByState, Floats
from torchq.mdp.space import Space
from torchq.neural.mlp import MLP
from torchq.neural.networks import Factory
from torchq.rules import steps
from torchq.rules.exploration import Directed, EpsilonGreedy, Exploration
from torchq.rules.steps import InverseRoot, Linear, Schedule
from torchq.runtime.options import Options

LEARNING_RATE = InverseRoot(2e-3, 2000)
EXPLORATION = EpsilonGreedy(Linear(1, 0.1, 20_000))
MAX_ONE_HOT = 1024  # states
MAX_RUNS = 10_000
MAX_WIDTH = 8192
MAX_DEPTH = 100
MAX_BATCH = 2**20
MAX_REPLAY = 2**31


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class NetworkOptions:
    """The options of `DeepQ` and `RelativeDeepQ`, checked once and frozen. `agent.options` holds them.

    Attributes:
        gamma: the discount, from 0 to 1.
        runs: how many independent networks train together.
        network: makes a module that turns [batch, inputs] into [batch, actions]. It takes (inputs, actions), or
            nothing. By default it is an MLP with `depth` hidden layers of `width` units.
        features: [S,k], the inputs in each finite state. By default they are the states' coordinates, or else one-hot.
        double: whether the network picks the next action, and its slow copy only values it.
        delta: the relative rule subtracts delta times the minibatch's mean value, until the run first terminates.
        learning_rate: Adam's, as a number or one of `tq.steps` over the updates.
        batch_size: the transitions in each update.
        steps_per_update: how many steps each run takes between two updates.
        replay_size: how many of its latest transitions each run keeps.
        exploration: `EpsilonGreedy`, `Softmax`, `Uniform` or `Randomized`, from `tq.exploration`.
        seed, first_run: run i draws its first weights and its steps from the random stream (seed, first_run + i).
    """

    gamma: float
    runs: int = 1
    network: Factory | None = None
    width: int = 64
    depth: int = 2
    features: ByState | None = None
    double: bool = False
    delta: float = 0.0
    learning_rate: Schedule | float = LEARNING_RATE
    batch_size: int = 128
    steps_per_update: int = 4
    replay_size: int = 100_000
    exploration: Exploration = EXPLORATION
    seed: int = 0
    first_run: int = 0

    def factory(self) -> Factory:
        """What makes each run's network."""
        return self.network or functools.partial(MLP, width=self.width, depth=self.depth)

    def sampled(self, space: Space) -> Space:
        """What the networks really learn on, as for any rule."""
        return Options(gamma=self.gamma).sampled(space)

    def followed_policy(self) -> None:
        """A network learns the best policy, and evaluates no given one."""


def checked(algorithm: str, space: Space, given: Mapping[str, Any]) -> NetworkOptions:
    """None stands for the default."""
    for name, value in given.items():
        checks.choice(f"an option of {algorithm}", name, (field.name for field in dataclasses.fields(NetworkOptions)))
        if name != "features" and checks.is_sequence(value):
            raise InputError(f"{algorithm} takes one {name} for all its runs; make an agent for each value")
    chosen = {name: value for name, value in given.items() if value is not None or name == "gamma"}
    asked = NetworkOptions(**chosen)
    if asked.network is not None:
        _check_factory(asked.network)
        if (asked.width, asked.depth) != (NetworkOptions.width, NetworkOptions.depth):
            raise InputError("width and depth shape the default network, so they do not go with network=")
    if not isinstance(asked.exploration, Exploration) or isinstance(asked.exploration, Directed):
        raise InputError(
            f"{algorithm} explores by EpsilonGreedy, Softmax, Uniform or Randomized; got {asked.exploration!r}"
        )
    return NetworkOptions(
        gamma=checks.discount(asked.gamma),
        runs=checks.whole("runs", asked.runs, high=MAX_RUNS),
        network=asked.network,
        width=checks.whole("width", asked.width, high=MAX_WIDTH),
        depth=checks.whole("depth", asked.depth, high=MAX_DEPTH),
        features=_checked_features(asked.features, space),
        double=bool(checks.flags("double", asked.double, ())),
        delta=checks.number("delta", asked.delta, 0),
        learning_rate=steps.as_schedule("learning_rate", asked.learning_rate),
        batch_size=checks.whole("batch_size", asked.batch_size, high=MAX_BATCH),
        steps_per_update=checks.whole("steps_per_update", asked.steps_per_update),
        replay_size=checks.whole("replay_size", asked.replay_size, high=MAX_REPLAY),
        exploration=asked.exploration.copy_for(space),
        seed=checks.seed(asked.seed),
        first_run=checks.whole("first_run", asked.first_run, 0),
    )


def _check_factory(network: object) -> None:
    if isinstance(network, nn.Module):
        raise InputError("network must make a module for each run, and not be one; write network=lambda: YourModule()")
    if not callable(network):
        raise InputError(f"network must be a function or a class that makes a module; got {checks.type_name(network)}")


def _checked_features(features: ByState | None, space: Space) -> Floats | None:
    if features is None:
        if space.finite and space.coordinates is None and space.n_states > MAX_ONE_HOT:
            raise InputError(
                f"the {space.n_states:,} states have no coordinates, and one-hot inputs stop at {MAX_ONE_HOT:,}; "
                "give features=[S,k], or use a table"
            )
        return None
    if not space.finite:
        raise InputError("on continuous states the network's input is the observation; put any features in network=")
    table = checks.reals("features", space.aligned("features", features))
    if table.ndim not in (1, 2) or len(table) != space.n_states or not table.size:
        raise InputError(f"a network's features must have shape [{space.n_states}, k]; got {list(table.shape)}")
    return np.array(table.reshape(space.n_states, -1), order="C")
