"""The type hints that the packages share. Importing it does not import torch."""

import datetime
import os
from collections.abc import Collection, Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias, TypedDict, Union

import numpy as np
import numpy.typing
from numpy.typing import NDArray

if TYPE_CHECKING:
    import torch

Floats: TypeAlias = NDArray[np.floating]
Ints: TypeAlias = NDArray[np.integer]
Flags: TypeAlias = NDArray[np.bool_]
Dates: TypeAlias = NDArray[np.datetime64]
Numbers: TypeAlias = NDArray[np.floating | np.integer | np.bool_]  # any of the three

ArrayLike: TypeAlias = Union[numpy.typing.ArrayLike, "torch.Tensor"]  # a number, nested lists, an array or a tensor
Labels: TypeAlias = Sequence[Hashable]  # of the states or the actions, in the order of their indices
FilePath: TypeAlias = str | os.PathLike[str]

LabelsLike: TypeAlias = Collection[Hashable]  # labels as users give them, such as in an array or a pandas Index
Column: TypeAlias = ArrayLike | Labels  # a state or an action for each row, as an index or a label
ByState: TypeAlias = ArrayLike | Mapping[Any, object]  # a dict, a Series or a DataFrame is matched by label
PolicyLike: TypeAlias = ByState | Sequence[object]  # see `Space.policy_table`
ColumnMap: TypeAlias = Mapping[str, str | Sequence[str] | None]  # from our names to a table's; None ignores a column
EndStates: TypeAlias = LabelsLike | Hashable  # several labels, or one
Period: TypeAlias = float | str | datetime.timedelta  # such as 5, "month" or "15 minutes"; "any" for no period


class Frame(Protocol):
    """A pandas or polars DataFrame, or a pyarrow Table. torchq depends on none of them."""

    @property
    def columns(self) -> object: ...


TableLike: TypeAlias = FilePath | Frame


class TableOptions(TypedDict, total=False):
    """How to read a table, as `torchq.files.tables.open_table` describes."""

    columns: ColumnMap | None
    decimal: str | None
    encoding: str
    exact_labels: bool
    sheet: str | None
