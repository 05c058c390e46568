"""The damaged artifacts that a repair has moved out of the way, to data/.damaged/<stage>-<key>-<random>/."""

import uuid
from pathlib import Path
from typing import NamedTuple

SET_ASIDE = "data/.damaged"


class SetAside(NamedTuple):
    folder: Path
    home: Path  # where it was, as data/<stage>/<key>

    @property
    def key(self) -> str:
        return self.home.name


def set_aside(root: Path, home: Path) -> None:
    (root / SET_ASIDE).mkdir(exist_ok=True)
    home.rename(root / SET_ASIDE / f"{home.parent.name}-{home.name}-{uuid.uuid4().hex[:6]}")


def list_set_aside(root: Path) -> list[SetAside]:
    moved = []
    for folder in sorted(root.glob(f"{SET_ASIDE}/*-*-*")):
        stage, key, _ = folder.name.rsplit("-", 2)
        moved.append(SetAside(folder, root / "data" / stage / key))
    return moved
