"""An algorithm's docstring stands alone."""

import doctest
import inspect

import pytest

import torchq as tq
from torchq.algorithms import catalog

every_algorithm = pytest.mark.parametrize("kind", catalog().values(), ids=catalog())


@pytest.mark.parametrize("documented", [*catalog().values(), tq.theory.predict], ids=lambda value: value.__name__)
def test_its_example_prints_what_it_shows(documented):
    example = doctest.DocTestParser().get_doctest(documented.__doc__, {}, documented.__name__, None, 0)
    failed, attempted = doctest.DocTestRunner().run(example)
    assert attempted > 0 == failed


@every_algorithm
def test_it_gives_the_update(kind):
    assert any(line.startswith("    ") and "+= " in line for line in inspect.cleandoc(kind.__doc__).splitlines())


@every_algorithm
def test_it_names_its_paper(kind):
    assert inspect.cleandoc(kind.__doc__).split("\n\n")[-1].startswith("Paper")
