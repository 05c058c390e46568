"""The image scale follows from a backbone's architecture, however its name is spelled."""

import json
import shutil
import sys

import numpy as np
import open_clip
import pytest

import simon
from simon.alignment.saved import read_model
from simon.artifacts.downloads.architectures import Architectures
from simon.artifacts.store import read_finished
from simon.core.errors import SimonError
from simon.networks.catalogue import BACKBONES, find_backbone
from simon.stages.plan import Plan
from support import lab
from support.galleries import stored_gallery
from support.servers import use_as_hub
from support.workspaces import read, run, set_params

HUB_RN50 = "hf-hub:timm/resnet50_clip.openai"
# The names of these repositories mislead on purpose.
TOWERS = {
    "lab/vit": {"layers": [3, 4, 6, 3]},
    "RN/resnet50": {"layers": 12},
    "lab/convnext": {"timm_model_name": "convnext_base", "layers": [3, 3, 27, 3]},
}
WIDTH = 12  # of the embeddings that stand in for a backbone's


@pytest.fixture
def root(server, monkeypatch, tmp_path):
    """A lab's workspace, and a hub that has the configurations of TOWERS."""
    use_as_hub(server, monkeypatch, tmp_path / "hub")
    for repository, tower in TOWERS.items():
        configuration = json.dumps({"model_cfg": {"vision_cfg": tower}})
        server.files[f"/{repository}/resolve/main/open_clip_config.json"] = configuration.encode()
    lab.write_lab(root := tmp_path / "workspace")
    set_params(root, intra={"epochs": 2}, precision="float32")
    return root


def planned(root, backbone):
    set_params(root, embedding={"backbone": backbone})
    return Plan(root).run("intra", "anna")


def trained(root, backbone):
    lab.build_without_networks(root, [artifact := planned(root, backbone)])
    return root / artifact.path


def as_in_the_first_release(monkeypatch):
    monkeypatch.setattr(Architectures, "is_hub_resnet", lambda *_: False)


def test_a_name_says_what_open_clip_builds():
    for architecture in open_clip.list_models():
        tower = open_clip.get_model_config(architecture).get("vision_cfg", {})
        is_resnet = isinstance(tower.get("layers"), list) and not tower.get("timm_model_name")
        assert find_backbone(f"{architecture}/any").is_resnet == is_resnet, architecture
    assert [name for name in BACKBONES if find_backbone(name).is_resnet] == ["RN50", "RN101"]
    assert not find_backbone("dinov2-small").is_resnet


@pytest.mark.parametrize(
    ("short_name", "others", "scale"),
    [
        ("RN50", ["RN50/openai", "RN50-quickgelu/openai", HUB_RN50, "hf-hub:lab/vit"], 1),
        ("ViT-B-32", ["ViT-B-32/openai", "hf-hub:RN/resnet50", "hf-hub:lab/convnext"], WIDTH**-0.5),
    ],
)
def test_every_spelling_trains_the_same_model(root, short_name, others, scale):
    wanted = read_finished(trained(root, short_name), "distances")
    for backbone in others:
        folder = trained(root, backbone)
        assert read_model(folder).blueprint.assemble(None).geometry.image_scale == scale, backbone
        np.testing.assert_array_equal(read_finished(folder, "distances"), wanted)


@pytest.mark.parametrize(
    ("backbone", "geometry", "changes"),
    [
        (HUB_RN50, "lorentz", True),
        ("hf-hub:lab/vit", "lorentz-squared", True),
        (HUB_RN50, "cosine", False),
        ("hf-hub:RN/resnet50", "lorentz", False),
        ("RN50/openai", "lorentz", False),
    ],
)
def test_only_a_run_whose_scale_changes_has_a_new_key(root, monkeypatch, backbone, geometry, changes):
    set_params(root, alignment={"geometry": geometry})
    now = planned(root, backbone)
    as_in_the_first_release(monkeypatch)
    before = planned(root, backbone)
    assert (now.key != before.key) == changes
    assert now.recipe["inputs"] == before.recipe["inputs"]


def test_a_model_of_the_first_release_keeps_its_scale(root, monkeypatch, tmp_path):
    with monkeypatch.context() as patch:
        as_in_the_first_release(patch)
        folder = trained(root, HUB_RN50)
    shutil.copytree(folder, exported := tmp_path / "exported", ignore=shutil.ignore_patterns("*done.json"))
    description = read(exported / "model.json")
    del description["blueprint"]["is_hub_resnet"]
    (exported / "model.json").write_text(json.dumps(description))

    assert read_model(exported).blueprint.image_scale == WIDTH**-0.5
    decoder = simon.Decoder.load(exported)
    scores = decoder.scores(lab.epochs(root, "test"), stored_gallery(root, folder.relative_to(root), decoder))
    np.testing.assert_allclose(-scores, read_finished(folder, "distances"), rtol=1e-5)


def test_planning_asks_the_hub_once_and_without_torch(root, server, tmp_path):
    set_params(root, embedding={"backbone": "hf-hub:lab/vit"})
    script = (
        "import pathlib, sys; from simon.stages.plan import Plan;"
        "print(Plan(pathlib.Path()).run('intra', 'anna').key, {'torch', 'numpy'} & set(sys.modules))"
    )
    key, imported = run(root, sys.executable, "-c", script).splitlines()[-1].split(maxsplit=1)
    assert imported == "set()"
    server.files.clear()
    shutil.rmtree(tmp_path / "hub")
    assert Plan(root).run("intra", "anna").key == key


@pytest.mark.parametrize(
    ("content", "cause"), [(None, "404"), (b"<html>", "not JSON"), (b"{}", "describes no image tower")]
)
def test_an_architecture_that_cannot_be_known_is_not_guessed(root, server, content, cause):
    server.files["/lab/other/resolve/main/open_clip_config.json"] = content
    with pytest.raises(SimonError, match=f"hf-hub:lab/other is not known.*{cause}"):
        planned(root, "hf-hub:lab/other")


def test_a_refusal_and_offline_mode_are_each_named(root, server, monkeypatch):
    server.refusals["/lab/vit/resolve/main/open_clip_config.json"] = 403
    with pytest.raises(SimonError, match=r"403 Forbidden.*HF_TOKEN"):
        planned(root, "hf-hub:lab/vit")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(SimonError, match=r"is in no cache.*HF_HUB_OFFLINE"):
        planned(root, "hf-hub:lab/vit")
    assert planned(root, HUB_RN50).settings["is_hub_resnet"]
