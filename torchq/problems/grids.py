"""Gridworlds drawn as text."""

from collections.abc import Iterable, Sequence

from torchq import checks
from torchq.errors import InputError
from torchq.mdp.model import MDP
from torchq.problems.rows import OutcomeRow, from_rows

type Place = tuple[int, int]  # row, column

CLIFF = "............", "............", "............", "SCCCCCCCCCCG"
MOVES = {"up": (-1, 0), "right": (0, 1), "down": (1, 0), "left": (0, -1)}  # clockwise


def gridworld(
    layout: Sequence[str] = CLIFF, *, slip: float = 0.0, step_reward: float = -1.0, cliff_reward: float = -100.0
) -> MDP:
    """A gridworld drawn as rows of cells. The default is Sutton and Barto's cliff walk.

    A cell is `.` (free), `#` (wall), `S` (start), `G` (goal, which ends the episode) or `C` (cliff, back to the start).
    With probability `slip` a move goes to one of the two sides instead. States are labelled `row:column`.
    """
    slip = checks.number("slip", slip, 0, 1)
    cells, start = _read_layout(layout)
    places = [place for place, cell in cells.items() if cell in ".SG"]
    state_at = {place: state for state, place in enumerate(places)}
    steps = list(MOVES.values())
    turns = (0, 1 - slip), (1, slip / 2), (-1, slip / 2)  # quarter turns clockwise, each with its probability
    outcomes: list[OutcomeRow] = []
    for (row, column), state in state_at.items():
        if cells[row, column] == "G":
            continue
        for action in range(len(steps)):
            for turn, probability in turns:
                down, right = steps[(action + turn) % len(steps)]
                target = row + down, column + right
                cell = cells.get(target, "#")
                if cell == "C":
                    outcomes.append((state, action, state_at[start], probability, cliff_reward, False))
                else:
                    next_state = state if cell == "#" else state_at[target]
                    outcomes.append((state, action, next_state, probability, step_reward, cell == "G"))
    labels = [f"{row}:{column}" for row, column in places]
    return from_rows(outcomes, states=labels, actions=list(MOVES), start=state_at[start], coordinates=places)


def _read_layout(layout: Sequence[str]) -> tuple[dict[Place, str], Place]:
    """The cell at each place, and the place of the start."""
    if not isinstance(layout, Iterable):
        raise InputError(f"layout must be rows of cells, such as ['S..', '..G']; got {layout!r}")
    rows = layout.split() if isinstance(layout, str) else layout
    cells = {(row, column): cell for row, line in enumerate(rows) for column, cell in enumerate(str(line))}
    for place, cell in cells.items():
        checks.choice(f"the layout's cell in row {place[0]}, column {place[1]}", cell, ".#SGC")
    starts = [place for place, cell in cells.items() if cell == "S"]
    if len(starts) != 1:
        raise InputError(f"the layout must have one S; it has {len(starts)}")
    return cells, starts[0]
