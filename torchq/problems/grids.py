"""Gridworlds drawn as text."""

from collections.abc import Iterable, Sequence
from typing import Any

from torchq import checks
from torchq.errors import InputError
from torchq.mdp.model import MDP

CLIFF = "............", "............", "............", "SCCCCCCCCCCG"
MOVES = {"up": (-1, 0), "right": (0, 1), "down": (1, 0), "left": (0, -1)}


def gridworld(
    layout: Sequence[str] = CLIFF, *, slip: float = 0.0, step_reward: float = -1.0, cliff_reward: float = -100.0
) -> MDP:
    """Rows of `.` (free), `#` (wall), `S` (start), `G` (goal, which ends the episode) and `C` (cliff, back to
    the start).

    With probability `slip` a move goes to one of the two sides instead. States are labelled `row:column`.
    """
    slip = checks.number("slip", slip, 0, 1)
    if not isinstance(layout, Iterable):
        raise InputError(f"layout must be rows of cells, such as ['S..', '..G']; got {layout!r}")
    rows = layout.split() if isinstance(layout, str) else layout
    cells = {(row, column): cell for row, line in enumerate(rows) for column, cell in enumerate(str(line))}
    for place, cell in cells.items():
        checks.choice(f"the layout's cell in row {place[0]}, column {place[1]}", cell, ".#SGC")
    starts = [place for place, cell in cells.items() if cell == "S"]
    if len(starts) != 1:
        raise InputError(f"the layout must have one S; it has {len(starts)}")
    number = {place: k for k, place in enumerate(place for place, cell in cells.items() if cell in ".SG")}
    steps, outcomes = list(MOVES.values()), []
    for (row, column), state in number.items():
        for action in range(4 * (cells[row, column] != "G")):
            for turn, probability in (0, 1 - slip), (1, slip / 2), (3, slip / 2):
                down, right = steps[(action + turn) % 4]
                cell = cells.get((row + down, column + right), "#")
                place = {"#": (row, column), "C": starts[0]}.get(cell, (row + down, column + right))
                outcomes.append(
                    (
                        state,
                        action,
                        number[place],
                        probability,
                        cliff_reward if cell == "C" else step_reward,
                        cell == "G",
                    )
                )
    *moves, rewards, terminated = zip(*outcomes, strict=True)
    names: Any = {"states": [f"{row}:{column}" for row, column in number], "actions": list(MOVES)}
    return MDP.from_outcomes(
        *moves, rewards=rewards, terminated=terminated, start=number[starts[0]], coordinates=list(number), **names
    )
