"""New EEG, to what one model's encoder reads."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import mne
import numpy as np
import xarray as xr
from numpy.typing import NDArray

from simon.datasets.readers import read_signals
from simon.decoding.saved import SavedModel
from simon.eeg import epoching
from simon.eeg.channels import find_channels
from simon.eeg.recording import Recording, unusable_channels
from simon.eeg.whitening import noise_covariance, whitening_matrix
from simon.errors import SimonError, listing

_WHITENED_SCALES = (1e-3, 1e2)


def open_eeg(eeg: Any) -> Any:
    """A file, or an MNE object, as a Recording. Arrays stay as they are."""
    if isinstance(eeg, str | Path):
        if not (path := Path(eeg)).exists():
            raise SimonError(f"There is no file {path}.")
        if not path.name.endswith(("epo.fif", "epo.fif.gz")):
            return Recording(read_signals(path, str(path), {}), str(path))
        try:
            return Recording(mne.read_epochs(path, verbose="error"), str(path))
        except Exception as error:  # the reader fails in many ways
            raise SimonError(f"MNE cannot read {path} as epochs: {error}") from None
    if isinstance(eeg, mne.Evoked):
        eeg = mne.EpochsArray(eeg.data[None], eeg.info, tmin=eeg.tmin, verbose="error")
    return Recording(eeg, "The EEG") if isinstance(eeg, mne.io.BaseRaw | mne.BaseEpochs) else eeg


@dataclass(frozen=True)
class Preparation:
    """Cuts and whitens as the pipeline does."""

    saved: SavedModel
    covariance: NDArray[np.float64] | None
    _matrices: dict[bytes, NDArray[np.float32]] = field(default_factory=dict, init=False)

    def prepare(self, eeg: Any, onsets: Any) -> NDArray[np.float32]:
        """(trial, channel, time)."""
        if not isinstance(eeg, Recording):
            return self._already_whitened(eeg)
        if self.covariance is None:
            raise SimonError(
                "The model was trained on preprocessed files, and has no whitening. Calibrate it."
            )
        trials, saved = self._cut(eeg, onsets), self.saved
        # As in training, the others are whitened without a channel that is absent, bad or flat.
        is_live = trials.any(axis=(0, 2))
        if (key := is_live.tobytes()) not in self._matrices:
            rows = find_channels(saved.blueprint.channels, saved.whitened_channels, "The model")
            self._matrices[key] = whitening_matrix(self.covariance * np.outer(is_live, is_live))[rows]
        start = round((saved.blueprint.times[0] - saved.epoch_window[0]) * epoching.RATE)
        whitened = (self._matrices[key] @ trials)[..., start : start + len(saved.blueprint.times)]
        if (
            not _WHITENED_SCALES[0]
            < (scale := whitened.std(axis=(1, 2)).min())
            <= whitened.std()
            < _WHITENED_SCALES[1]
        ):
            raise SimonError(
                f"{eeg.name} is not on the model's scale: whitened, its deviation is {scale:.2g}. "
                f"It must be in volts, with signal in {listing(saved.blueprint.channels)}. "
                "Another amplifier needs calibration."
            )
        return whitened

    def calibrated(self, eeg: Any, onsets: Any) -> "Preparation":
        if not isinstance(eeg, Recording):
            raise SimonError("Calibration needs a recording or MNE epochs, as they were recorded.")
        if isinstance(eeg.data, mne.io.BaseRaw):
            first, end = np.divide(epoching.cut_span(eeg.rate, self.saved.epoch_window), eeg.rate)
            onsets = (
                np.arange(-first, eeg.data.times[-1], end - first) if onsets is None else np.ravel(onsets)
            )
            losses = eeg.losses(onsets, self.saved.epoch_window).values()
            if not (onsets := onsets[~np.any(list(losses), axis=0)]).size:
                raise SimonError(f"{eeg.name} has no whole epoch outside its bad spans.")
        return Preparation(self.saved, noise_covariance(self._cut(eeg, onsets)))

    def _cut(self, eeg: Recording, onsets: Any) -> NDArray[np.float32]:
        find_channels(self.saved.blueprint.channels, eeg.sensors.names, eeg.name)
        channels, window = self.saved.whitened_channels, self.saved.epoch_window
        if isinstance(eeg.data, mne.BaseEpochs):
            trials = eeg.recut(channels, window)
        elif onsets is None or not np.size(onsets):
            raise SimonError(f"{eeg.name} is continuous, so its onsets must be given, in seconds.")
        else:
            seconds = np.ravel(onsets).astype(float)
            for cause, lost in eeg.losses(seconds, window).items():
                if lost.any():
                    raise SimonError(
                        f"{eeg.name}: the epochs at {listing(seconds[lost])} s are {cause.replace('_', ' ')}."
                    )
            trials = eeg.cut(np.sort(seconds), channels, window)[seconds.argsort().argsort()]
        trials[:, unusable_channels(trials)] = 0
        if not np.isfinite(trials).all() or not trials.any():
            raise SimonError(f"{eeg.name} is flat, or has NaN or infinite samples, in these epochs.")
        return trials

    def _already_whitened(self, eeg: Any) -> NDArray[np.float32]:
        channels, times = self.saved.blueprint.channels, self.saved.blueprint.times
        if isinstance(eeg, xr.DataArray):
            rows = find_channels(channels, eeg.channel.values.tolist(), "The EEG")
            if (columns := eeg.get_index("time").get_indexer(times)).min() < 0:
                raise SimonError(f"The EEG lacks samples of {times[0]} to {times[-1]} s at 250 Hz.")
            eeg = eeg.transpose(..., "channel", "time").values[..., rows, :][..., columns]
        values = np.array(eeg, np.float32, ndmin=3)
        if values.shape[1:] != (len(channels), len(times)) or not values.size:
            raise SimonError(
                f"The EEG has shape {values.shape}, not (trials, {len(channels)}, {len(times)})."
            )
        if not _WHITENED_SCALES[0] < (scale := values.std()) < _WHITENED_SCALES[1]:
            raise SimonError(
                f"An array must be whitened already, and this one's standard deviation is {scale:.2g}. "
                "Pass EEG as it was recorded, in volts, in an mne.EpochsArray."
            )
        return values
