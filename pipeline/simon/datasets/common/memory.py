"""What every estimate of a cutting job's memory starts from. No recording is opened to make one."""

from pathlib import Path

from simon.artifacts.sources import Source

LIBRARIES_BYTES = 10**9  # with the blocks that are being cut or written
# A file is read whole, and its trials are cut beside it.
COPIES_OF_A_FILE = 1.7
# THINGS-EEG2's largest file stands in for recordings that are not there to be measured.
_ASSUMED_FILE_BYTES = 3500 * 10**6


def file_sizes(root: Path, source: Source) -> dict[str, int]:
    """Return the bytes of each of a source's files, by its path within the source."""
    return {name: Path(path).stat().st_size for name, path in source.files(root).items()}


def largest_file_bytes(sizes: dict[str, int]) -> int:
    return max(sizes.values(), default=_ASSUMED_FILE_BYTES)
