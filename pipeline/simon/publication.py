"""Files under fixed names, which are written again whenever they differ from what the settings now give."""

from abc import abstractmethod
from functools import cached_property
from pathlib import Path

from pydantic import BaseModel, Field

from simon.artifact import Artifact
from simon.files import digest


class Publication(BaseModel):
    """It names the artifacts that it reads by their paths, so it is all that its job must be told."""

    needs: list[Artifact] = Field(default=[], exclude=True)

    @cached_property
    def key(self) -> str:
        return digest(self.model_dump())

    @property
    @abstractmethod
    def files(self) -> list[str]: ...

    @property
    def made_from(self) -> list[str]:
        """The files of other publications that it reads."""
        return []

    @property
    def outdates(self) -> list[str]:
        """Files that an earlier version of it held, and that would seem to belong to this one."""
        return []

    @abstractmethod
    def is_current(self, root: Path) -> bool: ...

    @abstractmethod
    def publish(self, root: Path) -> str:
        """Write the files, and return a line that says what they hold."""
