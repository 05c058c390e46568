import re
import shutil
from itertools import combinations

import mne
import numpy as np
import pandas as pd
import pytest

import simon
from simon.alignment.accuracy import accuracy_table
from simon.api.decoder import BadTrialWarning
from simon.artifacts.downloads.weights import cache_folder
from simon.cli import main
from simon.core.errors import SimonError
from simon.results.result_files import plan_result
from simon.stages import STAGES
from simon.stages.plan import Plan
from support import lab
from support.lab import FOLDER, write_lab
from support.workspaces import INPUTS, INTER, INTRA, build_here, command, copied, read, set_params

pytestmark = [pytest.mark.usefixtures("own_galleries"), pytest.mark.xdist_group("decoder")]
RESULT = "results/intra/anna.json"
ONSETS, SHOWN = zip(*((onset, image) for onset, image, split in lab.shown() if split == "test"), strict=True)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    root = tmp_path_factory.mktemp("lab")
    write_lab(root)
    set_params(root, embedding={"views": ["noise 25", "blur 31"]}, intra={"epochs": 2, "window": [0.1, 0.5]})
    result = plan_result(Plan(root), "intra", "anna")
    build_here(root, *result.needs)
    result.publish(root)
    return root


@pytest.fixture
def study(original, tmp_path):
    yield from copied(original, tmp_path)


@pytest.mark.parametrize("result", [INTRA, INTER])
def test_it_gives_the_pipelines_ranks_from_the_folder_of_images(built, result):
    test = simon.open(built).epochs("sub-01", "test")
    ranked = simon.Decoder.load(built / result).retrieve(
        test, built / INPUTS / "test_images", queries=test.image, top=None
    )
    correct = ranked[ranked["query"] == "test_images/" + ranked.image]
    assert dict(zip(correct["query"], correct["rank"], strict=True)) == read(built / result)["ranks"]


def test_a_recording_and_its_epochs_give_the_pipelines_distances(study):
    decoder, raw = simon.Decoder.load(study / RESULT), lab.recording()
    gallery = decoder.gallery(study / FOLDER / "images/test")
    wanted = -simon.open(study).distances("intra", "anna")
    scores = decoder.scores(raw, gallery, ONSETS, SHOWN).sortby("query")
    np.testing.assert_allclose(scores, wanted, rtol=1e-5)
    events = np.array([[round(500 * onset), 0, 1] for onset in ONSETS])
    raw.rename_channels(str.upper).reorder_channels(raw.ch_names[::-1])
    epochs = mne.Epochs(raw, events, None, -0.5, 1.2, baseline=None, verbose="error")
    np.testing.assert_allclose(
        decoder.scores(epochs, gallery, queries=SHOWN).sortby("query"), wanted, rtol=1e-5
    )


def test_calibration_undoes_a_new_sessions_gain_and_is_saved(study, tmp_path):
    decoder, raw = simon.Decoder.load(study / RESULT), lab.recording()
    images = study / FOLDER / "images/test"
    louder = raw.copy().apply_function(lambda signal: 30 * signal)
    before = decoder.scores(raw, images, ONSETS)
    with pytest.warns(BadTrialWarning, match="12 of 12 trials are left out"):
        decoder.scores(louder, images, ONSETS)
    training = [onset for onset, _, split in lab.shown() if split == "train"]
    decoder.calibrate(louder, training).save(tmp_path / "model")
    assert {path.suffix for path in (tmp_path / "model").iterdir()} == {".json", ".safetensors"}
    np.testing.assert_allclose(
        simon.Decoder.load(tmp_path / "model").scores(louder, images, ONSETS), before, rtol=1e-5
    )
    unlabelled = [decoder.calibrate(eeg).scores(eeg, images, ONSETS) for eeg in (raw, louder)]
    np.testing.assert_allclose(*unlabelled, rtol=1e-5)


def test_only_new_or_changed_images_are_embedded(study, capsys):
    decoder, folder = simon.Decoder.load(study / RESULT), study / FOLDER / "images"
    before = decoder.scores(lab.recording(), folder, ONSETS)
    capsys.readouterr()
    assert decoder.scores(lab.recording(), folder, ONSETS).equals(before)
    assert not capsys.readouterr().err
    (folder / "train/t0.png").write_bytes((folder / "train/t0.png").read_bytes() + b" ")
    (folder / "train/t1.png").write_bytes((folder / "train/t2.png").read_bytes())
    after = decoder.scores(lab.recording(), folder, ONSETS)
    # The first file has the pixels that it had, and the second needs only the noise of its own id.
    assert re.findall(r"embeddings: Images reused: (\d+)\. Computed: (\d+)", capsys.readouterr().err) == [
        ("1", "1"),
        ("2", "0"),
    ]
    assert after.image[~np.isclose(after, before, rtol=1e-5).all(0)].values.tolist() == ["train/t1.png"]


