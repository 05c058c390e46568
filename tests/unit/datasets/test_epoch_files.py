"""Files that are already cut into epochs, as input."""

import mne
import numpy as np
import pandas as pd
import pytest

import simon
from simon.core.errors import SimonError
from support import lab
from support.lab import FOLDER, epochs, notes, validated
from support.workspaces import set_params

ONSETS = np.array([onset for onset, *_ in lab.shown()])
IS_TEST = np.array([split == "test" for *_, split in lab.shown()])


def cut(start=-0.3, stop=1.1, rate=500):
    events = np.array([[round(onset * rate), 0, 1] for onset in ONSETS])
    return mne.Epochs(
        lab.recording(rate=rate), events, None, start, stop, None, preload=True, verbose="error"
    )


def as_array(cut):
    """The same epochs, without their events' times."""
    return mne.EpochsArray(cut.get_data(), cut.info, tmin=cut.tmin, verbose="error")


def write_epochs(root, files, change=lambda table: table):
    """`files` has, by name, the epochs and the numbers of their events."""
    lab.write_images(root / FOLDER)
    rows = []
    for name, (saved, numbers) in files.items():
        if name.endswith(".set"):
            saved.export(root / FOLDER / name, verbose="error")
        else:
            saved.save(root / FOLDER / name, verbose="error")
        rows += [("anna", name, *lab.shown()[number][1:]) for number in numbers]
    table = pd.DataFrame(rows, columns=["subject", "recording", "image", "split"])
    change(table).to_csv(root / FOLDER / "events.csv", index=False)
    set_params(root, dataset={"name": "recordings"})


@pytest.mark.parametrize("name", ["anna-epo.fif", "anna.set"])
def test_epochs_give_what_their_recording_gives(tmp_path, capsys, name):
    lab.write_lab(tmp_path / "continuous")
    write_epochs(tmp_path, {name: (cut(), range(36))})
    assert "36 events, 8 EEG channels at 500 Hz; epochs of -0.3 to 1.1 s" in validated(tmp_path, capsys, 0)
    for split in ("train", "test"):
        np.testing.assert_allclose(epochs(tmp_path, split), epochs(tmp_path / "continuous", split), atol=1e-3)


def test_an_empty_image_skips_its_epoch(tmp_path):
    def skip_the_first(table):
        return table.assign(image=["", *table.image[1:]])

    write_epochs(tmp_path / "skipped", {"a-epo.fif": (cut(), range(36))}, skip_the_first)
    write_epochs(tmp_path / "dropped", {"a-epo.fif": (cut()[1:], range(1, 36))})
    np.testing.assert_array_equal(epochs(tmp_path / "skipped"), epochs(tmp_path / "dropped"))


@pytest.mark.parametrize(
    ("saved", "change", "message"),
    [
        (lambda: cut(stop=0.6), lambda table: table, r"epochs of -0\.3 to 0\.602 s, but the window"),
        (lambda: cut(start=0.1), lambda table: table, r"needs 0 to 1 s"),
        (lambda: cut()[1:], lambda table: table, "has 35 epochs, but the table has 36 rows"),
        (cut, lambda table: table.assign(onset=ONSETS), "one row for each, in its order, and no onsets"),
    ],
)
def test_epochs_that_do_not_fit_get_a_message(tmp_path, capsys, saved, change, message):
    write_epochs(tmp_path, {"a-epo.fif": (saved(), range(36))}, change)
    validated(tmp_path, capsys, 1)
    with pytest.raises(SimonError, match=message):
        epochs(tmp_path)


@pytest.mark.parametrize("start", [-0.1, 0])
def test_a_model_of_a_short_baseline_cuts_new_eeg_in_the_same_way(tmp_path, start):
    write_epochs(tmp_path, {"a-epo.fif": (cut(start=start), range(36))})
    lab.result(tmp_path, "ridge")
    decoder, gallery = lab.decoder(tmp_path, "ridge")
    shown = [image for _, image, split in lab.shown() if split == "test"]
    scores = decoder.scores(lab.recording(), gallery, ONSETS[IS_TEST], shown).sortby("query")
    np.testing.assert_allclose(-scores, simon.open(tmp_path, "ridge").distances("intra", "anna"), atol=1e-4)


def test_epochs_may_end_one_sample_before_the_window_does(tmp_path):
    write_epochs(tmp_path, {"a-epo.fif": (cut(-0.2, 0.79, rate=100), range(36))})
    set_params(tmp_path, epochs={"window": [0, 0.8]})
    assert epochs(tmp_path).sizes["time"] == 200


OVERLAPPING = {
    "resampled": lambda long: {"a-epo.fif": (long.resample(200), range(36))},
    "filtered one by one": lambda long: {"a-epo.fif": (long.filter(2, 40, verbose="error"), range(36))},
    "two resampled files": lambda long: {
        "train-epo.fif": (long[~IS_TEST].resample(250), np.flatnonzero(~IS_TEST)),
        "test-epo.fif": (long[IS_TEST].resample(250), np.flatnonzero(IS_TEST)),
    },
    "eeglab": lambda long: {"a.set": (long.apply_baseline((None, 0), verbose="error"), range(36))},
    "two files without times": lambda long: {
        "train-epo.fif": (as_array(long[~IS_TEST]), np.flatnonzero(~IS_TEST)),
        "test-epo.fif": (as_array(long[IS_TEST]), np.flatnonzero(IS_TEST)),
    },
}


@pytest.mark.parametrize("form", OVERLAPPING)
def test_training_epochs_that_share_samples_with_test_epochs_are_dropped(tmp_path, form):
    write_epochs(tmp_path, OVERLAPPING[form](cut(stop=1.6)))
    assert epochs(tmp_path).trials.sum() == 24  # the default window uses no shared sample
    set_params(tmp_path, epochs={"window": [0, 1.5]})
    neighbours = (~IS_TEST & (np.convolve(IS_TEST, [1, 0, 1], "same") > 0)).sum()
    assert epochs(tmp_path).trials.sum() == 24 - neighbours
    assert notes(tmp_path)["train_trials_overlapping_test_epochs"] == neighbours


def test_two_recordings_whose_events_coincide_do_not_overlap(tmp_path):
    events = cut().events
    other = mne.Epochs(lab.recording(seed=1), events, None, -0.3, 1.6, None, preload=True, verbose="error")
    files = {
        "train-epo.fif": (cut(stop=1.6)[~IS_TEST], np.flatnonzero(~IS_TEST)),
        "test-epo.fif": (other[IS_TEST], np.flatnonzero(IS_TEST)),
    }
    write_epochs(tmp_path, files)
    set_params(tmp_path, epochs={"window": [0, 1.5]})
    assert epochs(tmp_path).trials.sum() == 24
