"""Builds one artifact: lock it, work aside, and rename it into place."""

import os
import shutil
import sys
import time
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

from filelock import FileLock

from simon.artifact import DONE, DONE_COPY, FORMAT, Artifact, read_record
from simon.errors import SimonError
from simon.files import write_json
from simon.inputs.receipts import Receipts
from simon.inputs.sources import Source
from simon.stages.job import Job

# Each stage is the function of its name in one of these, imported late because torch takes seconds.
_MODULES = {"epochs": "epochs", "trials": "epochs", "stimuli": "stimuli", "runs": "runs"}
_RECORDED_VERSIONS = ("simon", "numpy", "torch", "mne", "zarr", "PIL", "open_clip")


def build(root: Path, artifact: Artifact) -> None:
    folder = root / artifact.path
    with FileLock(root / "data/.locks" / artifact.key):
        if (folder / DONE_COPY).exists():
            write_json(folder / DONE, read_record(folder, DONE_COPY))
            return
        job = Job(root, artifact)
        job.output.mkdir(parents=True, exist_ok=True)
        job.scratch.mkdir(exist_ok=True)
        try:
            _run(job)
        except BaseException:
            with suppress(OSError):
                folder.rmdir()  # Snakemake makes it, empty
            if not any(job.scratch.iterdir()):
                shutil.rmtree(job.partial)
            raise
        # Work cannot be resumed once its output has moved, so the means to resume goes first.
        shutil.rmtree(job.scratch)
        shutil.rmtree(folder, ignore_errors=True)
        folder.parent.mkdir(parents=True, exist_ok=True)
        job.output.replace(folder)
        shutil.rmtree(job.partial)


def _run(job: Job) -> None:
    start, stage = time.monotonic(), job.artifact.stage
    _check_sources(job)
    getattr(import_module(f"simon.stages.{_MODULES.get(stage, 'images')}"), stage)(job)
    _check_sources(job)
    for leftover in [*job.output.rglob("*.partial"), *job.output.glob(".*"), *job.output.glob(DONE)]:
        leftover.unlink()  # of a write that a kill cut short
    files = sorted(path for path in job.output.rglob("*") if path.is_file())
    record: dict[str, Any] = {
        "format": FORMAT,
        "key": job.artifact.key,
        "simulated": job.artifact.simulated,
        "recipe": job.artifact.recipe,
        **job.notes,
        "threads": int(os.environ.get("OMP_NUM_THREADS", 0)) or os.cpu_count(),
        "seconds": round(time.monotonic() - start, 2),
        "versions": {
            name: sys.modules[name].__version__ for name in _RECORDED_VERSIONS if name in sys.modules
        },
        "files": {path.relative_to(job.output).as_posix(): path.stat().st_size for path in files},
    }
    for name in (DONE_COPY, DONE):
        write_json(job.output / name, record)


def _check_sources(job: Job) -> None:
    """The key was made when the run was planned, perhaps hours ago."""
    weights = job.artifact.weights
    for source in [*job.artifact.sources.values(), *([weights.origin] if weights else [])]:
        if isinstance(source, Source) and Receipts(job.root).identify(source).key != source.key:
            shutil.rmtree(job.scratch)
            job.scratch.mkdir()
            raise SimonError(f"{source.path} changed during the run. Run the command again.")
