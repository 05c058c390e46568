import mne
import numpy as np
import pytest
import scipy.linalg
from sklearn.discriminant_analysis import _cov
from sklearn.utils import shuffle

from simon.eeg import epoching
from simon.eeg.channels import GROUPS
from simon.eeg.whitening import noise_covariance, whitening_matrix


@pytest.mark.parametrize("rate", [1000, 512, 250])
def test_epochs_agree_with_mne_despite_a_large_offset(rate):
    rng = np.random.default_rng(0)
    signals = 1e-5 * rng.normal(size=(3, 20 * rate)) + 0.1
    onsets = np.sort(rng.choice(np.arange(rate, 18 * rate), 70, replace=False))
    raw = mne.io.RawArray(signals, mne.create_info(3, rate, "eeg"), verbose=False)
    events = np.c_[onsets, np.zeros_like(onsets), np.ones_like(onsets)]
    epochs = mne.Epochs(raw, events, tmin=-0.2, tmax=1, baseline=(None, 0), preload=True, verbose=False)
    theirs = epochs.resample(250, verbose=False).get_data()[:, [2, 0], 50:300]
    np.testing.assert_allclose(
        epoching.cut_epochs(signals, onsets, rate, [2, 0]), theirs, atol=1e-5 * theirs.std()
    )


def test_events_agree_with_mne():
    stim = np.array([4, 0, 0, 7, 0, 2, 2, 2, 5, 3, 0, 99999, 0, 0], float)
    raw = mne.io.RawArray(stim[None], mne.create_info(["stim"], 1000, "stim"), verbose=False)
    theirs = mne.find_events(raw, shortest_event=1, verbose=False)
    np.testing.assert_array_equal(np.c_[epoching.find_events(stim)], theirs[:, [0, 2]])


@pytest.mark.parametrize("most", [2, 20, None])
def test_repetitions_are_those_that_sklearn_picks(most):
    images = np.random.default_rng(0).permutation(np.repeat(np.arange(7), [1, 2, 3, 4, 20, 21, 25]))
    theirs = []
    for image in range(7):
        trials = np.flatnonzero(images == image)
        theirs += sorted(shuffle(trials, random_state=20200220, n_samples=min(most or 99, len(trials))))
    np.testing.assert_array_equal(epoching.pick_repetitions(images, most), theirs)


@pytest.mark.parametrize("n_chans", [1, 2, 17])
def test_whitening_agrees_with_sklearn(n_chans):
    rng = np.random.default_rng(n_chans)
    trials = 1e-5 * rng.normal(size=(n_chans, n_chans)) @ rng.normal(size=(70, n_chans, 250)).cumsum(2)
    covariance = np.mean([_cov(trial.T, shrinkage="auto") for trial in trials], 0)
    theirs = scipy.linalg.fractional_matrix_power(covariance, -0.5)
    np.testing.assert_allclose(
        whitening_matrix(noise_covariance(trials.astype(np.float32))), theirs, atol=1e-4 * theirs.max()
    )


def test_a_flat_channel_whitens_to_zero():
    trials = np.random.default_rng(0).normal(size=(20, 4, 250)).astype(np.float32)
    trials[:, 1] = 0
    np.testing.assert_allclose(
        (whitening_matrix(noise_covariance(trials)) @ trials).std((0, 2)), [1, 0, 1, 1], atol=0.02
    )


def test_channel_groups():
    sizes = {"O": 8, "P": 9, "T": 10, "C": 14, "F": 22, "OP": 17, "OPT": 27, "OPCT": 41, "ALL": 63}
    assert {name: len(channels) for name, channels in GROUPS.items()} == sizes
    assert GROUPS["OP"] == "P7 P5 P3 P1 Pz P2 P4 P6 P8 PO7 PO3 POz PO4 PO8 O1 Oz O2".split()
    assert set(GROUPS["T"]) == set("FT9 FT7 FT8 FT10 T7 T8 TP9 TP7 TP8 TP10".split())
    assert set(GROUPS["C"]) == set("C5 C3 C1 Cz C2 C4 C6 CP5 CP3 CP1 CPz CP2 CP4 CP6".split())
