"""Models so small that their answers can be worked out on paper."""

import math

import numpy as np
import pandas as pd

import torchq as tq

MASKED = {"P": [[[0, 1], [1, 0]], [[0, 1], [0, 0]]], "rewards": [[-1, -3], [-2, 0]]}  # but for the mask
MASKED_Q = [[-3, -4.5], [-4, -math.inf]]  # at gamma = 0.5


def masked():
    """State 1 absorbs, and its action 1 is inadmissible."""
    return tq.MDP.from_arrays(**MASKED, mask=[[1, 1], [1, 0]])


END_STATES = {
    "a free self-loop": lambda: tq.MDP.from_arrays([[[0.5, 0.5]], [[0, 1]]], rewards=[[3.5], [0]], start=0),
    "a row of zeros": lambda: tq.MDP.from_arrays([[[0.5, 0.5]], [[0, 0]]], rewards=[3.5, 0], start=0),
    "an empty pair": lambda: tq.MDP.from_pairs([0, 1], [0, 0], [[0.5, 0.5], [0, 0]], [3.5, 0]),
}
END_STATE_TOTALS = [7, 0]  # state 0 pays 3.5 for two steps on average

NOW_OR_LATER_Q = [1, 1.35]  # of state 0 at gamma = 0.9


def now_or_later():
    """Action 0 ends with 1 now, and action 1 with 1.5 a step later."""
    return tq.MDP.from_outcomes(
        [0, 0, 1], [0, 1, 0], [0, 1, 1], [1, 1, 1], rewards=[1, 0, 1.5], terminated=[True, False, True], start=0
    )


ENDING_MOVE_VALUES = [5, 3.5]  # at gamma = 0.5


def ending_move():
    """The move from state 0 to 1 ends the episode, though state 1 has a move of its own."""
    return tq.MDP.from_outcomes([0, 1], [0, 0], [1, 0], [1, 1], rewards=[5, 1], terminated=[True, False])


def periodic():
    """Two states take turns to pay 0 and 6."""
    return tq.MDP.from_arrays([[[0, 1]], [[1, 0]]], rewards=[[0], [6]])


def repeated_outcomes():
    """One pair, two of whose outcomes differ only in their reward. At gamma = 0.5 it is worth 8 / 3."""
    return tq.MDP.from_outcomes([0] * 3, [0] * 3, [0, 0, 1], [0.25, 0.25, 0.5], rewards=[0, 4, 2], terminated=[0, 0, 1])


def machine(new, worn, run, replace, **options):
    """The model of docs/your-problem.md. Its best average cost is 2."""
    moves = [new, new, worn, worn], [run, run, run, replace], [new, worn, worn, new]
    return tq.MDP.from_outcomes(*moves, [0.9, 0.1, 1.0, 1.0], costs=[0, 0, 4, 22], **options)


NUMBERED_MACHINES = {
    "from 1": lambda: machine(1, 2, 0, 1),
    "from 1, named": lambda: machine(1, 2, 0, 1, states=[1, 2]),
    "named backwards": lambda: machine(0, 1, 0, 1, states=[1, 0]),
    "negative": lambda: machine(-1, 0, 0, 1),
    "actions with gaps": lambda: machine(0, 1, 199, 299),
    "actions with gaps, named": lambda: machine(0, 1, 199, 299, actions=[199, 299]),
    "indices into text": lambda: machine(0, 1, 0, 1, states=["new", "worn"]),
}


def labelled_table():
    """A model whose rewards, [[1, 2], [3, 4]], come as a table in another order, and that table."""
    table = pd.DataFrame({"replace": {"worn": 4.0, "new": 2.0}, "run": {"worn": 3.0, "new": 1.0}})
    mdp = tq.MDP.from_arrays(np.full((2, 2, 2), 0.5), table, states=["new", "worn"], actions=["run", "replace"])
    return mdp, table
