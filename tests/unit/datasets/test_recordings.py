"""A lab's own recordings, from a table of events or from BIDS."""

import shutil

import mne
import mne_bids
import numpy as np
import pytest
from PIL import ExifTags, Image

import simon
from simon.core.errors import SimonError
from simon.datasets.common.photographs import read_stimulus
from simon.eeg.whitening import noise_covariance, whitening_matrix
from simon.stages.plan import Plan
from support import lab
from support.lab import FOLDER, IMAGES, epochs, keys, notes, validated, write_lab, write_table
from support.workspaces import set_params


@pytest.mark.parametrize(("suffix", "rate"), [(".fif", 1000), (".vhdr", 500), (".edf", 250)])
def test_epochs_are_those_that_mne_cuts(tmp_path, suffix, rate):
    write_lab(tmp_path, suffix=suffix, rate=rate)
    set_params(tmp_path, epochs={"filter": None, "reject": None})
    ours = epochs(tmp_path, "test")
    raw = mne.io.read_raw(tmp_path / FOLDER / f"eeg/anna_raw{suffix}", preload=True, verbose="error")
    events = np.array([[round(onset * rate), 0, 1] for onset, *_ in lab.shown()])
    cut = mne.Epochs(
        raw.reorder_channels(ours.channel.values.tolist()),
        events,
        None,
        -0.2,
        1,
        preload=True,
        verbose="error",
    )
    trials = cut.resample(250).get_data()[..., 50:300]
    images = np.array([image for _, image, _ in lab.shown()])
    whitened = whitening_matrix(noise_covariance(trials[np.isin(images, IMAGES["train"])])) @ trials
    np.testing.assert_allclose(
        ours, [whitened[images == image].mean(0) for image in IMAGES["test"]], atol=1e-4
    )
    assert ours.trials.values.tolist() == [4, 4, 4]


@pytest.mark.parametrize("rate", [128, 512, 2048])
def test_any_rate_and_window_keep_the_latency(tmp_path, rate):
    write_lab(tmp_path, rate=rate)
    set_params(tmp_path, epochs={"window": [-0.1, 0.6]})
    power = (epochs(tmp_path) ** 2).sum(["image", "channel"])
    assert power.time.values[[0, -1]].tolist() == [-0.1, 0.596]
    assert (power**3 * power.time).sum() / (power**3).sum() == pytest.approx(0.2, abs=0.006)


SAVED_AS = {
    "semicolons and decimal commas": lambda text: (
        text.replace(",", ";")
        .replace(".5;", ",5;")
        .replace(".75;", ",75;")
        .replace(".25;", ",25;")
        .replace(".0;", ";")
    ),
    "a byte-order mark and CRLF": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "tabs": lambda text: text.replace(",", "\t"),
    "capitals": lambda text: text.upper().replace("ANNA,", "anna,").replace("anna,", "ANNA,", 1),
    "spaces": lambda text: text.replace(",", " , "),
    "empty rows and columns": lambda text: text.replace("\n", ",,\n,,,,,,,\n\n"),
    "a title": lambda text: "sep=,\nPilot study; March\n\n" + text.replace("onset", "Onset (s)"),
    "Windows paths": lambda text: text.replace("images/", "C:/Users/lab/images/").replace("/", "\\"),
    "another order": lambda text: "\n".join([text.splitlines()[0], *text.splitlines()[:0:-1]]),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_table_as_a_spreadsheet_saves_it_is_the_same_study(tmp_path, form):
    write_lab(tmp_path)
    clean, table = keys(tmp_path), tmp_path / FOLDER / "events.csv"
    table.write_bytes(SAVED_AS[form](table.read_text()).encode())
    assert keys(tmp_path) == clean


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text.replace("onset", "onset_ms").encode(), "no column onset.*must be in seconds"),
        (lambda text: text.encode("utf-16"), "CSV UTF-8"),
        (lambda text: text.replace(",1.5,", ',"1,5",').encode(), "row 2: the comma in 1,5 could mark"),
        (lambda text: text.replace(",1.5,", ",1,5,").encode(), "row 2: there are more cells"),
        (lambda text: text.replace(",test", ",train").encode(), "anna has no events of the split test"),
        (
            lambda text: (
                text.replace("split", "split,notes").replace("train\n", 'train,"blink\n', 1).encode()
            ),
            "quotation mark is not closed",
        ),
        (lambda text: b"", "is empty"),
    ],
)
def test_an_ambiguous_table_is_refused(tmp_path, change, message):
    write_lab(tmp_path)
    table = tmp_path / FOLDER / "events.csv"
    table.write_bytes(change(table.read_text()))
    with pytest.raises(SimonError, match=message):
        keys(tmp_path)


