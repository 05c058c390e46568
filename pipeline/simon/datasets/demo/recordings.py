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

RATE = 1000
_RESPONSE_SECONDS = 0.4
_MICROVOLT = 1e-6


def pixel_features(paths: Sequence[Path]) -> NDArray[np.float64]:
    """What early vision might notice: colour, brightness, and the size and outline of what stands out."""
    rows = []
    for path in paths:
        with Image.open(path) as image:
            pixels = np.asarray(image.convert("RGB").resize((64, 64))) / 255
        red, green, blue = pixels.transpose(2, 0, 1)
        standing_out = np.ptp(pixels, axis=2) ** 4 + 1e-9
        opponents = (
            red - green,
            (red + green) / 2 - blue,
            abs(red - green),
            abs(green - blue),
            pixels.mean(2),
        )
        shape = (standing_out > standing_out.max() / 4).astype(float)
        outline = np.hypot(*np.gradient(shape)).sum() / np.sqrt(shape.sum())
        colours = [np.average(plane, weights=standing_out) for plane in opponents]
        rows.append([*colours, pixels.mean(), shape.mean(), outline])
    features = np.array(rows)
    return np.asarray((features - features.mean(0)) / (features.std(0) + 1e-9))


class Brain:
    """Each feature drives one source, strongest at the back of the head. Subjects are alike, not equal."""

    def __init__(self, subject: int, n_features: int, noise: float) -> None:
        shared, own = np.random.default_rng(0), np.random.default_rng([1, subject])
        shape = (len(ORDER), n_features)
        strength = np.where(np.isin(ORDER, GROUPS["OP"]), 1, 0.3)[:, None]
        self.topographies = strength * (shared.normal(size=shape) + 0.4 * own.normal(size=shape))
        latencies = shared.uniform(0.09, 0.25, n_features) + own.normal(0, 0.005, n_features)
        delay = np.arange(round(_RESPONSE_SECONDS * RATE)) / RATE - latencies[:, None]
        self.waveforms = np.exp(-0.5 * (delay / 0.05) ** 2) * np.cos(2 * np.pi * 3 * delay)
        self.mixing = np.eye(len(ORDER)) + 0.15 * own.normal(size=(len(ORDER),) * 2)
        self.noise = noise

    def record(
        self,
        features: NDArray[np.float64],
        onsets: NDArray[np.int64],
        codes: NDArray[np.int64],
        rng: np.random.Generator,
    ) -> dict[str, Any]:
        """A raw file's content, for images shown at these samples. Code n is row n - 1 of `features`."""
        n_samples = onsets[-1] + 3 * RATE // 2
        sources = np.zeros((len(self.waveforms), n_samples))
        for onset, code in zip(onsets, codes, strict=True):
            if code != TARGET_CODE:
                sources[:, onset : onset + self.waveforms.shape[1]] += (
                    features[code - 1, :, None] * self.waveforms
                )
        data = np.zeros((len(ORDER) + 1, n_samples))
        for start in range(0, n_samples, 100 * RATE):
            block = sources[:, start : start + 100 * RATE]
            # Slow, like EEG, and of unit variance.
            noise = lfilter([0.436], [1, -0.9], rng.standard_normal((len(ORDER), block.shape[1]), np.float32))
            signal = self.topographies @ block + self.noise * self.mixing @ noise
            data[:-1, start : start + 100 * RATE] = _MICROVOLT * signal
        data[-1, onsets] = codes
        return {
            "raw_eeg_data": data,
            "ch_names": [*ORDER, "stim"],
            "ch_types": ["eeg"] * len(ORDER) + ["stim"],
            "sfreq": RATE,
            "simulated": True,
        }


def schedule(
    images: Sequence[int], repetitions: int, rng: np.random.Generator
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Onsets and codes as in THINGS-EEG2: shuffled, 200 ms apart in runs of 20, with a few targets."""
    codes = rng.permutation([*np.repeat(images, repetitions), *[TARGET_CODE] * 2])
    gaps = RATE // 5 + rng.integers(-1, 2, len(codes)) + 750 * (np.arange(len(codes)) % 20 == 0)
    return np.cumsum(gaps), codes
