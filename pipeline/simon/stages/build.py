"""Builds one artifact: lock it, work aside, and rename it into place."""

import os
import resource
import shutil
import sys
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

from simon.artifacts.artifact import Artifact
from simon.artifacts.jobs.job import Job, Part
from simon.artifacts.receipts import Receipts
from simon.artifacts.records import DONE, DONE_COPY, FORMAT, list_files, read_record, restore_record
from simon.artifacts.sources import Source
from simon.core.errors import SimonError
from simon.core.files import lock_path, locked, read_json, write_json

# Each stage is the function of its name in one of these, imported late because torch takes seconds.
_MODULES = {
    "epochs": "epochs",
    "trials": "epochs",
    "stimuli": "stimuli",
    "embeddings": "embeddings",
    "captions": "embeddings",
    "runs": "runs.training",
}
_RECORDED_VERSIONS = ("simon", "numpy", "torch", "mne", "zarr", "PIL", "open_clip")
_RSS_UNITS_IN_A_MB = 10**6 if sys.platform == "darwin" else 977
Stage = Callable[[Job], None]


def build_part(root: Path, artifact: Artifact, part: Part) -> None:
    """Leave one part's shards for `build` to find. Parts run side by side, but not beside the whole."""
    lock = lock_path(root, artifact.key)
    with locked(lock, shared=True), locked(lock.with_suffix(f".{part.number}")):
        if not (root / artifact.path / DONE_COPY).exists():
            job, start = Job(root, artifact, part), time.monotonic()
            _compute(job)
            write_json(job.scratch / f"seconds-{uuid.uuid4().hex}.json", time.monotonic() - start)


def build(root: Path, artifact: Artifact, stage: Stage | None = None) -> None:
    """`stage` stands in for the stage's own function, where a benchmark needs an input and not its cost."""
    folder = root / artifact.path
    with locked(lock_path(root, artifact.key)):
        if (folder / DONE_COPY).exists():
            read_record(folder, DONE_COPY)
            restore_record(folder, DONE_COPY)
            return
        job = Job(root, artifact)
        if not (job.output / DONE).exists():  # which is written last
            _make(job, stage)
        shutil.rmtree(folder, ignore_errors=True)
        folder.parent.mkdir(parents=True, exist_ok=True)
        # A kill between these leaves checkpoints of work that has moved, so they go first.
        shutil.rmtree(job.scratch, ignore_errors=True)
        job.output.replace(folder)
        shutil.rmtree(job.partial)


def _make(job: Job, stage: Stage | None) -> None:
    start = time.monotonic()
    try:
        _compute(job, stage)
        _record(job, time.monotonic() - start)
    except BaseException:
        with suppress(OSError):
            (job.root / job.artifact.path).rmdir()  # Snakemake makes it, empty
        if not any(job.scratch.glob("*")):
            shutil.rmtree(job.partial, ignore_errors=True)
        raise


def _compute(job: Job, stage: Stage | None = None) -> None:
    job.output.mkdir(parents=True, exist_ok=True)
    job.scratch.mkdir(exist_ok=True)
    name, home = job.artifact.stage, (job.root / job.artifact.path).parent
    if home.exists() and home.stat().st_dev != job.output.stat().st_dev:
        raise SimonError(
            f"{home} is on another disk than the rest of data/. Link the whole of data/ instead."
        )
    _check_sources(job)
    (stage or getattr(import_module(f"simon.stages.{_MODULES.get(name, 'images')}"), name))(job)
    _check_sources(job)


def _record(job: Job, seconds: float) -> None:
    for leftover in [*job.output.rglob("*.partial"), *job.output.rglob(".*")]:
        leftover.unlink()  # of a write that a kill cut short
    record: dict[str, Any] = {
        "format": FORMAT,
        "key": job.artifact.key,
        "simulated": job.artifact.simulated,
        "recipe": job.artifact.recipe,
        "sources": [source.name for source in job.artifact.sources.values()],
        "unstored_inputs": {
            part.key: part.recipe for part in job.artifact.inputs.values() if not part.stored
        },
        **job.notes,
        "threads": int(os.environ.get("OMP_NUM_THREADS", 0)) or os.cpu_count(),
        "seconds": round(seconds + sum(map(read_json, job.scratch.glob("seconds-*"))), 2),
        "peak_memory_mb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // _RSS_UNITS_IN_A_MB,
        "versions": {
            name: sys.modules[name].__version__ for name in _RECORDED_VERSIONS if name in sys.modules
        },
        "files": list_files(job.output),
    }
    if str(job.notes.get("device")).startswith("cuda"):
        record["peak_gpu_memory_mb"] = sys.modules["torch"].cuda.max_memory_reserved() // 10**6
    for name in (DONE_COPY, DONE):
        write_json(job.output / name, record)


def _check_sources(job: Job) -> None:
    """The key was made when the run was planned, perhaps hours ago. An encoder's code was copied then."""
    weights = job.artifact.weights
    for source in [*job.artifact.data_sources, *([weights.origin] if weights else [])]:
        if isinstance(source, Source) and Receipts(job.root).identify(source).key != source.key:
            shutil.rmtree(job.scratch)
            job.scratch.mkdir()
            raise SimonError(f"{source.path} changed during the run. Run the command again.")
