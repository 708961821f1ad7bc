"""Labels are written so that a spreadsheet takes them for text."""

from hypothesis import given
from hypothesis import strategies as st

from torchq.files.writing import as_text, from_text

from support.properties import seeded

LABELS = st.text("'=+-@ a1.")


@seeded
@given(LABELS)
def test_spreadsheet_text_is_undone_exactly(label):
    assert from_text(as_text(label)) == label


@seeded
@given(LABELS)
def test_spreadsheet_text_never_starts_a_formula(label):
    assert not as_text(label).lstrip().startswith(("=", "@"))
