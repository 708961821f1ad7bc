"""What lets one function run both on torch tensors and in compiled loops. These names are for the authors of rules."""

from torchq.kernel.bits import coin, fold_in, uniform
from torchq.kernel.parts import Part, derived
from torchq.kernel.primitives import Array, Num, index, integer, length, real, where, zeros_like
from torchq.kernel.vectors import blend, clear, dot

__all__ = [
    "Array",
    "Num",
    "Part",
    "blend",
    "clear",
    "coin",
    "derived",
    "dot",
    "fold_in",
    "index",
    "integer",
    "length",
    "real",
    "uniform",
    "where",
    "zeros_like",
]