def test_validate_names_every_fault_by_file_and_row(tmp_path, capsys):
    rows = write_lab(tmp_path, subjects=("anna", "ben"))
    assert "anna_raw.fif: 36 events, 8 EEG channels at 500 Hz" in validated(tmp_path, capsys, 0)
    rows[0][3], rows[1][4], rows[2][5], rows[3][2] = "soon", "images/gone.png", "val", "eeg/gone.fif"
    rows[5][3] = rows[4][3]
    rows[30][5] = {"train": "test", "test": "train"}[rows[30][5]]
    write_table(tmp_path, rows)
    (tmp_path / FOLDER / "eeg/ben_raw.fif").write_bytes(b"not a recording")
    (tmp_path / FOLDER / IMAGES["train"][0]).write_bytes(b"not an image")
    shutil.copy(tmp_path / FOLDER / IMAGES["train"][1], tmp_path / FOLDER / IMAGES["test"][0])
    output = validated(tmp_path, capsys, 1)
    for fault in (
        "events.csv, row 2: the onset 'soon'",
        "row 3: there is no image 'images/gone.png'",
        "row 4: the split 'val'",
        "row 5: there is no recording",
        "row 7: eeg/anna_raw.fif has an event at the same onset in events.csv, row 6",
        f"row 32: {rows[30][4]} is in both splits",
        "row 38: MNE cannot read eeg/ben_raw.fif",
        "Cannot read the image",
        "q0.png is a copy of images/train/t1.png",
    ):
        assert fault in output
    with pytest.raises(SimonError, match="both splits"):
        keys(tmp_path)


@pytest.mark.parametrize(("factor", "unit"), [(1000, "milliseconds"), (500, "samples")])
def test_onsets_in_other_units_get_a_message(tmp_path, capsys, factor, unit):
    write_table(tmp_path, [[*row[:3], row[3] * factor, *row[4:]] for row in write_lab(tmp_path)])
    assert unit in validated(tmp_path, capsys, 1)
    with pytest.raises(SimonError, match=unit):
        epochs(tmp_path)


def test_what_is_lost_is_counted(tmp_path):
    def damage(raw):
        raw.set_channel_types({"Blink": "eog"}).info["bads"] = ["P3"]
        raw[raw.ch_names.index("Cz"), :] = 0
        raw[0, round(lab.shown()[8][0] * 500) + 50] = np.nan
        raw.set_annotations(mne.Annotations([lab.shown()[4][0] + 0.1], [0.2], ["BAD_move"]))
        return raw.crop(1, lab.shown()[-1][0] + 0.5)

    rows = write_lab(tmp_path, change=damage, names=[*lab.CHANNELS, "Blink", "TRIGGER"])
    write_table(tmp_path, [[*row[:3], row[3] - 1, *row[4:]] for row in rows])
    train, test, found = epochs(tmp_path), epochs(tmp_path, "test"), notes(tmp_path)
    for cause, place in (("in_bad_spans", 4), ("with_nan", 8), ("off_the_ends", -1)):
        assert found[f"{lab.shown()[place][2]}_trials_{cause}"] == 1
    assert train.trials.sum() + test.trials.sum() == 33
    assert (found["bad_channels"], found["flat_channels"]) == (["P3"], ["Cz"])
    assert found["other_channels"] == ["Blink", "TRIGGER"]
    assert train.channel[(train == 0).all(["image", "time"])].values.tolist() == ["Cz", "P3"]
    assert np.isfinite(train).all()


def test_no_sample_of_a_test_epoch_reaches_training(tmp_path, capsys):
    def other_test_eeg(raw):
        for onset in (onset for onset, _, split in lab.shown() if split == "test"):
            span = slice(round(500 * (onset - 0.2)), round(500 * (onset + 1.5)) + 1)
            raw[:, span] = np.random.default_rng(0).normal(0, 1e-5, raw[:, span][0].shape)
        return raw

    trained_on = []
    for root, change in ((tmp_path / "a", lambda raw: raw), (tmp_path / "b", other_test_eeg)):
        write_lab(root, change=change)
        set_params(root, epochs={"window": [0, 1.5]})  # into the next trial
        trained_on.append(epochs(root))
    np.testing.assert_array_equal(*trained_on)

    is_test = np.array([split == "test" for *_, split in lab.shown()])
    lost = (~is_test & (np.convolve(is_test, [1, 0, 1], "same") > 0)).sum()
    assert notes(root)["train_trials_overlapping_test_epochs"] == lost == 24 - trained_on[0].trials.sum()
    assert epochs(tmp_path / "a", "test").trials.sum() == 12
    assert f"{lost} lost overlapping test epochs" in validated(root, capsys, 0)


