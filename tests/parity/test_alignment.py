import io

import numpy as np
import pytest
import torch
from torch import nn

from simon.alignment import lorentz
from simon.alignment.adapter import PatchAdapter
from simon.alignment.augmentation import Mixing
from simon.alignment.losses.contrastive import contrastive_loss
from simon.alignment.model import Aligner
from simon.alignment.pairs import Pairs, StreamedRows
from simon.alignment.retrieval import ensemble_distances, gallery_distances, ranks, top_k
from simon.alignment.selection import HELD_OUT, HELD_OUT_LOSS, LAST, best_epoch, out_of_patience
from simon.alignment.settings import Alignment, Training
from simon.alignment.training import Trainer
from simon.core.errors import SimonError
from simon.networks.encoders.built_in import ENCODERS
from support.reference import expected

DEVICES = [
    "cpu",
    pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")),
]


def released_name(parameter):
    return "_".join(parameter.split(".")[1:])


@pytest.mark.parametrize("device", DEVICES)
def test_points_loss_and_gradients_match_released_code(device):
    given = {name: torch.tensor(array, device=device) for name, array in expected("alignment").items()}
    model = Aligner(nn.Identity(), [32, 32], Alignment()).to(device)
    model.load_state_dict({name: given[released_name(name)] for name in model.state_dict()})
    eeg = given["eeg"].requires_grad_()
    points = model.eeg_points(eeg), model.image_points([given["semantic"], given["perceptual"]])
    loss = contrastive_loss(model.logits(*points))
    loss.backward()
    ours = {f"grad_{released_name(name)}": parameter.grad for name, parameter in model.named_parameters()}
    ours |= {"grad_eeg": eeg.grad, "eeg_point": points[0], "image_point": points[1], "loss": loss}
    ours["distance"] = lorentz.pairwise_distance(*points, model.geometry.curvature)
    assert {name for name in given if name.startswith("grad_")} <= ours.keys()
    for name, value in ours.items():
        assert (value - given[name]).abs().max() <= 1e-4 * given[name].abs().max(), name


def test_a_geodesic_divides_the_distance():
    torch.manual_seed(0)
    x, y = lorentz.exp0(torch.randn(2, 9, 5, dtype=torch.float64), 0.7)
    fraction = torch.rand(9, 1, dtype=torch.float64)
    part = lorentz.pairwise_distance(x, lorentz.geodesic(x, y, fraction, 0.7), 0.7).diagonal()
    torch.testing.assert_close(part, fraction[:, 0] * lorentz.pairwise_distance(x, y, 0.7).diagonal())


def test_gradients_are_finite_where_points_coincide():
    tangent = torch.cat([torch.zeros(1, 4), torch.ones(1, 4)]).requires_grad_()
    point = lorentz.exp0(tangent, 1.0)
    between = lorentz.geodesic(point, point, torch.full((2, 1), 0.3), 1.0)
    contrastive_loss(-lorentz.pairwise_distance(point, between, 1.0)).backward()
    assert tangent.grad.isfinite().all()


def test_a_tie_counts_against_the_model():
    ranked = ranks(torch.tensor([[1.0, 1, 2], [3, 1, 2], [0, 0, 0]]), torch.arange(3))
    assert ranked.tolist() == [2, 1, 3]
    assert top_k(ranked, 2) == 2 / 3


def test_small_gains_add_up_against_the_best():
    assert best_epoch([0, 0.0006, 0.0012, 0.0018]) == 3
    assert not out_of_patience([1, 0, 0, 0, 0], 5)
    assert out_of_patience([1, 0, 0, 0, 0, 1.0005], 5)
    assert not out_of_patience([1, *[0] * 20], None)


def make_pairs(device="cpu"):
    generator = torch.Generator().manual_seed(0)
    vectors = torch.randn(100, 16, generator=generator)
    signal = vectors @ torch.randn(16, 3 * 100, generator=generator)
    eeg = signal + 2 * torch.randn(100, 3 * 100, generator=generator)
    rows = torch.arange(100, device=device)
    return Pairs(eeg.view(100, 3, 100).to(device), rows, rows, [vectors.to(device), 0.1 * vectors.to(device)])


