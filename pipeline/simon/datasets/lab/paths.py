"""Finds the files that a table names, however it spells them."""

import os
import posixpath
import re
import unicodedata
from collections import defaultdict
from functools import cache, cached_property
from pathlib import Path

from simon.datasets.common.layout import list_images

_FULL_PATH = re.compile("[A-Za-z]:/|/")  # how one starts, on Windows or elsewhere


def folded(name: str) -> str:
    """Return a name without its letter case, and with its accents in one form."""
    return unicodedata.normalize("NFC", name).casefold()


class PathFinder:
    """Gives paths from a data set's folder, as the disk spells them."""

    def __init__(self, folder: Path, image_folder: str = "") -> None:
        self.folder = folder
        self.image_folder = image_folder
        # A table names each file many times. These caches last only as long as the finder does.
        self.find = cache(self._find)
        self.find_images = cache(self._find_images)
        self._names_in = cache(self._list_names)

    def _find(self, typed: str) -> str | None:
        """Return the path of a file or folder, or None if there is none."""
        path = posixpath.normpath(typed.replace("\\", "/"))
        if path == ".":
            return None
        names = path.split("/")
        if not _FULL_PATH.match(path):
            return self._on_disk(names)
        if Path(path).exists():
            # The file itself may be a link to another disk, so only its folder is resolved.
            resolved = Path(path).parent.resolve() / Path(path).name
            folder = self.folder.resolve()
            return str(resolved.relative_to(folder)) if resolved.is_relative_to(folder) else path
        # Of another computer's full path, the longest end that is here counts.
        for start in range(1, len(names)):
            if end := self._on_disk(names[start:]):
                return end
        return None

    def _find_images(self, typed: str) -> list[str]:
        """Return the image at this path or else, for a bare name, every image that has that name."""
        for candidate in (posixpath.join(self.image_folder, typed), typed):
            path = self.find(candidate)
            if path and not (self.folder / path).is_dir():
                return [path]
        return self._images_by_name.get(folded(typed), [])

    @cached_property
    def _images_by_name(self) -> dict[str, list[str]]:
        """Each image under its file's name, with and without the suffix."""
        images = defaultdict(list)
        for name in list_images(self.folder / self.image_folder):
            path = Path(self.image_folder, name)
            images[folded(path.name)].append(str(path))
            images[folded(path.stem)].append(str(path))
        return images

    def _on_disk(self, names: list[str]) -> str | None:
        """Follow these names from the data set's folder, each in the one spelling that is there."""
        path = ""
        for name in names:
            # Path.exists would raise for a cell that is too long to be a name.
            if not os.path.exists(f"{self.folder}/{path}{name}"):  # noqa: PTH110
                spellings = [other for other in self._names_in(path) if folded(other) == folded(name)]
                if len(spellings) != 1:
                    return None
                name = spellings[0]
            path += f"{name}/"
        return path.rstrip("/")

    def _list_names(self, subfolder: str) -> list[str]:
        folder = self.folder / subfolder
        return [path.name for path in folder.iterdir()] if folder.is_dir() else []
