"""A user's own view, backbone, features, maps, sampler and loss, from the settings to a saved model."""

import shutil
import sys

import numpy as np
import pandas as pd
import pytest
import torch
from safetensors.torch import save_file

import simon
from simon.artifacts.artifact import with_ancestors
from simon.artifacts.code import load_plugin
from simon.cli import main
from simon.core.errors import SimonError
from simon.networks.backbones.plugin import PluginBackbone
from simon.results.departures import departures
from simon.stages.embeddings.whole_image_views import load_view
from simon.stages.plan import Plan
from simon.workflow.targets import Targets
from support import lab
from support.workspaces import build_here, command, read, set_params

pytestmark = pytest.mark.usefixtures("own_galleries")

IDEAS = """\
import numpy as np
import torch


def mask(images):
    return images.mean(3) > 100


def bright(images):
    return images.mean(3) / 255


def gaze(mattes, saliency, count):
    return np.random.uniform(0, 223, (len(mattes), count, 2))


def negative(images):
    return 255 - images


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Conv2d(3, 4, 112, 112)

    def forward(self, images):
        return self.layer(images).flatten(1)


def pull(eeg, images):
    return (eeg - images).square().mean()
"""
ALL_IMAGES = [*lab.IMAGES["train"], *lab.IMAGES["test"]]


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    root = tmp_path_factory.mktemp("plugins")
    lab.write_lab_with_ideas(
        root,
        IDEAS,
        matte={"model": "ideas:mask"},
        saliency={"model": "ideas:bright"},
        fixations={"sampler": "ideas:gaze"},
        embedding={"backbone": "ideas:Model", "views": ["foveated", "ideas:negative"]},
        alignment={"extra_losses": {"ideas:pull": 0.5}},
        intra={"epochs": 3},
    )
    train(root)
    return root


@pytest.fixture
def root(original, tmp_path):
    return shutil.copytree(original, tmp_path / "the lab's study")


def train(root):
    return build_here(root, Plan(root).run("intra", "anna"))


def edit(root, old, new):
    source = (root / "ideas.py").read_text()
    assert source.count(old) == 1
    (root / "ideas.py").write_text(source.replace(old, new))


def assert_saved_model_gives_the_runs_distances(root, **options):
    workspace = simon.open(root)
    workspace.decoder("intra", "anna").save(root / "saved")
    decoder = simon.Decoder.load(root / "saved", **options)
    scores = decoder.scores(workspace.epochs("anna", "test"), root / lab.FOLDER / "images/test")
    np.testing.assert_allclose(-scores, workspace.distances("intra", "anna"), rtol=1e-4, atol=1e-5)


def test_each_stage_stores_what_the_plugin_returned(original):
    workspace = simon.open(original)
    stimuli = workspace.stimuli().values
    np.testing.assert_array_equal(workspace.mattes(), stimuli.mean(3) > 100)
    np.testing.assert_allclose(workspace.saliency(), stimuli.mean(3) / 255, atol=1e-6)
    assert len(np.unique(workspace.fixations())) == len(stimuli) * 3 * 2  # Each image has its own seed.

    torch.manual_seed(0)
    layer = torch.nn.Conv2d(3, 4, 112, 112)
    expected = layer(torch.from_numpy(255 - stimuli).permute(0, 3, 1, 2) / 255).flatten(1).detach()
    np.testing.assert_allclose(workspace.embeddings().sel(view="ideas:negative"), expected, atol=1e-4)


def test_the_loss_changes_the_training_and_a_weight_of_zero_changes_no_key(root):
    with_loss = simon.open(root).distances("intra", "anna").values
    set_params(root, alignment={"extra_losses": {"ideas:pull": 0}})
    without_loss = train(root)
    assert not np.allclose(simon.open(root).distances("intra", "anna"), with_loss)
    set_params(root, alignment={"extra_losses": {}})
    assert train(root) == without_loss


