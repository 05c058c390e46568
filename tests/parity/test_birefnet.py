import numpy as np
import pytest
import torch
import torch.nn.functional as F
from safetensors.numpy import save_file
from torchvision.ops import deform_conv2d

from simon.core.errors import SimonError
from simon.networks.birefnet.deformable import DeformableBranch
from simon.networks.birefnet.network import BiRefNet
from simon.networks.birefnet.swin import cut_windows
from support.reference import FOLDER, expected, inputs

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("birefnet")]

REFERENCE = expected("birefnet")
PHOTO = inputs.photo(str(REFERENCE["photo"]))
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")


@pytest.fixture(scope="module")
def tensors():
    return inputs.checkpoint(FOLDER / "birefnet-tensors.json")


@pytest.fixture(scope="module")
def weights(tensors, tmp_path_factory):
    path = tmp_path_factory.mktemp("birefnet") / "model.safetensors"
    save_file(tensors, path)
    yield path
    path.unlink()


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])
@pytest.mark.parametrize("size", [256, 1024])
def test_float32_matches_the_released_code(weights, size, device):
    matte = BiRefNet.from_file(weights, size, "float32", device).predict(PHOTO[None])
    assert np.abs(matte[0].numpy() - REFERENCE[f"matte_{size}"]).max() < 1e-3


@needs_gpu
@pytest.mark.parametrize("size", [256, 1024])
def test_auto_on_a_gpu_matches_the_released_code(weights, size):
    images = torch.from_numpy(np.stack([inputs.photo("coffee"), PHOTO])).cuda()
    mattes = BiRefNet.from_file(weights, size).predict(images)
    assert (mattes.device, mattes.dtype) == (images.device, torch.float32)
    assert np.abs(mattes[1].cpu().numpy() - REFERENCE[f"matte_{size}"]).mean() < 5e-3


def test_bfloat16_on_a_cpu_stays_near_float32(weights):
    # Tiny, since this processor may have to emulate it.
    full, reduced = (
        BiRefNet.from_file(weights, 32, p, "cpu").predict(PHOTO[None]) for p in ("float32", "bfloat16")
    )
    assert reduced.dtype == torch.float32
    assert (reduced - full).abs().mean() < 5e-3


def test_images_in_a_batch_do_not_mix(weights):
    network = BiRefNet.from_file(weights, 96, "float32", "cpu")
    images = np.stack([inputs.photo(name)[:150] for name in ("astronaut", "coffee", "chelsea")])
    alone = torch.cat([network.predict(image[None]) for image in images])
    torch.testing.assert_close(network.predict(images), alone, atol=1e-5, rtol=0)


def test_float16_files_load_as_published(tensors, tmp_path):
    path = tmp_path / "model.safetensors"
    save_file({k: v.astype(np.float16) if v.dtype == np.float32 else v for k, v in tensors.items()}, path)
    BiRefNet.check_file(path)
    network = BiRefNet.from_file(path, 256, "float32", "cpu")
    path.unlink()
    assert np.abs(network.predict(PHOTO[None])[0].numpy() - REFERENCE["matte_256"]).mean() < 5e-3


@pytest.mark.parametrize("load", [BiRefNet.from_file, BiRefNet.check_file])
def test_another_models_file_is_refused(load, tmp_path):
    save_file({"weight": np.zeros(3)}, tmp_path / "other.safetensors")
    with pytest.raises(SimonError, match=r"other\.safetensors: not BiRefNet weights"):
        load(tmp_path / "other.safetensors")


@pytest.mark.parametrize("size", [0, 500])
def test_size_must_suit_the_strides(size):
    with pytest.raises(SimonError, match="multiple of 32"):
        BiRefNet.from_file("unread.safetensors", size)


@pytest.mark.parametrize("shifted", [False, True])
@pytest.mark.parametrize("side", [1, 6, 7, 12, 18, 32])
def test_each_token_is_in_one_window(side, shifted):
    numbers = torch.cat([group.flatten() for group in cut_windows(2, side, shifted, torch.device("cpu"))])
    assert numbers.bincount()[: 2 * side**2].tolist() == [1] * 2 * side**2


@torch.no_grad()
@pytest.mark.parametrize("kernel", [1, 3, 7])
def test_deformable_branch_matches_torchvision_far_outside_the_map(kernel):
    torch.manual_seed(0)
    branch, maps = DeformableBranch(kernel).eval(), torch.randn(2, 64, 9, 9)
    offset, modulator, regular = branch.atrous_conv.children()
    offset.weight *= 10
    padded = F.pad(maps, [kernel // 2] * 4)
    gain = 2 * modulator(padded).sigmoid()
    wanted = deform_conv2d(maps, offset(padded), regular.weight, padding=kernel // 2, mask=gain)
    wanted = branch.bn(wanted).relu().permute(0, 2, 3, 1).flatten(0, 2)
    branch.fold()
    torch.testing.assert_close(branch(maps), wanted, atol=1e-4, rtol=0)
