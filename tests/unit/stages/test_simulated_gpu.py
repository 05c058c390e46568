"""Every method trains, is evaluated and is saved on a simulated GPU, and a full GPU is survived."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest
import torch
import xarray as xr
from triton.compiler.errors import CompilationError
from triton.runtime.errors import OutOfResources, PTXASError

from simon.artifacts import store
from simon.artifacts.artifact import Artifact
from simon.artifacts.jobs import job
from simon.artifacts.jobs.batches import fill_on_device
from simon.config.params import built_in
from simon.datasets.demo.study import write_study
from simon.networks import triton_kernels, triton_support
from simon.networks.birefnet import deformable
from simon.networks.sum.scan import selective_scan
from simon.stages.common.build import build
from simon.stages.plan import Plan
from support.simulated_gpu import GPU, simulated_gpu
from support.workspaces import INPUTS, read
from unit.networks.test_scan import assert_solves, problem
from unit.stages.test_methods import result

pytestmark = [
    pytest.mark.slow,
    pytest.mark.xdist_group("simulated-gpu"),
    pytest.mark.skipif(torch.cuda.is_available(), reason="the other tests run on the real GPU"),
]
AMPLE_BYTES = 10**10


@pytest.fixture(scope="module")
def on_gpu():
    """Calls a function of this file in the one process that has the simulated GPU."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        yield lambda *call, free_bytes=AMPLE_BYTES: process.submit(simulating, free_bytes, *call).result()


def simulating(free_bytes, function, *arguments):
    with simulated_gpu(free_bytes):
        return function(*arguments)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    root = tmp_path_factory.mktemp("simulated-gpu")
    write_study(root / INPUTS, subjects=3, train_concepts=8, images_per_concept=2, test_concepts=3)
    return root


def train(root, method, protocol, seed):
    """Return the records of the runs that were trained."""
    job.CHECKPOINT_SECONDS = 0
    found = result(root, method, protocol, seed=seed, training={"epochs": 2})
    assert found["gallery_size"] == 3
    runs = [
        part for part in Plan(root, method).run(protocol, "sub-01").lineage() if "encoder" in part.settings
    ]
    return [read(root / run.done) for run in runs]


@pytest.mark.parametrize("protocol", ["intra", "inter"])
@pytest.mark.parametrize("method", built_in("methods"))
def test_a_method_trains_on_a_gpu(on_gpu, study, method, protocol):
    records = on_gpu(train, study, method, protocol, 0)
    dtype = "float64" if method == "ridge" else "bfloat16"
    assert {(record["device"], record["dtype"]) for record in records} == {("cuda:0", dtype)}


@pytest.mark.parametrize("method", ["patch-adapter", "simon-blurs", "ridge"])
def test_a_method_trains_on_a_gpu_that_cannot_hold_its_data(on_gpu, study, method):
    records = on_gpu(train, study, method, "inter", 1, free_bytes=0)
    assert {record["device"] for record in records} == {"cuda:0"}


def weights_after_a_step(device):
    torch.manual_seed(0)
    layers = [torch.nn.Conv1d(2, 3, 2), torch.nn.BatchNorm1d(3), torch.nn.ELU(), torch.nn.Linear(4, 2)]
    model, inputs = torch.nn.Sequential(*layers).to(device), torch.randn(6, 2, 5).to(device)
    optimiser = torch.optim.SGD(model.parameters(), lr=1)
    outputs = model(inputs)
    (outputs * outputs.mean(0)).sum().backward()
    optimiser.step()
    return [parameter.detach().cpu() for parameter in model.parameters()]


def test_the_simulation_gives_torchs_own_gradients(on_gpu):
    torch.testing.assert_close(on_gpu(weights_after_a_step, GPU), weights_after_a_step("cpu"))


def mix_devices():
    ones = torch.ones(2, device=GPU)
    with pytest.raises(RuntimeError, match="both the GPU and the CPU"):
        ones + torch.ones(2)
    with pytest.raises(RuntimeError, match="both the GPU and the CPU"):
        torch.ones(2)[ones.long()]
    with pytest.raises(RuntimeError, match="generator of the CPU"):
        torch.randperm(2, generator=torch.Generator(), device=GPU)
    with pytest.raises(TypeError, match="NumPy"):
        ones.numpy()


def test_the_simulation_refuses_what_a_gpu_refuses(on_gpu):
    on_gpu(mix_devices)


def square_on_a_small_card(root, error, most_rows):
    """Return the sizes of the batches that were tried, the artifact's values and its record."""
    tried, artifact = [], Artifact(stage="mattes")
    numbers = xr.DataArray(np.arange(300), {"image": [str(row) for row in range(300)]})

    def square(batch):
        tried.append(len(batch))
        if len(batch) > most_rows:
            raise error
        return batch**2

    build(root, artifact, lambda job: fill_on_device(job, [numbers], square, {"mattes": ()}))
    return tried, store.read(root / artifact.path / "mattes.zarr").values, read(root / artifact.done)


@pytest.mark.parametrize(
    "error",
    [
        torch.OutOfMemoryError("CUDA out of memory."),
        RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`"),
    ],
)
def test_a_batch_is_halved_until_it_fits(on_gpu, tmp_path, error):
    tried, values, record = on_gpu(square_on_a_small_card, tmp_path, error, 40)
    assert tried == [128, 64, *[32] * 9, 12]
    np.testing.assert_array_equal(values, np.arange(300) ** 2)
    assert record["batch_size"] == 32


@pytest.mark.parametrize(
    ("error", "most_rows"), [(torch.OutOfMemoryError("not even one"), 0), (RuntimeError("a bug"), 40)]
)
def test_halving_hides_no_error_that_it_cannot_cure(on_gpu, tmp_path, error, most_rows):
    with pytest.raises(RuntimeError, match=str(error)):
        on_gpu(square_on_a_small_card, tmp_path, error, most_rows)


def run_kernels_that_fail(kind, *arguments):
    """Return how often a kernel was launched."""
    launches = []

    def fail(*_):
        launches.append(None)
        raise kind(*arguments)

    triton_support._failed.clear()
    triton_kernels.scan = triton_kernels.blend_rows = fail
    table, rows, weights = torch.randn(9, 64), torch.randint(9, (50, 4)).int(), torch.randn(50, 4)
    with pytest.warns(match=f"Triton cannot run.*{kind.__name__}"):  # noqa: PT031
        for _ in range(2):
            assert_solves(selective_scan(*(tensor.to(GPU) for tensor in problem(5))), *problem(5))
            blended = deformable.blend_rows(table.to(GPU), rows.to(GPU), weights.to(GPU))
            torch.testing.assert_close(blended.cpu(), (table[rows] * weights[..., None]).sum(1))
    return len(launches)


@pytest.mark.parametrize(
    "failure",
    [
        (CompilationError, None, None, "no such type"),
        (PTXASError, "no such architecture"),
        (OutOfResources, 2, 1, "shared memory"),
        (RuntimeError, "Failed to find C compiler."),
    ],
)
def test_a_kernel_that_triton_cannot_build_falls_back_for_good(on_gpu, failure):
    assert on_gpu(run_kernels_that_fail, *failure) == 2


def test_a_full_card_is_not_blamed_on_triton(on_gpu):
    with pytest.raises(torch.OutOfMemoryError):
        on_gpu(launch_on_a_full_card)


def launch_on_a_full_card():
    def fail(*_):
        raise torch.OutOfMemoryError

    triton_support._failed.clear()
    triton_kernels.scan = fail
    selective_scan(*(tensor.to(GPU) for tensor in problem(5)))
