"""Filtering and rejection, in the pipeline and in a saved model."""

import mne
import numpy as np
import pytest

import simon
from simon.api.decoder import BadTrialWarning
from simon.core.errors import SimonError
from simon.eeg.continuous import ContinuousRecording
from simon.eeg.epoching import Cutting
from simon.eeg.rejection import exceeds, fit_limits
from simon.stages.plan import Plan
from support import lab
from support.lab import epochs, notes, validated, write_lab
from support.workspaces import set_params

ONSETS = np.array([onset for onset, *_ in lab.shown()])
SHOWN = np.array([image for _, image, _ in lab.shown()])
IS_TEST = np.array([split == "test" for *_, split in lab.shown()])


def with_added(raw, signal):
    raw[:, :] = raw.get_data() + signal
    return raw


def with_blinks(raw, onsets):
    blinks = sum(np.exp(-0.5 * ((raw.times - onset - 0.5) / 0.05) ** 2) for onset in onsets)
    return with_added(raw, 1e-3 * np.outer(np.array(raw.ch_names) == "Fz", blinks))


def with_other_test_eeg(raw):
    for onset in ONSETS[IS_TEST]:
        span = slice(round(500 * (onset - 0.2)), round(500 * (onset + 0.3)) + 1)
        raw[:, span] = np.random.default_rng(0).normal(0, 1e-4, raw[:, span][0].shape)
    return raw


@pytest.mark.parametrize("mains", [50, 60])
def test_drift_and_line_noise_are_reported_and_removed(tmp_path, capsys, mains):
    def spoil(raw):
        return with_added(raw, 1e-3 * raw.times + 2e-4 * np.sin(2 * np.pi * (mains + 0.02) * raw.times))

    write_lab(tmp_path / "clean")
    write_lab(tmp_path / "spoilt", change=spoil)
    assert "no line noise" in validated(tmp_path / "clean", capsys, 0)
    assert f"line noise at {mains} Hz" in validated(tmp_path / "spoilt", capsys, 0)
    clean, spoilt = (epochs(tmp_path / name).values.ravel() for name in ("clean", "spoilt"))
    assert np.corrcoef(clean, spoilt)[0, 1] > 0.99


@pytest.mark.parametrize("band", [[1, 30], [None, 20], [0.5, None]])
def test_a_band_gives_what_mne_gives_on_the_whole_recording(band):
    raw = lab.recording().set_annotations(mne.Annotations([20.06], [0], ["edge"]))
    filtered, onsets = raw.copy().filter(*band, verbose="error"), ONSETS[8:20]
    ours = ContinuousRecording(raw, "").cut(onsets, lab.CHANNELS, Cutting(filter=band))
    theirs = ContinuousRecording(filtered, "").cut(onsets, lab.CHANNELS, Cutting())
    np.testing.assert_allclose(ours, theirs, atol=1e-4 * theirs.std())


def test_a_band_does_not_spread_a_nan():
    raw = lab.recording()
    raw[0, round(500 * ONSETS[5])] = np.nan
    trials = ContinuousRecording(raw, "").cut(ONSETS, lab.CHANNELS, Cutting(filter=[1, 30]))
    assert np.flatnonzero(np.isnan(trials).any(axis=(1, 2))).tolist() == [5]


@pytest.mark.parametrize(("band", "neighbours"), [("auto", 0), ([1, 30], 1)])
def test_no_test_sample_reaches_training_through_a_filter_or_a_limit(tmp_path, band, neighbours):
    trained_on = []
    for root, change in ((tmp_path / "a", lambda raw: raw), (tmp_path / "b", with_other_test_eeg)):
        write_lab(root, change=change)
        set_params(root, epochs={"filter": band, "window": [0, 0.3], "reject": None})
        trained_on.append(epochs(root))
    np.testing.assert_allclose(*trained_on, atol=1e-6)
    is_reached = np.convolve(IS_TEST, np.ones(2 * neighbours + 1), "same") > 0
    assert notes(root)["train_trials_overlapping_test_epochs"] == (is_reached & ~IS_TEST).sum()


