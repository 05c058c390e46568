"""Remembers which rows of each shard are computed and written, so that a killed job can go on."""

from collections.abc import Sequence
from pathlib import Path

from simon.artifacts import store
from simon.artifacts.jobs.job import Job
from simon.core.files import read_json, write_json


def has_checkpoints(job: Job) -> bool:
    return any(job.scratch.glob("shard-*.json"))


def written_rows(job: Job, shard: int) -> set[int]:
    """Return a shard's written rows. Those that were computed in another number format do not count."""
    path = _checkpoint(job, shard)
    if not path.exists():
        return set()
    saved = read_json(path)
    if saved["dtype"] != job.notes.get("dtype"):
        path.unlink()
        return set()
    return set(range(shard * store.SHARD_ROWS, saved["next"])) - set(saved.get("skipped", []))


def add_written_rows(job: Job, rows: Sequence[int]) -> None:
    """Record that these rows, which lie in one shard, are written too."""
    shard = rows[0] // store.SHARD_ROWS
    written = written_rows(job, shard).union(rows)
    next_row = max(written) + 1
    skipped = [row for row in range(shard * store.SHARD_ROWS, next_row) if row not in written]
    write_json(
        _checkpoint(job, shard), {"next": next_row, "skipped": skipped, "dtype": job.notes.get("dtype")}
    )


def _checkpoint(job: Job, shard: int) -> Path:
    return job.scratch / f"shard-{shard}.json"
