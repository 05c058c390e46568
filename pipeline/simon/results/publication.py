"""Files under fixed names, which are written again whenever they differ from what the settings now give."""

from abc import abstractmethod
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field

from simon.artifacts.artifact import Artifact
from simon.core.files import digest, read_json, sha256, write_json

_RECORDS = "data/.published"


class Publication(BaseModel):
    """One or more files under results/, with all that the job that writes them must be told.

    The job gets it as JSON, in which artifacts are only paths. `needs` has their recipes, for planning alone.
    """

    needs: list[Artifact] = Field(default=[], exclude=True)

    @cached_property
    def key(self) -> str:
        return digest(self.model_dump())

    @property
    @abstractmethod
    def files(self) -> list[str]: ...

    @property
    @abstractmethod
    def artifacts(self) -> list[str]:
        """The paths of the artifacts that it reads."""

    @property
    def made_from(self) -> list[str]:
        """The files of other publications that it reads."""
        return []

    @property
    def outdates(self) -> list[str]:
        """Files that an earlier version of it held, and that would seem to belong to this one."""
        return []

    @abstractmethod
    def is_current(self, root: Path) -> bool:
        """Return whether the files already hold what `publish` would write."""

    @abstractmethod
    def publish(self, root: Path) -> str:
        """Write the files, and return a line that says what they hold."""

    def hashes(self, root: Path) -> dict[str, str]:
        """Return the SHA-256 of each of its files that exists."""
        return {file: sha256(root / file) for file in self.files if (root / file).exists()}

    def record(self, root: Path) -> dict[str, Any]:
        """Return what `write_record` last wrote, which is nothing if it was never published."""
        return _read_record(root, self.files[0])

    def write_record(self, root: Path, **more: Any) -> None:
        """Record what its files, which have just been written, were made from."""
        record = {
            "key": self.key,
            "files": self.hashes(root),
            "artifacts": sorted(set(self.artifacts)),
            **more,
        }
        write_json(_record_path(root, self.files[0]), record)


def recorded_artifacts(root: Path, file: str) -> list[str] | None:
    """Return the artifacts that a published file was made from, or None if no record is of this very file."""
    record = _read_record(root, file)
    if "artifacts" not in record or record["files"].get(file) != sha256(root / file):
        return None
    return list(record["artifacts"])


def _record_path(root: Path, file: str) -> Path:
    """Return where a published file's record is. Files that differ only in their suffix share one."""
    return root / _RECORDS / Path(file).relative_to("results").with_suffix(".json")


def _read_record(root: Path, file: str) -> dict[str, Any]:
    path = _record_path(root, file)
    return dict(read_json(path)) if path.exists() else {}
