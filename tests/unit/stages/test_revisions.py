"""Notices a change in a stage's output, which users would otherwise never get."""

import numpy as np
import pytest
import torch
from safetensors.numpy import save_file

from simon.artifacts import store
from simon.artifacts.artifact import unbuilt
from simon.artifacts.records import DONE, DONE_COPY, list_files
from simon.core.files import read_json, write_json
from simon.stages import STAGES
from simon.stages.plan import Plan
from support import lab
from support.reference import FOLDER, inputs
from support.workspaces import build_here, set_params, write_reference_study

pytestmark = [
    pytest.mark.xdist_group("revisions"),
    pytest.mark.slow,
    pytest.mark.skipif(torch.cuda.is_available(), reason="a GPU draws other random numbers"),
]

# Each stage's revision, and a fingerprint of its output at that revision.
RECORDED = {
    "captions": (1, [-0.05771, 0.40922]),
    "embeddings": (1, [-0.59168, -0.55821, -0.58553, -1.47353]),
    "epochs": (2, [-0.73637, 1.05843]),
    "fixations": (1, [-0.00949, 1.64501]),
    "mattes": (1, [2.18356, 0.75349]),
    "patches": (1, [-0.53881, 0.78025]),
    "runs": (1, [2.27649, 1.65635]),
    "saliency": (1, [1.66538, -0.35576]),
    "stimuli": (1, [0.99187, -0.82842]),
    "trials": (2, [-0.89054, 0.61158]),
    "views": (1, [0.36963, 0.47482]),
}
# The same for the other code that a stage can run: the paper's networks, and the reader of a lab's files.
RECORDED_NETWORKS = {
    "birefnet": (1, [1.92789, -0.35076]),
    "sum": (1, [2.11815, -0.54529]),
}
RECORDED_LAB = {
    ("epochs", "cleaned"): (2, [0.77658, -0.69203, 0.76019, 0.0217]),
    ("epochs", "uncleaned"): (2, [0.05406, 0.36912, 0.99887, -0.33896]),
    ("trials", "cleaned"): (2, [1.268, -0.11819, 1.5422, -0.94574]),
    ("trials", "uncleaned"): (2, [1.21434, 1.02017, 0.05553, -1.89626]),
}


def fingerprint(values):
    """Two random projections, scaled so that each moves by about the output's relative change."""
    values = np.asarray(values, np.float64).ravel()
    return np.random.RandomState(0).randn(2, len(values)) @ values / np.linalg.norm(values)


@pytest.fixture(scope="module")
def fingerprints(tmp_path_factory):
    write_reference_study(root := tmp_path_factory.mktemp("revisions"))
    set_params(root, matte={"model": "dinov2"}, saliency={"model": "dinov2"}, intra={"epochs": 1})
    plan, found = Plan(root), {}
    maps = np.array([inputs.maps(str(image), 2) for image in range(11)])
    for artifact in (
        plan.epochs("sub-01", average=False),
        *unbuilt(root, [plan.run("intra", "sub-01"), plan.captions]).values(),
    ):
        name = {"epochs": "train", "trials": "train", "runs": "distances"}.get(artifact.stage, artifact.stage)
        path = build_here(root, artifact) / f"{name}.zarr"
        found[artifact.stage] = np.append(found.get(artifact.stage, []), fingerprint(store.read(path)))
        if name in ("mattes", "saliency"):
            # Rounding differs between processors and can move a fixation, so later stages get fixed maps.
            store.reopen(path)[:] = maps[:, int(name == "saliency")]
            record_files(path.parent)
    return found


def record_files(folder):
    record = read_json(folder / "done.json")
    record["files"] = list_files(folder)
    for name in (DONE, DONE_COPY):
        write_json(folder / name, record)


def assert_as_recorded(stage, found, recorded):
    now = STAGES[stage].revision, found.round(5).tolist()
    advice = (
        f"If the change is meant, raise the revision of {stage} in simon/artifact.py or, if only some of its "
        f"artifacts change, add a setting to their recipe alone. Then record {now} here."
    )
    revision, values = recorded
    assert now == (revision, pytest.approx(values, abs=1e-3)), advice


@pytest.mark.parametrize("stage", STAGES)
def test_a_stage_whose_output_changes_has_a_new_revision(fingerprints, stage):
    assert_as_recorded(stage, fingerprints[stage], RECORDED[stage])


@pytest.mark.parametrize(("network", "stage"), [("birefnet", "mattes"), ("sum", "saliency")])
def test_the_papers_networks_give_their_recorded_maps(tmp_path, network, stage):
    write_reference_study(tmp_path)
    weights = tmp_path / "seeded.safetensors"
    save_file(inputs.checkpoint(FOLDER / f"{network}-tensors.json"), weights)
    if network == "birefnet":
        set_params(tmp_path, matte={"weights": weights.name, "size": 128})
    else:
        set_params(tmp_path, saliency={"weights": weights.name})
    maps = store.read(build_here(tmp_path, getattr(Plan(tmp_path), stage)) / f"{stage}.zarr")
    weights.unlink()  # It takes up to 0.9 GB.
    assert_as_recorded(stage, fingerprint(maps), RECORDED_NETWORKS[network])


def with_drift_and_blinks(raw):
    """Give the filter a drift to remove, and the rejection one trial of each split to drop."""
    disturbance = 2e-4 * np.sin(2 * np.pi * 0.02 * raw.times)
    last_onsets = {split: onset for onset, _, split in lab.shown()}
    for onset in last_onsets.values():
        disturbance += 2e-3 * np.exp(-0.5 * ((raw.times - onset - 0.5) / 0.05) ** 2)
    return raw.apply_function(lambda signal: signal + disturbance, picks=["Fz", "Cz"])


@pytest.mark.parametrize(("stage", "cleaning"), RECORDED_LAB)
def test_a_labs_recordings_give_their_recorded_epochs(tmp_path, stage, cleaning):
    lab.write_lab(tmp_path, change=with_drift_and_blinks)
    if cleaning == "uncleaned":
        set_params(tmp_path, epochs={"filter": None, "reject": None})
    folder = build_here(tmp_path, Plan(tmp_path).epochs("anna", average=stage == "epochs"))
    found = [fingerprint(store.read(folder / f"{split}.zarr")) for split in ("test", "train")]
    assert_as_recorded(stage, np.concatenate(found), RECORDED_LAB[stage, cleaning])