@pytest.mark.parametrize(
    ("old", "new", "rebuilt"),
    [
        (".square()", ".abs()", "runs"),
        ("255 - images", "images // 2", "embeddings runs"),
        ("Conv2d(3, 4", "Conv2d(3, 5", "embeddings embeddings runs"),
        ("(0, 223", "(0, 100", "embeddings fixations runs views"),
        ("/ 255", "/ 300", "embeddings fixations runs saliency views"),
        ("> 100", "> 50", "embeddings fixations mattes runs views"),
    ],
)
def test_an_edit_reaches_only_its_own_stage_and_those_after_it(root, old, new, rebuilt):
    edit(root, old, new)
    planned = with_ancestors([Plan(root).run("intra", "anna")]).values()
    assert sorted(artifact.stage for artifact in planned if not artifact.is_finished(root)) == rebuilt.split()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("255 - images", "images[0]", r"view ideas:negative returns the shape \(224, 224, 3\).*line 17"),
        ("255 - images", "images / 255", r"returns float64, and not uint8.*line 17"),
        ("return 255 - images", "images[:] = 0", r"returns NoneType, and not an array.*line 17"),
        ("255 - images", "images.nope", r"view ideas:negative fails: AttributeError.*line 18"),
        (" / 255", "", r"saliency model ideas:bright returns values from .* not from 0 to 1.*line 9"),
        ("> 100", "* np.nan", r"matte model ideas:mask returns NaN.*line 5"),
        ("np.random.uniform", "np.random.default_rng().uniform", r"gives different results.*line 13"),
        ("count, 2)", "2, count)", r"sampler ideas:gaze returns the shape \(1, 2, 3\).*line 13"),
        (").flatten(1)", ")", r"backbone ideas:Model returns the shape.*line 26"),
        ("layer(images)", "layer(images - images.mean(0))", r"depend on the other images.*line 26"),
        ("Conv2d(3,", "Conv2d(1,", r"backbone ideas:Model fails on images of shape.*line 27"),
        (".square().mean()", "", r"loss ideas:pull returns the shape.*line 30"),
        (".square().mean()", ".mean().detach()", r"no gradient.*line 30"),
        (".square().mean()", ".mean() * np.nan", r"loss ideas:pull returns nan.*line 30"),
        ("eeg - images", "eeg @ images", r"loss ideas:pull fails: RuntimeError.*line 31"),
    ],
)
def test_a_fault_names_the_users_file_and_line(root, old, new, message):
    edit(root, old, new)
    with pytest.raises(SimonError, match=message) as caught:
        train(root)
    assert str(root / "ideas.py") in str(caught.value)


def test_a_job_runs_the_code_as_it_was_planned(root):
    edit(root, "> 100", "> 50")
    mattes = Plan(root).mattes
    edit(root, "> 50", "> 200")
    build_here(root, mattes)
    edit(root, "> 200", "> 50")
    np.testing.assert_array_equal(simon.open(root).mattes(), simon.open(root).stimuli().mean("colour") > 50)


def test_a_saved_model_needs_its_image_side_unchanged_and_not_its_loss(root):
    assert_saved_model_gives_the_runs_distances(root)
    folder = root / lab.FOLDER / "images/test"
    edit(root, "def pull", "def renamed")
    assert len(simon.Decoder.load(root / "saved").gallery(folder)) == 3
    edit(root, "255 - images", "images")
    with pytest.raises(SimonError, match="ideas:negative has changed"):
        simon.Decoder.load(root / "saved").gallery(folder)


def test_an_installed_plugin_is_not_even_imported_until_it_is_trusted(root, tmp_path, monkeypatch, capsys):
    (site := tmp_path / "site").mkdir()
    mark = tmp_path / "imported"
    (site / "their_view.py").write_text(f"open({str(mark)!r}, 'w').close()\ndef half(x): return x // 2")
    monkeypatch.syspath_prepend(site)
    set_params(root, embedding={"views": ["sharp", "their_view:half"]})
    train(root)
    assert_saved_model_gives_the_runs_distances(root, trust=["their_view:half"])

    mark.unlink()
    del sys.modules["their_view"]
    with pytest.raises(SimonError, match="would call their_view:half"):
        simon.Decoder.load(root / "saved", trust=["their_view:other"])
    assert main(["export", str(root / "saved"), str(root / "copy")]) == 1
    assert "--trust their_view:half" in capsys.readouterr().err
    assert not mark.exists()
    assert main(["export", str(root / "saved"), str(root / "copy"), "--trust", "their_view:half"]) == 0


def test_a_backbone_takes_a_file_of_weights(root):
    save_file({"layer.weight": torch.zeros(4, 3, 112, 112), "layer.bias": torch.arange(4.0)}, root / "w.st")
    set_params(root, embedding={"weights": "w.st", "views": ["sharp", "blur 3"]})
    for artifact in Plan(root).embeddings:
        build_here(root, artifact)
    assert (simon.open(root).embeddings() == np.arange(4).repeat(4)).all()


def use_features(root, images, features=None):
    if features is None:
        features = np.random.default_rng(0).normal(size=(len(images), 6))
    np.savez(root / "features.npz", image=images, features=features)
    set_params(root, embedding={"backbone": "features.npz", "views": ["foveated", "blur 31"]})
    return features


@pytest.mark.parametrize(
    "spell",
    [str, lambda id: id.split("/")[-1], lambda id: id[7:-4], lambda id: "C:\\lab\\" + id.replace("/", "\\")],
    ids=["ids", "names", "no suffix", "windows"],
)
def test_features_are_joined_by_id_in_any_order(root, spell):
    features = use_features(root, [*map(spell, reversed(ALL_IMAGES)), "another.png"])
    train(root)
    stored = simon.open(root).embeddings().sel(image=ALL_IMAGES[::-1], view="sharp")
    np.testing.assert_allclose(stored, features[:-1], rtol=1e-6)
    assert_saved_model_gives_the_runs_distances(root)


