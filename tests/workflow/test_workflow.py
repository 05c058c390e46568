"""The real workflow, through Snakemake's command line."""

import os
import re
import shutil
import signal
import subprocess
import time

import numpy as np
import pytest
import torch
from safetensors.numpy import save_file

import simon
from simon.networks.birefnet.network import BiRefNet
from simon.networks.sum.network import SUM
from simon.stages.plan import Plan
from support.reference import FOLDER, inputs
from support.workspaces import (
    INPUTS,
    INTER,
    INTRA,
    artifacts,
    editing,
    read,
    rules_run,
    set_params,
    snakemake,
)


def test_a_result_says_what_it_is(built):
    result = read(built / INTER)
    assert result["simulated"] is True
    assert result["gallery_size"] == len(result["ranks"]) == 3
    assert result["top1"] == pytest.approx(100 * list(result["ranks"].values()).count(1) / 3)
    assert result["top5"] == 100
    assert result["training_subjects"] == ["sub-02"]
    assert result["selection"].items() >= {"rule": "held-out", "uses_test_images": False}.items()
    assert result["departures"]["matte.model"] == {"published": "birefnet", "used": "dinov2"}
    assert all(read(done)["simulated"] for done in built.glob("data/*/*/done.json"))


def test_a_second_run_does_nothing(built):
    for path in (built / "data/inputs").rglob("*"):
        os.utime(path)
    assert "Nothing to be done" in snakemake(built, INTRA, INTER)


def test_the_default_target_is_every_result(built):
    assert "results/inter/sub-02.json" in snakemake(built, "--dry-run")


def test_every_job_that_computes_declares_its_memory(unbuilt):
    jobs = re.findall(r"rule (\w+):.*?resources: ([^\n]*)", snakemake(unbuilt, INTER, "--dry-run"), re.DOTALL)
    assert len(jobs) == 12
    assert [rule for rule, needs in jobs if "mem_mb" not in needs or "processors" not in needs] == ["result"]


def test_only_what_a_change_reaches_is_rerun_and_going_back_costs_nothing(built):
    first, params = (built / INTRA).read_text(), (built / "params.yaml").read_text()
    set_params(built, intra={"learning_rate": 1e-3})
    assert rules_run(snakemake(built, INTRA, INTER)) == {"train_and_evaluate", "result"}
    assert read(built / INTRA)["settings"]["intra"]["learning_rate"] == 1e-3

    set_params(built, fixations={"count": 2})
    after_networks = {"sample_fixations", "render_views", "embed_views", "train_and_evaluate", "result"}
    assert rules_run(snakemake(built, INTRA)) == after_networks
    assert simon.open(built).views().sizes["fixation"] == 2

    (built / "params.yaml").write_text(params)
    assert rules_run(snakemake(built, INTRA, INTER)) == {"result"}
    assert (built / INTRA).read_text() == first


def test_rebuilding_an_early_artifact_leaves_later_ones_alone(built):
    shutil.rmtree(built / "data/stimuli")
    assert rules_run(snakemake(built, "stimuli", INTRA)) == {"resize_stimuli", "stimuli"}


def test_a_method_streams_its_views(built):
    set_params(built, methods={"single": {"fixations": {"count": 1}}})
    output = snakemake(built, "results/single/intra/sub-01.json")
    assert rules_run(output) == {"sample_fixations", "embed_views", "train_and_evaluate", "result"}
    assert read(built / "results/single/intra/sub-01.json")["method"] == "single"


