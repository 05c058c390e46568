"""Turns new EEG into the whitened trials that one model's encoder reads."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import mne
import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike, NDArray

from simon.alignment.saved import SavedModel
from simon.core.errors import SimonError, join_names
from simon.datasets.common.readers import read_signals
from simon.eeg import epoching
from simon.eeg.amplitudes import FEWEST_TO_JUDGE_A_CHANNEL, Amplitudes, gain, loose_channels, usual_amplitudes
from simon.eeg.channels import find_channels
from simon.eeg.epoched import EpochedRecording, as_recording
from simon.eeg.rate import RATE
from simon.eeg.recording import Places, Recording
from simon.eeg.rejection import Limits, exceeds, fit_limits, unusable_channels
from simon.eeg.whitening import noise_covariance, whitening_matrix
from simon.stages.runs.saved_inputs import check_epochs_revision

# A whitened trial whose standard deviation is outside these two is left out.
_FLAT_DEVIATION = 1e-3
_HUGE_DEVIATION = 1e2
# An array is not whitened if its median trial's deviation is above this. In training it is 1 at most.
_LARGEST_MEDIAN_DEVIATION = 4
# A recording may be this much smaller or larger than the training trials. An average of many trials is small.
_LOWEST_GAIN = 2e-3
_HIGHEST_GAIN = 1e2


class Responses(NamedTuple):
    trials: NDArray[np.float32]  # (trial, channel, time)
    problems: NDArray[np.object_]  # why each trial cannot be used, or an empty text

    @classmethod
    def without_problems(cls, trials: NDArray[np.float32]) -> "Responses":
        return cls(trials, np.full(len(trials), "", object))

    @property
    def is_usable(self) -> NDArray[np.bool_]:
        return np.asarray(self.problems == "")

    def mark(self, is_bad: ArrayLike, problem: str) -> None:
        """Note a problem of some trials, unless they have one already."""
        self.problems[np.asarray(is_bad) & self.is_usable] = problem


def open_eeg(eeg: Any, reader_options: Mapping[str, Mapping[str, Any]]) -> Any:
    """Return a file, or an MNE object, as a Recording. Arrays stay as they are."""
    if isinstance(eeg, str | Path):
        path = Path(eeg)
        if not path.exists():
            raise SimonError(f"There is no file {path}.")
        signals = read_signals(path, str(path), reader_options.get(path.suffix.lower(), {}))
        return as_recording(signals, str(path))
    if isinstance(eeg, mne.Evoked):
        eeg = mne.EpochsArray(eeg.data[None], eeg.info, tmin=eeg.tmin, verbose="error")
    if isinstance(eeg, mne.io.BaseRaw | mne.BaseEpochs):
        return as_recording(eeg, "The EEG")
    return eeg


@dataclass(frozen=True)
class Preparation:
    """Cuts, cleans and whitens new EEG as the pipeline did the model's training data."""

    saved: SavedModel
    covariance: NDArray[np.float64] | None  # of the noise, as (channel, channel)
    limits: Limits | None  # of the amplitudes, above which a trial is rejected
    # Each set of channels with signal needs another whitening matrix, which is slow to compute.
    _matrices: dict[bytes, NDArray[np.float32]] = field(default_factory=dict, init=False)

    def prepare(self, eeg: Any, onsets: Any) -> Responses:
        """Return the trials as the encoder reads them. `eeg` is what `open_eeg` returned."""
        if not isinstance(eeg, Recording):
            return self._already_whitened(eeg)
        if self.covariance is None:
            raise SimonError(
                "The model was trained on preprocessed files, and has no whitening. Calibrate it."
            )
        cut = self._cut(eeg, _places(eeg, onsets))
        # A channel that the whitening leaves out can spoil no trial.
        cut.trials[:, self.covariance.diagonal() == 0] = 0
        self._mark_unreadable(cut)
        if cut.is_usable.any():
            self._check_amplitudes(eeg, cut, np.sqrt(self.covariance.diagonal()))
        whitened = self._whiten(cut.trials, self.covariance)
        deviations = whitened.std(axis=(1, 2))
        cut.mark(deviations <= _FLAT_DEVIATION, "flat")
        self._reject(cut, self.limits)
        cut.mark(deviations >= _HUGE_DEVIATION, "far larger than the training trials")
        return Responses(whitened, cut.problems)

    def calibrated(self, eeg: Any, onsets: Any) -> "Preparation":
        """Return a preparation whose whitening, and any automatic limits, are fitted to this EEG."""
        if not isinstance(eeg, Recording):
            raise SimonError("Calibration needs a recording or MNE epochs, as they were recorded.")
        if onsets is None and not isinstance(eeg, EpochedRecording):
            onsets = self._back_to_back_onsets(eeg)
        cut = self._cut(eeg, _places(eeg, onsets))
        self._mark_unreadable(cut)
        require_usable(cut.problems, eeg.name)
        # Whatever the model's cleaning, a burst of noise must not become the new session's covariance.
        self._reject(cut, fit_limits(cut.trials[cut.is_usable], most_rejected=0.5))
        trials = cut.trials[cut.is_usable]
        limits = fit_limits(trials) if self.saved.reject == "auto" else self.limits
        return Preparation(self.saved, noise_covariance(trials), limits)

    def _back_to_back_onsets(self, eeg: Recording) -> NDArray[np.float64]:
        """Return the onsets, in seconds, of as many trials as fit into the recording without overlapping."""
        start, end = np.divide(self.saved.cutting.span(eeg.rate), eeg.rate)
        return np.arange(max(0, -start), eeg.data.times[-1], end - start, dtype=np.float64)

    def _cut(self, eeg: Recording, places: Places) -> Responses:
        """Return the trials as they were recorded. One that cannot be had is zero."""
        needed = self.saved.blueprint.channels
        find_channels(needed, eeg.sensors.names, eeg.name)
        if not set(needed) & set(eeg.good_channels):
            raise SimonError(
                f"{eeg.name} must come with signal in {join_names(needed)}, which are all marked bad."
            )
        check_epochs_revision(self.saved)
        channels = self.saved.whitened_channels
        cutting = self.saved.cutting
        trials = np.zeros((len(places), len(channels), len(epoching.times(cutting.window))), np.float32)
        cut = Responses.without_problems(trials)
        for cause, is_lost in eeg.losses(places, cutting).items():
            cut.mark(is_lost, cause.replace("_", " "))
        usable = eeg.cut(places[cut.is_usable], channels, cutting)
        if len(usable) >= FEWEST_TO_JUDGE_A_CHANNEL:
            usable[:, unusable_channels(usable)] = 0
        trials[cut.is_usable] = usable
        return cut

    def _mark_unreadable(self, cut: Responses) -> None:
        cut.mark(~np.isfinite(cut.trials).all(axis=(1, 2)), "NaN or infinite")
        cut.mark(~cut.trials.any(axis=(1, 2)), "flat")
        cut.trials[~cut.is_usable] = 0

    def _check_amplitudes(self, eeg: Recording, cut: Responses, reference: Amplitudes) -> None:
        """Raise if the EEG is in other units, and zero any channel that is loose throughout."""
        amplitudes = usual_amplitudes(cut.trials[cut.is_usable])
        ratio = gain(amplitudes, reference)
        if not _LOWEST_GAIN < ratio < _HIGHEST_GAIN:
            raise SimonError(
                f"{eeg.name} is {ratio:.2g} times as large as the model's training trials. It must be in "
                "volts, and another amplifier needs calibration."
            )
        if cut.is_usable.sum() < FEWEST_TO_JUDGE_A_CHANNEL:
            return
        is_loose = loose_channels(amplitudes, reference)
        if is_loose.any():
            cut.trials[:, is_loose] = 0
            names = join_names(np.array(self.saved.whitened_channels)[is_loose])
            warnings.warn(
                f"{eeg.name}: {names} is far larger than in training, and is left out.", stacklevel=2
            )

    def _reject(self, cut: Responses, limits: Limits | None) -> None:
        """Mark each trial that is over the amplitude limits, with the channels in which it is."""
        if limits is None:
            return
        is_over = exceeds(cut.trials, limits)
        for trial in np.flatnonzero(is_over.any(axis=1) & cut.is_usable):
            channels = np.array(self.saved.whitened_channels)[is_over[trial]]
            cut.problems[trial] = f"over the amplitude limit in {join_names(channels)}"

    def _whiten(self, trials: NDArray[np.float32], covariance: NDArray[np.float64]) -> NDArray[np.float32]:
        """Return the whitened trials, at only the channels and times that the encoder reads."""
        saved = self.saved
        # As in training, the others are whitened without a channel that is absent, bad or flat.
        is_live = trials.any(axis=(0, 2))
        key = is_live.tobytes()
        if key not in self._matrices:
            rows = find_channels(saved.blueprint.channels, saved.whitened_channels, "The model")
            self._matrices[key] = whitening_matrix(covariance * np.outer(is_live, is_live))[rows]
        start = round((saved.blueprint.times[0] - saved.epoch_window[0]) * RATE)
        return np.asarray(self._matrices[key] @ trials)[..., start : start + len(saved.blueprint.times)]

    def _already_whitened(self, eeg: Any) -> Responses:
        """Return an array's trials, once it has the encoder's shape and the scale of whitened EEG."""
        channels = self.saved.blueprint.channels
        times = self.saved.blueprint.times
        if isinstance(eeg, xr.DataArray):
            rows = find_channels(channels, eeg.channel.values.tolist(), "The EEG")
            columns = eeg.get_index("time").get_indexer(times)
            if columns.min() < 0:  # A time that is absent gets the index -1.
                raise SimonError(f"The EEG lacks samples of {times[0]} to {times[-1]} s at {RATE} Hz.")
            eeg = eeg.transpose(..., "channel", "time").values[..., rows, :][..., columns]
        values = np.array(eeg, np.float32, ndmin=3)
        if values.shape[1:] != (len(channels), len(times)) or not values.size:
            raise SimonError(
                f"The EEG has shape {values.shape}, not (trials, {len(channels)}, {len(times)})."
            )
        responses = Responses.without_problems(values)
        self._mark_unreadable(responses)
        if responses.is_usable.any():
            _require_whitened(values[responses.is_usable])
        return responses


