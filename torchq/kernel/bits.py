"""Counter-based random bits: a hash of (seed, run, step), the same on every back end.

Words are 64 bits: unsigned when compiled, and int64 with wrap-around under torch.
"""

import numpy as np
import torch

from torchq.kernel.compiler import compiled_as, shared
from torchq.kernel.primitives import Num, integer, real

GOLDEN = 0x9E3779B97F4A7C15  # 2^64 over the golden ratio: SplitMix64's increment
LOW_HALF = 0xFFFFFFFF
# Streams that `fold_in` splits from a step's bits. States and pairs use the numbers from 0 up.
ACTION = -1
RESTART = -2
INITIAL = -3
NEXT_ACTION = -4
TABLE = -5


def word(value: Num) -> Num:
    """Wraps a number to 64 bits."""
    return (value + 2**63) % 2**64 - 2**63 if isinstance(value, int) else value


@compiled_as(word)
def _word(value: Num) -> Num:
    return np.uint64(value)


def shift(bits: Num, places: int) -> Num:
    """A right shift that fills with zeros."""
    return (bits >> places) & ((1 << (64 - places)) - 1)


@compiled_as(shift)
def _shift(bits: Num, places: int) -> Num:
    return bits >> np.uint64(places)


@shared
def mix(bits: Num) -> Num:
    """SplitMix64's output function (Steele, Lea and Flood, 2014)."""
    bits = word((bits ^ shift(bits, 30)) * word(0xBF58476D1CE4E5B9))
    bits = word((bits ^ shift(bits, 27)) * word(0x94D049BB133111EB))
    return bits ^ shift(bits, 31)


@shared
def fold_in(bits: Num, stream: Num) -> Num:
    """Fresh bits, independent for each stream number."""
    return mix(word(bits + word(word(stream) * word(GOLDEN))))


@shared
def stirred(bits: Num) -> Num:
    """32 bits for one more comparison, at the cost of a product. Each depends on nearly all of the word."""
    return shift(word(bits * word(GOLDEN)), 32)


@shared
def tick(time: Num) -> Num:
    """The part of a step's bits that all runs share. It is hashed so that no run replays another at a lag."""
    return mix(word(word(time) * word(GOLDEN)))


@shared
def uniform(bits: Num) -> Num:
    """A number in [0, 1) from the high 32 bits."""
    return real(integer(shift(bits, 32))) * 2.0**-32


def below(bits: Num, threshold: Num) -> Num:
    """Whether the low 32 bits are less than those of the threshold."""
    return (bits & LOW_HALF) < (integer(threshold) & LOW_HALF)


@compiled_as(below)
def _below(bits: Num, threshold: Num) -> Num:
    return np.uint32(bits) < np.uint32(threshold)


@shared
def coin(bits: Num) -> Num:
    """0 or 1, from the lowest bit, which sways a draw only once in 2^32."""
    return integer(bits) & 1


def run_keys(seed: int, first_run: int, runs: int) -> torch.Tensor:
    """One key per run. Step `time` of a run has the bits `mix(key + tick(time))`."""
    return mix(tick(seed + 1) ^ mix(torch.arange(first_run, first_run + runs) + 1))
