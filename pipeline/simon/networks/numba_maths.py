"""Functions for Numba's kernels, in arithmetic that vectorises, as a call to the C library does not.

Numba's cache does not notice a change to this file. After one, delete the kernels' `__pycache__` folders.
"""

import math

import numba
import numpy as np

# Between these two, the exponential goes from just above float32's subnormal numbers to infinity.
LOWEST = np.float32(-87)
HIGHEST = np.float32(89)
LOG2_E = np.float32(math.log2(math.e))
# The first part of log(2) has so few bits that its product with a small whole number is exact.
LOG_2_HIGH = np.float32(0.693359375)
LOG_2_LOW = np.float32(math.log(2) - 0.693359375)
# Adding this rounds a small float to a whole number, and leaves that number plus 127 in the lowest bits.
ROUNDER = np.float32(1.5 * 2**23 + 127)
# The polynomial of Cephes's `expf`, highest power first.
SERIES = tuple(
    np.float32(coefficient)
    for coefficient in (1.98756915e-4, 1.39819995e-3, 8.33345191e-3, 4.16657959e-2, 1.66666655e-1, 0.5, 1, 1)
)


# LLVM inlines this, and not Numba, so that a caller's `fastmath` cannot reorder the exact steps.
@numba.njit(forceinline=True, fastmath={"contract"})
def exp(x: np.float32) -> np.float32:
    """Return e ** x to about one unit in the last place. It is 0 below -87, and infinite above 88.37."""
    is_negligible = x < LOWEST
    # A NaN fails both comparisons, and so passes through.
    x = LOWEST if is_negligible else x
    x = HIGHEST if x > HIGHEST else x
    # Split x into whole * log(2) + rest, so that e ** x is 2 ** whole * e ** rest.
    shifted = np.float32(x * LOG2_E + ROUNDER)
    whole = shifted - ROUNDER
    rest = x - whole * LOG_2_HIGH - whole * LOG_2_LOW
    value = SERIES[0]
    for coefficient in SERIES[1:]:
        value = value * rest + coefficient
    # A float's exponent starts at bit 23, and is stored with 127 added.
    power_of_two = np.int32(shifted.view(np.int32) << 23).view(np.float32)
    return np.float32(0) if is_negligible else value * power_of_two
