"""The type hints that the packages share. Importing it does not import torch."""

import os
from collections.abc import Collection, Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias, TypedDict, Union

import numpy as np
import numpy.typing
from numpy.typing import NDArray

if TYPE_CHECKING:
    import torch

Floats: TypeAlias = NDArray[np.floating]
Ints: TypeAlias = NDArray[np.integer]
Flags: TypeAlias = NDArray[np.bool_]
Numbers: TypeAlias = NDArray[np.floating | np.integer | np.bool_]  # any of the three

ArrayLike: TypeAlias = Union[numpy.typing.ArrayLike, "torch.Tensor"]  # a number, nested lists, an array or a tensor
Labels: TypeAlias = Sequence[Hashable]  # of the states or the actions, in the order of their indices
FilePath: TypeAlias = str | os.PathLike[str]

LabelsLike: TypeAlias = Collection[Hashable]  # labels as users give them, such as in an array or a pandas Index
Column: TypeAlias = ArrayLike | Labels  # a state or an action for each row, as an index or a label
ByState: TypeAlias = ArrayLike | Mapping[Any, object]  # a dict, a Series or a DataFrame is matched by label
PolicyLike: TypeAlias = ByState | Sequence[object]  # see `Space.policy_table`


class TableOptions(TypedDict, total=False):
    """How to read a CSV or Parquet table, as `torchq.files.tables.open_table` describes."""

    columns: Mapping[str, str | None] | None
    decimal: str | None
    encoding: str
    exact_labels: bool