@pytest.mark.parametrize("reject", ["auto", 400])
def test_blinks_are_rejected_by_limits_that_the_test_trials_do_not_move(tmp_path, capsys, reject):
    limits = []
    for name, blinked in (("few", 1), ("many", 3)):
        onsets = [*ONSETS[~IS_TEST][:3], *ONSETS[IS_TEST][:blinked]]
        write_lab(root := tmp_path / name, change=lambda raw, onsets=onsets: with_blinks(raw, onsets))
        set_params(root, epochs={"reject": reject})
        assert (epochs(root).trials.sum(), epochs(root, "test").trials.sum()) == (21, 12 - blinked)
        limits.append(notes(root)["limits"])
    assert limits[0] == limits[1]
    assert "will drop about 17% of the trials, most often for Fz" in validated(root, capsys, 0)


def test_automatic_limits_spare_clean_trials_and_most_of_any_others():
    rng = np.random.default_rng(0)
    trials = rng.normal(size=(400, 64, 100))
    assert not exceeds(trials, fit_limits(trials)).any()
    trials[:160, 0] *= rng.uniform(10, 20, (160, 1))
    assert exceeds(trials, fit_limits(trials)).any(1).mean() == pytest.approx(0.25, abs=0.01)


def test_a_limit_that_leaves_nothing_names_the_channel(tmp_path):
    write_lab(tmp_path)
    set_params(tmp_path, epochs={"reject": 5})
    with pytest.raises(
        SimonError, match=r"anna_raw\.fif: epochs\.reject leaves no train trial\. The limit of"
    ):
        epochs(tmp_path)


def test_things_is_cleaned_only_when_asked(tmp_path):
    set_params(tmp_path, epochs={"filter": "auto"})
    assert Plan(tmp_path).epochs("sub-01").settings.keys() == {"channels", "window", "repetitions"}
    set_params(tmp_path, epochs={"filter": [0.1, 40], "reject": 100})
    assert Plan(tmp_path).epochs("sub-01").settings.items() >= {"reject": 100}.items()


def test_losing_most_of_a_stream_is_said_and_so_is_keeping_it(tmp_path, capsys):
    write_lab(tmp_path)
    set_params(tmp_path, epochs={"window": [-0.9, 2.5]})
    assert "Over half of anna's training epochs overlap" in validated(tmp_path, capsys, 0)
    epochs(tmp_path)
    assert "`epochs.overlapping: keep` trains on them" in capsys.readouterr().err
    set_params(tmp_path, epochs={"overlapping": "keep"})
    assert epochs(tmp_path).trials.sum() > 20
    assert "`epochs.overlapping: keep` keeps them" in lab.result(tmp_path, "ridge")["notes"][0]


@pytest.mark.parametrize("band", ["auto", [None, 30]])
def test_a_model_repeats_its_cleaning_and_reports_a_bad_trial(tmp_path, band):
    onsets, shown = ONSETS[IS_TEST], SHOWN[IS_TEST]
    raw = with_blinks(lab.recording(), onsets[2:3])
    write_lab(tmp_path, change=lambda _: raw)
    set_params(tmp_path, epochs={"filter": band})
    lab.result(tmp_path, "ridge")
    decoder, gallery = lab.decoder(tmp_path, "ridge")
    with pytest.warns(BadTrialWarning, match="1 of 12 trials are left out: trial 2 is over .* in Fz"):
        averaged = decoder.scores(raw, gallery, onsets, shown).sortby("query")
    np.testing.assert_allclose(-averaged, simon.open(tmp_path, "ridge").distances("intra", "anna"), atol=1e-5)
    assert averaged.trials.sum() == 11

    with pytest.warns(BadTrialWarning):
        table = decoder.retrieve(raw, gallery, [*onsets[1:4], 48.9], top=2)
    assert table["query"].tolist() == [0, 0, 1, 2, 2, 3]
    assert table.problem[table.image.isna()].tolist() == ["over the amplitude limit in Fz", "off the ends"]
    assert table.image[:2].tolist() == decoder.retrieve(raw, gallery, onsets[1:2], top=2).image.tolist()
