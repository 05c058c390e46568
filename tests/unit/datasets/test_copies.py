"""Pictures that were saved twice, and those that only look alike."""

import numpy as np
import pytest
from PIL import Image, ImageDraw

from simon.core.errors import SimonError
from simon.datasets.common.photographs import read_stimulus
from simon.stages.plan import Plan
from support import lab
from support.lab import FOLDER, IMAGES, validated
from support.reference import inputs
from support.workspaces import INPUTS, build_here

TRAIN, TEST = IMAGES["train"][0], IMAGES["test"][0]
PHOTO = Image.fromarray(inputs.photo("astronaut"))


def grating(degrees):
    y, x = np.mgrid[:224, :224]
    phase = x * np.cos(np.radians(degrees)) + y * np.sin(np.radians(degrees))
    return Image.fromarray((128 + 100 * np.sin(2 * np.pi * phase / 3.5)).astype(np.uint8))


def with_a_dot(x):
    image = PHOTO.copy()
    ImageDraw.Draw(image).ellipse((x, 100, x + 10, 110), "blue")
    return image


@pytest.mark.parametrize(
    ("size", "options"),
    [
        (224, {"compress_level": 1}),
        (224, {"format": "JPEG", "quality": 30}),
        (96, {}),
        (500, {"format": "JPEG"}),
    ],
)
def test_a_training_image_that_was_saved_again_for_the_test_is_refused(tmp_path, capsys, size, options):
    lab.write_lab(tmp_path)
    PHOTO.save(tmp_path / FOLDER / TRAIN)
    PHOTO.resize((size, size)).save(tmp_path / FOLDER / TEST, **options)
    assert f"{TEST} is the same picture as {TRAIN}" in validated(tmp_path, capsys, 1)
    with pytest.raises(SimonError, match=f"{TEST} is the same picture as {TRAIN}"):
        build_here(tmp_path, Plan(tmp_path).stimuli)


@pytest.mark.parametrize(
    "pair",
    [(PHOTO, PHOTO.rotate(3)), (grating(0), grating(90)), (with_a_dot(50), with_a_dot(150))],
    ids=["another photograph", "fine gratings", "a small difference"],
)
def test_pictures_that_only_look_alike_pass(tmp_path, capsys, pair):
    lab.write_lab(tmp_path)
    for image, name in zip(pair, (TRAIN, TEST), strict=True):
        image.save(tmp_path / FOLDER / name)
    validated(tmp_path, capsys, 0)


def test_identical_test_images_are_refused(unbuilt):
    first, second, _ = sorted(unbuilt.glob(f"{INPUTS}/test_images/*/*"))
    second.write_bytes(first.read_bytes() + b" ")
    with pytest.raises(SimonError, match=f"{second.name} is identical to .*{first.name}"):
        build_here(unbuilt, Plan(unbuilt).stimuli)


@pytest.mark.parametrize("most", [255, 4095])
def test_a_16_bit_image_that_would_be_black_is_refused(tmp_path, most):
    Image.fromarray(np.linspace(0, most, 64).astype(np.uint16).reshape(8, 8)).save(tmp_path / "dark.png")
    with pytest.raises(SimonError, match=r"dark\.png: it has 16 bits, but its values fit in 12"):
        read_stimulus(str(tmp_path / "dark.png"))
