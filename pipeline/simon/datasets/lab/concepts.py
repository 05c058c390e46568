"""The concept of an image whose table gives none."""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from pathlib import PurePosixPath
from typing import NamedTuple

from simon.datasets.lab.paths import folded

_THINGS_FOLDER = re.compile(r"\d{5}_(.+)")
# Folders with these words say when or how an image was used, and not what it shows.
_OF_USE = re.compile(
    r"train|test|valid|\bval\b|practice|block|run|list|session|\b(set|ses|sub|fold)(\b|_|\d)"
)
_OF_IMAGES = re.compile(r"(images?|imgs?|stims?|stimuli|pictures?|pics|photos?)[\W\d_]*")


class Guess(NamedTuple):
    concepts: dict[str, str]  # by image
    rule: str  # in words


def guess_concepts(images: Collection[str]) -> Guess:
    """Take each image's folder if folders group the images, and otherwise its own name."""
    parents = {image: PurePosixPath(folded(image)).parent for image in images}
    numbered = {image: _THINGS_FOLDER.fullmatch(parent.name) for image, parent in parents.items()}
    by_name = concepts_by_name(images)
    if any(numbered.values()):
        folders = {image: match[1] for image, match in numbered.items() if match}
        return Guess(by_name.concepts | folders, "its folder")
    while _are_general(parents.values()) or _are_within_concepts(parents.values()):
        parents = {image: parent.parent for image, parent in parents.items()}
    folders = {image: parent.name for image, parent in parents.items() if parent.name}
    sizes = Counter(folders.values())
    share_names = len({folded(PurePosixPath(image).stem) for image in images}) < len(images)
    if len(sizes) > 1 and (max(sizes.values()) > 1 or share_names):
        return Guess(by_name.concepts | folders, "its folder")
    return by_name


def concepts_by_name(images: Collection[str]) -> Guess:
    """Take each image's name. Images that share only a number, as train/1 and test/1 do, take their paths."""
    stems = {image: folded(PurePosixPath(image).stem) for image in images}
    uses = Counter(stems.values())
    concepts = {}
    for image, stem in stems.items():
        if stem.isdecimal() and uses[stem] > 1:
            concepts[image] = folded(str(PurePosixPath(image).with_suffix("")))
        else:
            concepts[image] = stem
    return Guess(concepts, "its file's name")


def _are_general(paths: Iterable[PurePosixPath]) -> bool:
    """Return whether most of these names cannot be of things. Among many classes, one may be a train."""
    folders = {path.name for path in paths} - {""}
    general = [name for name in folders if _OF_USE.search(name) or _OF_IMAGES.fullmatch(name)]
    return 2 * len(general) > len(folders)


def _are_within_concepts(paths: Iterable[PurePosixPath]) -> bool:
    """Return whether the same names recur under folders that are of things, as in dog/side and cat/side."""
    folders = set(paths)
    recur = len({folder.name for folder in folders}) <= len(folders) / 2
    above = [folder.parent for folder in folders]
    return recur and len({folder.name for folder in above}) > 1 and not _are_general(above)
