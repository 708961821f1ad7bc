"""BiCGSTAB (van der Vorst, 1992), in place and on one thread.

SciPy's allocates at each operation, and its BLAS threads make it ten times slower on a busy machine.
"""

from collections.abc import Callable

import numpy as np

from torchq.hints import Floats
from torchq.kernel import simd
from torchq.kernel.compiler import jit


def bicgstab(multiply: Callable[[Floats], Floats], b: Floats, tolerance: float, steps: int) -> Floats | None:
    """An x at which `multiply(x)` misses b by at most `tolerance` times its norm; or None if none is found."""
    x = np.zeros_like(b)
    residual = b.copy()
    direction = b.copy()
    rho = _dot(b, b)
    goal = tolerance**2 * rho
    try:
        for _ in range(steps):
            image = multiply(direction)
            alpha = rho / _dot(b, image)
            _blend(x, 1.0, alpha, direction)
            _blend(residual, 1.0, -alpha, image)
            if _dot(residual, residual) <= goal:
                return x
            residuals_image = multiply(residual)
            omega = _dot(residuals_image, residual) / _dot(residuals_image, residuals_image)
            _blend(x, 1.0, omega, residual)
            _blend(residual, 1.0, -omega, residuals_image)
            next_rho = _dot(b, residual)
            _blend(direction, 1.0, -omega, image)
            _blend(direction, next_rho / rho * alpha / omega, 1.0, residual)
            rho = next_rho
    except ZeroDivisionError:  # it broke down
        pass
    return x if _dot(residual, residual) <= goal else None


@jit
def _dot(left: Floats, right: Floats) -> float:
    total = simd.dot(left, right)
    for k in range(len(left) - len(left) % simd.SIMD_WIDTH, len(left)):
        total += left[k] * right[k]
    return total


@jit
def _blend(target: Floats, kept: float, amount: float, vector: Floats) -> None:
    for k in range(len(target)):
        target[k] = kept * target[k] + amount * vector[k]
