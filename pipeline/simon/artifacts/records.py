"""A finished artifact's done.json, and the check that its files are as that says."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from simon.core.errors import SimonError
from simon.core.files import digest, read_json, replacing, sha256

FORMAT = 1
DONE = "done.json"
# Snakemake deletes done.json before a job that it thinks incomplete. This copy says that it was not.
DONE_COPY = ".done.json"
IMAGES = "images.json"  # It says which image each row is of, in an artifact whose rows can be reused.
# This matches an array's shards. Each chunk has a CRC that reading checks, so gigabytes need no hashing.
_SHARD = re.compile(r"([^/]+)\.zarr/\1/c/")
_CHANGED = f"{DONE} is missing or has changed"
# Which files are hashed, beyond the check of their sizes.
Hashing = Literal["none", "without_crc", "all"]


class DamagedError(SimonError):
    def __init__(self, folder: Path, cause: str) -> None:
        super().__init__(f"The artifact {folder} is damaged: {cause}. Run `simon verify --repair`.")
        self.cause = cause


def _file_names(folder: Path) -> set[str]:
    """Return the paths of an artifact's files, without its record or a file manager's hidden files."""
    files = (path for path in folder.rglob("[!.]*") if path.is_file() and path.name != DONE)
    return {path.relative_to(folder).as_posix() for path in files}


def list_files(folder: Path) -> dict[str, dict[str, Any]]:
    """Return the size and the hash of each file, as the record holds them."""
    return {
        name: {"size": (folder / name).stat().st_size, "sha256": sha256(folder / name)}
        for name in sorted(_file_names(folder))
    }


def read_record(
    folder: Path, name: str = DONE, only: str | tuple[str, ...] = "", hashing: Hashing = "without_crc"
) -> dict[str, Any]:
    """Return the record, once the files whose paths start with `only` are checked against it.

    Nothing else would notice a missing shard, which Zarr reads as zeros.
    """
    try:
        is_same = (folder / name).read_bytes() == (folder / DONE_COPY).read_bytes()
    except FileNotFoundError:
        is_same = False
    if not is_same:
        raise DamagedError(folder, _CHANGED)
    return _read_one_copy(folder, name, only, hashing)


def read_notes(folder: Path) -> dict[str, Any]:
    """Return the record without checking any array, for what the stage noted in it."""
    return read_record(folder, only=DONE)


def intact_records(folder: Path, key: str) -> list[str]:
    """Return the names of the record's copies that are of this key, and whose files all are as they say."""
    intact = []
    for name in (DONE_COPY, DONE):
        with suppress(DamagedError):
            record = _read_one_copy(folder, name, only="", hashing="all")
            is_of_the_key = digest(record.get("recipe")) == record.get("key") == key
            if is_of_the_key and record["files"].keys() == _file_names(folder):
                intact.append(name)
    return intact


def restore_record(folder: Path, name: str) -> None:
    """Write the record's other copy from this one."""
    other_name = DONE if name == DONE_COPY else DONE_COPY
    with replacing(folder / other_name) as temporary:
        temporary.write_bytes((folder / name).read_bytes())


def _read_one_copy(folder: Path, name: str, only: str | tuple[str, ...], hashing: Hashing) -> dict[str, Any]:
    try:
        record = dict(read_json(folder / name))
        is_of_a_later_version = record["format"] > FORMAT
        if not is_of_a_later_version:
            files = [(file, entry["size"], entry["sha256"]) for file, entry in record["files"].items()]
    except (ValueError, KeyError, TypeError, FileNotFoundError):
        raise DamagedError(folder, _CHANGED) from None
    if is_of_a_later_version:  # A SimonError is a ValueError, so this is raised outside the `try`.
        raise SimonError(f"{folder} was written by a later version of this package. Upgrade it.")
    for file, size, checksum in files:
        if file.startswith(only):
            _check_file(folder, file, size, checksum, hashing)
    return record


def _check_file(folder: Path, file: str, size: int, checksum: str, hashing: Hashing) -> None:
    path = folder / file
    if not path.is_file() or path.stat().st_size != size:
        raise DamagedError(folder, f"{file} is missing or has changed in size")
    is_hashed = hashing == "all" or (hashing == "without_crc" and not _SHARD.match(file))
    if is_hashed and sha256(path) != checksum:
        raise DamagedError(folder, f"{file} has changed")
