"""What planning believes of each view and sampler is true of the code that runs it."""

from typing import get_args

import pytest
import torch

from simon.vision.choices import FILTER_SIZES, Sampler, draws_at_random
from simon.vision.filters import filter_images
from simon.vision.fixations import sample_fixations

IMAGES = torch.randint(256, (1, 32, 32, 3), dtype=torch.uint8, generator=torch.Generator().manual_seed(0))
MAPS = IMAGES[..., 0] / 255


@pytest.mark.parametrize("name", FILTER_SIZES)
def test_a_view_runs_at_both_ends_of_its_range_and_says_whether_it_draws(name):
    sizes = FILTER_SIZES[name]
    views = [f"{name} {size}" for size in sizes] if sizes else [name]
    for view in views:
        first, second = (filter_images(IMAGES, view, [seed]) for seed in (1, 2))
        assert first.shape == IMAGES.shape
        assert draws_at_random(view) == (not first.equal(second))


@pytest.mark.parametrize("sampler", get_args(Sampler))
def test_a_sampler_says_whether_it_draws(sampler):
    first, second = (sample_fixations(MAPS, MAPS, sampler=sampler, seeds=[seed]) for seed in (1, 2))
    assert draws_at_random(sampler) == (not first.equal(second))
