"""What every data set promises, and how little a new one needs."""

import inspect
import shutil
import zipfile

import mne
import numpy as np
import pytest

import simon
from simon.artifacts.downloads.download import download_source
from simon.artifacts.sources import Download
from simon.core.errors import SimonError
from simon.datasets.folders import FolderDataset, RecordedTrials
from simon.datasets.registry import DATASETS
from simon.stages.plan import Plan
from support import lab
from support.workspaces import set_params

FOLDER = "data/inputs/arrays"
ONSETS = [onset for onset, _, _ in lab.shown()]
SHOWN = [image.replace(f"images/{split}", f"{split}_images") for _, image, split in lab.shown()]


class Arrays(FolderDataset):
    name = "arrays"

    @classmethod
    def read_recordings(cls, folder):
        info = mne.create_info(lab.CHANNELS, 500, "eeg")
        raw = mne.io.RawArray(np.load(folder / "eeg.npy"), info, verbose="error")
        yield RecordedTrials("eeg.npy", raw, (folder / "shown.txt").read_text().split(), ONSETS)


@pytest.fixture
def root(tmp_path, monkeypatch):
    """Two subjects, whose lists of images are the same file. The first has the EEG of `lab.write_lab`."""
    monkeypatch.setitem(DATASETS, Arrays.name, Arrays)
    folder = tmp_path / FOLDER
    lab.write_images(folder)
    for split in ("train", "test"):
        (folder / "images" / split).rename(folder / f"{split}_images")
    for seed, subject in enumerate(("sub-01", "sub-02")):
        (folder / subject).mkdir()
        np.save(folder / subject / "eeg.npy", lab.recording(seed).get_data())
        (folder / subject / "shown.txt").write_text("\n".join(SHOWN))
    set_params(tmp_path, dataset={"name": "arrays"})
    return tmp_path


@pytest.mark.parametrize("name", DATASETS)
def test_every_data_set_is_complete_and_can_be_chosen(name):
    assert not inspect.isabstract(DATASETS[name])
    assert name == name.casefold()


def test_a_new_data_set_is_validated_cut_as_a_labs_is_and_trained_on(root, capsys):
    assert "sub-02/eeg.npy: 36 events, 8 EEG channels at 500 Hz" in lab.validated(root, capsys, 0)
    lab.write_lab(root / "lab")
    np.testing.assert_array_equal(lab.epochs(root, "test", "sub-01"), lab.epochs(root / "lab", "test"))
    assert lab.result(root, "ridge", "inter", "sub-01")["gallery_size"] == 3
    assert simon.open(root).stimuli().concept.values.tolist()[-2:] == ["q1", "q2"]
    assert Arrays.count_images(root, Plan(root).epochs("sub-01").sources) == {"train": 6, "test": 3}


def test_keys_follow_the_files_and_the_revision_and_outlive_the_files(root, monkeypatch):
    original = lab.keys(root)
    (root / FOLDER / "sub-01/shown.txt").write_text("\n".join(reversed(SHOWN)))
    edited = lab.keys(root)
    monkeypatch.setattr(Arrays, "revision", 2)
    revised = lab.keys(root)
    assert len({original.epochs, edited.epochs, revised.epochs}) == 3
    shutil.rmtree(root / FOLDER)
    assert lab.keys(root) == revised
    with pytest.raises(SimonError, match="sub-01 is missing"):
        Plan(root).dataset.needs_download(Plan(root).epochs("sub-01").sources["recordings"])


@pytest.mark.parametrize(
    ("shown", "message"),
    [
        (SHOWN[1:], "sub-01/eeg.npy has 36 trials, but 35 images"),
        (["gone.png", *SHOWN[1:]], "sub-01/eeg.npy names images that are missing: gone.png"),
        (["train_images/t0.png"] * 36, "sub-01 has no trial of an image in test_images/"),
    ],
)
def test_trials_that_do_not_fit_their_images_get_a_message(root, shown, message):
    (root / FOLDER / "sub-01/shown.txt").write_text("\n".join(shown))
    with pytest.raises(SimonError, match=message):
        lab.epochs(root, subject="sub-01")


def test_a_setting_for_tables_is_refused(root):
    set_params(root, dataset={"folds": 3})
    with pytest.raises(SimonError, match="folds is for your own recordings, and not for arrays"):
        Plan(root)


def test_a_subject_keeps_its_key_through_its_download(root, server, monkeypatch):
    with zipfile.ZipFile(root / "sub-01.zip", "w") as archive:
        for path in (root / FOLDER / "sub-01").iterdir():
            archive.write(path, path.name)
    shutil.rmtree(root / FOLDER / "sub-01")
    server.files["/sub-01.zip"] = (root / "sub-01.zip").read_bytes()
    download = Download(name="sub-01.zip", url=f"{server.url}/sub-01.zip")
    monkeypatch.setattr(Arrays, "downloads", {"sub-01": (download, "2 MB")})
    before = lab.keys(root)
    source = Plan(root).epochs("sub-01").sources["recordings"]
    assert Plan(root).dataset.needs_download(source)
    download_source(root, source)
    assert lab.keys(root) == before
    assert lab.epochs(root, subject="sub-01").trials.sum() == 24