def test_a_window_that_leaves_no_training_trial_gets_a_message(tmp_path, capsys):
    write_lab(tmp_path)
    set_params(tmp_path, epochs={"window": [0, 10]})
    assert "Shorten epochs.window" in validated(tmp_path, capsys, 1)
    with pytest.raises(SimonError, match=r"Shorten epochs\.window"):
        epochs(tmp_path)


def test_a_channel_in_other_units_and_a_dropout_do_not_spoil_the_eeg(tmp_path):
    def damage(raw):
        raw[len(lab.CHANNELS), :] = np.random.default_rng(0).integers(100, 180, raw.n_times)
        raw[:, round(500 * (lab.shown()[-1][0] - 0.21)) :] = 0
        return raw.set_annotations(mne.Annotations([0.5], [20], ["boundary"]))

    write_lab(tmp_path, change=damage, names=[*lab.CHANNELS, "Box"])
    trials = simon.open(tmp_path).epochs("anna", "train", average=False).drop_sel(channel="BOX").values
    assert np.linalg.eigvalsh(np.cov(np.hstack(list(trials))))[0] > 0.5
    assert epochs(tmp_path).trials.sum() + epochs(tmp_path, "test").trials.sum() == 35
    assert notes(tmp_path)["bad_channels"] == ["BOX"]
    assert notes(tmp_path)[f"{lab.shown()[-1][2]}_trials_flat"] == 1


def test_onsets_that_include_the_recordings_first_time_get_a_message(tmp_path):
    marks = mne.Annotations([onset for onset, *_ in lab.shown()], 0, "image")
    write_lab(tmp_path, change=lambda raw: raw.set_annotations(marks).crop(0.6))
    with pytest.raises(SimonError, match=r"starts at 0\.6 s, which its onsets seem to include"):
        epochs(tmp_path)


def test_a_copy_of_a_subject_under_another_name_is_not_trained_on(tmp_path):
    write_lab(tmp_path, subjects=("anna", "ben"))
    shutil.copy(tmp_path / FOLDER / "eeg/anna_raw.fif", tmp_path / FOLDER / "eeg/ben_raw.fif")
    with pytest.raises(SimonError, match="ben has the same recordings as anna"):
        Plan(tmp_path).run("inter", "anna")


def test_a_subject_who_was_excluded_stays_so_without_the_inputs(tmp_path):
    rows = write_lab(tmp_path, subjects=("anna", "ben", "carl"))
    Plan(tmp_path).stage("runs")
    write_table(tmp_path, [row for row in rows if row[0] != "carl"])
    before = Plan(tmp_path).run("inter", "anna").key
    shutil.rmtree(tmp_path / FOLDER)
    assert Plan(tmp_path).run("inter", "anna").key == before


def test_an_average_reference_is_whitened_soundly(tmp_path):
    write_lab(tmp_path, suffix=".edf", change=lambda raw: raw.set_eeg_reference(verbose="error"))
    trials = simon.open(tmp_path).epochs("anna", "train", average=False).values
    variances = np.linalg.eigvalsh(np.cov(np.hstack(list(trials))))
    assert variances[0] < 1e-3  # the lost direction's rounding is not blown up
    assert 0.5 < variances[1] < variances[-1] < 2


def test_a_session_of_test_trials_is_whitened_by_the_others(tmp_path):
    rows = write_lab(tmp_path)
    before = epochs(tmp_path, "test").values
    shutil.copy(tmp_path / FOLDER / rows[0][2], tmp_path / FOLDER / "later_raw.fif")
    write_table(
        tmp_path, [["anna", "2", "later_raw.fif", *row[3:]] if row[5] == "test" else row for row in rows]
    )
    np.testing.assert_allclose(epochs(tmp_path, "test"), before, atol=1e-5)


