"""The type hints that the packages share. Importing it does not import torch."""

import datetime
import os
from collections.abc import Collection, Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Protocol, TypedDict

import numpy as np
import numpy.typing
from numpy.typing import NDArray

if TYPE_CHECKING:
    import torch

type Floats = NDArray[np.floating]
type Ints = NDArray[np.integer]
type Flags = NDArray[np.bool_]
type Dates = NDArray[np.datetime64]
type Numbers = NDArray[np.floating | np.integer | np.bool_]  # any of the three

type ArrayLike = numpy.typing.ArrayLike | torch.Tensor  # a number, nested lists, an array or a tensor
type Labels = Sequence[Hashable]  # of the states or the actions, in the order of their indices
type FilePath = str | os.PathLike[str]

type LabelsLike = Collection[Hashable]  # labels as users give them, such as in an array or a pandas Index
type Column = ArrayLike | Labels  # a state or an action for each row, as an index or a label
type ByState = ArrayLike | Mapping[Any, object]  # a dict, a Series or a DataFrame is matched by label
type PolicyLike = ByState | Sequence[object]  # see `Space.policy_table`
type ColumnMap = Mapping[str, str | Sequence[str] | None]  # from our names to a table's; None ignores a column
type EndStates = LabelsLike | Hashable  # several labels, or one
type Period = float | str | datetime.timedelta  # such as 5, "month" or "15 minutes"; "any" for no period


class Frame(Protocol):
    """A pandas or polars DataFrame, or a pyarrow Table. torchq depends on none of them."""

    @property
    def columns(self) -> object: ...


type TableLike = FilePath | Frame


class TableOptions(TypedDict, total=False):
    """How to read a table, as `torchq.files.tables.open_table` describes."""

    columns: ColumnMap | None
    decimal: str | None
    encoding: str
    exact_labels: bool
    sheet: str | None
