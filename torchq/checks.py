"""Checks of users' arguments. Each returns the clean value, or says what came and what was expected."""

import difflib
import math
import numbers
import sys
from collections.abc import Iterable
from typing import Any, TypeGuard

import numpy as np
from numpy.typing import NDArray

from torchq.errors import InputError
from torchq.hints import Flags, Floats, Numbers

SUM_TOLERANCE = 1.5e-4  # admits thirds typed as 0.3333, and refuses a row that lost 0.001
SUM_ROUNDING = 1e-14  # probabilities whose sum is this near 1 are not renormalised, so a round trip changes no bit
MAX_WHOLE = 2**47  # far past any count of steps, and exact as a float
MAX_POINTS = 100_000  # of a history
MAX_SEED = 2**63 - 1  # the largest int64
MAX_INDICES = 2**31 - 2  # compiled loops index with 32 bits


def number(name: str, value: object, low: float = -math.inf, high: float = math.inf, *, above: bool = False) -> float:
    """A finite number in [low, high], or in (low, high] with `above`."""
    plain = _unboxed(value)
    if _is_finite(plain) and low <= plain <= high and not (above and plain == low):
        return float(plain)
    bounds = []
    if low > -math.inf:
        bounds.append(f"above {low:g}" if above else f"at least {low:g}")
    if high < math.inf:
        bounds.append(f"at most {high:g}")
    limits = f", {' and '.join(bounds)}" if bounds else ""
    raise InputError(f"{name} must be a finite number{limits}; got {value!r}")


def whole(name: str, value: object, low: int = 1, high: int = MAX_WHOLE) -> int:
    """A whole number in [low, high]. Floats such as 1e6 count."""
    plain = _unboxed(value)
    if isinstance(plain, int | float) and not isinstance(plain, bool) and low <= plain <= high and plain == int(plain):
        return int(plain)
    limit = f" and at most {high:,}" if isinstance(plain, int | float) and plain > high else ""
    raise InputError(f"{name} must be a whole number, at least {low}{limit}; got {value!r}")


def is_sequence(value: object) -> bool:
    """Whether it is a list, a tuple, a range, or an array of one dimension."""
    return isinstance(value, list | tuple | range) or getattr(value, "ndim", 0) == 1


def entries(value: Any) -> list[object]:
    """Those of a sequence, as Python's own numbers."""
    return value.tolist() if hasattr(value, "tolist") else [_unboxed(entry) for entry in value]


def type_name(value: object) -> str:
    """For a message about an argument of the wrong kind."""
    return f"the class {value.__name__} itself" if isinstance(value, type) else type(value).__name__


def discount(value: object) -> float:
    """A discount factor gamma, from 0 to 1."""
    return number("gamma", value, 0, 1)


def seed(value: object) -> int:
    """A seed for the random number generators."""
    return whole("seed", value, 0, MAX_SEED)


def choice(name: str, value: object, options: Iterable[str]) -> str:
    """One of the options. The error suggests the closest one."""
    options = list(options)
    if isinstance(value, str) and value in options:
        return value
    close = difflib.get_close_matches(str(value), options, 1)
    hint = f" (did you mean {close[0]}?)" if close else ""
    raise InputError(f"{name} must be one of {', '.join(options)}; got {value!r}{hint}")


def array(name: str, value: object, shape: tuple[int, ...] | None = None) -> NDArray[Any]:
    """A numeric NumPy array from a list, an array or a tensor. It may share the caller's memory."""
    torch = sys.modules.get("torch")  # a tensor can exist only once torch is imported
    if torch is not None and isinstance(value, torch.Tensor):
        tensor = value.detach().cpu().to_dense()
        value = tensor.float() if tensor.dtype == torch.bfloat16 else tensor  # NumPy has no bfloat16
    try:
        result = np.asarray(value)
    except ValueError, TypeError:
        raise InputError(f"{name} must be a rectangular array of numbers") from None
    if result.dtype.kind not in "biuf":
        raise InputError(f"{name} must hold numbers; got {result.dtype} values")
    if shape is not None and result.shape != shape:
        raise InputError(f"{name} must have shape {list(shape)}; got {list(result.shape)}")
    return result


def reals(name: str, value: object, shape: tuple[int, ...] | None = None) -> Floats:
    """An array of finite float64 numbers. It may share the caller's memory."""
    result = array(name, value, shape).astype(np.float64, copy=False)
    _refuse_first(name, result, ~np.isfinite(result), "a finite number")
    return result


def flags(name: str, value: object, shape: tuple[int, ...] | None = None) -> Flags:
    """An array of booleans, from booleans or from 0 and 1. It may share the caller's memory."""
    result = array(name, value, shape)
    if result.dtype != bool:
        _refuse_first(name, result, (result != 0) & (result != 1), "true or false")
    return result.astype(bool, copy=False)


def indices(
    name: str, value: object, size: int = MAX_INDICES, shape: tuple[int, ...] | None = None
) -> NDArray[np.int64]:
    """An array of whole numbers from 0 to `size - 1`. It may share the caller's memory."""
    result = array(name, value, shape)
    bad = ~((result >= 0) & (result < size))
    if result.dtype.kind == "f":
        bad |= result != np.floor(result)
    _refuse_first(name, result, bad, f"an index from 0 to {size - 1}")
    return result.astype(np.int64, copy=False)


def distribution(name: str, value: object, shape: tuple[int, ...]) -> Floats:
    """Probabilities that sum to 1 over the whole array, renormalised."""
    result = reals(name, value, shape)
    _refuse_first(name, result, result < 0, "a probability")
    if abs(result.sum() - 1) > SUM_TOLERANCE:
        raise InputError(f"{name} must sum to 1; it sums to {result.sum():.6g}")
    return result / result.sum()


def _unboxed(value: object) -> object:
    """The Python number in a NumPy scalar, or in an array or tensor with no dimensions."""
    return value.item() if getattr(value, "shape", None) == () and hasattr(value, "item") else value


def _is_finite(value: object) -> TypeGuard[float]:
    return isinstance(value, numbers.Real) and not isinstance(value, bool) and math.isfinite(value)


def _refuse_first(name: str, values: Numbers, bad: Flags, expected: str) -> None:
    if bad.any():
        place = np.unravel_index(bad.argmax(), bad.shape)
        index = f"[{', '.join(map(str, place))}]" if place else ""
        raise InputError(f"{name}{index} must be {expected}; got {values[place]}")