def test_linked_folders_count_and_a_damaged_cache_is_computed_again(study):
    decoder, folder = simon.Decoder.load(study / RESULT), study / "photos"
    folder.mkdir()
    (folder / "linked").symlink_to(study / FOLDER / "images/test")
    (folder / "loop").symlink_to(folder)
    before = decoder.scores(lab.recording(), folder, ONSETS)
    assert before.image.values.tolist() == [f"linked/q{number}.png" for number in range(3)]
    shards = list(cache_folder().glob("galleries/data/embeddings/*/embeddings.zarr/embeddings/c/0/0"))
    assert shards
    for path in shards:
        path.write_bytes(b"\x00\x00\x80\x7f" + path.read_bytes()[4:])
    np.testing.assert_allclose(decoder.scores(lab.recording(), folder, ONSETS), before, rtol=1e-5)


def test_the_command_writes_names_as_text(study, capsys):
    photos = shutil.copytree(study / FOLDER / "images/test", study / "photos")
    (photos / "q0.png").rename(photos / "=1+1.png")
    rows = [f"{onset};{image}".replace(".", ",", 1) for onset, image in zip(ONSETS, SHOWN, strict=True)]
    (study / "new.csv").write_text("\n".join(["Onset;Query", *rows]))
    files = [study / RESULT, study / FOLDER / "eeg/anna_raw.fif", photos]
    assert (
        main(["retrieve", *map(str, files), "--events", str(study / "new.csv"), "-o", str(study / "out.csv")])
        == 0
    )
    table = pd.read_csv(study / "out.csv")
    assert table["rank"].tolist() == [1, 2, 3] * 3
    assert set(table.image) == {"'=1+1.png", "q1.png", "q2.png"}
    assert main(["retrieve", *map(str, files)]) == 1
    assert "its onsets must be given" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("eeg", "onsets", "message"),
    [
        (lambda raw: raw.drop_channels("Oz"), ONSETS, "lacks the channels Oz"),
        (lambda raw: raw.apply_function(lambda volts: 1e6 * volts), ONSETS, "must be in volts"),
        (lambda raw: raw.info["bads"].extend(lab.CHANNELS[2:]) or raw, ONSETS, "with signal in P3"),
        (lambda raw: raw, [5, np.nan], "trials 1, counted from 0, are not numbers"),
        (lambda raw: 1e6 * raw.get_data()[2:, :100], None, "must be whitened already"),
        (lambda raw: raw, [5000, 9000], "milliseconds"),
        (lambda raw: raw.get_data()[2:, :100], None, "must be whitened already"),
        (lambda raw: np.ones((2, 8, 250)), None, r"not \(trials, 6, 100\)"),
        (lambda raw: mne.make_fixed_length_epochs(raw, 2, verbose="error"), None, "needs -0.2 to 1 s"),
    ],
)
def test_eeg_that_does_not_fit_is_refused(original, eeg, onsets, message):
    with pytest.raises(SimonError, match=message):
        simon.Decoder.load(original / RESULT).retrieve(
            eeg(lab.recording()), original / FOLDER / "images/test", onsets
        )


@pytest.mark.parametrize(
    ("value", "problem"), [(np.nan, "NaN"), (0.1, "over the amplitude limit in O1"), (0, "flat")]
)
def test_a_bad_trial_is_reported_alone_as_among_others(original, value, problem):
    decoder, raw = simon.Decoder.load(original / RESULT), lab.recording()
    if value == 0:
        raw[:, round(500 * (ONSETS[0] - 0.2)) : round(500 * (ONSETS[0] + 1)) + 1] = 0
    else:
        raw[raw.ch_names.index("O1"), round(500 * (ONSETS[0] + 0.3))] = value
    for onsets in (ONSETS[:1], ONSETS):
        with pytest.warns(BadTrialWarning, match=f"trial 0 is {problem}"):
            scores = decoder.scores(raw, original / FOLDER / "images/test", onsets)
        assert scores.isnull().all("image").values.tolist() == [True] + [False] * (len(onsets) - 1)


def test_a_session_can_be_given_by_its_number(original):
    assert simon.Decoder.load(original / RESULT).with_session(1).sessions == ["1"]


