"""A workspace of format 1, less its inputs, and a model of format 2. Every later release must open them."""

import shutil

import numpy as np
import pytest
import torch

import simon
from simon.api.decoder import BadTrialWarning
from simon.artifacts.records import DONE, DONE_COPY, read_record
from simon.artifacts.store import read_finished
from simon.cli import main
from simon.core.errors import SimonError
from simon.core.files import write_json
from simon.stages import STAGES
from support import DATA
from support.galleries import stored_gallery
from support.workspaces import read

RESULT = "results/intra/anna.json"


@pytest.fixture
def stored(tmp_path, monkeypatch):
    """Each stage has the revision that it had then, so that only an unmeant change of a key fails a test."""
    shutil.unpack_archive(DATA / "stored" / "format-1.zip", tmp_path)
    for done in tmp_path.glob(f"data/*/*/{DONE}"):
        recipe = read(done)["recipe"]
        monkeypatch.setattr(STAGES[recipe["stage"]], "revision", recipe["revision"])
    return tmp_path


def test_every_artifact_is_whole_and_opens(stored):
    assert main(["verify", "-w", str(stored)]) == 0
    arrays = list(stored.glob("data/*/*/*.zarr"))
    assert len(arrays) == 17
    for path in arrays:
        array = read_finished(path.parent, path.stem)
        assert array.attrs["simulated"]
        assert np.isfinite(array).all()
        assert array.any()


def test_its_model_gives_its_distances(stored):
    run = read(stored / RESULT)["artifact"]
    decoder, test = (
        simon.Decoder.load(stored / run),
        read_finished(next(stored.glob("data/epochs/*")), "test"),
    )
    scores = decoder.scores(test, stored_gallery(stored, run, decoder))
    np.testing.assert_allclose(-scores, read_finished(stored / run, "distances"), rtol=1e-5)


def test_its_settings_still_lead_to_its_artifacts(stored):
    assert simon.open(stored).result("intra", "anna")["ranks"] == read(stored / RESULT)["ranks"]


def test_its_result_gains_the_verdict(stored):
    result, ranks = simon.open(stored).result("intra", "anna"), list(read(stored / RESULT)["ranks"].values())
    assert result["mean_rank"] == pytest.approx(np.mean(ranks))
    assert result["chance"]["top1"] == pytest.approx(100 / len(ranks))
    assert 0 < result["p_value"] <= 1


def test_a_model_of_format_2_still_cleans_and_scores_a_recording(stored):
    shutil.unpack_archive(DATA / "stored" / "model-2.zip", stored)
    decoder, expected = simon.Decoder.load(stored / "model"), np.load(stored / "expected.npz")
    gallery = decoder.gallery_of(["a", "b", "c"], [[torch.from_numpy(expected["embeddings"])]])
    with pytest.warns(BadTrialWarning, match="trial 1 is over the amplitude limit in Fz"):
        scores = decoder.scores(stored / "new_raw.fif", gallery, [1.5, 2.75, 4])
    np.testing.assert_allclose(scores, expected["scores"], atol=1e-5)


def test_a_later_format_is_refused(stored):
    folder = stored / read(stored / RESULT)["artifact"]
    record = read(folder / DONE) | {"format": 99}
    for name in (DONE, DONE_COPY):
        write_json(folder / name, record)
    with pytest.raises(SimonError, match="later version"):
        read_record(folder)
    (folder / DONE).unlink()
    write_json(folder / "model.json", read(folder / "model.json") | {"format": 99})
    with pytest.raises(SimonError, match="later version"):
        simon.Decoder.load(folder)
