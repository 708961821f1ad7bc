"""Tables as data frames."""

import sys

import numpy as np
import pytest
import torch

from torchq.display.frames import frame


def test_a_frame_keeps_labels_and_copies_numbers():
    pytest.importorskip("pandas")
    values = torch.tensor([1.5, 2.5])
    made = frame({"state": [(0, 1), (1, 0)], "action": [3, None], "value": values, "rows": np.arange(2)}, "state")
    values.zero_()
    assert made.to_dict("index") == {
        (0, 1): {"action": 3, "value": 1.5, "rows": 0},
        (1, 0): {"action": None, "value": 2.5, "rows": 1},
    }


def test_missing_pandas_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(ImportError, match="pip install pandas"):
        frame({"state": [0]})
