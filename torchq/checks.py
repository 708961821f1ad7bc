"""Checks of users' arguments. Each returns the clean value, or says what came and what was expected."""

import difflib
import math
import numbers
import sys
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from torchq.errors import InputError

SUM_TOLERANCE = 1.5e-4  # admits thirds typed as 0.3333, and refuses a row that lost 0.001


def number(name: str, value: Any, low: float = -math.inf, high: float = math.inf, *, above: bool = False) -> float:
    """A finite number in [low, high], or in (low, high] with `above`."""
    plain = _unboxed(value)
    real = isinstance(plain, numbers.Real) and not isinstance(plain, bool) and math.isfinite(plain)
    if real and low <= plain <= high and not (above and plain == low):
        return float(plain)
    bounds = [f"{'above' if above else 'at least'} {low:g}"] * (low > -math.inf) + [f"at most {high:g}"] * (
        high < math.inf
    )
    raise InputError(f"{name} must be a finite number{', ' * bool(bounds)}{' and '.join(bounds)}; got {value!r}")


def whole(name: str, value: Any, low: int = 1, high: int = 2**47) -> int:
    """A whole number in [low, high]. Floats such as 1e6 count."""
    plain = _unboxed(value)
    if isinstance(plain, int | float) and not isinstance(plain, bool) and low <= plain <= high and plain == int(plain):
        return int(plain)
    limit = f" and at most {high:,}" if isinstance(plain, int | float) and plain > high else ""
    raise InputError(f"{name} must be a whole number, at least {low}{limit}; got {value!r}")


def discount(value: Any) -> float:
    return number("gamma", value, 0, 1)


def seed(value: Any) -> int:
    return whole("seed", value, 0, 2**63 - 1)


def choice(name: str, value: Any, options: Iterable[str]) -> str:
    options = list(options)
    if isinstance(value, str) and value in options:
        return value
    close = difflib.get_close_matches(str(value), options, 1)
    hint = f" (did you mean {close[0]}?)" if close else ""
    raise InputError(f"{name} must be one of {', '.join(options)}; got {value!r}{hint}")


def array(name: str, value: Any, shape: tuple[int, ...] | None = None) -> NDArray[Any]:
    """A numeric NumPy array from a list, an array or a tensor. It may share the caller's memory."""
    if "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor):
        value = value.detach().cpu().to_dense()
        value = value.float() if value.dtype == sys.modules["torch"].bfloat16 else value  # NumPy has none
    try:
        result = np.asarray(value)
    except (ValueError, TypeError):
        raise InputError(f"{name} must be a rectangular array of numbers") from None
    if result.dtype.kind not in "biuf":
        raise InputError(f"{name} must hold numbers; got {result.dtype} values")
    if shape is not None and result.shape != shape:
        raise InputError(f"{name} must have shape {list(shape)}; got {list(result.shape)}")
    return result


def reals(name: str, value: Any, shape: tuple[int, ...] | None = None) -> NDArray[np.floating]:
    result = array(name, value, shape).astype(np.float64, copy=False)
    _refuse_first(name, result, ~np.isfinite(result), "a finite number")
    return result


def flags(name: str, value: Any, shape: tuple[int, ...] | None = None) -> NDArray[np.bool_]:
    result = array(name, value, shape)
    if result.dtype != bool:
        _refuse_first(name, result, (result != 0) & (result != 1), "true or false")
    return result.astype(bool, copy=False)


def indices(name: str, value: Any, size: int = 2**31 - 2, shape: tuple[int, ...] | None = None) -> NDArray[np.int64]:
    result = array(name, value, shape)
    bad = ~((result >= 0) & (result < size))
    if result.dtype.kind == "f":
        bad |= result != np.floor(result)
    _refuse_first(name, result, bad, f"an index from 0 to {size - 1}")
    return result.astype(np.int64, copy=False)


def distribution(name: str, value: Any, shape: tuple[int, ...]) -> NDArray[np.floating]:
    """A pmf over a whole array, renormalised."""
    result = reals(name, value, shape)
    _refuse_first(name, result, result < 0, "a probability")
    if abs(result.sum() - 1) > SUM_TOLERANCE:
        raise InputError(f"{name} must sum to 1; it sums to {result.sum():.6g}")
    return result / result.sum()


def _unboxed(value: Any) -> Any:
    return value.item() if getattr(value, "shape", None) == () else value


def _refuse_first(name: str, values: NDArray[Any], bad: NDArray[np.bool_], expected: str) -> None:
    if bad.any():
        place = np.unravel_index(bad.argmax(), bad.shape)
        index = f"[{', '.join(map(str, place))}]" if place else ""
        raise InputError(f"{name}{index} must be {expected}; got {values[place]}")
