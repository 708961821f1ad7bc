"""Solutions in the model's labels."""

import subprocess
import sys

import numpy as np
import pytest
from matplotlib.figure import Figure

import torchq as tq

MACHINE = tq.MDP.from_outcomes(
    ["new", "new", "worn", "worn"],
    ["run", "run", "run", "replace"],
    ["new", "worn", "worn", "new"],
    [0.9, 0.1, 1, 1],
    costs=[0, 0, 4, 11],
    start="new",
)


def test_a_solution_recommends_by_label():
    assert tq.solve(MACHINE, 1).recommendations == {"new": "run", "worn": "replace"}


def test_reprs_are_short():
    assert repr(tq.solve(MACHINE, 1)) == "Solution(2 states, 2 actions, gamma=1, average cost 1)"
    assert repr(tq.solve(MACHINE, 0)) == "Solution(2 states, 2 actions, gamma=0, expected cost 0)"
    plan = tq.solve(MACHINE, 1, horizon=2)
    assert repr(plan) == "HorizonSolution(2 periods, 2 states, 2 actions, gamma=1, expected cost 0.4)"


def test_frames_are_indexed_by_label():
    pytest.importorskip("pandas")
    assert tq.solve(MACHINE, 0).to_frame().loc["worn"].to_dict() == {"action": "run", "value": 4}
    assert tq.solve(MACHINE, 1, horizon=2).to_frame().loc[0, "worn"].to_dict() == {"action": "run", "value": 8}


def test_a_plan_is_a_heat_map_by_period_and_state():
    plan = tq.solve(MACHINE, 1, horizon=6)
    axis = plan.plot(Figure().add_subplot())
    image = axis.images[0].get_array()
    assert (image != image[0, 0]).any(-1).tolist() == (plan.policy.T == 1).tolist()
    assert [text.get_text() for text in axis.get_yticklabels()] == ["new", "worn"]


@pytest.mark.parametrize(("north", "east"), [((0, 1), (1, 0)), ((0, -1), (1, 0)), ((-1, 0), (0, 1)), ((1, 0), (0, 1))])
def test_arrows_point_at_the_goal_however_the_coordinates_run(north, east):
    def outcomes(place, move):
        target = np.add(place, north if move == "north" else east)
        yield 1, tuple(target), -1

    def moves(place):
        return ["east"] if np.dot(place, east) < 2 else ["north"] * (int(np.dot(place, north)) < 2)

    axis = tq.solve(tq.MDP.from_function(outcomes, moves, (0, 0)), 1).plot(Figure().add_subplot())
    arrows = axis.collections[-1]
    on_screen = axis.transData.transform(arrows.get_offsets())
    (top,) = np.flatnonzero(on_screen[:, 1] == on_screen[:, 1].max())
    assert on_screen[top, 0] == on_screen[:, 0].max()
    assert (arrows.U[top], arrows.V[top]) == (0, 1)


def test_plot_works_with_no_display_and_no_pandas():
    code = (
        "import sys; sys.modules['pandas'] = None; import torchq as tq; "
        "print(tq.solve(tq.problems.forest(5), 0.9, horizon=3).plot().get_xlabel())"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "Period\n"
