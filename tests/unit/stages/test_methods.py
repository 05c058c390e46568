"""One contract for every method, on recordings that hold their image's colour.

The embeddings stand in for the backbones', so that each method runs as it is defined, at its own widths.
"""

import shutil
from functools import partial

import numpy as np
import pytest
import torch
from scipy.stats import binom

import simon
from simon.alignment import pairs
from simon.alignment.saved import member_folders, read_model
from simon.artifacts.artifact import unbuilt
from simon.artifacts.store import labels_along
from simon.config.params import built_in
from simon.core.errors import SimonError
from simon.datasets.demo.recordings import pixel_features
from simon.datasets.demo.study import write_study
from simon.networks.backbones.layer_names import array_name
from simon.networks.catalogue import find_backbone
from simon.stages.common.build import build
from simon.stages.plan import Plan
from support.galleries import stored_gallery
from support.workspaces import INPUTS, editing, read, set_params

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("methods")]
METHODS = [name for name in built_in("methods") if name not in ("shuffled-labels", "simon-released")]
GALLERY, WIDTH = 20, 64
BY_LUCK = 100 * binom.ppf(0.999, GALLERY, 1 / GALLERY) / GALLERY
SHORT = {"epochs": 10, "batch_size": 32, "learning_rate": 1e-3, "window": [0, 0.4], "channels": "O"}


def stand_in(features, job):
    """Random functions of what the simulated brain responds to."""
    if job.artifact.stage not in ("embeddings", "captions"):
        job.notes["images_without_foreground"] = []
        return
    job.notes["depth"] = depth = find_backbone(job.settings["backbone"]).sizes.depth
    layers = job.settings.get("layers")
    labels = labels_along(simon.open(job.root).stimuli(), "image")
    for layer in layers if isinstance(layers, list) else ["output", *range(1, 1 + depth * bool(layers))]:
        grid = (2, 2) * isinstance(layers, list)
        mixing = np.random.default_rng(list(f"{job.settings.get('view')} {layer}".encode())).normal(
            size=(*grid, 8, WIDTH)
        )
        values = np.moveaxis(np.tanh(features @ mixing / 4), -2, 0).astype(np.float32) / 4
        name = "captions" if job.artifact.stage == "captions" else array_name(layer)
        job.write(name, ("image", *"yx"[: len(grid)], "feature"), values, labels)


def result(root, method, protocol, **changes):
    training = SHORT | {"shuffle_labels": False} | changes.pop("training", {})
    training = {name: value for name, value in training.items() if value is not None}
    set_params(root, force={"intra": training, "inter": training}, **changes)
    run = Plan(root, method).run(protocol, "sub-01")
    features = pixel_features(
        [p for split in ("training", "test") for p in sorted(root.glob(f"{INPUTS}/{split}_*/*/*"))]
    )
    for part in unbuilt(root, [run]).values():
        is_real = part.stage in ("stimuli", "epochs", "trials", "runs")
        build(root, part, None if is_real else partial(stand_in, features))
    return simon.open(root, method).result(protocol, "sub-01")


def weights(root, found):
    return [
        (folder / "model.safetensors").read_bytes() for folder in member_folders(root / found["artifact"])
    ]


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    root = tmp_path_factory.mktemp("methods")
    write_study(
        root / INPUTS, subjects=3, train_concepts=40, images_per_concept=3, test_concepts=GALLERY, noise=1
    )
    yield root
    shutil.rmtree(root)


@pytest.fixture(scope="module")
def other_test_eeg(study, tmp_path_factory):
    root = tmp_path_factory.mktemp("other")
    shutil.copytree(study / INPUTS, root / INPUTS)
    for path in (root / INPUTS).glob("*/*/raw_eeg_test.npy"):
        with editing(path) as recording:
            recording["raw_eeg_data"][:-1] = recording["raw_eeg_data"][:-1, ::-1] * 3
    yield root
    shutil.rmtree(root)


@pytest.mark.parametrize("protocol", ["intra", "inter"])
@pytest.mark.parametrize("method", METHODS)
def test_it_learns_without_the_test_eeg(study, other_test_eeg, method, protocol):
    found, blind = (result(root, method, protocol) for root in (study, other_test_eeg))
    assert found["top1"] > BY_LUCK >= blind["top1"]
    assert not found["selection"]["uses_test_images"]
    assert weights(study, found) == weights(other_test_eeg, blind)
    for own, other in zip(
        *([each, *each.get("members", {}).values()] for each in (found, blind)), strict=True
    ):
        assert (own["selection"], own.get("choice")) == (other["selection"], other.get("choice"))


