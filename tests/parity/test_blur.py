import numpy as np
import pytest
import torch
from PIL import Image, ImageFilter
from scipy.ndimage import correlate1d

from simon.core.errors import SimonError
from simon.vision import blur
from simon.vision.blur import opencv_blur
from support.reference import expected, inputs

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
on_each_device = pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])

SHAPES = [(37, 50), (1, 5), (6, 2)]


def noise(*shape):
    return np.random.RandomState(0).randint(0, 256, shape, np.uint8)


@on_each_device
@pytest.mark.parametrize("sigma", [0, 0.1, 0.5, 2 / 3, 2**0.5, 2, 4, 11.3])
def test_pillow_blur_is_pillows(device, sigma):
    for plane in [*(noise(*shape) for shape in SHAPES), np.full((9, 9), 255, np.uint8)]:
        wanted = Image.fromarray(plane).filter(ImageFilter.GaussianBlur(sigma))
        np.testing.assert_array_equal(
            blur.pillow_blur(torch.tensor(plane, device=device), sigma).cpu(), wanted
        )


@pytest.mark.parametrize("sigma", [0.3, 2, 11.3])
def test_the_gpus_box_filter_equals_the_cpus(sigma):
    lines, box = noise(4, 19, 5), blur._extended_box(sigma)
    np.testing.assert_array_equal(blur._box_torch(torch.tensor(lines), *box), blur._box_numba(lines, *box))


@on_each_device
def test_opencv_blur_matches_the_released_code(device):
    reference = expected("vision")
    images = torch.tensor(np.stack([inputs.photo(name) for name in reference["photos"]]), device=device)
    np.testing.assert_array_equal(opencv_blur(images).cpu(), reference["blurred"])


@pytest.mark.parametrize(
    "half",  # OpenCV's taps, up to the centre
    [[256], [64, 128], [4, 13, 30, 51, 60], [0, 1, 0, 1, 2, 3, 4, 6, 7, 10, 13, 15, 17, 19, 20, 20]],
)
@pytest.mark.parametrize("shape", SHAPES)
def test_opencv_blur_at_other_kernels_and_sizes(half, shape):
    images, taps = noise(2, *shape, 3), half + half[-2::-1]
    total = correlate1d(correlate1d(np.int64(images), taps, 1, mode="mirror"), taps, 2, mode="mirror")
    np.testing.assert_array_equal(opencv_blur(images, len(taps)), (total + 2**15) >> 16)


@pytest.mark.parametrize("kernel", [-1, 0, 30])
def test_rejects_a_kernel_without_a_centre(kernel):
    with pytest.raises(SimonError, match="positive odd"):
        opencv_blur(noise(1, 4, 4, 3), kernel)
