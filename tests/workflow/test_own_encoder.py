import sys

import open_clip
import pytest
import torch
from PIL import Image
from safetensors.torch import save_file

import simon
from simon.core.errors import SimonError
from simon.core.plugins.plugin import Plugin
from simon.core.plugins.source import find_code
from simon.networks.encoders.plugin import plugin_encoder
from simon.stages.plan import Plan
from support.workspaces import build_here, set_params

SOURCE = """
import torch
from my_layers import SIZE

class Net(torch.nn.Module):
    def __init__(self, n_chans, n_times, dropout=0.0):
        super().__init__()
        self.layers = torch.nn.Sequential(torch.nn.Conv1d(n_chans, SIZE, 25, 25), torch.nn.Dropout(dropout))

    def forward(self, eeg):
        return self.layers(eeg)
"""


@pytest.fixture
def own(built):
    (built / "my_net.py").write_text(SOURCE)
    (built / "my_layers.py").write_text("SIZE = 4")
    training = {"encoder": "my_net:Net", "encoder_options": {"dropout": 0.1}}
    set_params(built, intra=training, inter=training)
    yield built
    for name in ("my_net", "my_layers"):
        sys.modules.pop(name, None)


@pytest.mark.parametrize("protocol", ["intra", "inter"])
def test_it_trains_and_its_saved_model_loads(own, protocol):
    build_here(own, Plan(own).run(protocol, "sub-01"))
    model = simon.open(own).decoder(protocol, "sub-01")._members[0].model
    assert model.encoder[0].layers[1].p == 0.1


def test_an_edit_to_it_or_to_what_it_imports_changes_the_key(own):
    seen = [Plan(own).run("intra", "sub-01").key]
    (own / "unrelated.py").write_text("x = 1")
    assert Plan(own).run("intra", "sub-01").key == seen[0]
    for name in ("my_net.py", "my_layers.py"):
        (own / name).write_text((own / name).read_text().replace("25", "10").replace("4", "5"))
        seen.append(Plan(own).run("intra", "sub-01").key)
    assert len(set(seen)) == 3


def test_a_run_trains_from_the_code_as_it_was_planned(own):
    run = Plan(own).run("intra", "sub-01")
    (own / "my_layers.py").write_text("SIZE = 9  # edited while the run waits")
    folder = build_here(own, run)
    (own / "my_layers.py").write_text("SIZE = 4")
    assert Plan(own).run("intra", "sub-01").key == run.key
    assert simon.Decoder.load(folder)._members[0].model.encoder[0].layers[0].out_channels == 4


def test_a_saved_model_refuses_an_edited_encoder(own):
    build_here(own, Plan(own).run("intra", "sub-01"))
    simon.open(own).decoder("intra", "sub-01").save(own / "saved")
    (own / "my_net.py").write_text(SOURCE.replace("(eeg)", "(-eeg)"))
    with pytest.raises(SimonError, match="my_net:Net has changed"):
        simon.Decoder.load(own / "saved")


def test_its_options_do_not_reach_a_methods_own_encoder(own):
    assert Plan(own, "nice").settings.intra.encoder_options == {}
    assert Plan(own, "hyfi").settings.intra.encoder_options == {"dropout": 0.1}


def test_a_fault_in_it_is_named_with_its_line(own):
    (own / "my_net.py").write_text(SOURCE.replace("(eeg)", "(eeg.T)"))
    with pytest.raises(SimonError, match=r"fails on \(batch, 17 channels, 250 samples\).*my_net.py, line 11"):
        build_here(own, Plan(own).run("intra", "sub-01"))
    (own / "my_net.py").unlink()
    sys.modules.pop("my_net", None)
    with pytest.raises(SimonError, match=r"Put my_net\.py beside params\.yaml"):
        Plan(own).run("intra", "sub-01")


def test_nothing_but_a_module_is_called(tmp_path):
    counter = Plugin("encoder", "collections:Counter", find_code(tmp_path, "collections:Counter"))
    with pytest.raises(SimonError, match="not a subclass"):
        plugin_encoder(counter, ["Oz"], 250, 8, {})


@pytest.mark.parametrize("name", ["EEGNet", "ShallowFBCSPNet"])
def test_a_braindecode_model_trains(built, name):
    set_params(built, inter={"encoder": f"braindecode.models:{name}"})
    build_here(built, Plan(built).run("inter", "sub-01"))
    assert simon.open(built).curves("inter", "sub-01").notnull().all()


def test_any_open_clip_model_can_be_the_backbone(built, monkeypatch):
    """One of timm's, at another size of image."""
    name = "tiny-timm"
    vision = {"timm_model_name": "test_convnext", "timm_pool": "", "timm_proj": "linear", "image_size": 160}
    config = {"embed_dim": 32, "vision_cfg": vision, "text_cfg": {"width": 32, "heads": 1, "layers": 1}}
    monkeypatch.setitem(open_clip.factory._MODEL_CONFIGS, name, config)
    monkeypatch.setitem(
        open_clip.pretrained._PRETRAINED,
        name,
        {"mine": open_clip.get_pretrained_cfg("RN50", "cc12m") | {"quick_gelu": False}},
    )
    model, _, preprocess = open_clip.create_model_and_transforms(name)
    save_file(model.state_dict(), built / "tiny.safetensors")
    set_params(
        built,
        embedding={"backbone": f"{name}/mine", "weights": "tiny.safetensors", "views": ["sharp", "blur 31"]},
    )
    build_here(built, Plan(built).run("intra", "sub-01"))
    workspace = simon.open(built)
    with torch.no_grad():
        theirs = model.eval().encode_image(preprocess(Image.fromarray(workspace.stimuli()[0].values))[None])
    assert torch.cosine_similarity(theirs, torch.tensor(workspace.embeddings()[0, :1].values)) > 0.999
