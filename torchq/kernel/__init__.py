"""What lets one function run both on torch tensors and in compiled loops. These names are for the authors of rules."""

from torchq.kernel.bits import coin, fold_in, uniform
from torchq.kernel.elementary import admissible, exp, log, maximum, minimum, sqrt, tanh
from torchq.kernel.parts import Part, derived
from torchq.kernel.primitives import Array, Num, happens, index, integer, length, only, real, where, zeros_like
from torchq.kernel.vectors import blend, clear, dot

__all__ = [
    "Array",
    "Num",
    "Part",
    "admissible",
    "blend",
    "clear",
    "coin",
    "derived",
    "dot",
    "exp",
    "fold_in",
    "happens",
    "index",
    "integer",
    "length",
    "log",
    "maximum",
    "minimum",
    "only",
    "real",
    "sqrt",
    "tanh",
    "uniform",
    "where",
    "zeros_like",
]
