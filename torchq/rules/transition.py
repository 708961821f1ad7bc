"""What a rule is told: about one step in the loop, and about the progress of training on the host."""

from typing import NamedTuple

from torchq.kernel import Num


class Moment(NamedTuple):
    """One step of one run."""

    run: Num
    time: Num  # 1 for the first step
    bits: Num  # the step's random bits; `fold_in` gives more


class Transition(NamedTuple):
    """A move from a state by an action, with its reward signed to be maximised."""

    state: Num
    action: Num
    reward: Num
    next_state: Num  # the end state, if the transition terminated
    pair: Num  # state * n_actions + action


class Progress(NamedTuple):
    """Where training stands between two calls of a loop."""

    steps: int  # taken so far
    steps_per_sweep: int  # that give each weight one visit, on average
    synchronous: bool
    offset: int = 0  # added to `steps`, it gives the steps of this sampling that make as many sweeps

    @property
    def sweeps(self) -> int:
        """How many visits each weight has had on average, rounded down."""
        return (self.steps + self.offset) // self.steps_per_sweep

    def step_at(self, sweeps: int) -> int:
        """The step count at which that many are complete."""
        return sweeps * self.steps_per_sweep - self.offset