def test_a_burst_of_noise_does_not_spoil_a_calibration(original):
    decoder, images, raw = (
        simon.Decoder.load(original / RESULT),
        original / FOLDER / "images/test",
        lab.recording(),
    )
    noise = np.random.default_rng(0).normal(0, 1e-3, (8, 1)) * np.random.default_rng(1).normal(size=5000)
    longer = mne.io.RawArray(np.hstack([raw.get_data(), noise]), raw.info, verbose="error")
    calibrated = [decoder.calibrate(eeg).scores(raw, images, ONSETS) for eeg in (raw, longer)]
    np.testing.assert_allclose(*calibrated, rtol=1e-5)


def test_the_command_reads_only_its_recordings_rows_and_spares_its_table(study, capsys):
    table, recording = study / FOLDER / "events.csv", study / FOLDER / "eeg/anna_raw.fif"
    model = study / read(study / RESULT)["artifact"]
    lab.edit_table(study, lambda rows: pd.concat([rows, rows[:9].assign(subject="ben", recording="ben.fif")]))
    words = [
        "retrieve",
        *map(str, (model, recording, study / FOLDER / "images/test")),
        "--events",
        str(table),
    ]
    before = table.read_bytes()
    assert main([*words, "-o", str(table)]) == 1
    assert "is not an earlier ranking" in capsys.readouterr().err
    assert table.read_bytes() == before
    for _ in range(2):
        assert main([*words, "--calibration", str(recording), "-o", str(study / "out.csv")]) == 0
    onsets = [onset for onset, *_ in lab.shown()]
    decoder = simon.Decoder.load(model).calibrate(recording, onsets)
    wanted = decoder.retrieve(recording, study / FOLDER / "images/test", onsets)
    np.testing.assert_allclose(pd.read_csv(study / "out.csv").score, wanted.score, rtol=1e-5)
    lab.edit_table(study, lambda rows: rows.drop(columns="recording"))
    assert main(words) == 1
    assert "has rows of the subjects anna, ben" in capsys.readouterr().err


def test_identical_images_tie(built, tmp_path):
    photos = shutil.copytree(built / INPUTS / "training_images", tmp_path / "photos")
    first = min(photos.glob("*/*"))
    shutil.copy(first, photos / f"zebra{first.suffix}")
    scores = simon.Decoder.load(built / INTRA).scores(simon.open(built).epochs("sub-01", "test"), photos)
    np.testing.assert_array_equal(scores[:, 0], scores[:, -1])


@pytest.mark.parametrize("stage", ["stimuli", "embeddings", "epochs"])
def test_a_saved_model_notices_a_newer_stage(original, tmp_path, monkeypatch, stage):
    simon.Decoder.load(original / RESULT).save(tmp_path / "model")
    monkeypatch.setattr(STAGES[stage], "revision", STAGES[stage].revision + 1)
    with pytest.raises(SimonError, match=f"makes other {stage} than those that the model was trained on"):
        simon.Decoder.load(tmp_path / "model").scores(
            lab.recording(), original / FOLDER / "images/test", ONSETS
        )


def test_another_subjects_missing_file_and_a_stray_backup_stop_nothing(study, capsys):
    lab.edit_table(
        study, lambda rows: pd.concat([rows, rows.assign(subject="ben", recording="eeg/ben_raw.fif")])
    )
    shutil.copy(study / FOLDER / "eeg/anna_raw.fif", study / FOLDER / "eeg/anna_raw.fif.bak")
    assert simon.Decoder.load(study / RESULT).sessions == ["1"]
    output = command(capsys, study, "status")
    assert re.search(f"current +{RESULT}", output)
    assert "results/intra/ben.json: events.csv, row 38: there is no recording" in output


def test_accuracy_with_all_trials_and_images_is_the_results(original):
    table = simon.Decoder.load(original / RESULT).accuracy(
        lab.recording(), original / FOLDER / "images/test", SHOWN, ONSETS
    )
    assert table[["trials", "gallery_size"]].values.tolist() == [
        [n, size] for n in (1, 2, 4) for size in (2, 3)
    ]
    assert table.top1.iloc[-1] == pytest.approx(read(original / RESULT)["top1"])


def test_a_smaller_gallerys_accuracy_is_the_mean_over_all_such_galleries():
    ranks = np.array([1, 2, 4, 7, 8, 3, 1, 5])
    table = accuracy_table(lambda groups: ranks[groups[:, 0]], range(8), 8).set_index("gallery_size")
    wins = [min(others) > rank for rank in ranks for others in combinations(set(range(1, 9)) - {rank}, 4)]
    assert table.top1[5] == pytest.approx(100 * np.mean(wins))
