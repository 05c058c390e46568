"""Each stage that Snakemake splits, with its parts running at once in processes of their own."""

import multiprocessing
import shutil
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import torch
import xarray as xr
from safetensors.numpy import save_file

from simon.artifacts import store
from simon.artifacts.artifact import with_ancestors
from simon.artifacts.jobs import rows
from simon.artifacts.jobs.job import Job, Part
from simon.stages import STAGES
from simon.stages.common.build import build, build_part
from simon.stages.plan import Plan
from support.reference import FOLDER, inputs
from support.workspaces import build_here, read, set_params

PARTS = 2
SHARD_ROWS = 4  # The study's 11 images then make three shards, which two parts share unevenly.


def use_small_shards():
    store.SHARD_ROWS = rows.SHARD_ROWS = SHARD_ROWS
    torch.set_num_threads(1)


def build_with_the_others(root, artifact, part, start):
    start.wait()
    build_part(root, artifact, part)


def splittable_artifacts(root):
    """Return one of each kind, with seeded weights for BiRefNet and SUM."""
    plan = Plan(root)
    found = [plan.mattes.inputs["patches"], *plan.embeddings, plan.captions]
    save_file(inputs.checkpoint(FOLDER / "birefnet-tensors.json"), root / "birefnet.safetensors")
    save_file(inputs.checkpoint(FOLDER / "sum-tensors.json"), root / "sum.safetensors")
    matte = {"model": "birefnet", "weights": "birefnet.safetensors", "size": 64}
    set_params(
        root, matte=matte, saliency={"model": "sum", "weights": "sum.safetensors"}, precision="float32"
    )
    return [*found, Plan(root).mattes, Plan(root).saliency]


def arrays(folder):
    return {path.stem: store.read(path).load() for path in folder.glob("*.zarr")}


def test_parts_at_once_give_what_one_job_gives(built):
    artifacts, context = splittable_artifacts(built), multiprocessing.get_context("spawn")
    # Snakemake splits every artifact that has weights.
    split = {artifact.stage for artifact in with_ancestors(artifacts).values() if artifact.weights}
    assert split == {name for name, stage in STAGES.items() if stage.can_be_split}
    with context.Manager() as manager, ProcessPoolExecutor(PARTS, context, use_small_shards) as processes:
        for artifact in artifacts:
            whole = arrays(folder := build_here(built, artifact))
            shutil.rmtree(folder)
            start = manager.Barrier(PARTS)
            parts = [
                processes.submit(build_with_the_others, built, artifact, Part(number, PARTS), start)
                for number in range(PARTS)
            ]
            for part in parts:
                part.result()
            assert len(list(Job(built, artifact).scratch.glob("shard-*.json"))) == 3, artifact.stage
            processes.submit(build, built, artifact).result()
            assert read(built / artifact.done)["images_computed"] == 0, artifact.stage
            joined = arrays(folder)
            assert joined.keys() == whole.keys()
            for name, array in whole.items():
                xr.testing.assert_allclose(joined[name], array, atol=1e-4 * np.abs(array.values).max())
