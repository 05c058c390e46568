"""The scan in Numba and Triton, and the other Triton kernel."""

import os
import subprocess
import sys
from itertools import product

import pytest
import torch

from simon.networks.sum.network import Mixer
from simon.networks.sum.scan import DIRECTIONS, STATES, reading_orders, selective_scan

pytestmark = pytest.mark.slow

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")


def problem(channels, side=3, sequences=2):
    """A scan's arguments, with decays from almost none to total."""
    torch.manual_seed(0)
    tokens = sequences * side**2
    signal = torch.randn(tokens, channels)
    steps = torch.empty(DIRECTIONS, tokens, channels).uniform_(-9, 1).exp()
    rates = -torch.empty(DIRECTIONS, STATES, channels).uniform_(-3, 6).exp()
    write, read = torch.randn(2, DIRECTIONS, tokens, STATES)
    return signal, steps, rates, write, read, reading_orders(side, torch.device("cpu"))


def assert_solves(output, signal, steps, rates, write, read, orders):
    wanted = torch.empty_like(steps)
    for k, start in product(range(DIRECTIONS), range(0, len(signal), orders.shape[1])):
        state = 0
        for t in start + orders[k]:
            state = (steps[k, t] * rates[k]).exp() * state + write[k, t].outer(steps[k, t] * signal[t])
            wanted[k, t] = read[k, t] @ state
    torch.testing.assert_close(output.cpu(), wanted, atol=5e-5, rtol=1e-5)


def python(code, **environment):
    """Run in a fresh interpreter, for the things that a process settles once."""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)} | environment
    script = f"from unit.networks.test_scan import *\n{code}"
    subprocess.run([sys.executable, "-c", script], env=environment, check=True)


def test_reading_orders():
    orders = reading_orders(2, torch.device("cpu"))
    assert orders.tolist() == [[0, 1, 2, 3], [0, 2, 1, 3], [3, 2, 1, 0], [3, 1, 2, 0]]


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])
@pytest.mark.parametrize(("channels", "side"), [(5, 1), (200, 3), (384, 8)])
def test_scan_follows_the_recurrence(channels, side, device):
    arguments = problem(channels, side)
    assert_solves(selective_scan(*(tensor.to(device) for tensor in arguments)), *arguments)


@torch.no_grad()
@pytest.mark.parametrize(("width", "side", "scale"), [(16, 1, 1), (96, 5, 1), (48, 8, 100)])
def test_the_mixer_in_numba_is_the_mixer_in_torch(width, side, scale):
    """The largest scale takes the softplus and the SiLU far into both of their tails."""
    torch.manual_seed(0)
    mixer = Mixer(width)
    for tensor in mixer.state_dict().values():
        tensor.normal_(std=0.2)
    mixer.dt_projs_bias.uniform_(-9, 1)
    mixer.fold()
    grid = scale * torch.randn(3, side, side, width)
    wanted = mixer.mix_in_torch(grid)
    torch.testing.assert_close(mixer.mix_in_numba(grid), wanted, atol=2e-5 * wanted.abs().max(), rtol=0)

    grid[1, 0, 0, 0] = torch.nan
    assert torch.equal(mixer.mix_in_numba(grid).isnan(), mixer.mix_in_torch(grid).isnan())


def test_numba_takes_torchs_thread_count():
    python(
        "import numba; torch.set_num_threads(1); selective_scan(*problem(5))\n"
        "assert (numba.get_num_threads(), torch.get_num_threads()) == (1, 1)"
    )


def test_triton_kernels_in_its_interpreter():
    pytest.importorskip("triton")
    python(
        "from simon.networks.triton_kernels import blend_rows, scan\n"
        "assert_solves(scan(*problem(40)), *problem(40))\n"
        "table, rows, weights = torch.randn(9, 64), torch.randint(9, (50, 4)).int(), torch.randn(50, 4)\n"
        "wanted = (table[rows] * weights[..., None]).sum(1)\n"
        "torch.testing.assert_close(blend_rows(table, rows, weights), wanted)",
        TRITON_INTERPRET="1",
    )


@needs_gpu
@pytest.mark.parametrize("lack", ["sys.modules['triton'] = None", "os.environ['CC'] = 'absent-compiler'"])
def test_a_gpu_without_triton_or_a_compiler_still_scans(lack, tmp_path):
    python(
        f"{lack}\n"
        "with pytest.warns(match='on the CPU'): output = selective_scan(*(x.cuda() for x in problem(40)))\n"
        "assert output.is_cuda; assert_solves(output, *problem(40))",
        TRITON_CACHE_DIR=str(tmp_path),
    )
