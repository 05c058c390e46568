"""Opens a file of EEG or MEG with the right one of MNE's readers."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import mne
import numpy as np

from simon.core.errors import SimonError
from simon.datasets.common.companions import brainvision_files, is_mne_epochs

_ANT_STARTS = (b"RIFF", b"RF64")
_LARGEST_USUAL_STEP = 5e-4  # volts, from one sample of a channel to the next


def read_signals(path: Path, name: str, options: Mapping[str, Any], bids_root: Path | None = None) -> Any:
    """Return MNE's Raw or Epochs. `name` is what messages call the file, and `options` go to the reader."""
    _check_brainvision_header(path, name)
    try:
        with mne.use_log_level("error"):
            if bids_root:
                return _read_bids(path, options, bids_root)
            return _read_by_format(path, options)
    except SimonError:
        raise
    except Exception as error:  # Each of MNE's readers fails in its own way.
        advice = " Check `dataset.reader_options`." if options else ""
        raise SimonError(f"MNE cannot read {name}: {str(error).rstrip('.')}.{advice}") from None


def _read_bids(path: Path, options: Mapping[str, Any], root: Path) -> Any:
    import mne_bids

    bids_path = mne_bids.get_bids_path_from_fname(path, check=False)
    bids_path.update(root=root, datatype=path.parent.name)
    return mne_bids.read_raw_bids(bids_path, extra_params=dict(options))


def _read_by_format(path: Path, options: Mapping[str, Any]) -> Any:
    suffix = path.suffix.lower()
    if is_mne_epochs(path.name):
        return mne.read_epochs(path, preload=False, **options)
    if suffix == ".set":
        return _read_eeglab(path, options)
    if suffix == ".cnt":
        return _read_cnt(path, options)
    if suffix == ".raw":
        return mne.io.read_raw_egi(path, **options)
    if suffix == ".nedf":  # MNE fails on some reads of a stretch of such a file.
        return mne.io.read_raw_nedf(path, **options).load_data()
    return mne.io.read_raw(path, **options)


def _read_eeglab(path: Path, options: Mapping[str, Any]) -> Any:
    try:
        return mne.io.read_raw_eeglab(path, **options)
    except TypeError:  # That is how MNE says that the file has several trials.
        return mne.read_epochs_eeglab(path, **options)


def _read_cnt(path: Path, options: Mapping[str, Any]) -> Any:
    """Read a file of ANT's or of Neuroscan's, which share this suffix."""
    # ANT's library crashes the interpreter on Neuroscan's files, so it cannot simply be tried.
    with path.open("rb") as file:
        if file.read(4) in _ANT_STARTS:
            return mne.io.read_raw_ant(path, **options)
    try:
        return mne.io.read_raw_cnt(path, **options)
    except RuntimeError:
        if "data_format" in options:
            raise
    # Neuroscan's header need not give the size of a sample. Two of 16 bits, read as one of 32, make volts.
    as_32_bits = mne.io.read_raw_cnt(path, data_format="int32", **options)
    steps = np.diff(as_32_bits.get_data(stop=min(1000, as_32_bits.n_times)))
    if np.median(np.abs(steps)) < _LARGEST_USUAL_STEP:
        return as_32_bits
    return mne.io.read_raw_cnt(path, data_format="int16", **options)


def _check_brainvision_header(header: Path, name: str) -> None:
    """Raise if a header names files that have since been renamed with it."""
    changes = []
    for key, file in brainvision_files(header).items():
        renamed = header.with_suffix(Path(file).suffix)
        if not (header.parent / file).exists() and renamed.exists():
            changes.append(f"`{key}={file}` to `{key}={renamed.name}`")
    if changes:
        raise SimonError(
            f"{name} was renamed, but still names its files by their old names. "
            f"Open it in a text editor, and change {' and '.join(changes)}."
        )