def test_birefnet_and_sum_run_from_local_files(built):
    for name in ("birefnet", "sum"):
        tensors = inputs.checkpoint(FOLDER / f"{name}-tensors.json")
        if name == "sum":
            torch.save(
                {key: torch.from_numpy(value) for key, value in tensors.items()}, built / "sum_model.pth"
            )
        else:
            halves = {key: v.astype(np.float16) if v.dtype == np.float32 else v for key, v in tensors.items()}
            save_file(halves, built / "model.safetensors")
    matte = {"model": "birefnet", "weights": "model.safetensors", "size": 64}
    set_params(built, matte=matte, saliency={"model": "sum", "weights": "sum_model.pth"}, precision="float32")
    output = snakemake(built, "fixations")
    if not torch.cuda.is_available():
        assert output.index("will take days") < output.index("localrule")
    workspace = simon.open(built)
    image = workspace.stimuli()[-1:].values
    expected_matte = BiRefNet.from_file(built / "model.safetensors", 64, "float32").predict(image)
    np.testing.assert_allclose(workspace.mattes()[-1:], expected_matte, atol=1e-4)
    expected_saliency = SUM.from_file(built / "sum_model.pth", "float32").predict(image)
    np.testing.assert_allclose(workspace.saliency()[-1:], expected_saliency, atol=1e-4)


@pytest.mark.parametrize("weights", [None, "absent.safetensors", "params.yaml"])
def test_weights_that_cannot_be_had_stop_the_run_before_any_job(unbuilt, tmp_path, weights):
    set_params(unbuilt, matte={"model": "birefnet", "weights": weights})
    offline = os.environ | {
        "HF_HUB_OFFLINE": "1",
        "HF_HUB_CACHE": str(tmp_path),
        "SIMON_CACHE": str(tmp_path),
    }
    output = snakemake(unbuilt, INTRA, succeeds=False, env=offline)
    assert "weights of birefnet cannot be had" in output
    assert "matte.weights" in output
    assert "matte: {model: dinov2}" in output
    assert "localrule" not in output


@pytest.mark.parametrize(
    ("mistake", "target", "cause"),
    [
        (lambda root: set_params(root, fixations={"cuont": 2}), INTRA, "Did you mean count?"),
        (lambda root: None, "results/intra/sub-1.json", "sub-1 is not among the subjects"),
        (lambda root: None, "results/simone/intra/sub-01.json", "Did you mean simon?"),
        (lambda root: set_params(root, subjects=["sub-01"]), INTER, "needs other subjects"),
        (
            lambda root: (root / INPUTS / "sub-01/ses-03/raw_eeg_test.npy").unlink(),
            INTRA,
            "ses-03/raw_eeg_test.npy is missing",
        ),
    ],
)
def test_a_mistake_found_while_planning_is_the_last_line(unbuilt, mistake, target, cause):
    mistake(unbuilt)
    assert cause in snakemake(unbuilt, target, succeeds=False).splitlines()[-1]
    assert not artifacts(unbuilt)


def test_a_failed_job_names_its_cause_and_leaves_no_artifact(built):
    before = set(built.glob("data/epochs/*"))
    with editing(built / INPUTS / "sub-01/ses-01/raw_eeg_training.npy") as recording:
        recording["raw_eeg_data"] = recording["raw_eeg_data"][:60]
    output = snakemake(built, INTRA, succeeds=False)
    assert "of shape (60, " in output.rsplit("Error in rule", 1)[1]
    assert set(built.glob("data/epochs/*")) == before
    assert not list(built.glob("data/.partial/*"))


def test_a_killed_run_goes_on_from_its_finished_images(built):
    folder = built / INPUTS / "training_images/00005_many"
    folder.mkdir()
    photograph = min(built.glob(f"{INPUTS}/training_images/00001_*/*")).read_bytes()
    for number in range(1500):  # Identical files would be read only once.
        (folder / f"{number}.jpg").write_bytes(photograph + str(number).encode())
    process = subprocess.Popen(["snakemake", "stimuli", "--cores", "1"], cwd=built, start_new_session=True)
    while not list(built.glob("data/.partial/*/scratch/shard-0.json")):
        assert process.poll() is None
        time.sleep(0.005)
    os.killpg(process.pid, signal.SIGKILL)
    process.wait()

    snakemake(built, "stimuli")
    assert read(built / Plan(built).stimuli.done)["images_computed"] <= 1500 - (256 - 8)
    stimuli = simon.open(built).stimuli().values
    assert (stimuli[8:-3] == stimuli[0]).all()
