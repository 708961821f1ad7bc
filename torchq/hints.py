"""The type hints that the packages share. Importing it does not import torch."""

import os
from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, TypeAlias, Union

import numpy as np
import numpy.typing
from numpy.typing import NDArray

if TYPE_CHECKING:
    import torch

Floats: TypeAlias = NDArray[np.floating]
Ints: TypeAlias = NDArray[np.integer]
Flags: TypeAlias = NDArray[np.bool_]

ArrayLike: TypeAlias = Union[numpy.typing.ArrayLike, "torch.Tensor"]  # a number, nested lists, an array or a tensor
Labels: TypeAlias = Sequence[Hashable]  # of the states or the actions, in the order of their indices
FilePath: TypeAlias = str | os.PathLike[str]
