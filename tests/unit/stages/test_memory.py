"""Jobs stay within the memory that they ask for, as measured by tracing NumPy's arrays."""

import tracemalloc

import mne
import numpy as np
import pytest
import torch

from simon.alignment.pairs import fits_on_device
from simon.artifacts import store
from simon.datasets.common import memory
from simon.datasets.things_eeg2.preprocessed import read_trials
from simon.eeg import recording
from simon.eeg.channels import ORDER
from simon.eeg.continuous import ContinuousRecording
from simon.eeg.epoched import EpochedRecording
from simon.eeg.epoching import Cutting
from simon.stages import STAGES
from simon.stages.plan import Plan
from simon.stages.runs import pairing
from support import lab
from support.workspaces import set_params

pytestmark = pytest.mark.slow


def traced(function):
    """Return a function's result, and the most bytes that it held."""
    tracemalloc.start()
    try:
        return function(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def noise(*shape):
    return 1e-5 * np.random.default_rng(0).normal(size=shape)


def info(names=lab.CHANNELS):
    return mne.create_info(names, 250, "eeg")


@pytest.mark.parametrize("band", [None, (1, 40)])
def test_scattered_trials_are_cut_without_all_that_lies_between_them(monkeypatch, band):
    signals = noise(len(lab.CHANNELS), 250 * 2000)
    continuous = ContinuousRecording(mne.io.RawArray(signals, info(), verbose="error"), "long")
    places = np.linspace(1990, 10, 40)
    cutting = Cutting(filter=band)
    in_one_block = continuous.cut(places, lab.CHANNELS, cutting)
    monkeypatch.setattr(recording, "_VALUES_AT_ONCE", signals.size // 30)
    trials, peak = traced(lambda: continuous.cut(places, lab.CHANNELS, cutting))
    assert peak < signals.nbytes / 4
    np.testing.assert_allclose(trials, in_one_block, atol=1e-5 * np.abs(in_one_block).max())


def test_a_file_of_epochs_is_never_loaded_whole(tmp_path, monkeypatch):
    signals = noise(100, len(ORDER), 400)
    mne.EpochsArray(signals, info(ORDER), tmin=-0.2, verbose="error").save(tmp_path / "a-epo.fif")
    file = EpochedRecording(mne.read_epochs(tmp_path / "a-epo.fif", preload=False), "a-epo.fif")
    in_one_block = file.cut(np.arange(100.0), ["Oz"], Cutting())
    monkeypatch.setattr(recording, "_VALUES_AT_ONCE", signals.size // 15)
    samples, peak = traced(lambda: file.one_channel("Oz"))
    np.testing.assert_array_equal(samples, file.signals(["Oz"])[:, 0])
    assert peak < signals.nbytes / 4
    trials, peak = traced(lambda: file.cut(np.arange(100.0), ["Oz"], Cutting()))
    assert peak < signals.nbytes / 4
    np.testing.assert_allclose(trials, in_one_block, atol=1e-5 * np.abs(in_one_block).max())


@pytest.mark.parametrize("protocol", [4, 5])
def test_reading_a_torch_file_makes_no_needless_copy(tmp_path, protocol):
    eeg = noise(100, 4, len(ORDER), 250).astype(np.float32)
    path = tmp_path / "train.pt"
    images = [f"training_images/00001_a/{number}.png" for number in range(len(eeg))]
    content = {"eeg": eeg, "img": np.tile(np.array(images)[:, None], 4), "times": np.arange(250) / 250}
    torch.save(content | {"ch_names": ORDER[::-1]}, path, pickle_protocol=protocol)
    trials, peak = traced(lambda: read_trials(path, "train", images, ORDER))
    assert peak < 1.2 * path.stat().st_size
    np.testing.assert_array_equal(trials.sums, eeg.reshape(-1, len(ORDER), 250)[:, ::-1])


def write_stream(folder):
    """Trials that overlap tenfold, in 16 bits."""
    lab.save(mne.io.RawArray(noise(len(ORDER), 250 * 210), info(ORDER), verbose="error"), folder / "a.edf")
    return [("a.edf", onset / 10) for onset in range(10, 2000)]


def write_eeglab_epochs(folder):
    """Several files, which are all open at once."""
    for number in range(4):
        signals = np.random.default_rng(number).normal(size=(100, len(ORDER), 1000))
        epochs = mne.EpochsArray(1e-5 * signals, info(ORDER), tmin=-0.2, verbose="error")
        epochs.export(folder / f"{number}.set", verbose="error")
    return [(f"{number}.set", "") for number in range(4) for _ in range(100)]


@pytest.mark.parametrize("write", [write_stream, write_eeglab_epochs])
def test_the_reservation_covers_what_grows_with_a_study(tmp_path, monkeypatch, write):
    lab.write_images(tmp_path / lab.FOLDER)
    places = write(tmp_path / lab.FOLDER)
    rows = []
    for number, place in enumerate(places):
        split = "train" if number < 0.9 * len(places) else "test"
        rows.append(["anna", "1", *place, lab.IMAGES[split][number % 3], split])
    lab.write_table(tmp_path, rows)
    set_params(tmp_path, dataset={"name": "recordings"})
    monkeypatch.setattr(memory, "LIBRARIES_BYTES", 0)
    reserved = 1e6 * STAGES["epochs"].memory_mb(tmp_path, Plan(tmp_path).epochs("anna"))
    _, peak = traced(lambda: lab.epochs(tmp_path))
    assert reserved / 3 < peak < reserved


def test_grids_reach_the_device_a_block_at_a_time(tmp_path, monkeypatch):
    grids = np.random.default_rng(0).normal(size=(256, 16, 16, 512)).astype(np.float16)
    dims = ("image", "patch_y", "patch_x", "feature")
    store.create(tmp_path / "grids.zarr", dims, grids.shape, grids.dtype, {}, simulated=True)[:] = grids
    array = store.read(tmp_path / "grids.zarr")
    monkeypatch.setattr(pairing, "_EMBEDDING_BLOCK_BYTES", grids.nbytes // 30)
    rows = np.arange(3, 256)
    loaded, peak = traced(lambda: pairing._load_embeddings(array, rows, torch.device("cpu")))
    assert peak < grids.nbytes / 3  # The tensor that stands for the GPU's memory is not traced.
    np.testing.assert_array_equal(loaded, grids[rows])


def test_memory_that_torch_has_cached_counts_as_free(monkeypatch):
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (100, 1000))
    monkeypatch.setattr(torch.cuda, "memory_reserved", lambda _: 900)
    monkeypatch.setattr(torch.cuda, "memory_allocated", lambda _: 200)
    assert fits_on_device(400, torch.device("cuda"))
    assert not fits_on_device(401, torch.device("cuda"))
