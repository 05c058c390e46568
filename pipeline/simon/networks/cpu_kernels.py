"""The loops behind cpu_layers.py. Each fills its last array, element by element, on torch's threads.

An array is flat, and holds either float32 or the bits of bfloat16, which NumPy lacks, as uint16.
"""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba.extending import overload
from numpy.typing import NDArray

from simon.networks.numba_maths import exp

Numbers = NDArray[np.float32] | NDArray[np.uint16]
ZERO = np.float32(0)
ONE = np.float32(1)


@numba.njit(parallel=True, cache=True)
def elu(values: Numbers, output: Numbers) -> None:
    for i in numba.prange(len(output)):
        value = _read(values, i)
        _write(output, i, value if value > 0 else exp(value) - ONE)


@numba.njit(parallel=True, cache=True)
def elu_gradient(gradient: Numbers, elu_output: Numbers, output: Numbers) -> None:
    for i in numba.prange(len(output)):
        value = _read(elu_output, i)
        slope = ONE if value > 0 else value + ONE
        _write(output, i, _read(gradient, i) * slope)


@numba.njit(parallel=True, cache=True)
def drop(
    values: Numbers, draws: NDArray[np.uint16], least_kept: np.uint16, gain: np.float32, output: Numbers
) -> None:
    """Multiply each value by `gain` or, if its draw is below `least_kept`, by zero."""
    for i in numba.prange(len(output)):
        _write(output, i, _read(values, i) * (gain if draws[i] >= least_kept else ZERO))


def _read(array: Numbers, i: int) -> np.float32:
    """Return an element as float32. Numba compiles one of the functions below in place of this."""
    raise NotImplementedError


def _write(array: Numbers, i: int, value: np.float32) -> None:
    """Store a float32 in an element. Numba compiles one of the functions below in place of this."""
    raise NotImplementedError


@overload(_read, strict=False)
def _choose_reader(array: Any, i: Any) -> Callable[..., np.float32]:
    def read_float32(array: Numbers, i: int) -> np.float32:
        return np.float32(array[i])

    def read_bfloat16(array: Numbers, i: int) -> np.float32:
        return np.uint32(np.uint32(array[i]) << 16).view(np.float32)  # It is the upper half of a float32.

    return read_float32 if array.dtype == numba.float32 else read_bfloat16


@overload(_write, strict=False)
def _choose_writer(array: Any, i: Any, value: Any) -> Callable[..., None]:
    def write_float32(array: Numbers, i: int, value: np.float32) -> None:
        array[i] = value

    def write_bfloat16(array: Numbers, i: int, value: np.float32) -> None:
        bits = np.float32(value).view(np.uint32)
        array[i] = (bits + 0x7FFF + (bits >> 16) % 2) >> 16  # This rounds to the nearest, and ties to even.

    return write_float32 if array.dtype == numba.float32 else write_bfloat16
