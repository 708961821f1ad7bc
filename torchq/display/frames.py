"""Tables as pandas data frames. torchq does not depend on pandas."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
import torch
from numpy.typing import NDArray

from torchq.errors import TorchqError

if TYPE_CHECKING:
    import pandas

type TableColumn = Sequence[object] | torch.Tensor | NDArray[np.generic]  # a sequence may hold users' labels
type Table = Mapping[str, TableColumn]


class MissingPandasError(TorchqError, ImportError):
    """A data frame was asked for, and pandas is not installed."""


def frame(table: Table, index: str | Sequence[str] | None = None) -> pandas.DataFrame:
    """A copy of the columns, indexed by the one that is named, or by several. A tuple stays one label."""
    try:
        import pandas
    except ImportError:
        raise MissingPandasError("to_frame() needs pandas; install it with: pip install pandas") from None

    def series(column: TableColumn) -> pandas.Series:
        if isinstance(column, torch.Tensor):
            return pandas.Series(column.detach().cpu().numpy(), copy=True)
        has_gaps = isinstance(column, Sequence) and None in column  # whole numbers beside None would become floats
        return pandas.Series(column, dtype=object if has_gaps else None, copy=True)

    result = pandas.DataFrame({name: series(column) for name, column in table.items()})
    return result if index is None else result.set_index(index if isinstance(index, str) else list(index))


def table_rows(table: Table, indices: NDArray[np.integer]) -> dict[str, TableColumn]:
    """A table of the rows at these indices, such as those of `natural_order`."""
    listed = indices.tolist()
    return {
        name: [column[k] for k in listed] if isinstance(column, Sequence) else column[indices.copy()]
        for name, column in table.items()
    }
