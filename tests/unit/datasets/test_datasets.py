import os
import pickle
import shutil

import numpy as np
import pytest
import torch
from PIL import ExifTags, Image

import simon
from simon.core.errors import SimonError
from simon.datasets.common.photographs import read_stimulus
from simon.eeg.channels import GROUPS, ORDER
from simon.stages.plan import Plan
from support.reference import expected, inputs
from support.workspaces import INPUTS, build_here, editing, read, set_params, write_reference_study

pytestmark = pytest.mark.slow

TRAINING = f"{INPUTS}/sub-01/ses-02/raw_eeg_training.npy"


@pytest.fixture
def study(tmp_path):
    write_reference_study(tmp_path)
    return tmp_path


def epochs(root, split="train", **options):
    build_here(root, Plan(root).epochs("sub-01"))
    return simon.open(root).epochs("sub-01", split, **options)


@pytest.mark.parametrize("split", ["train", "test"])
def test_raw_recordings_match_released_code(study, split):
    ours = epochs(study, split)
    assert ours.dims == ("image", "channel", "time")
    np.testing.assert_array_equal(ours.channel, expected("eeg")["channels"])
    np.testing.assert_allclose(ours.time[[0, -1]], [0, 0.996])
    np.testing.assert_allclose(ours, expected("eeg")[split], atol=2e-3, rtol=0)
    assert set(ours.trials.values) == {4 if split == "train" else 80}


def test_single_trials_average_to_the_epochs(study):
    trials = epochs(study, average=False)
    assert trials.sizes == {"trial": 32, "channel": 63, "time": 250}
    assert set(trials.session.values) == {"ses-01", "ses-02", "ses-03", "ses-04"}
    np.testing.assert_allclose(trials.groupby("image").mean(), epochs(study), atol=1e-5)


def test_files_as_other_projects_rename_them(study):
    folder = study / INPUTS
    (folder / "training_images").rename(folder / "train_images")
    for path in folder.glob("sub-01/*/raw_eeg_training.npy"):
        path.rename(path.with_name("raw_eeg_train.npy"))
    for stray in (".DS_Store", "._image_1.png", "Thumbs.db"):
        (folder / "train_images/00001_training1" / stray).write_text("not an image")
    ours = epochs(study)
    np.testing.assert_allclose(ours, expected("eeg")["train"], atol=2e-3, rtol=0)
    assert ours.image[0] == "training_images/00001_training1/image_1.png"


def test_selecting_first_needs_only_those_channels(study):
    set_params(study, epochs={"select_channels_first": True})
    before = epochs(study).load()
    with editing(study / TRAINING) as recording:
        recording["raw_eeg_data"][recording["ch_names"].index("Fp1")] = np.nan
    assert before.channel.values.tolist() == GROUPS["OP"]
    np.testing.assert_array_equal(epochs(study), before)


def test_flat_channels_and_lost_trials_are_recorded(study):
    with editing(study / TRAINING) as recording:
        recording["raw_eeg_data"][recording["ch_names"].index("Oz")] = 1e-3
        recording["raw_eeg_data"][-1, -10] = 5
    assert np.isfinite(epochs(study)).all()
    notes = read(study / Plan(study).epochs("sub-01").done)["sessions"]["ses-02"]
    assert (notes["flat_channels"], notes["train_trials_off_the_ends"]) == (["Oz"], 1)


def _set(rows, columns, value):
    def damage(recording):
        recording["raw_eeg_data"][rows, columns] = value

    return damage


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda r: r.update(raw_eeg_data=r["raw_eeg_data"].T), r"shape \(\d+, 64\)"),
        (lambda r: r.pop("sfreq"), "has no sfreq"),
        (lambda r: r.update(sfreq=100), "sfreq is 100"),
        (lambda r: r.update(ch_names=["Fz", *r["ch_names"][1:]]), "lacks the channels Fp1"),
        (_set(0, 1500, np.nan), "NaN or infinite samples in Fp1"),
        (_set(-1, 500, 9), "event codes 9, but its split has only 8 images"),
        (_set(-1, slice(None), 0), "no image events"),
        (_set(slice(63), slice(None), 0), "every channel is flat"),
    ],
)
def test_a_faulty_recording_is_named(study, damage, cause):
    with editing(study / TRAINING) as recording:
        damage(recording)
    with pytest.raises(SimonError, match=f"ses-02.raw_eeg_training.npy.*{cause}"):
        epochs(study)
    assert not list(study.glob("data/epochs/*"))


def test_an_image_without_trials_is_named(study):
    shutil.copytree(study / INPUTS / "test_images/00001_test1", study / INPUTS / "test_images/00004_extra")
    with pytest.raises(SimonError, match=r"no trials of test_images/00004_extra/image_1\.png"):
        epochs(study)


