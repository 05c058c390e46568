"""An upper bound on the memory that a lab's recordings and their trials take while they are cut."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from simon.artifacts.sources import Source
from simon.datasets.common.memory import COPIES_OF_A_FILE, file_sizes, largest_file_bytes
from simon.datasets.lab.listings import SubjectListing
from simon.eeg.rate import RATE

# MNE keeps EEGLAB's float32 as float64, for every file of the subject, and reading one takes more copies.
_KEPT_COPIES_OF_EEGLAB = 2
_PASSING_COPIES_OF_EEGLAB = 3
_COPIES_OF_THE_TRIALS = 2
_TRIAL_BYTES_A_SECOND = 4 * RATE  # of one channel
_LEAST_RECORDED_BYTES_A_SECOND = 2 * 128  # of one channel, with 16 bits at 128 Hz
_MOST_CHANNELS = 320


def recordings_bytes(root: Path, recordings: Source, window: Sequence[float]) -> float:
    """Return the most memory that one subject's files and trials take at once."""
    sizes = file_sizes(root, recordings)
    file_bytes = COPIES_OF_A_FILE * largest_file_bytes(sizes)
    if not recordings.listing:  # The inputs are absent.
        return file_bytes
    listing = SubjectListing.read(root, recordings)
    trial_bytes = _COPIES_OF_THE_TRIALS * _trial_bytes(listing, sum(sizes.values()), window)
    eeglab_sizes = _loaded_whole(sizes, listing)
    if eeglab_sizes:
        reading_bytes = _PASSING_COPIES_OF_EEGLAB * max(eeglab_sizes)
        return _KEPT_COPIES_OF_EEGLAB * sum(eeglab_sizes) + max(reading_bytes, trial_bytes)
    return max(file_bytes, trial_bytes)


def _loaded_whole(sizes: dict[str, int], listing: SubjectListing) -> list[int]:
    """Return the sizes of EEGLAB's files that MNE loads whole: all but a continuous recording's .fdt."""
    suffixes = (".set", ".fdt") if listing.epoch_counts else (".set",)
    return [size for name, size in sizes.items() if name.lower().endswith(suffixes)]


def _trial_bytes(listing: SubjectListing, recorded_bytes: int, window: Sequence[float]) -> float:
    """Return the size of the largest session's trials, or of all images' means if that is more.

    In a rapid stream the trials overlap, and take many times the room of their recording.
    """
    events = listing.events
    start, stop = window
    trial_seconds = stop - start
    # Each recording lasts at least until its last onset, and a file of epochs as long as its trials.
    seconds: dict[str, float] = {}
    for event in events:
        seconds[event.recording] = max(seconds.get(event.recording, trial_seconds), event.onset)
    for name, count in listing.epoch_counts.items():
        seconds[name] = count * trial_seconds
    channels = min(_MOST_CHANNELS, recorded_bytes / sum(seconds.values()) / _LEAST_RECORDED_BYTES_A_SECOND)
    largest_session = max(Counter(event.session for event in events).values())
    rows = max(largest_session, len({event.image for event in events}))
    return float(rows * channels * trial_seconds * _TRIAL_BYTES_A_SECOND)
