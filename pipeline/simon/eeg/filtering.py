"""Filters, through MNE, and the measurement of line noise."""

from collections.abc import Sequence
from typing import NamedTuple

import mne
import numpy as np
from numpy.typing import NDArray

from simon.core.errors import SimonError

# The lower and upper edge in Hz, of which one may be None.
Band = Sequence[float | None]
_MAINS = (50, 60)
_AUTOMATIC_LOW_PASS = 40
_NOTICEABLE_DECIBELS = 6


def clean_within_epochs(epochs: NDArray[np.float64], rate: float) -> NDArray[np.float64]:
    """Remove drift, line noise and all above 40 Hz from (epoch, sample), each epoch by itself.

    A high-pass filter would reach seconds into the neighbouring trials. A straight line and the mains'
    sine waves are fitted to the epoch alone, so nothing reaches it from outside.
    """
    seconds = np.arange(epochs.shape[1]) / rate
    nuisances = [np.ones_like(seconds), seconds]
    for frequency in _MAINS:
        if frequency < rate / 2:
            nuisances += [np.sin(2 * np.pi * frequency * seconds), np.cos(2 * np.pi * frequency * seconds)]
    basis = np.linalg.qr(np.column_stack(nuisances)).Q
    return band_pass(epochs - epochs @ basis @ basis.T, rate, (None, _AUTOMATIC_LOW_PASS))


def band_pass(signals: NDArray[np.floating], rate: float, band: Band) -> NDArray[np.float64]:
    """Apply MNE's default zero-phase filter along the last axis. A NaN stays one, and does not spread."""
    filtered = np.array(signals, np.float64)
    is_missing = ~np.isfinite(filtered)
    for index in np.argwhere(is_missing.any(axis=-1)):
        _bridge_gaps(filtered[tuple(index)])
    filtered = mne.filter.filter_data(filtered, rate, *_edges(rate, band), copy=False, verbose="error")
    filtered[is_missing] = np.nan
    return np.asarray(filtered)


def _bridge_gaps(signal: NDArray[np.float64]) -> None:
    """Replace, in place, each NaN or infinity of one channel with a straight line between its neighbours."""
    is_known = np.isfinite(signal)
    if is_known.any():
        signal[~is_known] = np.interp(np.flatnonzero(~is_known), np.flatnonzero(is_known), signal[is_known])
    else:
        signal[:] = 0


def reach(rate: float, band: Band) -> int:
    """Return how many samples on each side of a filtered sample it is made from."""
    return len(mne.filter.create_filter(None, rate, *_edges(rate, band), verbose="error")) // 2


def _edges(rate: float, band: Band) -> tuple[float | None, float | None]:
    """Return the edges that a recording needs. It holds nothing above half its rate."""
    low, high = band
    if low and low >= rate / 2:
        raise SimonError(
            f"epochs.filter starts at {low:g} Hz, but a recording at {rate:g} Hz has nothing there."
        )
    if not high or high >= rate / 2:
        return low, None
    return low, high


class LineNoise(NamedTuple):
    frequency: int
    decibels: float  # above the frequencies around it, in the median channel


def find_line_noise(signals: NDArray[np.floating], rate: float) -> LineNoise | None:
    """Return the mains frequency that stands out of (..., channel, sample), if one does."""
    from scipy.signal import welch  # Importing it takes almost a second, and few jobs need it.

    frequencies, power = welch(np.nan_to_num(signals), rate, nperseg=min(round(rate), signals.shape[-1]))
    power = power.reshape(-1, *power.shape[-2:]).mean(axis=0)  # (channel, frequency)
    power = power[power.all(axis=1)]  # A flat channel has no ratios.
    peaks = []
    for mains in _MAINS:
        distance = np.abs(frequencies - mains)
        is_around = (distance > 2.5) & (distance < 7.5)
        if mains < rate / 2 and is_around.any() and len(power):
            ratios = power[:, distance.argmin()] / np.median(power[:, is_around], axis=1)
            peaks.append(LineNoise(mains, float(10 * np.log10(np.median(ratios)))))
    strongest = max(peaks, key=lambda peak: peak.decibels, default=None)
    if strongest and strongest.decibels > _NOTICEABLE_DECIBELS:
        return strongest
    return None
