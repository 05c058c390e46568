"""Finds the finished artifacts that differ from a given one only in their images."""

from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from simon.artifacts.artifact import Artifact
from simon.artifacts.receipts import Receipts
from simon.artifacts.records import read_notes, read_record
from simon.artifacts.reuse.images import ImageList, finished_folders, images_of_stimuli, read_images
from simon.core.errors import SimonError
from simon.core.files import digest

# It returns a value for each image. Two images with the same value get the same row.
RowKeys = Callable[[ImageList], Sequence[Hashable]]


class Arithmetic(NamedTuple):
    """What decides an artifact's values, although its key does not cover it. All its rows share one."""

    dtype: str | None  # `precision: auto` means another on each machine.
    weights_sha256: str | None  # Some published weights are keyed by their name alone.
    plugin_state: str | None  # A plug-in can open files that its key does not cover.
    of_inputs: str  # a hash of the same for all that the artifact is made from

    @classmethod
    def noted(cls, notes: dict[str, Any], of_inputs: str) -> "Arithmetic":
        return cls(notes.get("dtype"), notes.get("weights_sha256"), notes.get("plugin_state"), of_inputs)


class Donor(NamedTuple):
    folder: Path
    record: dict[str, Any]
    arithmetic: Arithmetic
    images: ImageList
    rows: dict[Hashable, int]  # by their keys


def find_donors(
    root: Path, artifact: Artifact, row_keys: RowKeys, others: Sequence[Path] = ()
) -> list[Donor]:
    """Return the sound donors under `root` and in the other workspaces, from the largest down."""
    pinned = Receipts(root).pinned_checksum(artifact.weights)
    donors = []
    for workspace in (root, *others):
        for folder, stimuli_key in same_work(workspace, artifact).items():
            with suppress(SimonError, OSError):  # It is damaged, or has just been deleted.
                record = read_record(folder)
                images = read_images(folder) or images_of_stimuli(
                    root, workspace / "data/stimuli" / stimuli_key
                )
                if images and pinned in (None, record.get("weights_sha256")):
                    of_inputs = record.get("input_arithmetic") or input_arithmetic(
                        workspace, artifact, stimuli_key
                    )
                    rows = {key: row for row, key in enumerate(row_keys(images))}
                    donors.append(Donor(folder, record, Arithmetic.noted(record, of_inputs), images, rows))
    return sorted(donors, key=lambda donor: -len(donor.rows))


def same_work(root: Path, artifact: Artifact) -> dict[Path, str]:
    """Return the stored artifacts that have this recipe on any stimuli, each with its stimuli's key."""
    records = {folder: _sound_notes(folder) for folder in finished_folders(root, artifact.stage)}
    # A record names its stimuli, which DVC does not bring. Those of the first release did not.
    stimuli_keys = {folder.name for folder in finished_folders(root, "stimuli")}
    stimuli_keys |= {record["stimuli"] for record in records.values() if "stimuli" in record}
    found = {}
    for stimuli_key in sorted(stimuli_keys):
        folder = _folder_for(root, artifact, stimuli_key)
        # This note shows that the stage filled the rows itself, and that no benchmark stood in for it.
        if "images_computed" in records.get(folder, {}):
            found[folder] = stimuli_key
    return found


def input_arithmetic(root: Path, artifact: Artifact, stimuli_key: str) -> str:
    """Return `Arithmetic.of_inputs` for the artifact's recipe on these stimuli, from its inputs' records.

    So fixations are not reused beside mattes that have since been computed in another number format.
    """
    by_input = {}
    for name, upstream in artifact.inputs.items():
        record = _sound_notes(_folder_for(root, upstream, stimuli_key))
        of_inputs = record.get("input_arithmetic") or input_arithmetic(root, upstream, stimuli_key)
        by_input[name] = Arithmetic.noted(record, of_inputs)
    return digest(by_input)


def _folder_for(root: Path, artifact: Artifact, stimuli_key: str) -> Path:
    return root / "data" / artifact.stage / _key_for(artifact, stimuli_key)


def _key_for(artifact: Artifact, stimuli_key: str) -> str:
    """Return the key that the artifact would have if it were made from other stimuli."""
    if artifact.stage == "stimuli":
        return stimuli_key
    inputs = {name: _key_for(upstream, stimuli_key) for name, upstream in artifact.inputs.items()}
    return digest(artifact.recipe | {"inputs": artifact.recipe["inputs"] | inputs})


def _sound_notes(folder: Path) -> dict[str, Any]:
    """Return the folder's record, or no notes if it is absent, damaged or another artifact's."""
    with suppress(SimonError, OSError):
        record = read_notes(folder)
        if record.get("key") == folder.name:
            return record
    return {}
