"""Notices a change in a stage's output, which users would otherwise never get."""

import numpy as np
import pytest
import torch

from reference import inputs
from simon import store
from simon.artifact import REVISIONS, unbuilt
from simon.files import read_json, write_json
from simon.plan import Plan
from simon.records import DONE, DONE_COPY, list_files
from workspaces import build_here, set_params, write_reference_study

pytestmark = pytest.mark.skipif(torch.cuda.is_available(), reason="a GPU draws other random numbers")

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


@pytest.mark.parametrize("stage", REVISIONS)
def test_a_stage_whose_output_changes_has_a_new_revision(fingerprints, stage):
    now = REVISIONS[stage], fingerprints[stage].round(5).tolist()
    advice = (
        f"If the change is meant, raise the revision of {stage} in simon/artifact.py, and record {now} here."
    )
    assert now == (RECORDED[stage][0], pytest.approx(RECORDED[stage][1], abs=1e-3)), advice
