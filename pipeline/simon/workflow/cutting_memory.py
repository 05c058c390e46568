"""An upper bound on the memory of a job that cuts a subject's trials, known without opening a recording."""

from collections import Counter
from pathlib import Path
from typing import Any

from simon.artifacts.artifact import Artifact
from simon.datasets.lab.events import Event

_LIBRARIES_BYTES = 10**9  # with the blocks that are being cut or written
_LARGEST_PUBLISHED_BYTES = 3500 * 10**6
# A pickle is read whole, and its trials are cut beside it.
_COPIES_OF_A_FILE = 1.7
# Under torch.save's default protocol an array is stored as text, which is decoded beside the file's bytes.
_COPIES_OF_A_TORCH_FILE = 2.1
# MNE keeps EEGLAB's float32 as float64, for every file of the subject, and reading one takes more copies.
_KEPT_COPIES_OF_EEGLAB = 2
_PASSING_COPIES_OF_EEGLAB = 3
_COPIES_OF_THE_TRIALS = 2
_TRIAL_BYTES_A_SECOND = 4 * 250  # of one channel
_LEAST_RECORDED_BYTES_A_SECOND = 2 * 128  # of one channel, with 16 bits at 128 Hz
_MOST_CHANNELS = 320


def cutting_bytes(root: Path, artifact: Artifact) -> float:
    source = artifact.sources["recordings"]
    sizes = {name: Path(path).stat().st_size for name, path in source.files(root).items()}
    largest = max(sizes.values(), default=_LARGEST_PUBLISHED_BYTES)
    if any(name.endswith(".pt") for name in sizes):
        return _LIBRARIES_BYTES + _COPIES_OF_A_TORCH_FILE * largest
    if not source.listing:
        return _LIBRARIES_BYTES + _COPIES_OF_A_FILE * largest
    listed = source.listed(root)
    trials = _COPIES_OF_THE_TRIALS * _trial_bytes(listed, sum(sizes.values()), artifact.settings)
    if whole := _loaded_whole(sizes, listed):
        reading = _PASSING_COPIES_OF_EEGLAB * max(whole)
        return _LIBRARIES_BYTES + _KEPT_COPIES_OF_EEGLAB * sum(whole) + max(reading, trials)
    return _LIBRARIES_BYTES + max(_COPIES_OF_A_FILE * largest, trials)


def _loaded_whole(sizes: dict[str, int], listed: dict[str, Any]) -> list[int]:
    """Return the sizes of EEGLAB's files that MNE loads whole: all but a continuous recording's .fdt."""
    suffixes = (".set", ".fdt") if listed.get("epoch_counts") else (".set",)
    return [size for name, size in sizes.items() if name.lower().endswith(suffixes)]


def _trial_bytes(listed: dict[str, Any], recorded_bytes: int, settings: dict[str, Any]) -> float:
    """Return the size of the largest session's trials, or of all images' means if that is more.

    In a rapid stream the trials overlap, and take many times the room of their recording.
    """
    events = [Event(*event) for event in listed["events"]]
    trial_seconds = settings["window"][1] - settings["window"][0]
    # Each recording lasts at least until its last onset, and a file of epochs as long as its trials.
    seconds: dict[str, float] = {}
    for event in events:
        seconds[event.recording] = max(seconds.get(event.recording, trial_seconds), event.onset)
    for name, count in listed.get("epoch_counts", {}).items():
        seconds[name] = count * trial_seconds
    channels = min(_MOST_CHANNELS, recorded_bytes / sum(seconds.values()) / _LEAST_RECORDED_BYTES_A_SECOND)
    largest_session = max(Counter(event.session for event in events).values())
    rows = max(largest_session, len({event.image for event in events}))
    return float(rows * channels * trial_seconds * _TRIAL_BYTES_A_SECOND)
