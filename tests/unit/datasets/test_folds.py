"""Studies that give no split, and those that give each subject another."""

import shutil

import mne
import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image

import simon
from simon.alignment.model import Aligner
from simon.alignment.pairs import Pairs
from simon.alignment.retrieval import gallery_distances
from simon.alignment.ridge import fit_ridge
from simon.alignment.settings import Alignment
from simon.alignment.verdict import judge
from simon.core.errors import SimonError
from simon.networks.encoders.linear import BinnedLinear
from simon.stages.plan import Plan
from simon.workflow.targets import Targets
from support import lab
from support.lab import FOLDER, edit_table, validated
from support.workspaces import read, set_params

pytestmark = pytest.mark.slow

COLOURS = np.random.default_rng(0).integers(256, size=(60, 3))
IMAGES = [f"images/thing{number // 2}/{number % 2}.png" for number in range(60)]
SHOWN = np.tile(np.arange(60), 2)


def responses(seed):
    """(trial, channel, time) at 100 Hz from -0.2 s. Each holds its image's colour, alike in all subjects."""
    eeg = np.random.default_rng(seed).normal(size=(len(SHOWN), len(lab.CHANNELS), 61))
    head = np.random.default_rng(0).normal(size=(3, len(lab.CHANNELS)))
    eeg[..., 30:45] += ((COLOURS[SHOWN] / 128 - 1) @ head)[..., None] * np.hanning(15)
    return 1e-5 * eeg


def save_epochs(root, subject, eeg):
    epochs = mne.EpochsArray(eeg, mne.create_info(lab.CHANNELS, 100, "eeg"), tmin=-0.2, verbose="error")
    epochs.save(root / FOLDER / f"{subject}-epo.fif", overwrite=True, verbose="error")


@pytest.fixture
def study(tmp_path):
    """Three subjects saw two images of each of 30 concepts twice."""
    for image, colour in zip(IMAGES, COLOURS, strict=True):
        (tmp_path / FOLDER / image).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (8, 8), tuple(colour)).save(tmp_path / FOLDER / image)
    rows = []
    for seed, subject in enumerate(("anna", "ben", "carl")):
        save_epochs(tmp_path, subject, responses(seed))
        rows += [(subject, f"{subject}-epo.fif", IMAGES[number]) for number in SHOWN]
    table = pd.DataFrame(rows, columns=["subject", "recording", "image"])
    table.to_csv(tmp_path / FOLDER / "events.csv", index=False)
    set_params(tmp_path, dataset={"name": "recordings", "folds": 3}, epochs={"window": [0, 0.4]})
    return tmp_path


@pytest.mark.parametrize("protocol", ["intra", "inter"])
@pytest.mark.parametrize("method", ["simon", "ridge"])
def test_folds_of_whole_concepts_are_pooled_and_learn_by_default(study, method, protocol):
    result = lab.result(study, method, protocol)
    assert (result["folds"], result["gallery_size"], set(result["ranks"])) == (3, 20, set(IMAGES))
    assert result["pairwise"] > 70
    assert result["p_value"] < 0.001
    assert result["pairwise"] == pytest.approx(np.mean([own["pairwise"] for own in result["fold_results"]]))
    distances = simon.open(study, method).distances(protocol, "anna")
    assert (distances.count("candidate") == 20).all()
    assert (
        distances.fold.sel(image=IMAGES[::2]).values.tolist()
        == distances.fold.sel(image=IMAGES[1::2]).values.tolist()
    )


def test_a_folds_test_trials_change_nothing_that_is_fitted_for_it(study):
    def fitted():
        lab.result(study, "ridge")
        workspace, epochs = simon.open(study, "ridge"), Plan(study).epochs("anna", fold=2)
        limits = read(study / epochs.done)["sessions"]["1"]["limits"]
        penalty = workspace.result("intra", "anna")["fold_results"][1]["selection"]["penalty"]
        return workspace.epochs("anna", "train", fold=2).values.tobytes(), limits, penalty

    before, eeg = fitted(), responses(0)
    tested = simon.open(study).epochs("anna", "test", fold=2).image.values
    eeg[np.isin(np.array(IMAGES)[SHOWN], tested)] *= 0.5
    save_epochs(study, "anna", eeg)
    assert fitted() == before


