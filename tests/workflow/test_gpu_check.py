"""A GPU that torch cannot use stops the work before it starts, unless the CPU is chosen on purpose.

The driver is a script that lists a card, which torch then really fails to use.
"""

import os
import shutil

import pytest
import torch

from simon.artifacts.jobs.device import claim_device
from simon.cli import main
from simon.core import gpu_check
from simon.core.errors import SimonError
from simon.stages.plan import Plan
from support.workspaces import INTRA, artifacts, read, rules_run, run, set_params, snakemake

pytestmark = pytest.mark.skipif(torch.cuda.is_available(), reason="needs a torch that can use no GPU")
V100 = "0, GPU-aa, Tesla V100, 580.65.06, 7.0"
OLD_DRIVER = "0, GPU-bb, A100, 535.104.05, 8.0"
INSTALL = f"-m pip install torch=={torch.__version__.partition('+')[0]}+cu126 torchvision=="


@pytest.fixture
def install_driver(tmp_path, monkeypatch):
    def install(description, listed="GPU 0: a card"):
        script = tmp_path / "bin/nvidia-smi"
        script.parent.mkdir()
        script.write_text(
            f'#!/bin/sh\nif [ "$1" = --list-gpus ]; then echo "{listed}"; else echo "{description}"; fi\n'
        )
        script.chmod(0o755)
        monkeypatch.setenv("PATH", str(script.parent), prepend=os.pathsep)
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)

    return install


@pytest.fixture
def untrained(built):
    set_params(built, seed=1, subjects=["sub-01"], leave_out=["paper"])
    return built


@pytest.mark.parametrize(
    ("description", "cure"),
    [
        (V100, INSTALL),
        (OLD_DRIVER, INSTALL),
        ("Field compute_cap is not a valid field to query.", INSTALL),
        ("0, GPU-cc, RTX 5090, 570.86, 12.0", "Upgrade the driver to 580 or later.\n"),
        ("0, GPU-dd, T4, 510.47, 7.5", "Upgrade the driver to 525 or later, and install"),
        ("0, GPU-ee, Tesla K80, 525.60, 3.7", "No one build"),
        ("0, GPU-ff, H100, 580.65, 9.0", "This build of torch suits that"),
    ],
)
def test_a_job_stops_with_the_cure_for_its_card(install_driver, tmp_path, monkeypatch, description, cure):
    install_driver(description)
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    with pytest.raises(SimonError, match="cannot use GPU 0") as raised:
        claim_device(tmp_path)
    assert cure in str(raised.value)
    assert "--config gpus=0" in str(raised.value)


def test_a_hidden_card_does_not_shape_the_cure(install_driver, tmp_path, monkeypatch):
    install_driver(f"{V100}\n1, GPU-ee, Tesla K80, 580.65.06, 3.7")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "GPU-aa")
    with pytest.raises(SimonError, match=r"\+cu126"):
        claim_device(tmp_path)


def test_an_upgraded_driver_is_not_taken_for_no_gpu(install_driver, tmp_path):
    message = "Failed to initialize NVML: Driver/library version mismatch"
    install_driver(message, listed=message)
    with pytest.raises(SimonError, match="Restart the machine"):
        claim_device(tmp_path)


def test_a_full_card_is_not_blamed_on_torch(monkeypatch):
    def fail(_):
        raise RuntimeError("CUDA error: out of memory\nFor debugging consider passing CUDA_LAUNCH_BLOCKING=1")

    monkeypatch.setattr(gpu_check, "_run_kernels", fail)
    with pytest.raises(SimonError, match=r"out of memory\.\nAnother program holds it"):
        gpu_check.check_gpu(0)


@pytest.mark.parametrize("build", gpu_check.BUILDS)
def test_the_advised_builds_are_those_that_torch_publishes(build):
    capabilities = torch.cuda.PYTORCH_RELEASES_CODE_CC[build.cuda]["x86_64"]
    assert divmod(min(capabilities), 10) == build.least_capability
    assert max(capabilities) // 10 == build.newest_generation


def test_the_plan_does_not_promise_a_gpu_that_fails(install_driver, unbuilt, capsys):
    install_driver(OLD_DRIVER)
    assert main(["plan", "-w", str(unbuilt), INTRA]) == 0
    output = capsys.readouterr().out
    assert "has a GPU" not in output
    assert "Jobs cannot use this machine's GPU" in output
    assert INSTALL in output


def test_snakemake_stops_before_any_job_unless_told_to_use_the_cpu(install_driver, untrained):
    install_driver(V100)
    output = snakemake(untrained, INTRA, succeeds=False)
    assert INSTALL in output
    assert "localrule" not in output
    snakemake(untrained, INTRA, "--config", "gpus=0")
    assert read(untrained / Plan(untrained).run("intra", "sub-01").done)["device"] == "cpu"


def test_dvc_stops_before_its_first_stage_unless_told_to_use_the_cpu(install_driver, untrained):
    install_driver(V100)
    shutil.rmtree(untrained / "data/epochs")
    set_params(untrained, subjects=["sub-01"])
    before = artifacts(untrained)
    assert INSTALL in run(untrained, "dvc", "repro", succeeds=False)
    assert artifacts(untrained) == before
    hidden = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    assert "train_and_evaluate" in rules_run(run(untrained, "dvc", "repro", "plan", "runs", env=hidden))


def test_dvc_follows_a_profile_that_chooses_the_cpu(install_driver, untrained):
    install_driver(V100)
    with (untrained / "profiles/default/config.yaml").open("a") as profile:
        profile.write("config: [gpus=0]\n")
    assert "Usable GPUs: 0" in run(untrained, "dvc", "repro", "plan")


@pytest.mark.parametrize(("gpus", "is_warned"), [(1, False), (0, True)])
def test_a_login_node_says_nothing_of_the_speed_of_other_nodes(unbuilt, gpus, is_warned):
    set_params(unbuilt, matte={"model": "birefnet", "weights": "params.yaml"})
    output = snakemake(unbuilt, "mattes", "--config", "cluster=True", f"gpus={gpus}", succeeds=False)
    assert "weights of birefnet cannot be had" in output
    assert ("will take days" in output) == is_warned
