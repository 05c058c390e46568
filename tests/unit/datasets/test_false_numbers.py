"""Faults in a study that would otherwise give a number that looks sound."""

import shutil

import mne
import numpy as np
import pytest
from PIL import Image

import simon
from simon.artifacts.store import read_finished
from simon.core.errors import SimonError
from simon.stages.plan import Plan
from support import lab
from support.lab import FOLDER, validated
from support.workspaces import INPUTS, set_params

COLOURS = (
    np.random.default_rng(0).integers(256, size=(60, 3)) // 4 + 192 * np.eye(3, dtype=int)[np.arange(60) % 3]
)
ONSETS = 1 + 0.7 * np.arange(120)


def record(shown, seed, response=1.0):
    """A recording at 100 Hz in which each trial holds its image's colour."""
    eeg = np.random.default_rng(seed).normal(size=(len(lab.CHANNELS), 8700))
    head = np.random.default_rng(0).normal(size=(3, len(lab.CHANNELS)))
    for onset, number in zip(ONSETS, shown, strict=False):
        start = round(100 * onset) + 10
        eeg[:, start : start + 15] += response * np.outer((COLOURS[number] / 128 - 1) @ head, np.hanning(15))
    return mne.io.RawArray(1e-5 * eeg, mne.create_info(lab.CHANNELS, 100, "eeg"), verbose="error")


def write_study(root, recordings, has_split=True):
    """`recordings` has, by file, its subject, session, images and signals. Images from 40 are for testing."""
    (root / FOLDER).mkdir(parents=True)
    for number, colour in enumerate(COLOURS):
        Image.new("RGB", (8, 8), tuple(colour)).save(root / FOLDER / f"p{number}.png")
    rows = []
    for name, (subject, session, shown, raw) in recordings.items():
        lab.save(raw, root / FOLDER / name)
        for onset, number in zip(ONSETS, shown, strict=False):
            split = "train" if number < 40 else "test"
            rows.append((subject, session, name, onset, f"p{number}.png", split if has_split else ""))
    lab.write_table(root, rows)
    set_params(root, dataset={"name": "recordings"}, epochs={"window": [0, 0.4]})


def in_two_sessions(subject="anna", seed=0):
    rng = np.random.default_rng(seed)
    train, test = rng.permutation(np.repeat(range(40), 3)), rng.permutation(np.repeat(range(40, 60), 6))
    return {
        f"{subject}-train_raw.fif": (subject, 1, train, record(train, 2 * seed)),
        f"{subject}-test_raw.fif": (subject, 2, test, record(test, 2 * seed + 1)),
    }


def test_a_sound_study_is_above_chance_and_passes_every_check(tmp_path, capsys):
    write_study(tmp_path, in_two_sessions() | in_two_sessions("ben", 1))
    validated(tmp_path, capsys, 0)
    for protocol in ("intra", "inter"):
        result = lab.result(tmp_path, "ridge", protocol)
        assert result["above_chance"]
        assert result["time_alone"]["p_value"] > 0.05


COPIES = {
    "as EDF": ("copy.edf", lambda raw: raw),
    "cropped": ("copy_raw.fif", lambda raw: raw.crop(0, 25)),
    "resampled and referenced": (
        "copy.vhdr",
        lambda raw: raw.resample(250).set_eeg_reference(verbose="error"),
    ),
}


@pytest.mark.parametrize("form", COPIES)
def test_one_recording_under_two_subjects_is_refused_by_its_signal(tmp_path, capsys, form):
    recordings = in_two_sessions() | in_two_sessions("ben", 1)
    name, change = COPIES[form]
    *_, shown, raw = recordings["anna-train_raw.fif"]
    write_study(tmp_path, recordings | {name: ("ben", 3, shown, change(raw.copy()))})
    assert "anna and ben have the same signal" in validated(tmp_path, capsys, 1)
    with pytest.raises(SimonError, match=f"anna and ben have the same signal, in .*{name}"):
        lab.result(tmp_path, "ridge", "inter")


def test_a_copied_session_of_things_is_refused(unbuilt):
    shutil.copy(unbuilt / INPUTS / "sub-01/ses-02/raw_eeg_test.npy", unbuilt / INPUTS / "sub-02/ses-03")
    with pytest.raises(SimonError, match="sub-02 has the same recordings as sub-01"):
        Plan(unbuilt).run("inter", "sub-01")


