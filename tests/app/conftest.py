"""Fixtures for the tests of the command line."""

import pytest

from support import figures


@pytest.fixture(scope="module")
def unsaved_figures():
    """For a module whose tests look at no figure."""
    with figures.unsaved():
        yield
