"""Builds one artifact: it takes the artifact's lock, works in another folder, and renames that into place."""

import os
import resource
import shutil
import sys
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from simon.artifacts.artifact import Artifact
from simon.artifacts.jobs.job import Job, Part
from simon.artifacts.receipts import Receipts
from simon.artifacts.records import DONE, DONE_COPY, FORMAT, list_files, read_record, restore_record
from simon.artifacts.sources import Source
from simon.core.errors import SimonError
from simon.core.files import lock_path, locked, read_json, write_json
from simon.stages.common.reuse import build_with_reuse
from simon.stages.common.timing import note_timing

_RECORDED_VERSIONS = ("simon", "numpy", "torch", "mne", "zarr", "PIL", "open_clip")
_RSS_UNITS_IN_A_MB = 10**6 if sys.platform == "darwin" else 977
Work = Callable[[Job], None]


def build(root: Path, artifact: Artifact, work: Work | None = None) -> None:
    """Build the artifact, unless it exists.

    `work` stands in for the stage's own, as where a benchmark needs an input and not its cost.
    """
    folder = root / artifact.path
    with locked(lock_path(root, artifact.key)):
        if (folder / DONE_COPY).exists():
            read_record(folder, DONE_COPY)
            restore_record(folder, DONE_COPY)
            return
        job = Job(root, artifact)
        if not (job.output / DONE).exists():  # The record is written last.
            _work_and_record(job, work or _build_and_time)
        shutil.rmtree(folder, ignore_errors=True)
        folder.parent.mkdir(parents=True, exist_ok=True)
        # A kill after the renaming would leave checkpoints of work that has moved, so they go first.
        shutil.rmtree(job.scratch, ignore_errors=True)
        job.output.replace(folder)
        shutil.rmtree(job.partial)


def build_part(root: Path, artifact: Artifact, part: Part) -> None:
    """Leave one part's images for `build` to find. Parts run side by side, but not beside the whole."""
    lock = lock_path(root, artifact.key)
    with locked(lock, shared=True), locked(lock.with_suffix(f".{part.number}")):
        if (root / artifact.path / DONE_COPY).exists():
            return
        job = Job(root, artifact, part)
        seconds = _work(job, build_with_reuse)
        write_json(job.scratch / f"seconds-{uuid.uuid4().hex}.json", seconds)


def _build_and_time(job: Job) -> None:
    start = time.monotonic()
    was_resumed = _has_saved_work(job)
    build_with_reuse(job)
    note_timing(job, time.monotonic() - start, was_resumed)


def _has_saved_work(job: Job) -> bool:
    return any(job.scratch.glob("*"))


def _work_and_record(job: Job, work: Work) -> None:
    try:
        _write_record(job, _work(job, work))
    except BaseException:
        with suppress(OSError):
            (job.root / job.artifact.path).rmdir()  # Snakemake makes this folder, empty.
        if not _has_saved_work(job):
            shutil.rmtree(job.partial, ignore_errors=True)
        raise


def _work(job: Job, work: Work) -> float:
    """Fill the job's output, and return the seconds that it took."""
    start = time.monotonic()
    job.output.mkdir(parents=True, exist_ok=True)
    job.scratch.mkdir(exist_ok=True)
    stage_folder = (job.root / job.artifact.path).parent
    if stage_folder.exists() and stage_folder.stat().st_dev != job.output.stat().st_dev:
        raise SimonError(
            f"{stage_folder} is on another disk than the rest of data/. Link the whole of data/ instead."
        )
    _check_sources(job)
    work(job)
    _check_sources(job)
    return time.monotonic() - start


def _check_sources(job: Job) -> None:
    """Raise if a file has changed since the key was made, which may have been hours ago."""
    sources = list(job.artifact.sources.values())
    if job.artifact.weights and isinstance(job.artifact.weights.origin, Source):
        sources.append(job.artifact.weights.origin)
    for source in sources:
        if Receipts(job.root).identify(source).key != source.key:
            shutil.rmtree(job.scratch)
            job.scratch.mkdir()
            raise SimonError(f"{source.path} changed during the run. Run the command again.")


def _write_record(job: Job, seconds: float) -> None:
    for leftover in [*job.output.rglob("*.partial"), *job.output.rglob(".*")]:
        leftover.unlink()  # A kill cut its writing short.
    artifact = job.artifact
    seconds_of_parts = sum(read_json(path) for path in job.scratch.glob("seconds-*"))
    record: dict[str, Any] = {
        "format": FORMAT,
        "key": artifact.key,
        "simulated": artifact.simulated,
        "recipe": artifact.recipe,
        "sources": [source.name for source in artifact.sources.values()],
        "unstored_inputs": {
            upstream.key: upstream.recipe for upstream in artifact.inputs.values() if not upstream.stored
        },
        **job.notes,
        "threads": int(os.environ.get("OMP_NUM_THREADS", 0)) or os.cpu_count(),
        "seconds": round(seconds + seconds_of_parts, 2),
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