@pytest.mark.parametrize(
    "method",
    [{"ensemble": ["ridge", "hyfi"]}, {"candidates": {"momentum": [0.5, 0.9]}}],
    ids=["ensemble", "choice"],
)
def test_the_saved_model_is_trained_on_all_trials(study, method):
    set_params(study, methods={"own": method}, intra={"epochs": 10})
    assert len(lab.result(study, "own")["ranks"]) == 60
    decoder, gallery = lab.decoder(study, "own")
    new = mne.EpochsArray(responses(9), mne.create_info(lab.CHANNELS, 100, "eeg"), tmin=-0.2, verbose="error")
    table = decoder.accuracy(new, gallery, np.array(IMAGES)[SHOWN])
    assert table.top1[(table.trials == 2) & (table.gallery_size == 2)].item() > 70
    assert len(simon.open(study).epochs("anna", "train")) == 60
    with pytest.raises(SimonError, match="give a `fold` from 1 to 3"):
        simon.open(study).epochs("anna", "test")


def test_a_table_pools_folds_and_a_clone_plans_them(study):
    experiment = {"grid": {"method": ["ridge"], "channels": ["O", "ALL"]}, "against": {"channels": "ALL"}}
    set_params(study, experiments={"own": experiment})
    exhibit = Targets(Plan(study)).paper.exhibit("own")
    lab.build_without_networks(study, exhibit.needs)
    exhibit.publish(study)
    table = pd.read_csv(study / "results/paper/own.csv")
    assert table[["folds", "gallery_size"]].values.tolist() == [[3, 20]] * 4
    assert (table.pairwise > 70).all()
    assert "3 folds of whole concepts are pooled" in (study / "results/paper/own.tex").read_text()
    shutil.rmtree(study / FOLDER)
    assert Targets(Plan(study)).paper.exhibit("own").key == exhibit.key


def test_categories_are_spread_over_the_folds(study):
    edit_table(study, lambda table: table.assign(category=table.image.str.contains(r"thing[0-5]/")))
    lab.result(study, "ridge")
    folds = simon.open(study, "ridge").distances("intra", "anna").fold.sel(image=IMAGES[:12])
    assert np.bincount(folds).tolist() == [0, 4, 4, 4]


def test_folders_that_are_the_categories_are_not_dealt_whole(study):
    edit_table(study, lambda table: table.assign(category=table.image.str.split("/").str[1]))
    assert len(set(Plan(study).dataset.study.concepts.values())) == 60
    edit_table(study, lambda table: table.assign(category=table.index // 60))  # of the trial, and so not read
    assert len(set(Plan(study).dataset.study.concepts.values())) == 30


def test_too_few_concepts_and_a_copy_in_another_concept_are_refused(study, capsys):
    assert "60 images of 30 concepts are cross-validated in 3 folds" in validated(study, capsys, 0)
    shutil.copy(study / FOLDER / IMAGES[0], study / FOLDER / IMAGES[2])
    assert f"{IMAGES[2]} is a copy of {IMAGES[0]}, but of another concept" in validated(study, capsys, 1)
    edit_table(study, lambda table: table.assign(concept=table.image.str.endswith("0.png")))
    assert "give broad classes as category" in validated(study, capsys, 1)


def test_a_counterbalanced_study_works_within_subjects(study):
    def counterbalanced(table):
        is_test = table.image.isin(IMAGES[:20]) == (table.subject == "anna")
        return table.assign(split=np.where(is_test, "test", "train"))

    edit_table(study, counterbalanced)
    assert set(lab.result(study, "ridge")["ranks"]) == set(IMAGES[:20])
    assert set(lab.result(study, "ridge", subject="ben")["ranks"]) == set(IMAGES[20:])
    assert {protocol for protocol, _ in Plan(study).results()} == {"intra"}
    with pytest.raises(SimonError, match="test images of anna are training images of ben, carl"):
        Plan(study).run("inter", "anna")


def p_value_of_noise(seed, n_folds):
    torch.manual_seed(seed)
    eeg, embeddings, numbers = torch.randn(60, 4, 25), torch.randn(60, 8), torch.arange(60)
    pairs, galleries = Pairs(eeg, numbers, numbers, [embeddings]), []
    for fold in range(n_folds):
        is_test = numbers % max(3, n_folds) == fold
        model = Aligner(
            BinnedLinear(4, 25, 8), [8], Alignment(geometry="cosine", combine="mean", projector="none")
        )
        fit_ridge(model, pairs[~is_test], numbers, seed)
        galleries.append(gallery_distances(model, pairs[is_test])[0].numpy())
    return judge(galleries, folds_train_on_each_other=n_folds > 1)["p_value"]


@pytest.mark.parametrize("n_folds", [1, 5])
def test_pure_noise_is_rarely_above_chance(n_folds):
    p_values = np.array([p_value_of_noise(seed, n_folds) for seed in range(200)])
    assert 0.01 <= (p_values < 0.05).mean() <= 0.08
