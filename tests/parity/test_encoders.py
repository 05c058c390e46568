import copy

import numpy as np
import pytest
import torch
import torch.nn.functional as F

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


def test_folded_tsconv_trains_like_its_plain_layers():
    torch.manual_seed(0)
    folded = PooledTimeThenSpace(5).double()
    plain = copy.deepcopy(folded)
    eeg = torch.randn(6, 5, 250, dtype=torch.float64) + 0.3
    ours = folded(eeg)
    theirs = plain.space(F.elu(plain.norm(F.avg_pool2d(plain.time(eeg[:, None]), (1, 51), (1, 5)))))
    torch.testing.assert_close(ours, theirs)
    ours.square().sum().backward()
    theirs.square().sum().backward()
    torch.testing.assert_close([p.grad for p in folded.parameters()], [p.grad for p in plain.parameters()])
    torch.testing.assert_close(folded.norm.running_mean, plain.norm.running_mean)
    torch.testing.assert_close(folded.norm.running_var, plain.norm.running_var)
