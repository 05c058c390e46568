import pytest
import torch
from torch import nn

from simon.alignment.losses import EXTRA_LOSSES
from simon.alignment.model import Aligner
from simon.alignment.objective import Objective
from simon.alignment.pairs import Pairs
from simon.alignment.selection import LAST
from simon.alignment.settings import Alignment, Training
from simon.alignment.training import Trainer
from simon.core.errors import SimonError

NAME = "ideas:term"


def make_pairs(count=9):
    eeg, semantic, perceptual = torch.randn(3, count, 6, generator=torch.Generator().manual_seed(0))
    return Pairs(eeg, torch.arange(count), torch.arange(count), [semantic, perceptual])


def make_model(**alignment):
    torch.manual_seed(0)
    return Aligner(nn.Linear(6, 6), [6, 6], Alignment(**alignment))


def make_trainer(function=None, weight=0.1, learning_rate=1e-2, **alignment):
    model = make_model(extra_losses={NAME: weight} if function else {}, **alignment)
    settings = Training(batch_size=4, learning_rate=learning_rate)
    return Trainer(model, make_pairs(), LAST, None, settings, 0, torch.float32, {NAME: function})


def train(trainer, epochs=2):
    for _ in range(epochs):
        trainer.train_epoch()
    return trainer


def squared_error(eeg, images):
    return (eeg - images).square().mean()


def test_a_plugin_adds_its_weighted_value_in_training_only():
    pairs, model = make_pairs(), make_model(extra_losses={NAME: 0.1})
    objective = Objective(model, pairs, Training(), plugin_losses={NAME: squared_error})
    plain = Objective(make_model(), pairs, Training())(pairs)
    start, end, fraction = model.image_target(pairs.views())
    term = squared_error(model.eeg_vectors(pairs.eeg()), (1 - fraction) * start + fraction * end)
    torch.testing.assert_close(objective(pairs), plain + 0.1 * term)
    assert objective.eval()(pairs) == plain


@pytest.mark.parametrize("combine", ["interpolate", "mean"])
def test_a_plugin_gets_float32_vectors_with_gradients_outside_autocast(combine):
    seen = []

    def record(eeg, images):
        seen.extend((side.shape, side.dtype, side.requires_grad) for side in (eeg, images))
        assert not torch.is_autocast_enabled("cpu")
        return squared_error(eeg, images)

    pairs, model = make_pairs(), make_model(extra_losses={NAME: 1}, combine=combine, width=4)
    Objective(model, pairs, Training(), torch.bfloat16, {NAME: record})(pairs)
    assert seen == [((9, 4), torch.float32, True)] * 2


def test_a_plugin_may_change_its_arguments_in_place():
    in_place = train(make_trainer(lambda eeg, images: eeg.sub_(images).square().mean(), geometry="one-sided"))
    assert in_place.losses == train(make_trainer(squared_error, geometry="one-sided")).losses


def test_a_plugin_never_sees_a_single_pair():
    sizes = []

    def record(eeg, images):
        sizes.append(len(eeg))
        return squared_error(eeg, images)

    train(make_trainer(record), epochs=1)
    assert sizes == [4, 4]


def test_a_weight_of_zero_leaves_the_term_out():
    assert train(make_trainer(pytest.fail, weight=0)).losses == train(make_trainer()).losses


def test_a_plugin_without_its_function_is_an_error():
    with pytest.raises(SimonError, match=NAME):
        Objective(make_model(extra_losses={NAME: 1}), make_pairs(), Training())


def test_a_built_in_term_is_found_by_its_line(monkeypatch):
    monkeypatch.setitem(EXTRA_LOSSES, "again", "simon.alignment.losses.contrastive:ContrastiveLoss")
    pairs = make_pairs()
    doubled = Objective(make_model(extra_losses={"again": 1}), pairs, Training())(pairs)
    assert doubled == 2 * Objective(make_model(), pairs, Training())(pairs)


@pytest.mark.parametrize("constant", [1e9, -1e9])
def test_a_large_extra_term_is_not_divergence(constant):
    trainer = train(make_trainer(lambda eeg, images: torch.tensor(constant)))
    torch.testing.assert_close(trainer.model.state_dict(), train(make_trainer()).model.state_dict())


def test_a_negative_extra_term_does_not_hide_divergence():
    trainer = make_trainer(lambda eeg, images: torch.tensor(-1e12), scale=10_000)
    with pytest.raises(SimonError, match="diverged"):
        train(trainer)


def test_a_plugin_is_not_given_the_vectors_of_a_diverged_model():
    trainer = make_trainer(pytest.fail)
    nn.init.constant_(trainer.model.encoder.weight, torch.nan)
    with pytest.raises(SimonError, match="diverged"):
        train(trainer)


@pytest.mark.parametrize(
    "function",
    [lambda eeg, images: torch.tensor(-torch.inf), lambda eeg, images: (0 * eeg).sum().sqrt()],
    ids=["value", "gradient"],
)
def test_an_extra_term_that_is_not_finite_is_named(function):
    with pytest.raises(SimonError, match=NAME):
        train(make_trainer(function))


def test_the_shared_layer_freezes_and_the_rate_halves_after_the_mmd():
    trainer = train(make_trainer(combine="mean", shared_layer=True, mmd_epochs=2))
    assert trainer.optimiser.param_groups[0]["lr"] == 1e-2
    shared = trainer.model.shared.weight.clone()
    train(trainer)
    assert trainer.optimiser.param_groups[0]["lr"] == 5e-3
    assert trainer.model.shared.weight.equal(shared)