def test_keys_follow_each_subjects_own_files_and_outlive_them(tmp_path):
    write_lab(tmp_path, suffix=".vhdr")
    kept = shutil.copytree(tmp_path / FOLDER / "eeg", tmp_path / "kept")
    alone = keys(tmp_path)
    write_lab(tmp_path, subjects=("anna", "ben"), suffix=".vhdr")
    shutil.copytree(kept, tmp_path / FOLDER / "eeg", dirs_exist_ok=True)
    assert keys(tmp_path) == alone._replace(subjects=["anna", "ben"])
    with (tmp_path / FOLDER / "eeg/anna_raw.eeg").open("r+b") as signals:
        signals.write(bytes(4))
    edited = keys(tmp_path)
    assert edited.epochs != alone.epochs
    Plan(tmp_path).stage("epochs")
    shutil.rmtree(tmp_path / FOLDER)
    assert keys(tmp_path) == edited


@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("grey.png", lambda grey: Image.fromarray(grey)),
        ("cmyk.tif", lambda grey: Image.fromarray(grey).convert("CMYK")),
        ("deep.png", lambda grey: Image.fromarray(grey.astype(np.uint16) * 257)),
        ("clear.png", lambda grey: Image.fromarray(np.dstack([0 * grey, 255 - grey]))),
        ("turned.png", lambda grey: Image.fromarray(np.rot90(grey))),
    ],
)
def test_an_image_in_any_form_is_what_a_viewer_shows(tmp_path, name, make):
    grey = np.add.outer(np.arange(60), 2 * np.arange(90)).astype(np.uint8)
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6 if name == "turned.png" else 1
    make(grey).save(tmp_path / name, exif=exif)
    wanted = Image.fromarray(grey).convert("RGB").resize((224, 224), Image.Resampling.BICUBIC)
    np.testing.assert_array_equal(read_stimulus(str(tmp_path / name)), wanted)


def write_bids(root, task, header, rows):
    raw = lab.recording()
    raw.info["bads"] = ["P3"]
    path = mne_bids.BIDSPath("01", "01", task, root=root / "data/inputs/bids", datatype="eeg")
    mne_bids.write_raw_bids(raw, path, format="BrainVision", allow_preload=True, verbose="error")
    lines = ["\t".join(map(str, row)) for row in (header, *rows)]
    path.copy().update(suffix="events", extension=".tsv").fpath.write_text("\ufeff" + "\n".join(lines))
    set_params(root, dataset={"name": "bids"})


def test_bids_gives_what_the_table_gives(tmp_path):
    def mark_bad(raw):
        raw.info["bads"] = ["P3"]
        return raw

    write_lab(tmp_path, change=mark_bad)
    from_table = epochs(tmp_path, "test")
    rows = [(onset, 0.1, split, image) for onset, image, split in lab.shown()] + [
        (47, 0, "button", "n/a"),
        (47.5, 0, "practice", IMAGES["test"][0]),
    ]
    write_bids(tmp_path, "view", ("onset", "duration", "trial_type", "stim_file"), rows)
    lab.write_images(tmp_path / "data/inputs/bids/stimuli")
    np.testing.assert_allclose(epochs(tmp_path, "test", "sub-01").values, from_table.values, atol=1e-4)
    sidecar = next(tmp_path.glob("data/inputs/bids/**/*_channels.tsv"))
    inherited = sidecar.rename(sidecar.parents[2] / "sub-01_channels.tsv")
    before = keys(tmp_path)
    inherited.write_text(inherited.read_text().replace("good", "bad", 1))
    assert keys(tmp_path) != before


def test_things_events_lead_to_their_image_by_its_full_number(tmp_path):
    header = ("onset", "duration", "value", "trial_type", "tot_img_number", "category_name")
    target = (9, 0.1, 255, "target", "n/a", "n/a")
    write_bids(tmp_path, "train", header, [(2, 0.1, 11, "image", 113, "00012_c"), target])
    write_bids(tmp_path, "test", header, [(2, 0.1, 2, "image", 2, "00001_c")])
    for folder, count in (("train_images", 120), ("test_images", 2)):
        for number in range(count):
            path = (
                tmp_path
                / f"data/inputs/bids/stimuli/{folder}/{number // 10 + 1:05}_c/{number % 10 + 1:02}.jpg"
            )
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"{folder} {number}")
    images = {event.split: event.image for event in Plan(tmp_path).dataset.study.events["sub-01"]}
    assert images == {
        "train": "stimuli/train_images/00012_c/03.jpg",
        "test": "stimuli/test_images/00001_c/02.jpg",
    }
    shutil.rmtree(tmp_path / "data/inputs/bids/stimuli/train_images/00003_c")
    with pytest.raises(SimonError, match=r"task-train_events\.tsv, row 2: stimuli/ lacks images"):
        keys(tmp_path)
