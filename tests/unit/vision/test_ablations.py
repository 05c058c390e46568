"""The other samplers, guidances and backgrounds, on maps whose answers can be worked out by hand."""

import numpy as np
import pytest
import torch
from PIL import Image, ImageFilter

from simon.eeg.epoching import Cutting, cut_epochs, times
from simon.vision.fixations import sample_fixations
from simon.vision.views import render_views
from support.reference import inputs

# A square of 41 pixels around (140, 60), and one salient spot in it.
MATTE, SALIENCY = np.zeros((2, 1, 224, 224), np.float32)
MATTE[:, 40:81, 120:161] = 1
SALIENCY[:, 45, 150] = 1
CENTRE = [111.5, 111.5]


def sample(**options):
    return sample_fixations(MATTE, SALIENCY, candidate_step=1, **options)[0].numpy()


def on_object(points):
    return MATTE[0, points[:, 1].astype(int), points[:, 0].astype(int)] == 1


@pytest.mark.parametrize(
    ("options", "first"),
    [
        ({}, [150, 45]),
        ({"guidance": "foreground"}, [140, 60]),
        ({"guidance": "none"}, CENTRE),
        ({"guidance": "none", "sampler": "random"}, CENTRE),
    ],
)
def test_guidance_decides_the_first_fixation(options, first):
    assert sample(**options)[0].tolist() == first


def test_without_saliency_the_others_go_to_the_corners():
    assert sample(guidance="foreground")[1:].tolist() == [[120, 40], [160, 40]]
    assert sample(guidance="none")[1:].tolist() == [[0, 0], [223, 0]]


def test_the_printed_start_is_the_centroid_within_the_foreground():
    saliency = SALIENCY.copy()
    saliency[0, 77, 130], saliency[0, 200, 10] = 1 / 3, 1
    np.testing.assert_allclose(
        sample_fixations(MATTE, saliency, start="centroid")[0, 0], [145, 53], atol=1e-3
    )


def test_centre_ring_and_non_salient():
    assert sample(sampler="centre").tolist() == [CENTRE] * 3
    reach = np.hypot(41, 41) / 4
    around = np.array([[0, 0], [reach, 0], [0, reach], [-reach, 0], [0, -reach]])
    np.testing.assert_allclose(sample(sampler="ring", count=5), around + np.array([150, 45]), atol=1e-3)
    assert not on_object(sample(sampler="non-salient", count=8)).any()


def test_random_fixations_follow_the_weight_and_each_images_own_seed():
    saliency = np.where(np.arange(224) < 140, 0.25, 0.75).astype(np.float32) * MATTE
    mattes = np.repeat(MATTE, 60, 0)
    mattes[0] = 1  # so that the others' candidates are padded
    seeds = np.arange(60) + 100
    drawn = sample_fixations(mattes, np.repeat(saliency, 60, 0), 32, sampler="random", seeds=seeds)
    points = drawn[1:].flatten(0, 1).numpy()
    assert on_object(points).all()
    assert (points[:, 0] >= 140).mean() == pytest.approx(0.76, abs=0.03)
    assert (points == [120, 40]).all(1).mean() < 0.01
    assert drawn[7].equal(sample_fixations(MATTE, saliency, 32, sampler="random", seeds=[107])[0])


@pytest.mark.parametrize("sampler", ["sas", "random", "ring", "centre", "non-salient"])
@pytest.mark.parametrize("fill", [0, 1])
def test_every_sampler_stays_in_the_image_under_an_empty_or_full_matte(sampler, fill):
    points = sample_fixations(np.full_like(MATTE, fill), SALIENCY, 5, sampler=sampler, start="centroid")
    assert ((points >= 0) & (points <= 223)).all()


def test_backgrounds():
    photo, at = inputs.photo("astronaut"), torch.tensor([[CENTRE]])
    blurred = np.asarray(Image.fromarray(photo).filter(ImageFilter.GaussianBlur(0.5)))
    composite = render_views(photo[None], MATTE, at, periphery_blur=0, background="composite")[0, 0]
    np.testing.assert_array_equal(composite, np.where(MATTE[0, ..., None] == 1, photo, blurred))
    unguided = render_views(photo[None], MATTE, at, background="none")
    assert unguided.equal(render_views(photo[None], np.ones_like(MATTE), at, background_blur=0))


def test_the_window_before_the_stimulus_holds_nothing_of_the_response():
    signals = np.random.default_rng(0).normal(size=(2, 3000))
    onsets, window = np.array([1000]), (-0.2, 0)
    before = cut_epochs(signals, onsets, 1000, [0, 1], Cutting(window))
    signals[:, 1001:] += 50
    np.testing.assert_array_equal(cut_epochs(signals, onsets, 1000, [0, 1], Cutting(window)), before)
    assert before.shape == (1, 2, 50)
    assert times(window)[[0, -1]].tolist() == [-0.2, -0.004]
