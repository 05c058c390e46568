"""Finds the files that a table names, however it spells them."""

import os
import posixpath
import re
import unicodedata
from collections import defaultdict
from functools import cache, cached_property
from pathlib import Path

from simon.datasets.layout import list_images


def folded(name: str) -> str:
    """Return a name without its letter case, and with its accents in one form."""
    return unicodedata.normalize("NFC", name).casefold()


class PathFinder:
    """Gives paths from a data set's folder, as the disk spells them."""

    def __init__(self, folder: Path, image_folder: str = "") -> None:
        self.folder, self.image_folder = folder, image_folder
        self.find, self.find_images = cache(self._find), cache(self._find_images)
        self._names_in = cache(lambda within: [path.name for path in (self.folder / within).iterdir()])

    def _find(self, typed: str) -> str | None:
        """Return the file. Of another computer's full path, it is the longest end that is here."""
        path = posixpath.normpath(typed.replace("\\", "/"))
        if not re.match("[A-Za-z]:/|/", path):
            return self._on_disk(path.split("/")) if path != "." else None
        if Path(path).exists():
            found, folder = Path(path).parent.resolve() / Path(path).name, self.folder.resolve()
            return str(found.relative_to(folder)) if found.is_relative_to(folder) else path
        parts = path.split("/")
        return next(filter(None, (self._on_disk(parts[start:]) for start in range(1, len(parts)))), None)

    def _find_images(self, typed: str) -> list[str]:
        """Return the image at this path or else, for a bare name, every image that has that name."""
        for path in (posixpath.join(self.image_folder, typed), typed):
            if (found := self.find(path)) and not (self.folder / found).is_dir():
                return [found]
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

    def _on_disk(self, parts: list[str]) -> str | None:
        found = ""
        for part in parts:
            if not os.path.exists(f"{self.folder}/{found}{part}"):  # noqa: PTH110 - raises for no name
                names = self._names_in(found) if (self.folder / found).is_dir() else []
                if len(alike := [name for name in names if folded(name) == folded(part)]) != 1:
                    return None
                part = alike[0]
            found += f"{part}/"
        return found.rstrip("/")
