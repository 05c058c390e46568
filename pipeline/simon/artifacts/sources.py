"""A source is a file, or a folder of files, that stages read and no stage makes."""

import os
import re
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field

from simon.core.files import digest, read_json, write_json
from simon.networks.hub_file import HubFile

LISTINGS = "data/.listings"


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
        return dict(read_json(root / LISTINGS / f"{self.listing}.json"))

    def files(self, root: Path) -> dict[str, str]:
        """Each file's path within the source, and where it is. Hidden files never count."""
        top = str(root / self.path)
        if self.listing:
            return {
                name: name if name.startswith("/") else f"{top}/{name}"
                for name in read_json(root / LISTINGS / f"{self.listing}-files.json")
            }
        if self.pattern is None:
            return {"": top} if Path(top).is_file() else {}
        counts = re.compile(self.pattern).fullmatch
        found: dict[str, str] = {}
        for folder, subfolders, names in os.walk(top, followlinks=True):
            within = Path(folder).relative_to(top).parts
            if within:  # no source is deeper, and a link could loop
                subfolders.clear()
            prefix = "".join(f"{part}/" for part in within)
            found |= {prefix + name: f"{folder}/{name}" for name in names if counts(prefix + name)}
        return dict(sorted(found.items(), key=lambda item: item[0].split("/")))


class Weights(BaseModel, frozen=True):
    """A network's checkpoint: the published one, or the user's own file."""

    network: str
    origin: HubFile | Source
    choices: str  # what the user can do if it cannot be had

    def with_absolute_path(self, workspace: Path) -> "Weights":
        if not isinstance(self.origin, Source):
            return self
        origin = self.origin.model_copy(update={"path": str(workspace / self.origin.path)})
        return self.model_copy(update={"origin": origin})

    @property
    def key(self) -> str:
        if isinstance(self.origin, Source):
            return self.origin.key
        # The published file keeps its key when the user names a copy of it.
        return content_key({"": self.origin.sha256}) if self.origin.sha256 else digest(self.origin.repository)


def content_key(hashes: dict[str, str], simulated: bool = False) -> str:
    return digest(hashes, simulated)


def write_listing(root: Path, files: list[str], **more: Any) -> str:
    """Named by its content, so that a later edit of what it was made from cannot reach a running job."""
    path = root / LISTINGS / f"{digest(files, more)}.json"
    if not path.exists():
        write_json(path.with_stem(f"{path.stem}-files"), files)  # apart, since every plan reads these
        write_json(path, more)
    return path.stem
