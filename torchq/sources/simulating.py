"""`tq.simulate`: a log of a policy's steps in any source."""

import contextlib
from collections.abc import Callable

import numpy as np
import torch

from torchq import checks, memory
from torchq.engine import playing, sampling
from torchq.engine.playing import Rows
from torchq.engine.worlds import NO_TIME_LIMIT, Modelled
from torchq.errors import InputError
from torchq.hints import Labels
from torchq.kernel.bits import run_keys
from torchq.kernel.calls import prepared
from torchq.mdp.columns import Columns
from torchq.mdp.model import MDP
from torchq.mdp.space import Space
from torchq.protocols import Learner, Scorer, Standing
from torchq.sources import policies
from torchq.sources.copies import Copies, observations_of
from torchq.sources.interactive import Interactive
from torchq.sources.log import Log
from torchq.sources.playing import STEPS_AT_ONCE
from torchq.sources.policies import AnyPolicy, Following

BYTES_PER_ROW = 100
BYTES_PER_COORDINATE = 120  # of a continuous state, which becomes a label


class ModelCopies(Copies):
    """A finite model as a world."""

    def __init__(self, mdp: MDP, standing: Standing) -> None:
        self.labels = mdp.states
        self.position = standing.position.numpy()
        tables = sampling.outcomes(mdp, None), sampling.starts(mdp)
        seen = observations_of(mdp, standing)
        self.world = Modelled(seen, standing.age, NO_TIME_LIMIT, *tables, mdp.n_actions, mdp.n_states, mdp.sign)

    def state(self, run: int) -> object:
        return self.labels[self.position[run]]


def simulate(source: MDP | Interactive, policy: AnyPolicy, steps: float, *, seed: int = 0) -> Log:
    """A log of one trajectory, which starts again after each episode.

    >>> import torchq as tq
    >>> tq.simulate(tq.problems.six_state(), None, 1000)
    Log(1,000 rows, 6 states, 4 actions)

    Args:
        source: a model, a simulator or an environment. Each continuous state in the log is a label of its own: the
            tuple of its coordinates. A row that terminates keeps its own state as the next.
        policy: an agent, whose first run acts greedily; a function from a state to an action's label, or its index if
            no label is a number; a table, as `evaluate` takes it; or None for the uniform policy.
    """
    if not isinstance(source, MDP | Interactive):
        raise InputError(f"simulate takes an MDP, a tq.Simulator or a tq.Environment; got {checks.type_name(source)}")
    space = source if isinstance(source, MDP) else source.space
    count = checks.whole("steps", steps)
    size = count * (BYTES_PER_ROW + BYTES_PER_COORDINATE * space.n_coordinates)
    memory.require(size, f"a log of {count:,} rows", "lower steps")
    keys = run_keys(checks.seed(seed), 0, 1)
    standing = Standing.own(space, 1)
    rows = Rows.new(count, space.n_coordinates)
    with contextlib.closing(
        ModelCopies(source, standing) if isinstance(source, MDP) else source.copies(standing)
    ) as copies:
        greedy = None
        if isinstance(policy, Learner):
            scorer = policies.scorer_of(policy, space, 1, "the source")
            greedy = policies.greedy(scorer)
            policy = _from_the_host(scorer, space, copies)
        following = Following(policy, space, copies)
        record = prepared(playing.record, copies.world, greedy or following.part, keys, rows, later=(0, 0))
        try:
            for done in range(0, count, STEPS_AT_ONCE):
                with copies.explained():
                    record(done, min(done + STEPS_AT_ONCE, count))
        finally:
            following.raise_error()
    return Log.of(_columns(rows, space), space.minimize)


def _from_the_host(scorer: Scorer, space: Space, copies: Copies) -> Callable[[object], object]:
    """The greedy policy as a function, for values that compiled code cannot work out."""
    seen = copies.world.seen
    state = seen.position if space.bounds is None else seen.point.view(space.bounds[:1].shape)

    def policy(_: object) -> object:
        scores = torch.tensor(scorer(state.numpy())).masked_fill(~seen.allowed, -torch.inf)
        return space.actions[int(scores.argmax())]

    return policy


def _columns(rows: Rows, space: Space) -> Columns:
    labels: Labels = space.states
    numbers = rows.positions
    if not space.finite:
        points, inverse = np.unique(rows.points.reshape(-1, space.n_coordinates), axis=0, return_inverse=True)
        labels = list(map(tuple, points.tolist()))
        numbers = inverse.reshape(-1, 2)
    state, after = numbers.T
    next_state = np.where(rows.terminated, state, after)
    return Columns(state, rows.actions, next_state, rows.rewards, rows.terminated, labels, space.actions)
