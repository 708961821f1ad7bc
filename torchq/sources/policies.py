"""A policy in any of the forms that users give one, as a part that compiled code follows."""

import reprlib
from collections.abc import Callable
from numbers import Real
from typing import Any

import numpy as np
import torch

from torchq import checks
from torchq.engine.policies import Asked, Drawn, Greedy, Policy
from torchq.errors import InputError
from torchq.hints import Floats, PolicyLike
from torchq.mdp.space import Space
from torchq.protocols import Learner, Scorer
from torchq.rules.choice import evenly
from torchq.sources.copies import Callback, Copies
from torchq.values.scorers import LinearScorer

type AnyPolicy = Learner | Callable[[Any], object] | PolicyLike | None


def drawn(space: Space, table: Floats | None) -> Drawn:
    """From [S,A] probabilities, or uniform if there are none."""
    if table is None or not table.size:
        table = evenly(space) if space.finite else np.ones((1, space.n_actions))
    return Drawn(torch.tensor(table))


def scorer_of(learner: Learner, space: Space, runs: int, kind: str) -> Scorer:
    """The first runs' values, if the learner is one for this space."""
    if learner.space.n_actions == 1 < space.n_actions:
        raise InputError(f"{type(learner).__name__} picks no actions, so it has no greedy policy to play")
    learner.space.require_same(space, kind)
    return learner.scorer(runs)


def greedy(scorer: Scorer) -> Greedy | None:
    """None if only the host can work out the values."""
    function = scorer.function() if isinstance(scorer, LinearScorer) else None
    return None if function is None else Greedy(function)


class Following:
    """`part` follows a function of the state, a table, or with None the uniform policy."""

    def __init__(self, policy: Callable[[Any], object] | PolicyLike | None, space: Space, copies: Copies) -> None:
        self.space = space
        self.copies = copies
        self.callback: Callback | None = None
        self.part: Policy
        if callable(policy):
            self.function = policy
            self.by_label = {label: place for place, label in enumerate(space.actions)}
            self.takes_indices = not any(isinstance(label, Real) for label in space.actions)
            self.position = copies.world.seen.position.numpy()
            self.allowed = copies.world.seen.allowed.numpy()
            self.callback = Callback(self._answer)
            self.part = Asked(self.callback.address)
        elif policy is None or space.finite:
            self.part = drawn(space, None if policy is None else space.policy_table(policy))
        else:
            given = checks.type_name(policy)
            raise InputError(f"on continuous states a policy is an agent, a function of the state or None; got {given}")

    def raise_error(self) -> None:
        """What the user's function raised, if anything."""
        if self.callback:
            self.callback.raise_error()

    def _answer(self, run: int, *_: int) -> int:
        space = self.space
        state = self.copies.state(run)
        chosen = self.function(state)
        plain = chosen.item() if hasattr(chosen, "item") else chosen
        action = self.by_label.get(plain, plain if self.takes_indices else None) if plain.__hash__ else None
        if not (isinstance(action, int) and 0 <= action < space.n_actions):
            shown = reprlib.repr(list(space.actions))
            raise InputError(f"the policy takes {plain!r} in the state {state}, which is not among the actions {shown}")
        if not self.allowed[run, action] or (space.finite and not space.admissible[self.position[run], action]):
            raise InputError(f"the policy takes {plain!r} in the state {state}, where that is not allowed")
        return 1 + action
