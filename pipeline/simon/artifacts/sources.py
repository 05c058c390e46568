"""A source is a file, or a folder of files, that stages read and no stage makes."""

import os
import re
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field

from simon.core.files import digest, read_json, write_json
from simon.networks.hub_file import HubFile

LISTINGS = "data/.listings"
WEIGHTS_PREFIX = "weights/"  # of their names in data/inputs.json


class FigshareFile(BaseModel, frozen=True):
    """A file as figshare's API knows it. The API gives its MD5, and a second address for it."""

    api: str
    article: int
    number: int


class Download(BaseModel, frozen=True):
    name: str
    url: str
    sha256: str | None = None
    figshare: FigshareFile | None = None


class Source(BaseModel, frozen=True):
    name: str
    path: str  # from the workspace
    dataset: str = ""  # the name of the data set that reads it, if one does
    pattern: str | None = None  # which files of a folder count, by their path within it
    listing: str = ""  # or else the key of a list of them, with what their reader must know
    image_counts: tuple[int, ...] = ()  # of each split, for estimates
    downloads: tuple[Download, ...] = ()
    download_size: str = ""
    names_only: bool = False  # the reader lists the files and opens none
    simulated: bool = False
    key: str = ""
    # The hashes of its files of signals, which a renamed copy shares. A download changes them, so they are
    # not saved.
    signal_keys: tuple[str, ...] = Field(default=(), exclude=True)

    @property
    def download_key(self) -> str:
        return digest(self.name, [download.sha256 for download in self.downloads])

    def listed(self, root: Path) -> dict[str, Any]:
        """Return what `write_listing` stored beside the files' names."""
        return dict(read_json(root / LISTINGS / f"{self.listing}.json"))

    def files(self, root: Path) -> dict[str, str]:
        """Return where each file is, by its path within the source. Hidden files never count."""
        top = str(root / self.path)
        if self.listing:
            names = read_json(root / LISTINGS / f"{self.listing}-files.json")
            return {name: os.path.join(top, name) for name in names}  # noqa: PTH118 - Path is far slower.
        if self.pattern is None:
            return {"": top} if Path(top).is_file() else {}
        return _matching_files(top, re.compile(self.pattern))


def _matching_files(top: str, pattern: re.Pattern[str]) -> dict[str, str]:
    files = {}
    for folder, subfolders, names in os.walk(top, followlinks=True):
        prefix = ""
        if folder != top:
            prefix = f"{Path(folder).name}/"
            subfolders.clear()  # No source is deeper, and a link could loop.
        for name in names:
            if pattern.fullmatch(prefix + name):
                files[prefix + name] = f"{folder}/{name}"
    return {name: files[name] for name in sorted(files, key=lambda name: name.split("/"))}


class Weights(BaseModel, frozen=True):
    """A network's checkpoint: the published one, or the user's own file."""

    network: str
    origin: HubFile | Source
    choices: str  # what the user can do if it cannot be had

    def with_absolute_path(self, workspace: Path) -> "Weights":
        """Return the same weights, with a local file named so that any folder finds it."""
        if not isinstance(self.origin, Source):
            return self
        origin = self.origin.model_copy(update={"path": str(workspace / self.origin.path)})
        return self.model_copy(update={"origin": origin})

    @property
    def key(self) -> str:
        if isinstance(self.origin, Source):
            return self.origin.key
        return published_key(self.origin)


def published_key(file: HubFile) -> str:
    if file.sha256:  # A copy that the user names then has the same key.
        return content_key({"": file.sha256})
    return digest(file.repository)


def weights_source(file: str) -> Source:
    """Return the source for a file of weights or features that params.yaml names."""
    return Source(name=WEIGHTS_PREFIX + file, path=str(Path(file).expanduser()))


def content_key(hashes: dict[str, str], simulated: bool = False) -> str:
    return digest(hashes, simulated)


def write_listing(root: Path, files: list[str], **more: Any) -> str:
    """Store a source's list of files, with what their reader must know, and return its key.

    It is named by its content, so that a later edit of what it was made from cannot reach a running job.
    """
    path = root / LISTINGS / f"{digest(files, more)}.json"
    if not path.exists():
        write_json(path.with_stem(f"{path.stem}-files"), files)  # Every plan reads these alone.
        write_json(path, more)
    return path.stem
