"""Hashing, locking, and writing that a kill cannot leave half done."""

import fcntl
import hashlib
import json
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from simon.core.errors import SimonError


def digest(*values: Any) -> str:
    """Return a key of 16 hexadecimal digits for any values that JSON can hold."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:16]


def sha256(path: str | Path) -> str:
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@cache
def package_digest() -> str:
    """Return a key that changes with any of this package's code, templates and tables."""
    package = Path(__file__).parents[1]
    files = sorted(path for path in package.rglob("*.*") if path.suffix in (".py", ".html", ".csv", ".yaml"))
    return digest([sha256(path) for path in files])


def stamp(path: str | Path) -> str:
    """Return a text that changes whenever the file does, without reading the file."""
    stat = os.stat(path)  # noqa: PTH116 - This is three times as fast as Path.stat.
    # The change time catches a replacement that kept the modification time.
    return f"{stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns}"


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path to write to, and rename it to `path` if the block ends without an error."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{uuid.uuid4().hex}.{path.name}")
    try:
        yield temporary
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def lock_path(root: Path, name: str) -> Path:
    return root / "data/.locks" / name


@contextmanager
def locked(path: Path, shared: bool = False, wait: bool = True) -> Iterator[None]:
    """Hold a lock on the file for the block. It is also released if the process is killed.

    If another process holds it and `wait` is false, this raises BlockingIOError.
    """
    operation = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
    if not wait:
        operation |= fcntl.LOCK_NB
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a+") as file:
        fcntl.flock(file, operation)
        yield


def json_text(content: Any) -> str:
    return json.dumps(content, indent=2, allow_nan=False) + "\n"


def write_json(path: Path, content: Any) -> None:
    with replacing(path) as temporary:
        temporary.write_text(json_text(content))


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise SimonError(f"{path} is damaged, or not JSON: {error}.") from None
