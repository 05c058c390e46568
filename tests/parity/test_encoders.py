import copy

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from simon.networks import cpu_layers
from simon.networks.encoders.built_in import ENCODERS
from simon.networks.encoders.catalogue import ENCODER_SPECS
from simon.networks.encoders.tsconv import PooledTimeThenSpace
from support.reference import FOLDER, expected, inputs


@pytest.mark.parametrize("name", [*expected("encoders"), "gated-eegproject"])
def test_matches_released_code(name):
    released = name.removeprefix("gated-")
    n_chans = 17 if released == "eegproject" else 63
    encoder = ENCODERS[name](n_chans, 250, 32).eval()
    ours = [key for key in encoder.state_dict() if not key.endswith("num_batches_tracked")]
    checkpoint = inputs.checkpoint(FOLDER / "encoders-tensors.json")
    theirs = [torch.from_numpy(value) for key, value in checkpoint.items() if key.startswith(f"{released}.")]
    encoder.load_state_dict(dict(zip(ours, theirs, strict=True)), strict=False)
    eeg = torch.tensor(inputs.stream(released, 0).randn(4, n_chans, 250), dtype=torch.float32)
    np.testing.assert_allclose(encoder(eeg).detach(), expected("encoders")[released], atol=2e-5, rtol=0)


@pytest.mark.parametrize("name", ENCODER_SPECS)
@pytest.mark.parametrize("n_chans", [1, 8])
def test_trains_every_parameter_at_any_size(name, n_chans):
    encoder = ENCODERS[name](n_chans=n_chans, n_times=200, width=24)
    output = encoder(torch.randn(3, n_chans, 200))
    assert output.shape == (3, 24)
    output[:, 0].sum().backward()
    assert all(parameter.grad.isfinite().all() for parameter in encoder.parameters())


@pytest.mark.parametrize("name", ENCODER_SPECS)
def test_trains_in_bfloat16_much_as_in_float32(name):
    torch.manual_seed(0)
    encoder, eeg = ENCODERS[name](n_chans=2, n_times=160, width=8), torch.randn(16, 2, 160)
    for layer in encoder.modules():
        if isinstance(layer, torch.nn.Dropout | torch.nn.Dropout2d):
            layer.p = 0
    with torch.autocast("cpu", torch.bfloat16):
        output = encoder(eeg)
    assert (output - encoder(eeg)).norm() < 0.03 * output.norm()
    output[:, 0].sum().backward()
    assert all(parameter.grad.isfinite().all() for parameter in encoder.parameters())


@pytest.mark.parametrize("name", ENCODER_SPECS)
def test_the_catalogue_knows_each_encoders_shortest_window(name):
    least = ENCODER_SPECS[name].least_samples
    assert ENCODERS[name](2, least, 8).eval()(torch.zeros(1, 2, least)).shape == (1, 8)
    if least > 1:
        with pytest.raises(RuntimeError):
            ENCODERS[name](2, least - 1, 8)


def test_gain_scales_the_residual_branch():
    encoder = ENCODERS["gated-eegproject"](2, 10, 8, residual_gain=0.25).eval()
    eeg = torch.randn(3, 2, 10)
    projected = encoder.project(eeg.flatten(1))
    torch.testing.assert_close(encoder(eeg), encoder.norm(projected + 0.25 * encoder.residual(projected)))


def assert_trains_alike(folded, run_plainly, eeg):
    """Compare the outputs, the gradients of the EEG and of each parameter, and the norms' statistics."""
    plain = copy.deepcopy(folded)
    results = []
    for layers, run in ((folded, type(folded).forward), (plain, run_plainly)):
        torch.manual_seed(0)
        output = run(layers, eeg.requires_grad_())
        gradients = torch.autograd.grad(output.sin().sum(), [eeg, *layers.parameters()])
        statistics = [buffer for buffer in layers.buffers() if buffer.is_floating_point()]
        results.append([output, *gradients, *statistics])
    torch.testing.assert_close(*results)


def plain_tsconv(layers, eeg):
    pooled = F.avg_pool2d(layers.time(eeg[:, None]), (1, 51), (1, 5))
    return layers.space(F.elu(layers.norm(pooled)))


@pytest.mark.parametrize("shape", [(6, 5, 250), (20, 3, 201), (2, 1, 75)])
def test_folded_tsconv_trains_like_its_plain_layers(shape, monkeypatch):
    monkeypatch.setattr(cpu_layers, "_CACHED_VALUES", 10_000)  # A batch is then pooled in several blocks.
    torch.manual_seed(0)
    eeg = torch.randn(shape, dtype=torch.float64) + 0.3
    assert_trains_alike(PooledTimeThenSpace(shape[1]).double(), plain_tsconv, eeg)


@pytest.mark.parametrize("shape", [(6, 5, 250), (3, 2, 205), (9, 1, 75)])  # 36 steps, 27 and one
def test_tsconvs_kernels_train_like_its_plain_layers(shape, monkeypatch):
    monkeypatch.setattr(cpu_layers, "_FEWEST_VALUES", 0)
    torch.manual_seed(0)
    layers, eeg = PooledTimeThenSpace(shape[1]), torch.randn(shape) + 0.3
    results = []
    for run, dtype in ((PooledTimeThenSpace.forward, torch.float32), (plain_tsconv, torch.float64)):
        inputs = [eeg.to(dtype).requires_grad_(), *layers.to(dtype).parameters()]
        output = run(layers, inputs[0])
        results.append([output, *torch.autograd.grad(output.sin().mean(), inputs)])
    torch.testing.assert_close(*results, check_dtype=False, atol=2e-6, rtol=2e-5)


@pytest.mark.parametrize("shape", [(6, 5, 250), (20, 3, 201), (16, 1, 95)])
def test_folded_eegnet_trains_like_its_plain_layers(shape):
    torch.manual_seed(0)
    encoder = ENCODERS["eegnet"](*shape[1:], 8).double()
    for layer in encoder.modules():
        if isinstance(layer, torch.nn.Dropout):
            layer.eval()  # Its mask follows the order in memory, which differs.
    assert_trains_alike(
        encoder[:-1], torch.nn.Sequential.forward, torch.randn(shape, dtype=torch.float64) + 0.3
    )
