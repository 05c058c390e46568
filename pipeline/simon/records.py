"""A finished artifact's done.json, and the check that its files are as that says."""

import re
from pathlib import Path
from typing import Any, Literal

from simon.errors import SimonError
from simon.files import read_json, sha256

FORMAT = 1
DONE = "done.json"
# Snakemake deletes done.json before a job that it thinks incomplete. This copy says that it was not.
DONE_COPY = ".done.json"
# The shards of an array itself. Each chunk has a CRC that reading checks, so gigabytes need no hashing.
_SHARD = re.compile(r"([^/]+)\.zarr/\1/c/")


class DamagedError(SimonError):
    def __init__(self, folder: Path, cause: str) -> None:
        super().__init__(f"The artifact {folder} is damaged: {cause}. Run `simon verify --repair`.")
        self.cause = cause


def list_files(folder: Path) -> dict[str, dict[str, Any]]:
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    return {
        path.relative_to(folder).as_posix(): {"size": path.stat().st_size, "sha256": sha256(path)}
        for path in files
        if path.name not in (DONE, DONE_COPY)
    }


def read_record(
    folder: Path, name: str = DONE, only: str = "", hashing: Literal["none", "unchecked", "all"] = "unchecked"
) -> dict[str, Any]:
    """The record, once the files that start with `only` are checked. Zarr reads a missing shard as zeros."""
    try:
        record = dict(read_json(folder / name))
        if (folder / name).read_bytes() != (folder / DONE_COPY).read_bytes():
            raise ValueError
        is_later = record["format"] > FORMAT
        files = (
            {} if is_later else {file: (own["size"], own["sha256"]) for file, own in record["files"].items()}
        )
    except (ValueError, KeyError, TypeError, FileNotFoundError):
        raise DamagedError(folder, f"{DONE} is missing or has changed") from None
    if is_later:
        raise SimonError(f"{folder} was written by a later version of this package. Upgrade it.")
    for file, (size, checksum) in files.items():
        if not file.startswith(only):
            continue
        if not (path := folder / file).is_file() or path.stat().st_size != size:
            raise DamagedError(folder, f"{file} is missing or has changed in size")
        is_hashed = hashing == "all" or (hashing == "unchecked" and not _SHARD.match(file))
        if is_hashed and sha256(path) != checksum:
            raise DamagedError(folder, f"{file} has changed")
    return record