def test_a_cut_file_is_named(study):
    os.truncate(study / TRAINING, 100_000)
    with pytest.raises(SimonError, match=r"Cannot read .*raw_eeg_training\.npy"):
        epochs(study)


def test_a_pickle_cannot_call_anything(study):
    class Caller:
        def __reduce__(self):
            return os.mkdir, (str(study / "called"),)

    with editing(study / TRAINING) as recording:
        recording["extra"] = Caller()
    with pytest.raises(SimonError, match=r"it calls \w+\.mkdir"):
        epochs(study)
    assert not (study / "called").exists()


@pytest.fixture
def preprocessed(study):
    folder = (study / INPUTS).rename(study / "data/inputs/things-eeg2-preprocessed") / "sub-01"
    shutil.rmtree(folder)
    folder.mkdir()
    set_params(study, dataset={"name": "things-eeg2-preprocessed"})
    return folder


def repeated(n_images, n_chans=63, n_times=250):
    return np.random.default_rng(0).normal(size=(n_images, 4, n_chans, n_times)).astype(np.float16)


def test_preprocessed_files_are_joined_by_name(study, preprocessed):
    for split, name, count in (("train", "training", 8), ("test", "test", 3)):
        paths = [f"{split}_images/{code:05}_{name}{code}/image_{code}.png" for code in range(count, 0, -1)]
        content = {
            "eeg": repeated(count),
            "img": np.tile(np.array(paths)[:, None], 4),
            "session": np.zeros((count, 4)),
            "ch_names": inputs.AMPLIFIER_ORDER,
            "times": np.arange(-50, 250) / 250,
        }
        torch.save(content, preprocessed / f"{split}.pt", pickle_protocol=5)
    ours = epochs(study).sel(channel=inputs.AMPLIFIER_ORDER)
    np.testing.assert_allclose(ours, repeated(8).astype(np.float32).mean(1)[::-1], atol=1e-6)
    assert ours.time[0] == 0
    assert epochs(study, average=False).sizes["trial"] == 32


def test_preprocessed_files_of_nice_and_atm(study, preprocessed):
    for name, count in (("training", 8), ("test", 3)):
        content = {
            "preprocessed_eeg_data": repeated(count),
            "ch_names": ORDER,
            "times": np.arange(-50, 250) / 250,
        }
        (preprocessed / f"preprocessed_eeg_{name}.npy").write_bytes(pickle.dumps(content, protocol=4))
    np.testing.assert_allclose(epochs(study, "test"), repeated(3).astype(np.float32).mean(1), atol=1e-6)


def test_preprocessed_files_of_neurobridge(study, preprocessed):
    np.save(preprocessed / "train.npy", repeated(8).reshape(4, 2, 4, 63, 250))
    np.save(preprocessed / "test.npy", repeated(3)[:, None])
    np.testing.assert_allclose(epochs(study), repeated(8).astype(np.float32).mean(1), atol=1e-6)
    np.save(preprocessed / "test.npy", repeated(3, 17)[:, None])
    with pytest.raises(SimonError, match=r"test\.npy is float16 of shape \(3, 1, 4, 17, 250\)"):
        epochs(study)


def test_osfs_preprocessed_release_is_refused(study, preprocessed):
    for name, count in (("training", 8), ("test", 3)):
        eeg = repeated(count, 17, 100)
        content = {"preprocessed_eeg_data": eeg, "ch_names": GROUPS["OP"], "times": np.arange(-20, 80) / 100}
        np.save(preprocessed / f"preprocessed_eeg_{name}.npy", content)
    with pytest.raises(SimonError, match=r"17 channels at 100 Hz.*whitened with the test data"):
        epochs(study)


def test_stimuli_are_as_a_viewer_shows_them(tmp_path):
    grey = inputs.photo("camera")
    Image.fromarray(grey[..., 0].astype(np.uint16) * 257).save(tmp_path / "deep.png")
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.fromarray(np.rot90(grey)).save(tmp_path / "turned.png", exif=exif)
    Image.new("RGBA", (30, 50)).save(tmp_path / "clear.png")
    np.testing.assert_array_equal(read_stimulus(tmp_path / "deep.png"), grey)
    np.testing.assert_array_equal(read_stimulus(tmp_path / "turned.png"), grey)
    np.testing.assert_array_equal(read_stimulus(tmp_path / "clear.png"), np.full((224, 224, 3), 255))


def test_an_unreadable_image_is_named(study):
    os.truncate(study / INPUTS / "test_images/00002_test2/image_2.png", 2000)
    with pytest.raises(SimonError, match=r"Cannot read the image .*00002_test2/image_2\.png"):
        build_here(study, Plan(study).stimuli)
    assert not [*study.glob("data/stimuli/*"), *study.glob("data/.partial/*")]