@pytest.mark.parametrize("has_split", [True, False])
def test_a_blocked_study_is_not_called_above_chance(tmp_path, has_split):
    shown = sorted(np.random.default_rng(0).permutation(np.tile(range(60), 2)), key=lambda number: number % 3)
    raw = record(shown, seed=0, response=0)
    slopes = np.random.default_rng(0).normal(0, 1e-6, (len(lab.CHANNELS), 3)).repeat(2900, axis=1)
    raw[:, :] = raw.get_data() + slopes.cumsum(1)
    write_study(tmp_path, {"a_raw.fif": ("anna", 1, shown, raw)}, has_split)
    set_params(tmp_path, epochs={"filter": None})
    result = lab.result(tmp_path, "ridge")
    assert result["p_value"] < 0.05
    assert not result["above_chance"]
    assert "time in its recording predicts its image" in result["notes"][0]


@pytest.mark.parametrize("reject", ["auto", None])
def test_an_electrode_that_is_loose_in_the_test_alone_is_left_out_of_it(tmp_path, capsys, reject):
    recordings = in_two_sessions()
    raw = recordings["anna-test_raw.fif"][-1]
    raw[6, :] = 0
    write_study(tmp_path / "absent", recordings)
    raw[6, :] = np.random.default_rng(0).normal(0, 5e-4, raw.n_times)
    write_study(tmp_path / "loose", recordings)
    results, weights = [], []
    for root in (tmp_path / "absent", tmp_path / "loose"):
        set_params(root, epochs={"reject": reject})
        results.append(lab.result(root, "ridge"))
        weights.append((root / results[-1]["artifact"] / "model.safetensors").read_bytes())
    assert weights[0] == weights[1]
    assert results[1]["ranks"] == results[0]["ranks"]
    assert results[1]["above_chance"]
    assert "In anna-test_raw.fif, Oz is far larger" in results[1]["notes"][0]
    assert "Oz is far larger" in validated(root, capsys, 0)


def test_a_channel_that_is_flat_in_the_test_alone_does_not_change_training(tmp_path):
    recordings = {name: ("anna", 1, *rest[1:]) for name, (_, *rest) in in_two_sessions().items()}
    write_study(tmp_path / "sound", recordings)
    recordings["anna-test_raw.fif"][-1][6, :] = 0
    write_study(tmp_path / "flat", recordings)
    np.testing.assert_array_equal(lab.epochs(tmp_path / "sound"), lab.epochs(tmp_path / "flat"))
    assert not lab.epochs(tmp_path / "flat", "test").sel(channel="Oz").any()


@pytest.mark.parametrize("factor", [1e6, 1e-3])
def test_a_test_recording_in_other_units_is_named(tmp_path, capsys, factor):
    recordings = in_two_sessions()
    recordings["anna-test_raw.fif"][-1].apply_function(lambda signal: factor * signal)
    write_study(tmp_path, recordings)
    assert "other units" in validated(tmp_path, capsys, 1)
    with pytest.raises(SimonError, match=r"anna-test_raw\.fif is .* times as large .* Its channel Cz"):
        lab.epochs(tmp_path)


def test_a_calibration_uses_nothing_of_the_subjects_other_training_trials(tmp_path):
    def tuned(root, recordings):
        write_study(root, recordings)
        set_params(root, calibration={"share": 0.25, "epochs": 2}, inter={"epochs": 2})
        result = lab.result(root, protocol="inter")
        return result, simon.open(root).distances("inter", "anna").values

    recordings = in_two_sessions() | in_two_sessions("ben", 1)
    result, before = tuned(tmp_path / "a", recordings)
    assert result["calibration"] == {"share": 0.25, "images": 10, "trials": 30, "minutes": 0.35}
    epochs = Plan(tmp_path / "a").run("inter", "anna").inputs["train/anna"]
    used = read_finished(tmp_path / "a" / epochs.path, "train").image.values
    *_, shown, raw = recordings["anna-train_raw.fif"]
    for onset in ONSETS[~np.isin([f"p{number}.png" for number in shown], used)]:
        span = slice(round(100 * onset) - 20, round(100 * onset) + 41)
        raw[:3, span] = 3 * raw[:3, span][0]
    np.testing.assert_array_equal(tuned(tmp_path / "b", recordings)[1], before)