@pytest.mark.parametrize(
    ("images", "features", "message"),
    [
        (ALL_IMAGES[1:], None, "no features of images/train/t0.png"),
        (["images/test/t0.png", *ALL_IMAGES[1:]], None, "no features of images/train/t0.png"),
        ([*ALL_IMAGES, ALL_IMAGES[0]], None, "several rows for images/train/t0.png"),
        (ALL_IMAGES, np.ones((6, 9)), r"shape \(9, features\)"),
        (ALL_IMAGES, np.full((9, 6), np.nan), "NaN or infinite"),
        (np.arange(9), None, "must be a list of the images' ids"),
        (np.array(ALL_IMAGES, object), None, r"Save `image=list\(ids\)`"),
    ],
)
def test_features_that_do_not_fit_are_refused(root, images, features, message):
    use_features(root, images, features)
    with pytest.raises(SimonError, match=message):
        train(root)


def test_plugins_and_features_are_cells_of_a_table(root):
    np.savez(root / "features.npz", image=ALL_IMAGES, features=np.eye(9))
    grid = {
        "protocol": ["intra"],
        "embedding.backbone": ["ideas:Model", "features.npz"],
        "alignment.extra_losses": [{}, {"ideas:pull": 0.5}],
    }
    set_params(root, embedding={"views": ["foveated", "sharp"]}, experiments={"mine": {"grid": grid}})
    (table,) = Targets(Plan(root)).publications("results/paper/mine.csv")
    assert len({run.key for run in table.needs}) == 4
    for run in table.needs:
        build_here(root, run)
    table.publish(root)
    rows = pd.read_csv(root / "results/paper/mine.csv")
    assert rows["embedding.backbone"].tolist() == ["ideas:Model"] * 2 + ["features.npz"] * 2
    assert rows["alignment.extra_losses"].tolist() == ["none", "ideas:pull 0.5"] * 2


def test_prune_keeps_what_it_cannot_rebuild_and_stops_if_a_plugin_is_missing(root, capsys):
    mattes = root / Plan(root).mattes.path
    edit(root, "> 100", "> 50")
    command(capsys, root, "prune", "--delete")
    assert read(mattes / "done.json")
    set_params(root, methods={"later": {"fixations": {"sampler": "gone:gaze"}}})
    assert "nothing was deleted" in command(capsys, root, "prune", "--delete", status=1)


def test_a_loss_that_is_turned_off_is_off_and_the_result_says_so(root):
    methods = {
        "plain": {"alignment": {"extra_losses": {}}},
        "mine": {"alignment": {"extra_losses": {"ideas:pull": 1}}},
    }
    set_params(root, methods=methods)
    assert not Plan(root, "plain").run("intra", "anna").plugins
    set_params(root, force={"alignment": {"extra_losses": {"ideas:pull": 0}}})
    differences = departures(Plan(root, "mine"), "intra")
    assert differences["alignment.extra_losses"] == {"published": {"ideas:pull": 1}, "used": None}


def test_random_networks_are_the_same_in_every_job_whichever_image_comes_first(root):
    (root / "nets.py").write_text(
        "import functools, torch\n"
        "from torch import nn\n"
        "NET = nn.Sequential(nn.Conv2d(3, 2, 112, 112), nn.Flatten(), nn.LazyLinear(4))\n"
        "def backbone(): return NET\n"
        "@functools.cache\n"
        "def gain(): return torch.rand(())\n"
        "def view(images): return (gain() * torch.from_numpy(images)).byte()\n"
    )
    set_params(root, embedding={"backbone": "nets:backbone", "views": ["nets:view", "sharp"]})
    artifact = Plan(root).embeddings[0]
    images = torch.from_numpy(simon.open(root).stimuli().values[:2])
    outputs = []
    for order in ([0, 1], [1, 0]):
        shown = load_view(root, artifact)(images[order], torch.tensor(order) + 5)[order]
        plugin = load_plugin(root, "backbone", artifact.plugins["backbone"])
        outputs.append(PluginBackbone(plugin, None, torch.device("cpu")).embed(shown))
    assert torch.equal(*outputs)


def test_another_folders_image_does_not_get_the_features_of_its_namesake(root):
    use_features(root, ALL_IMAGES)
    decoder = simon.Decoder.load(train(root))
    assert len(decoder.gallery(root / lab.FOLDER / "images/train")) == 6
    shutil.copytree(root / lab.FOLDER / "images/train", root / "other")
    with pytest.raises(SimonError, match=r"no features of .*other/t0\.png"):
        decoder.gallery(root / "other")
