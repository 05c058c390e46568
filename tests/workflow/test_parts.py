"""Work that is split among jobs, shared within one, or taken up after a stop."""

import os

import numpy as np
import pytest
import torch

import simon
from simon.artifacts import store
from simon.artifacts.artifact import Artifact
from simon.artifacts.jobs import device, job
from simon.artifacts.jobs.job import Job, Part
from simon.artifacts.jobs.rows import fill_by_image
from simon.core.errors import SimonError
from simon.stages.common.build import build
from simon.stages.plan import Plan
from simon.workflow.resources import Machine
from support.workspaces import INTRA, artifacts, read, rules_run, set_params, snakemake

ROWS = 700
ARTIFACT = Artifact(stage="mattes")


def squares(seen, dtype="float32", stop_at=None):
    def compute(numbers):
        if stop_at in numbers:
            raise KeyboardInterrupt
        seen.extend(numbers)
        return [numbers**2]

    def stage(job):
        job.ran_on("cpu", dtype)
        job.scratch.mkdir(parents=True, exist_ok=True)
        ids = {"image": ("image", [str(row) for row in range(ROWS)])}
        fill_by_image(job, {"mattes": ()}, ids, lambda rows: (np.arange(ROWS)[rows],), compute, batch_size=10)

    return stage


def assert_whole(root):
    np.testing.assert_array_equal(store.read(root / ARTIFACT.path / "mattes.zarr"), np.arange(ROWS) ** 2)


@pytest.mark.parametrize("n_parts", [2, 5])
def test_parts_compute_each_image_once(tmp_path, n_parts):
    seen = []
    for number in reversed(range(n_parts)):
        squares(seen)(Job(tmp_path, ARTIFACT, Part(number, n_parts)))
    assert sorted(seen) == list(range(ROWS))
    build(tmp_path, ARTIFACT, squares(seen))
    assert len(seen) == ROWS
    assert_whole(tmp_path)


@pytest.mark.parametrize(("dtype", "first"), [("float32", 296), ("bfloat16", 0)])
def test_a_stopped_job_goes_on_unless_the_number_format_differs(tmp_path, monkeypatch, dtype, first):
    monkeypatch.setattr(job, "CHECKPOINT_SECONDS", -1)
    with pytest.raises(KeyboardInterrupt):
        build(tmp_path, ARTIFACT, squares([], stop_at=300))
    assert not (tmp_path / ARTIFACT.path).exists()
    build(tmp_path, ARTIFACT, squares(seen := [], dtype))
    assert seen == list(range(first, ROWS))
    assert_whole(tmp_path)


def test_snakemake_splits_a_network_into_parts(built):
    before = simon.open(built).embeddings().load()
    (built / Plan(built).embeddings[1].path).rename(built / "elsewhere")
    output = snakemake(built, "embeddings", "--config", "parts=2")
    assert output.count("(Rule: run_network_on_part)") == 2
    assert simon.open(built).embeddings().equals(before)


def test_runs_that_share_their_eeg_share_a_job_and_survive_a_failure_in_it(built):
    alone = (built / read(built / INTRA)["artifact"] / "model.safetensors").read_bytes()
    (built / read(built / INTRA)["artifact"]).rename(built / "elsewhere")
    methods = {
        "seed": {"seed": 1},
        "few": {"intra": {"channels": "O"}},
        "wild": {"intra": {"learning_rate": 1e9}},
    }
    set_params(built, methods=methods)
    targets, before = [INTRA, *(f"results/{name}/intra/sub-01.json" for name in methods)], artifacts(built)
    output = snakemake(built, *targets, succeeds=False)
    assert output.count("localrule train_and_evaluate") == 1
    assert "learning_rate" in output.rsplit("Error in rule", 1)[1]
    assert len(artifacts(built) - before) == 3
    assert rules_run(snakemake(built, *targets[:-1])) == {"result"}
    assert (built / read(built / INTRA)["artifact"] / "model.safetensors").read_bytes() == alone


def test_each_job_claims_another_gpu(tmp_path, monkeypatch):
    monkeypatch.setattr(device, "check_gpu", lambda _: None)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "set_device", lambda _: None)
    assert [device.claim_device.__wrapped__(tmp_path).index for _ in range(3)] == [0, 1, 0]


@pytest.mark.parametrize(("visible", "count"), [("0,1,2", 3), ("2", 1), ("", 0), ("-1", 0)])
def test_gpus_are_counted_without_torch(tmp_path, monkeypatch, visible, count):
    (tmp_path / "nvidia-smi").write_text('#!/bin/sh\nfor n in 0 1 2; do echo "GPU $n: card"; done\n')
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    machine = Machine.from_config({})
    assert (machine.limits()["gpu"], machine.parts) == (count, max(1, count))


def test_a_setting_given_as_config_is_not_ignored():
    with pytest.raises(SimonError, match="Settings belong in params"):
        Machine.from_config({"seed": 1})
