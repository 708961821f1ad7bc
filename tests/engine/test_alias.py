"""The alias tables that outcomes are drawn from."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from torchq.engine.alias import alias_tables

from support import close
from support.properties import seeded


@seeded
@given(
    st.lists(
        st.lists(st.floats(0, 1), min_size=1, max_size=9).filter(lambda row: sum(row) > 1e-3), min_size=1, max_size=4
    )
)
def test_alias_tables_hold_exactly_the_given_probabilities(rows):
    probability = np.concatenate([np.array(row) / sum(row) for row in rows])
    table = alias_tables(np.cumsum([0, *map(len, rows)]), probability, [np.arange(len(probability))], probability, True)
    codes = table.codes.numpy().reshape(-1, 3)
    slots = np.diff(table.first)
    second = codes[:, 0].view(np.uint32) / 2**32
    mass = np.column_stack([1 - second, second]) / np.repeat(slots, slots)[:, None]
    held = np.bincount(codes[:, 1:].ravel(), mass.ravel(), len(probability))
    close(held, probability, 1e-9)
    assert not held[probability == 0].any()
