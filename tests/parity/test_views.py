import numpy as np
import pytest
import torch
from PIL import Image, ImageFilter

from simon.core.errors import SimonError
from simon.vision.views import blur_background, object_radius, render_views
from support.reference import expected, inputs

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
on_each_device = pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])

REFERENCE = expected("vision")
IMAGES = np.stack([inputs.photo(name) for name in REFERENCE["photos"]])
MATTES = np.stack([matte for matte, _ in map(inputs.maps, REFERENCE["photos"], REFERENCE["objects"])])
FIXATIONS = REFERENCE["fixations"]


@on_each_device
def test_base_matches_the_released_code(device):
    base = blur_background(torch.tensor(IMAGES, device=device), MATTES)
    np.testing.assert_array_equal(base.cpu(), REFERENCE["base"], strict=True)


@on_each_device
def test_views_match_the_released_code(device):
    views = render_views(torch.tensor(IMAGES, device=device), MATTES, FIXATIONS)
    assert (views.dtype, views.device.type) == (torch.uint8, device)
    error = np.abs(views.cpu().int().numpy() - REFERENCE["views"])
    assert error.mean(axis=(2, 3, 4)).max() <= 0.1
    assert error.max() <= 2


def test_a_blur_of_zero_turns_its_step_off():
    views = render_views(IMAGES, MATTES, FIXATIONS[:, :1], periphery_blur=0)
    np.testing.assert_array_equal(views[:, 0], REFERENCE["base"])
    views = render_views(IMAGES, MATTES, FIXATIONS[:, :1], background_blur=0, periphery_blur=0)
    np.testing.assert_array_equal(views[:, 0], IMAGES)


def test_an_oblong_view_is_sharp_at_its_fixation_and_fully_blurred_beyond_the_radius():
    image = np.random.RandomState(0).randint(0, 256, (40, 90, 3), np.uint8)
    matte = np.zeros((1, 40, 90))
    matte[0, 5:25, 60:80] = 1
    view = render_views(image[None], matte, np.float32([[[70, 15]]]), background_blur=0, periphery_blur=3)
    np.testing.assert_array_equal(view[0, 0, 15, 70], image[15, 70])
    blurred = np.int64(Image.fromarray(image).filter(ImageFilter.GaussianBlur(3)))
    assert np.abs(view[0, 0].numpy() - blurred)[:, :55].max() <= 1


def test_object_radius():
    mattes = torch.zeros(3, 30, 40)
    mattes[0, 2, 3] = mattes[0, 7, 10] = mattes[1, 5, 5] = 0.002
    assert object_radius(mattes).tolist() == pytest.approx([5, 1, 22.5])


def test_leaves_its_inputs_alone_and_takes_no_images():
    arrays = IMAGES.copy(), MATTES.copy(), FIXATIONS.copy()
    render_views(*arrays)
    for array, original in zip(arrays, (IMAGES, MATTES, FIXATIONS), strict=True):
        np.testing.assert_array_equal(array, original)
    assert render_views(IMAGES[:0], MATTES[:0], FIXATIONS[:0]).shape == (0, 3, 224, 224, 3)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"images": IMAGES / 255}, "uint8"),
        ({"images": IMAGES.transpose(0, 3, 1, 2)}, r"images must have shape \(N, H, W, 3\)"),
        ({"mattes": MATTES[:, :100]}, r"mattes must have shape \(3, 224, 224\)"),
        ({"mattes": MATTES * np.nan}, "NaN"),
        ({"fixations": FIXATIONS[0]}, r"fixations must have shape \(3, K, 2\)"),
        ({"periphery_blur": -1}, "periphery_blur"),
    ],
)
def test_rejects(change, message):
    with pytest.raises(SimonError, match=message):
        render_views(**{"images": IMAGES, "mattes": MATTES, "fixations": FIXATIONS} | change)