def make_trainer(rule, device="cpu", encoder="eegproject", dtype=torch.float32, **options):
    torch.manual_seed(0)
    model = Aligner(ENCODERS[encoder](3, 100, 16), [16, 16], Alignment()).to(device)
    pairs, held = make_pairs(device).hold_out(torch.arange(100, device=device) // 2, 0.3, seed=0)
    settings = {"epochs": 60, "patience": 5, "batch_size": 32, "learning_rate": 3e-3}
    return Trainer(model, pairs, rule, held, Training(**settings | options), seed=0, dtype=dtype)


def finish(trainer):
    while not trainer.finished:
        trainer.train_epoch()
    return trainer


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_training_generalises(device, dtype):
    trainer = finish(make_trainer(LAST, device, dtype=dtype))
    assert top_k(ranks(*gallery_distances(trainer.model, trainer.monitored)), 1) > 0.5  # chance is 1 in 30


@pytest.mark.parametrize("rule", [HELD_OUT, HELD_OUT_LOSS])
def test_held_out_restores_the_best_weights(rule):
    trainer = finish(make_trainer(rule))
    assert trainer.selected_epoch == len(trainer.losses) - 5
    trainer.model.load_state_dict(trainer.selected_weights())
    score = rule.sign * rule.measure(trainer.objective, trainer.monitored)
    assert score == trainer.scores[trainer.selected_epoch - 1]


def test_held_out_concepts_are_whole():
    fit, held = make_pairs().hold_out(torch.arange(100) // 5, 0.15, seed=1)
    assert (len(fit), len(held), len((held.images // 5).unique())) == (85, 15, 3)


@pytest.mark.parametrize("device", DEVICES)
def test_resuming_changes_nothing(device):
    unbroken = finish(make_trainer(HELD_OUT, device, "tsconv", epochs=5))
    saved = io.BytesIO()
    torch.save(finish(make_trainer(HELD_OUT, device, "tsconv", epochs=2)).state(), saved)
    resumed = make_trainer(HELD_OUT, device, "tsconv", epochs=5)
    resumed.restore(torch.load(io.BytesIO(saved.getvalue()), weights_only=True))
    finish(resumed)
    assert resumed.losses == unbroken.losses
    torch.testing.assert_close(resumed.selected_weights(), unbroken.selected_weights(), rtol=0, atol=0)


def test_divergence_is_an_error():
    with pytest.raises(SimonError, match="learning_rate"):
        finish(make_trainer(LAST, learning_rate=1e4))


def test_positives_follow_each_other_and_all_count():
    rows = torch.arange(60)
    pairs = Pairs(rows, rows, rows % 10, [])
    order = pairs.shuffled(together=3)
    assert order.sort().values.equal(rows)
    groups = pairs.images[order].view(-1, 3)
    assert groups.eq(groups[:, :1]).all()
    assert not groups[::2].equal(groups[1::2])
    logits = torch.randn(3, 3)
    shares = torch.tensor([[0.5, 0.5, 0], [0.5, 0.5, 0], [0, 0, 1]])
    both = [nn.functional.cross_entropy(side, shares) for side in (logits, logits.T)]
    torch.testing.assert_close(contrastive_loss(logits, torch.tensor([7, 7, 2])), sum(both) / 2)


def test_a_response_is_mixed_only_with_another_to_its_image():
    rows = torch.arange(12)
    pairs = Pairs(torch.eye(12)[:, None], rows, rows % 4, [])[rows != 3]
    mixed = Mixing(pairs, 1)(pairs.eeg(), pairs)[:, 0]
    assert ((mixed > 0).sum(1) == 2).all()
    assert (mixed[torch.arange(11), pairs.rows] >= 0.5).all()
    assert not mixed[(pairs.images[:, None] != rows % 4) | (rows == 3)].any()


def test_a_larger_calibration_holds_a_smaller_one():
    small, large = (set(make_pairs().share_of_images(share, 3).images.tolist()) for share in (0.1, 0.4))
    assert (len(small), len(large), small < large) == (10, 40, True)


def test_an_ensemble_weighs_its_members_alike_and_each_query_alone():
    first, second = torch.randn(2, 4, 9, dtype=torch.float64)
    combined = ensemble_distances([first, second])
    torch.testing.assert_close(ensemble_distances([1000 * first + 5, second]), combined)
    torch.testing.assert_close(ensemble_distances([first[:1], second[:1]]), combined[:1])


@pytest.mark.parametrize("kept_bytes", [0, 400_000, 10**9])  # These keep no chunk, one, and all three.
def test_the_adapter_in_chunks_has_the_gradients_of_the_whole(kept_bytes):
    adapter, grids = PatchAdapter(32, kept_bytes), torch.randn(40, 3, 3, 32).half()
    planes = grids.float().permute(0, 3, 1, 2)
    whole = (planes + adapter.layers(planes)).mean((2, 3))
    ours, theirs = (
        torch.autograd.grad(out.square().mean(), adapter.parameters()) for out in (adapter(grids), whole)
    )
    torch.testing.assert_close(ours, theirs)


def test_streamed_responses_equal_resident_ones(tmp_path):
    values = torch.randn(10, 3, 7)
    streamed = StreamedRows((3, 7), torch.float16, torch.device("cpu"), str(tmp_path))
    streamed[4:10], streamed[0:4] = values[4:], values[:4]
    rows = torch.tensor([9, 0, 4, 4])
    np.testing.assert_array_equal(streamed[rows], values[rows].half())
