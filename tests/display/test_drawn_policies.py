"""What the drawing of a policy shows, read back from its figure."""

import collections
import io
import itertools

import numpy as np
import pytest
from matplotlib.figure import Figure

from torchq.display.policies import draw_policy, drawable
from torchq.errors import InputError

GRID = list(itertools.product(range(3), range(2)))


def drawn(*arguments, **options):
    axis = Figure().add_subplot()
    draw_policy(axis, *arguments, **options)
    return axis


def texts(items):
    return [item.get_text() for item in items]


@pytest.mark.parametrize("written", [int, str, "tier {}".format, lambda k: (k, "only")])
def test_a_line_names_its_thresholds(written):
    levels = [10, 2, 7, 0, 3, 5]
    policy = [(level > 2) + (level > 5) for level in levels]
    axis = drawn(list(map(written, levels)), ["run", "service", "replace"], policy)
    assert texts(axis.texts) == ["up to 2", "3 to 5", "from 7"]
    assert texts(axis.get_yticklabels()) == ["run", "service", "replace"]
    assert axis.patches[0].get_data().edges.tolist() == [0, 2.5, 6, 10]


def test_a_few_words_are_categories():
    axis = drawn(["new", "good", "worn"], "ab", [0, 0, 1], marked=[False, True, False], marked_label="changes")
    assert texts(axis.get_xticklabels()) == ["new", "good", "worn"]
    assert axis.lines[-1].get_xydata().tolist() == [[1, 0]]
    assert texts(axis.get_legend().get_texts()) == ["changes"]


@pytest.mark.parametrize(
    "written", [tuple, str, lambda pair: "{}:{}".format(*pair), lambda pair: (pair[0], "nw"[pair[1]])]
)
def test_a_heat_map_has_each_action_in_its_legends_colour(written):
    policy = [0, 1, 2, -1, 1, 0]
    axis = drawn(list(map(written, GRID)), "abc", policy)
    colours = [patch.get_facecolor() for patch in axis.get_legend().get_patches()] + [(0, 0, 0, 0)]
    image = axis.images[0].get_array()
    for (x, y), action in zip(GRID, policy, strict=True):
        assert image[y, x].tolist() == np.rint(255 * np.array(colours[action])).tolist()


def test_many_numeric_actions_get_a_colour_bar():
    axis = drawn(list(itertools.product(range(5), range(4))), range(20), range(20))
    assert axis.get_legend() is None
    assert axis.child_axes[0].get_ylim() == (0, 19)


@pytest.mark.parametrize("moves", [["up", "right", "down", "left"], "NESW"])
def test_moves_are_arrows_with_row_0_on_top(moves):
    axis = drawn(range(6), moves, [0, 1, 2, 3, 0, -1], coordinates=GRID)
    arrows = axis.collections[-1]
    assert arrows.get_offsets().tolist() == [[column, row] for row, column in GRID[:5]]
    assert list(zip(arrows.U, arrows.V, strict=True)) == [(0, 1), (1, 0), (0, -1), (-1, 0), (0, 1)]
    assert axis.yaxis_inverted()


def test_arrows_over_x_and_y_have_y_upwards():
    place = collections.namedtuple("Place", "x y")
    axis = drawn([place(*pair) for pair in GRID], ["north", "east", "wait"], [0, 1, 0, 1, 0, 2])
    assert (axis.get_xlabel(), axis.get_ylabel(), axis.yaxis_inverted()) == ("x", "y", False)
    assert texts(axis.get_legend().get_texts()) == ["wait"]


def test_readings_on_no_lattice_are_a_thinned_scatter():
    points = np.random.default_rng(0).normal(size=(50_000, 2))
    (scatter,) = drawn(range(len(points)), "ab", points[:, 0] > 0, coordinates=points).collections
    assert len(scatter.get_offsets()) == 5000
    is_first = (scatter.get_facecolors() == scatter.get_facecolors()[0]).all(1)
    assert len(set(zip(is_first, scatter.get_offsets()[:, 0] > 0, strict=True))) == 2


def test_an_odd_state_is_named_beside_the_drawing():
    assert drawn([*GRID, "broken"], ["run", "fix"], [0] * 6 + [1]).get_title("right") == "Not drawn: broken: fix"


def test_labels_stay_text():
    labels = [r"$\frac$", "_hidden", "x" * 200]
    axis = drawn(list(itertools.product(labels, labels)), labels, [0, 1, 2] * 3, axis_names=labels[:2])
    axis.figure.savefig(io.BytesIO(), format="png")
    assert texts(axis.get_legend().get_texts()) == [*labels[:2], "x" * 15 + "…" + "x" * 8]


@pytest.mark.parametrize("policy", [[-1], [0]])
def test_a_single_state_is_no_trouble(policy):
    drawn(["only"], ["stay"], policy).figure.savefig(io.BytesIO(), format="png")


@pytest.mark.parametrize(
    "states", [list(itertools.product(range(3), repeat=3)), list(map("".join, itertools.product("abcdef", repeat=2)))]
)
def test_states_on_no_line_or_plane_are_refused(states):
    assert not drawable(states, None)
    with pytest.raises(InputError, match="no line or plane"):
        drawn(states, "a", [0] * len(states))
