import numpy as np
import pytest
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import save_file

from simon.core.errors import SimonError
from simon.networks.backbones.dinov2 import DINOv2
from simon.vision.fixations import sample_fixations
from simon.vision.objectness import objectness
from simon.vision.patches import matte_from_patches, saliency_from_patches
from support.reference import inputs

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
on_each_device = pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])

CAT = inputs.photo("chelsea")


@pytest.fixture(scope="module")
def weights():
    revision = "ed25f3a31f01632728cabb09d1542f84ab7b0056"
    return hf_hub_download("facebook/dinov2-small", "model.safetensors", revision=revision)


@pytest.fixture(scope="module")
def network(weights):
    return DINOv2.from_file(weights, "float32", "cpu")


def cat_on_grass(x, y):
    """An image with a round cutting of the cat at (x, y), and that disc."""
    rows, columns = np.mgrid[:224, :224]
    disc = np.hypot(columns - x, rows - y) < 56
    cat = np.roll(np.tile(CAT[::2, ::2], (2, 2, 1)), (y - 56, x - 56), axis=(0, 1))
    return np.where(disc[..., None], cat, np.uint8(inputs.photo("grass") * [0.4, 0.9, 0.3])), disc


def overlap(first, second):
    return (first & second).sum((1, 2)) / (first | second).sum((1, 2))


@on_each_device
def test_agrees_with_timm(weights, device):
    """The values are from timm's vit_small_patch14_dinov2 with these weights."""
    features, attention = DINOv2.from_file(weights, "float32", device)(torch.tensor(CAT[None], device=device))
    assert features[0, ::4, 0, 0].tolist() == pytest.approx([-1.2548, -1.0930, -2.7175, -2.5280], abs=2e-4)
    assert attention[0, ::4, 0].tolist() == pytest.approx(
        [1.17398e-3, 4.9199e-4, 5.26678e-3, 7.0289e-3], rel=1e-4
    )


@on_each_device
def test_finds_an_object_off_centre(weights, device):
    images, discs = map(np.stack, zip(cat_on_grass(80, 140), cat_on_grass(150, 75), strict=True))
    patches = DINOv2.from_file(weights, device=device).predict(torch.tensor(images, device=device))
    assert (patches.shape, patches.dtype) == ((2, len(DINOv2.maps), 16, 16), torch.float32)
    mattes, saliency = matte_from_patches(patches, 224, images), saliency_from_patches(patches, 224)
    snapped, loose = (
        overlap(m.cpu().numpy() > 0.5, discs) for m in (mattes, matte_from_patches(patches, 224))
    )
    assert snapped.min() > 0.9
    assert (snapped > loose).all()
    assert mattes.min() == 0  # the object's radius relies on this
    assert mattes.max() == saliency.max() == 1
    x, y = sample_fixations(mattes, saliency).long().cpu().numpy().T
    assert discs[[0, 1], y, x].all()


def test_each_images_maps_depend_on_it_alone(network):
    images = np.stack([CAT, inputs.photo("coffee"), inputs.photo("rocket")])
    together, alone = network.predict(images), network.predict(images[1:2])
    torch.testing.assert_close(together[1:2], alone, rtol=0, atol=1e-4)
    for maps in (
        lambda patches, images: matte_from_patches(patches, 64, images),
        lambda patches, _: saliency_from_patches(patches, 64),
    ):
        torch.testing.assert_close(maps(together, images)[1:2], maps(alone, images[1:2]), rtol=0, atol=1e-3)


@on_each_device
def test_bfloat16_finds_the_same_object(weights, network, device):
    image = cat_on_grass(80, 140)[0][None]
    exact, reduced = network.predict(image), DINOv2.from_file(weights, "bfloat16", device).predict(image)
    assert reduced.dtype == torch.float32
    assert overlap(matte_from_patches(exact, 224) > 0.5, matte_from_patches(reduced, 224) > 0.5) > 0.97


@pytest.mark.parametrize("count", [0, 1])
def test_blank_oblong_images_give_valid_maps(network, count):
    images = np.zeros((count, 50, 300, 3), np.uint8)
    patches = network.predict(images)
    for maps in matte_from_patches(patches, 32, images), saliency_from_patches(patches, 32):
        assert maps.shape == (count, 32, 32)
        assert ((maps >= 0) & (maps <= 1)).all()


def test_a_spike_of_attention_on_a_stray_lookalike_is_ignored():
    wanted = torch.zeros(1, 16, 16, dtype=torch.bool)
    wanted[0, 6:13, 6:13] = True
    alike = wanted.clone()
    alike[0, 2, 2] = True
    features = torch.randn(1, 16, 16, 32, generator=torch.Generator().manual_seed(0)) + 2 * alike[..., None]
    attention = 0.001 + 0.005 * wanted
    attention[0, 2, 2] = 0.3
    assert torch.equal(objectness(features, attention) > 0, wanted)


def test_rejects(weights, network, tmp_path):
    DINOv2.check_file(weights)
    save_file({"layernorm.bias": torch.zeros(768)}, tmp_path / "other")
    with pytest.raises(SimonError, match="not DINOv2 weights"):
        DINOv2.check_file(tmp_path / "other")
    with pytest.raises(SimonError, match="uint8"):
        network.predict(CAT[None] / 255)
    with pytest.raises(SimonError, match="NaN"):
        saliency_from_patches(torch.full((1, 2, 16, 16), torch.nan), 224)
    with pytest.raises(SimonError, match="patches must have shape"):
        saliency_from_patches(torch.ones(1, 2, 16, 8), 224)
    with pytest.raises(SimonError, match=r"images must have shape \(2, H, W, 3\)"):
        matte_from_patches(torch.ones(2, 2, 16, 16), 224, CAT[None])
