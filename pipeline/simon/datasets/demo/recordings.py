"""Simulated EEG. The response to an image follows from its pixels, and from no network of the pipeline."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy.signal import lfilter

from simon.datasets.things_eeg2.raw import TARGET_CODE
from simon.eeg.channels import GROUPS, ORDER

RECORDING_RATE = 1000  # in Hz
_RESPONSE_SECONDS = 0.4
_MICROVOLT = 1e-6
_BLOCK_SAMPLES = 100 * RECORDING_RATE  # Noise is drawn for this many at a time, which bounds memory.
_TAIL_SAMPLES = 1500  # after the last onset
_IMAGE_SAMPLES = 200  # from one onset to the next
_PAUSE_SAMPLES = 750  # before each run of images
_IMAGES_A_RUN = 20


def pixel_features(paths: Sequence[Path]) -> NDArray[np.float64]:
    """Return (image, feature), with each feature standardised over the images."""
    features = np.array([_features_of(path) for path in paths])
    return np.asarray((features - features.mean(axis=0)) / (features.std(axis=0) + 1e-9))


def _features_of(path: Path) -> list[float]:
    """Return what early vision might notice: colour, brightness, and the size and outline of the figure."""
    with Image.open(path) as image:
        pixels = np.asarray(image.convert("RGB").resize((64, 64))) / 255
    red, green, blue = pixels.transpose(2, 0, 1)
    opponents = (red - green, (red + green) / 2 - blue, abs(red - green), abs(green - blue), pixels.mean(2))
    # The figure stands out by being more saturated than the background.
    standing_out = np.ptp(pixels, axis=2) ** 4 + 1e-9
    figure = (standing_out > standing_out.max() / 4).astype(float)
    outline = np.hypot(*np.gradient(figure)).sum() / np.sqrt(figure.sum())
    colours = [np.average(plane, weights=standing_out) for plane in opponents]
    return [*colours, pixels.mean(), figure.mean(), outline]


class Brain:
    """Each feature drives one source, strongest at the back of the head. Subjects are alike, not equal."""

    def __init__(self, subject: int, n_features: int, noise: float) -> None:
        shared = np.random.default_rng(0)
        individual = np.random.default_rng([1, subject])
        n_channels = len(ORDER)
        shape = (n_channels, n_features)
        strength = np.where(np.isin(ORDER, GROUPS["OP"]), 1, 0.3)[:, None]
        self.topographies = strength * (shared.normal(size=shape) + 0.4 * individual.normal(size=shape))
        latencies = shared.uniform(0.09, 0.25, n_features) + individual.normal(0, 0.005, n_features)
        seconds = np.arange(round(_RESPONSE_SECONDS * RECORDING_RATE)) / RECORDING_RATE
        delay = seconds - latencies[:, None]
        self.waveforms = np.exp(-0.5 * (delay / 0.05) ** 2) * np.cos(2 * np.pi * 3 * delay)
        self.mixing = np.eye(n_channels) + 0.15 * individual.normal(size=(n_channels, n_channels))
        self.noise = noise

    def record(
        self,
        features: NDArray[np.float64],
        onsets: NDArray[np.int64],
        codes: NDArray[np.int64],
        rng: np.random.Generator,
    ) -> dict[str, Any]:
        """Return a raw file's content, for images shown at these samples.

        Code n stands for row n - 1 of `features`.
        """
        n_samples = onsets[-1] + _TAIL_SAMPLES
        n_sources, response_samples = self.waveforms.shape
        sources = np.zeros((n_sources, n_samples))
        for onset, code in zip(onsets, codes, strict=True):
            if code != TARGET_CODE:
                sources[:, onset : onset + response_samples] += features[code - 1, :, None] * self.waveforms

        data = np.zeros((len(ORDER) + 1, n_samples))
        eeg, trigger = data[:-1], data[-1]
        for start in range(0, n_samples, _BLOCK_SAMPLES):
            block = slice(start, start + _BLOCK_SAMPLES)
            response = self.topographies @ sources[:, block]
            # The filter makes the noise slow, like EEG, and keeps its variance at one.
            noise = lfilter([0.436], [1, -0.9], rng.standard_normal(response.shape, np.float32))
            eeg[:, block] = _MICROVOLT * (response + self.noise * self.mixing @ noise)
        trigger[onsets] = codes
        return {
            "raw_eeg_data": data,
            "ch_names": [*ORDER, "stim"],
            "ch_types": ["eeg"] * len(ORDER) + ["stim"],
            "sfreq": RECORDING_RATE,
            "simulated": True,
        }


def schedule(
    images: Sequence[int], repetitions: int, rng: np.random.Generator
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Return onsets and codes as in THINGS-EEG2: shuffled, 200 ms apart in runs of 20, with two targets."""
    codes = rng.permutation([*np.repeat(images, repetitions), TARGET_CODE, TARGET_CODE])
    jitter = rng.integers(-1, 2, len(codes))
    gaps = _IMAGE_SAMPLES + jitter
    gaps[::_IMAGES_A_RUN] += _PAUSE_SAMPLES
    return np.cumsum(gaps), codes