def _require_whitened(trials: NDArray[np.float32]) -> None:
    deviation = np.median(trials.std(axis=2).mean(axis=1))
    if not _FLAT_DEVIATION < deviation < _LARGEST_MEDIAN_DEVIATION:
        raise SimonError(
            f"An array must be whitened already, and this one's standard deviation is {deviation:.2g}. "
            "Pass EEG as it was recorded, in volts, in an mne.EpochsArray."
        )


def _places(eeg: Recording, onsets: Any) -> Places:
    """Return where each trial is: its number among the epochs, or else its onset in seconds."""
    if isinstance(eeg, EpochedRecording):
        if not len(eeg):
            raise SimonError(f"{eeg.name} has no epochs.")
        if onsets is not None and np.size(onsets) != len(eeg):
            raise SimonError(f"{eeg.name} has {len(eeg)} epochs, and so takes no {np.size(onsets)} onsets.")
        return np.arange(len(eeg), dtype=np.float64)
    if onsets is None or not np.size(onsets):
        raise SimonError(f"{eeg.name} is continuous, so its onsets must be given, in seconds.")
    seconds = pd.to_numeric(np.ravel(onsets), errors="coerce").astype(np.float64)
    faulty = np.flatnonzero(~np.isfinite(seconds))
    if faulty.size:
        raise SimonError(
            f"The onsets of the trials {join_names(faulty)}, counted from 0, are not numbers of seconds."
        )
    return np.asarray(seconds)


def describe_problems(problems: NDArray[np.object_]) -> str:
    """Return the first few bad trials, by their numbers from 0."""
    return join_names(f"trial {number} is {problem}" for number, problem in enumerate(problems) if problem)


def require_usable(problems: NDArray[np.object_], name: str) -> None:
    if all(problems):
        raise SimonError(f"{name} has no usable trial: {describe_problems(problems)}.")
