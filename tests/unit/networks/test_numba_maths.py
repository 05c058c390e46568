"""The functions that Numba's kernels share."""

import numba
import numpy as np
import pytest

from simon.networks.numba_maths import exp


def exp_of_each(values):
    output = np.empty_like(values)
    for index in range(len(values)):
        output[index] = exp(values[index])
    return output


@pytest.mark.parametrize("fastmath", [False, {"contract", "reassoc", "nsz", "arcp"}])
def test_exp_is_right_to_the_last_place_whatever_its_caller_may_reorder(fastmath):
    kernel = numba.njit(fastmath=fastmath)(exp_of_each)
    values = np.linspace(-87, 88, 200_001, dtype=np.float32)
    expected = np.exp(values.astype(np.float64))
    assert (np.abs(kernel(values) - expected) / np.spacing(expected.astype(np.float32))).max() < 1.5

    extremes = np.float32([-np.inf, -1e30, -87.5, 0, 89, 1e30, np.inf, np.nan])
    np.testing.assert_array_equal(kernel(extremes), [0, 0, 0, 1, np.inf, np.inf, np.inf, np.nan])
