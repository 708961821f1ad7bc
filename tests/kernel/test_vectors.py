"""The compiled vector operations, against NumPy."""

import numpy as np
import pytest

from torchq.kernel import vectors
from torchq.kernel.compiler import jit
from torchq.kernel.primitives import unrolled


@jit
def compiled_max(table, row, group, count):
    return vectors.segment_max(table, row, group, count)


@jit
def compiled_argmax(table, row, group, count):
    return vectors.segment_argmax(table, row, group, count)


@jit
def compiled_products(rows, images, row, weights, matrices, probe):
    vectors.both_products(rows, images, row, weights, matrices, probe)


@pytest.mark.parametrize("count", [1, 7, 8, 9, 15, 16, 17, 50])
def test_a_segments_maximum_is_found_in_any_place_and_its_neighbours_do_not_count(count):
    for place in range(count):
        table = np.full((2, 3 * count), 9.0)
        table[1, count : 2 * count] = np.where(np.arange(count) % 3, -np.arange(count), -np.inf)
        table[1, count + place] = 0.5
        assert compiled_max(table, 1, 1, count) == 0.5


@pytest.mark.parametrize("count", [1, 2, 7, 8, 9, 15, 16, 17, 50])
@pytest.mark.parametrize("kind", [int, unrolled])
def test_the_first_of_tied_entries_is_the_argmax(count, kind):
    table = np.random.default_rng(count).choice([-np.inf, 0, 1], (100, 3 * count), p=[0.5, 0.4, 0.1])
    found = [compiled_argmax(table, row, 1, kind(count)) for row in range(100)]
    assert found == table[:, count : 2 * count].argmax(1).tolist()


def test_a_table_that_is_stored_by_columns_gives_the_same():
    table = np.random.default_rng(0).normal(size=(60, 30)).T
    assert [compiled_argmax(table, row, 1, 20) for row in range(30)] == table[:, 20:40].argmax(1).tolist()
    assert [compiled_max(table, row, 1, 20) for row in range(30)] == table[:, 20:40].max(1).tolist()


@pytest.mark.parametrize(("lines", "width"), [(1, 8), (8, 8), (21, 24), (70, 72), (71, 72)])
def test_both_products_of_a_matrix(lines, width):
    random = np.random.default_rng(lines)
    matrices = random.normal(size=(2, lines, width))
    weights, probe = random.normal(size=(2, width))
    rows = np.ones((2, width))
    images = np.zeros((2, width))
    compiled_products(rows, images, 1, weights, matrices, probe)
    np.testing.assert_allclose(rows, [np.ones(width), weights[:lines] @ matrices[1]], atol=1e-12)
    np.testing.assert_allclose(images[1], np.pad(matrices[1] @ probe, (0, width - lines)), atol=1e-12)
