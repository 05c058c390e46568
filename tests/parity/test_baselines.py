"""Each baseline's parts, against what its authors' code gave for the same seeded inputs."""

from dataclasses import replace

import numpy as np
import open_clip
import pytest
import torch
from torch import nn

from simon.alignment import lorentz
from simon.alignment.model import Aligner
from simon.alignment.objective import Objective
from simon.alignment.pairs import Pairs
from simon.alignment.settings import Alignment, Training
from simon.artifacts.downloads.weights import locate_weights
from simon.config.params import built_in
from simon.networks.backbones.clip_text import embed_texts
from simon.networks.encoders.built_in import ENCODERS
from simon.stages.plan import Plan
from simon.vision.filters import filter_images
from support.reference import expected, inputs
from support.reference.baselines import normal, seeded
from support.workspaces import set_params

THEIRS = expected("baselines")


@pytest.mark.parametrize("name", ["nice", "nice-g", "tsconv-1x1", "atm-s", "spatial-mlp"])
def test_an_encoder_matches_its_authors(name):
    output = seeded(ENCODERS[name](63, 250, 32)).eval()(normal("eeg", 4, 63, 250))
    np.testing.assert_allclose(output.detach(), THEIRS[name], atol=2e-5, rtol=0)


def objective_of(method, n_views):
    """The method's loss on a given output of the encoder."""
    settings = Alignment(**built_in("methods")[method].get("alignment", {}))
    output, rows = normal("output", 64, 32).requires_grad_(), torch.arange(64)
    views = [normal(f"view{number}", 64, 32) + 0.5 * output.detach() for number in range(n_views)]
    pairs = Pairs(output, rows, rows, views, normal("captions", 64, 32) if settings.caption_weight else None)
    return Objective(seeded(Aligner(nn.Identity(), [32] * n_views, settings)), pairs, Training()), pairs


def assert_loss_matches(method, loss, pairs):
    gradient, theirs = torch.autograd.grad(loss, pairs.responses)[0], THEIRS[f"{method}_gradient"]
    assert loss.item() == pytest.approx(THEIRS[f"{method}_loss"], rel=1e-4)
    np.testing.assert_allclose(gradient, theirs, atol=1e-4 * np.abs(theirs).max(), rtol=0)


@pytest.mark.parametrize(
    ("method", "n_views"),
    [("vanilla", 1), ("nice", 1), ("atm-s", 1), ("neurobridge", 4), ("hyfi", 2), ("multi-blur", 4)],
)
def test_a_loss_and_its_gradient_match_its_authors(method, n_views):
    objective, pairs = objective_of(method, n_views)
    assert_loss_matches(method, objective.eval()(pairs), pairs)


@pytest.mark.parametrize("epoch", [5, 21])
def test_the_mixture_of_layers_matches_its_authors_during_and_after_mmd(epoch):
    objective, pairs = objective_of("layer-mix", 5)
    small = replace(pairs, responses=0.05 * pairs.responses, embeddings=[0.05 * e for e in pairs.embeddings])
    assert_loss_matches(f"layer-mix-{epoch}", objective(small, epoch), pairs)


def test_the_blur_prior_follows_its_authors_from_step_to_step():
    objective, pairs = objective_of("ubp", 3)
    for levels in THEIRS["ubp_levels"]:
        loss = objective(pairs)
        np.testing.assert_array_equal(objective.prior.level, levels)
    assert set(levels) == {0, 1, 2}
    assert_loss_matches("ubp", loss, pairs)
    views = pairs.views()
    torch.testing.assert_close(objective.model.image_points(views), nn.functional.normalize(views[1]))


def test_the_printed_loss_squares_the_distance_at_the_learned_curvature():
    objective, pairs = objective_of("simon-paper", 2)
    model = objective.model
    model.geometry.log_curvature.data.fill_(np.log(0.5))
    points = model.eeg_points(pairs.eeg()), model.image_points(pairs.views())
    logits = -100.00295 * lorentz.pairwise_distance(*points, 0.5) ** 2
    both = [nn.functional.cross_entropy(side, pairs.rows) for side in (logits, logits.T)]
    torch.testing.assert_close(objective(pairs), sum(both) / 2)


def test_smoothing_matches_its_authors_and_spares_evaluation():
    seen, rows = [], torch.arange(4)
    encoder = nn.Sequential(nn.Flatten(), nn.Linear(63 * 250, 8))
    encoder.register_forward_pre_hook(lambda _, given: seen.append(given[0]))
    eeg = normal("eeg", 4, 63, 250)
    pairs = Pairs(eeg, rows, rows, [normal("view", 4, 8)] * 2)
    model = Aligner(encoder, [8, 8], Alignment())
    Objective(model, pairs, Training(smoothing=1))(pairs)
    np.testing.assert_allclose(seen[0][0, :2], THEIRS["smoothed"], atol=1e-6)
    torch.manual_seed(0)
    objective = Objective(model, pairs, Training(smoothing=0.3))
    objective(pairs)
    assert (seen[1] != eeg).any(2).float().mean() == pytest.approx(0.3, abs=0.07)
    objective.eval()(pairs)
    assert seen[2].equal(eeg)


@pytest.mark.parametrize("view", ["radial-blur 51", "blur 15", "shrink 10", "mosaic 5"])
def test_a_view_is_within_a_grey_level_of_its_authors(view):
    ours = filter_images(inputs.photo("astronaut")[None], view)[0, ::3, ::3].int().numpy()
    assert np.abs(ours - THEIRS[view]).max() <= 1


def test_noise_follows_from_each_images_own_seed():
    grey = np.full((3, 64, 64, 3), 128, np.uint8)
    noisy = filter_images(grey, "noise 25", [7, 8, 9])
    assert noisy.float().std() == pytest.approx(25, abs=0.5)
    assert noisy[2].equal(filter_images(grey[:1], "noise 25", [9])[0])
    assert not noisy[0].equal(noisy[1])


def test_captions_are_embedded_as_open_clip_does(tmp_path):
    set_params(tmp_path)
    path = locate_weights(tmp_path, Plan(tmp_path).captions.weights)
    texts = ["This picture is cat", "This picture is aircraft_carrier"]
    model = open_clip.create_model("RN50-quickgelu", str(path)).eval()
    with torch.no_grad():
        theirs = model.encode_text(open_clip.tokenize(texts))
    ours = embed_texts(texts, path, "RN50", "openai", torch.device("cpu"))
    torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=0)
