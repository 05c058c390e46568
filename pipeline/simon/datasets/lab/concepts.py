"""Guesses the concept of an image whose table gives none."""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from pathlib import PurePosixPath
from typing import NamedTuple

from simon.datasets.lab.paths import folded

_THINGS_FOLDER = re.compile(r"\d{5}_(?P<concept>.+)")
# Folders with these words say when or how an image was used, and not what it shows.
_FOLDER_OF_USE = re.compile(
    r"train|test|valid|\bval\b|practice|block|run|list|session|\b(set|ses|sub|fold)(\b|_|\d)"
)
# Folders of these names say only that they hold images.
_FOLDER_OF_IMAGES = re.compile(r"(images?|imgs?|stims?|stimuli|pictures?|pics|photos?)[\W\d_]*")


class Guess(NamedTuple):
    concepts: dict[str, str]  # by image
    rule: str  # in words


def guess_concepts(images: Collection[str]) -> Guess:
    """Take each image's folder if folders group the images, and otherwise its own name."""
    parents = {image: PurePosixPath(folded(image)).parent for image in images}
    by_name = _concepts_by_name(images)
    as_in_things = {}
    for image, parent in parents.items():
        if match := _THINGS_FOLDER.fullmatch(parent.name):
            as_in_things[image] = match["concept"]
    if as_in_things:
        return Guess(by_name | as_in_things, "its folder")

    # The concepts may be further up, as in dog/train/1.png.
    while _are_general(parents.values()) or _are_within_concepts(parents.values()):
        parents = {image: parent.parent for image, parent in parents.items()}
    folders = {image: parent.name for image, parent in parents.items() if parent.name}
    n_folders = len(set(folders.values()))
    images_share_folders = n_folders < len(folders)
    images_share_names = len({folded(PurePosixPath(image).stem) for image in images}) < len(images)
    if n_folders > 1 and (images_share_folders or images_share_names):
        return Guess(by_name | folders, "its folder")
    return Guess(by_name, "its file's name")


def _concepts_by_name(images: Collection[str]) -> dict[str, str]:
    """Return each image's name, or its path if it shares only a number, as train/1 and test/1 do."""
    stems = {image: folded(PurePosixPath(image).stem) for image in images}
    uses = Counter(stems.values())
    concepts = {}
    for image, stem in stems.items():
        if stem.isdecimal() and uses[stem] > 1:
            concepts[image] = folded(str(PurePosixPath(image).with_suffix("")))
        else:
            concepts[image] = stem
    return concepts


def _are_general(paths: Iterable[PurePosixPath]) -> bool:
    """Return whether most of these names cannot be of things. Among many classes, one may be a train."""
    folders = {path.name for path in paths} - {""}
    general = [name for name in folders if _FOLDER_OF_USE.search(name) or _FOLDER_OF_IMAGES.fullmatch(name)]
    return len(general) > len(folders) / 2


def _are_within_concepts(paths: Iterable[PurePosixPath]) -> bool:
    """Return whether the same names recur under folders that are of things, as in dog/side and cat/side."""
    folders = set(paths)
    names_recur = len({folder.name for folder in folders}) <= len(folders) / 2
    above = [folder.parent for folder in folders]
    return names_recur and len({folder.name for folder in above}) > 1 and not _are_general(above)
