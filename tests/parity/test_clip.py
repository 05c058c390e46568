import numpy as np
import open_clip
import pytest
import torch
from huggingface_hub import hf_hub_download
from open_clip.task import CLIPTask, save_checkpoint
from PIL import Image
from safetensors.torch import save_file

from simon.core.errors import SimonError
from simon.networks.backbones.clip import CLIP
from simon.networks.backbones.clip_text import embed_texts
from simon.networks.backbones.layers import layer_outputs
from simon.networks.catalogue import BACKBONES
from simon.vision.embeddings import semantic_embedding
from support.reference import expected, inputs

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("clip")]

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
on_each_device = pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])

REFERENCE = expected("vision")


@pytest.fixture(scope="module")
def weights():
    revision = "ec3d92cf63a5f9d591f0d611b736895966c73076"
    return hf_hub_download("timm/resnet50_clip.openai", "open_clip_model.safetensors", revision=revision)


def relative_error(found, wanted):
    wanted = torch.as_tensor(wanted)
    return ((found.cpu() - wanted).norm(dim=1) / wanted.norm(dim=1)).max()


@on_each_device
def test_rn50_matches_the_released_code(weights, device):
    before = torch.backends.cudnn.conv.fp32_precision
    clip = CLIP.from_file(weights, precision="float32", device=device)
    views = clip.embed(REFERENCE["views"].reshape(9, 224, 224, 3)).unflatten(0, (3, 3))
    assert relative_error(semantic_embedding(views), REFERENCE["semantic"]) <= 1e-4
    assert relative_error(clip.embed(REFERENCE["blurred"]), REFERENCE["perceptual"]) <= 1e-4
    assert torch.backends.cudnn.conv.fp32_precision == before
    assert clip.embed(REFERENCE["blurred"][:0]).shape == (0, 1024)
    with pytest.raises(SimonError, match=r"\(N, 224, 224, 3\)"):
        clip.embed(REFERENCE["blurred"][:, :100])


@on_each_device
def test_rn50_in_bfloat16(weights, device):
    images = np.stack([REFERENCE["blurred"][0], inputs.photo("clock")])  # plain regions are the hard case
    exact, reduced = (
        CLIP.from_file(weights, precision=precision, device=device).embed(images)
        for precision in ("float32", "bfloat16")
    )
    assert reduced.dtype == torch.float32
    assert torch.cosine_similarity(exact, reduced).min() >= 0.997


@on_each_device
@pytest.mark.parametrize("like", [("ViT-B-32", "openai"), ("ViT-L-14", "laion2b_s32b_b82k")])
def test_a_vit_agrees_with_open_clip(tmp_path, monkeypatch, device, like):
    architecture, recipe = "ViT-S-32-alt", open_clip.get_pretrained_cfg(*like)
    monkeypatch.setattr(open_clip, "get_pretrained_cfg", lambda *_: recipe)
    torch.manual_seed(0)
    model, _, preprocess = open_clip.create_model_and_transforms(
        architecture, force_quick_gelu=like[1] == "openai", image_mean=recipe["mean"], image_std=recipe["std"]
    )
    save_file(model.state_dict(), tmp_path / "weights")
    image = inputs.photo("coffee")
    with torch.no_grad():
        wanted = model.eval().encode_image(preprocess(Image.fromarray(image))[None])
    exact, reduced = (
        CLIP.from_file(tmp_path / "weights", architecture, like[1], precision, device).embed(image[None])
        for precision in ("float32", "bfloat16")
    )
    assert relative_error(exact, wanted) <= 1e-4
    assert reduced.dtype == torch.float32
    assert torch.cosine_similarity(reduced, wanted) >= 0.997


@pytest.mark.parametrize(
    "architecture", ["RN101", "ViT-B-32", "ViT-B-16", "ViT-L-14", "ViT-H-14", "ViT-g-14", "ViT-bigG-14"]
)
def test_builds_each_backbone_and_refuses_anothers_weights(weights, architecture):
    backbone = BACKBONES[architecture]
    with pytest.raises(SimonError, match=f"not {architecture} weights"):
        CLIP.check_file(weights, backbone.architecture, backbone.pretrained)


@pytest.mark.parametrize("name", ["RN50", "ViT-B-32-openai"])
def test_intermediate_layers_are_open_clips(name):
    backbone, image = BACKBONES[name], inputs.photo("coffee")
    path = hf_hub_download(backbone.file.repository, backbone.file.names[0], revision=backbone.file.revision)
    model, _, preprocess = open_clip.create_model_and_transforms(f"{backbone.architecture}-quickgelu", path)
    with torch.no_grad():
        theirs = model.eval().visual.forward_intermediates(preprocess(Image.fromarray(image))[None])
    grids = [planes.permute(0, 2, 3, 1) for planes in theirs["image_intermediates"][-backbone.sizes.depth :]]
    clip = CLIP.from_file(path, backbone.architecture, precision="float32", device="cpu")
    images, numbers = torch.tensor(image[None]), range(1, backbone.sizes.depth + 1)
    ours = [
        *layer_outputs(clip, images, [2, 3], pooled=False),
        *layer_outputs(clip, images, numbers, pooled=True),
    ]
    wanted = [*grids[1:3], *(grid.mean((1, 2)) for grid in grids), theirs["image_features"]]
    for found, right in zip(ours, wanted, strict=True):
        assert found.shape == right.shape
        assert relative_error(found.flatten(1), right.flatten(1)) <= 1e-4


@pytest.fixture(scope="module")
def trained(weights):
    """RN50, and the checkpoint that open_clip's training makes of it after one step."""
    model = open_clip.create_model("RN50-quickgelu", weights)
    optimiser = torch.optim.AdamW([model.visual.attnpool.c_proj.bias, model.ln_final.bias], lr=0.01)
    for parameter in optimiser.param_groups[0]["params"]:
        parameter.grad = torch.ones_like(parameter)
    optimiser.step()
    return model.eval(), save_checkpoint(CLIPTask(model), optimiser, epoch=1, name="tuned", global_step=1)


@pytest.mark.parametrize("wrappers", ["", "module.", "_orig_mod.module."])
def test_a_checkpoint_of_open_clips_training_is_read(trained, tmp_path, wrappers):
    model, checkpoint = trained
    tensors = {wrappers + name: tensor for name, tensor in checkpoint["state_dict"].items()}
    torch.save(checkpoint | {"state_dict": tensors}, path := tmp_path / "epoch_1.pt")
    image, texts = inputs.photo("coffee"), ["This picture is coffee"]
    pixels = open_clip.image_transform(224, is_train=False)(Image.fromarray(image))
    with torch.no_grad():
        their_image, their_text = (
            model.encode_image(pixels[None]),
            model.encode_text(open_clip.tokenize(texts)),
        )

    CLIP.check_file(path)
    clip = CLIP.from_file(path, precision="float32", device="cpu")
    assert relative_error(clip.embed(image[None]), their_image) <= 1e-4
    assert relative_error(embed_texts(texts, path, "RN50", "openai", torch.device("cpu")), their_text) <= 1e-4
    path.unlink()  # It takes 0.4 GB.


def test_check_file(weights, tmp_path):
    CLIP.check_file(weights)
    with pytest.raises(SimonError, match="absent"):
        CLIP.check_file(tmp_path / "absent")
    with pytest.raises(SimonError, match="not an open_clip architecture"):
        CLIP.check_file(weights, "RN51")
    with pytest.raises(SimonError, match="Did you mean openai"):
        CLIP.check_file(weights, "RN50", "open-ai")