@pytest.mark.parametrize("method", METHODS)
def test_it_falls_to_chance_with_shuffled_labels(study, method):
    assert result(study, method, "intra", training={"shuffle_labels": True})["top1"] <= BY_LUCK


@pytest.mark.parametrize("method", METHODS)
def test_its_saved_model_gives_its_distances(study, method, tmp_path):
    found = result(study, method, "inter")
    simon.Decoder.load(study / found["artifact"]).save(tmp_path / "model")
    decoder, workspace = simon.Decoder.load(tmp_path / "model"), simon.open(study, method)
    scores = decoder.scores(
        workspace.epochs("sub-01", "test"), stored_gallery(study, found["artifact"], decoder)
    )
    np.testing.assert_allclose(-scores, workspace.distances("inter", "sub-01"), atol=1e-5)


@pytest.mark.parametrize("geometry", ["lorentz", "cosine"])
@pytest.mark.parametrize("combine", ["interpolate", "mean", "mixture", "feature-mixture"])
def test_either_geometry_takes_any_target(study, geometry, combine):
    own = {
        "embedding": {"layer": 3, "pooling": "grid"},
        "alignment": {"geometry": geometry, "combine": combine, "scale": 15},
    }
    assert result(study, "own", "intra", methods={"own": own})["top1"] > BY_LUCK


def test_the_best_candidate_on_held_out_concepts_is_chosen_and_recorded(study):
    own = {"candidates": {"momentum": [0.8], "window": [[0.7, 1], [0, 0.3]]}}
    found = result(study, "choosy", "intra", methods={"choosy": own}, training={"window": None})
    assert found["choice"]["chosen"] == {"momentum": 0.8, "window": [0, 0.3]}
    assert found["selection"]["held_out_score"] == max(
        c["held_out_score"] for c in found["choice"]["candidates"]
    )
    assert read_model(study / found["artifact"]).blueprint.training.window == [0, 0.3]
    layers = [
        c["settings"]["embedding.layer"] for c in result(study, "mid-layer", "intra")["choice"]["candidates"]
    ]
    assert layers == [1, 2, 3, 4, "output"]


def test_calibration_tunes_the_inter_subject_model_on_a_share(study, other_test_eeg):
    own = {"tuned": {"calibration": {"share": 0.25, "epochs": 3}}}
    plain = result(study, "simon", "inter")
    tuned, blind = (result(root, "tuned", "inter", methods=own) for root in (study, other_test_eeg))
    assert tuned["calibration"] == {
        "share": 0.25,
        "images": 30,
        "trials": 120,
        "minutes": pytest.approx(0.4, abs=0.01),
    }
    assert (
        read(study / tuned["artifact"] / "done.json")["recipe"]["inputs"]["pretrained"] in plain["artifact"]
    )
    assert weights(study, plain) != weights(study, tuned) == weights(other_test_eeg, blind)
    assert tuned["top1"] > BY_LUCK


def test_grids_that_are_streamed_train_alike(study, monkeypatch):
    resident = weights(study, found := result(study, "patch-adapter", "intra"))
    shutil.rmtree(study / found["artifact"])
    monkeypatch.setattr(pairs, "RESIDENT_BYTES_ON_CPU", 0)
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (0, 0))
    assert weights(study, result(study, "patch-adapter", "intra")) == resident


@pytest.mark.parametrize(
    ("own", "message"),
    [
        ({"embedding": {"layer": 5}}, "the backbone has 4 layers"),
        ({"embedding": {"pooling": "grid"}}, "the output has no grid"),
        ({"ensemble": ["simon", "simon-plus"]}, "is an ensemble itself"),
        ({"ensemble": ["hifi"]}, "Did you mean hyfi"),
        ({"candidates": {"selection": ["released", "last"]}}, "not a choice"),
        ({"candidates": {"epochs": list(range(1, 70))}}, "the limit is 64"),
    ],
)
def test_a_mistake_in_a_method_is_named(tmp_path, own, message):
    set_params(tmp_path, methods={"own": own})
    with pytest.raises(SimonError, match=message):
        Plan(tmp_path, "own").run("intra", "sub-01")
