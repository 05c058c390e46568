"""SUM, and through it the input handling that it shares with BiRefNet."""

import numpy as np
import PIL
import pytest
import torch
from PIL import Image
from safetensors.torch import save_file

from simon.core.errors import SimonError
from simon.networks.dense import resize_like_pillow
from simon.networks.sum.network import SUM, ConditionedBlock
from support.reference import FOLDER, expected, inputs

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("sum")]

REFERENCE = expected("sum")
PHOTO = inputs.photo(str(REFERENCE["photo"]))
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
needs_pillow_13 = pytest.mark.skipif(
    int(PIL.__version__.split(".")[0]) < 13, reason="orders its passes differently"
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sum")
    tensors = {k: torch.from_numpy(v) for k, v in inputs.checkpoint(FOLDER / "sum-tensors.json").items()}
    save_file(tensors, folder / "model.safetensors")
    torch.save(tensors, folder / "sum_model.pth")
    yield folder
    for path in folder.iterdir():
        path.unlink()


@pytest.fixture(scope="module")
def network(folder):
    return SUM.from_file(folder / "model.safetensors", "float32", "cpu")


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])
@pytest.mark.parametrize("name", ["model.safetensors", "sum_model.pth"])
def test_float32_matches_the_released_code(folder, name, device):
    SUM.check_file(folder / name)
    saliency = SUM.from_file(folder / name, "float32", device).predict(PHOTO[None])
    assert (saliency.device.type, saliency.dtype) == ("cpu", torch.float32)
    assert np.abs(saliency[0].numpy() - REFERENCE["saliency"]).max() < 1e-3


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])
def test_auto_matches_the_released_code(folder, device):
    images = torch.from_numpy(np.stack([inputs.photo("coffee"), PHOTO])).to(device)
    saliency = SUM.from_file(folder / "model.safetensors", device=device).predict(images)
    assert (saliency.device, saliency.dtype) == (images.device, torch.float32)
    assert np.abs(saliency[1].cpu().numpy() - REFERENCE["saliency"]).max() < 1e-3


def test_images_keep_their_order_and_shape_across_batches(network):
    images = np.stack([inputs.photo(name) for name in ("astronaut", "coffee", "chelsea")])[:, :90, ::-1]
    together = network.predict(images)
    assert together.shape == (3, 90, 224)
    assert network.batch_size < len(images)
    alone = torch.cat([network.predict(image[None]) for image in images])
    torch.testing.assert_close(together, alone, atol=1e-4, rtol=0)


def test_no_images_give_no_maps(network):
    assert network.predict(np.zeros((0, 5, 7, 3), np.uint8)).shape == (0, 5, 7)


def test_torch_flags_are_left_as_they_were(network):
    def flags():
        return (
            torch.backends.cudnn.enabled,
            torch.backends.cudnn.allow_tf32,
            torch.get_float32_matmul_precision(),
        )

    before = flags()
    network.predict(PHOTO[None])
    assert flags() == before


@pytest.mark.parametrize(
    ("images", "complaint"),
    [
        (PHOTO, r"shape \(N, H, W, 3\), not \(224, 224, 3\)"),
        (torch.zeros(1, 3, 8, 8, dtype=torch.uint8), "shape"),
        (PHOTO[None, :0], "shape"),
        (PHOTO[None] / 255, "uint8, not torch.float64"),
        (torch.zeros(1, 8, 8, 3), "uint8, not torch.float32"),
    ],
)
def test_bad_images_are_refused(network, images, complaint):
    with pytest.raises(SimonError, match=complaint):
        network.predict(images)


@pytest.mark.parametrize(
    "shape",
    [(224, 224), (1, 1), (256, 300), (97, 701), (500, 500), pytest.param((451, 300), marks=needs_pillow_13)],
)
def test_resizing_is_exactly_pillows(shape):
    image = np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8)
    wanted = Image.fromarray(image).resize((256, 256), Image.Resampling.BILINEAR)
    resized = resize_like_pillow(torch.from_numpy(image)[None], 256)
    np.testing.assert_array_equal(resized[0].permute(1, 2, 0), wanted)


@torch.no_grad()
@pytest.mark.parametrize("scale_scan", [0.5, -0.999, -3.0])
def test_the_condition_folds_into_the_norms(scale_scan):
    block, values = ConditionedBlock(16), torch.linspace(-1, 2, 32)
    block.condition.zero_()
    block.mlp[-1].weight.zero_()
    block.mlp[-1].bias.copy_(torch.tensor([0, 0, 0.2, 0.3, scale_scan]))
    norm = block.self_attention.out_norm
    wanted = norm(values * (1 + scale_scan)) * 1.3 + 0.2
    block.fold()
    torch.testing.assert_close(norm(values), wanted, atol=1e-4, rtol=0)
