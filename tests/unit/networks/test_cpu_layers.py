import pytest
import torch
import torch.nn.functional as F

from simon.networks import cpu_layers
from simon.networks.cpu_layers import Dropout, elu
from simon.networks.encoders.channel_attention import ChannelTransformer
from simon.networks.encoders.time_filters import convolve
from simon.networks.winograd import convolve_by_tiles, kernels_at_points

LAYOUTS = {
    "contiguous": lambda values: values,
    "transposed": lambda values: values.mT,
    "with gaps": lambda values: values[:, 1:, ::2],
}


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def large_tensor(layout="contiguous", dtype=torch.float32):
    """Return a tensor that is large enough for the kernels to be used."""
    return LAYOUTS[layout](4 * torch.randn(33, 130, 131)).to(dtype).requires_grad_()


def with_gradients(output, *inputs):
    weights = torch.randn(output.shape, generator=torch.Generator().manual_seed(1)).to(output.dtype)
    return [output, *torch.autograd.grad(output, inputs, weights)]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_elu_and_its_gradient_are_torchs(layout):
    values = large_tensor(layout)
    assert type(elu(values).grad_fn) is not type(F.elu(values).grad_fn)
    torch.testing.assert_close(with_gradients(elu(values), values), with_gradients(F.elu(values), values))


def test_scoring_runs_no_kernel(monkeypatch):
    monkeypatch.delattr(cpu_layers, "_run_kernel")
    values = large_tensor()
    with torch.no_grad():
        assert elu(values).equal(F.elu(values))


def test_elu_in_bfloat16_is_rounded_once():
    values = large_tensor(dtype=torch.bfloat16)
    ours = with_gradients(elu(values), values)
    exact = F.elu(values.float())
    assert (ours[0] == exact.bfloat16()).float().mean() > 0.999
    theirs = with_gradients(
        F.elu_(values.clone()), values
    )  # In place, its slope follows from its output too.
    torch.testing.assert_close(ours, theirs)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_elu_does_not_hide_a_model_that_has_diverged(dtype):
    values = torch.tensor([torch.nan, torch.inf, -torch.inf, -1e30], dtype=dtype).repeat(2**16)
    torch.testing.assert_close(elu(values), F.elu(values), equal_nan=True)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_dropout_masks_the_gradient_as_it_masked_the_values(layout, dtype):
    values = large_tensor(layout, dtype)
    output = Dropout(0.25)(values)
    is_kept = output != 0
    assert is_kept.float().mean() == pytest.approx(0.75, abs=0.004)
    expected = (values.float() * is_kept / 0.75).to(dtype)
    torch.testing.assert_close(with_gradients(output, values), with_gradients(expected, values))


def test_each_mask_is_new_and_follows_from_the_seed():
    dropout, ones = Dropout(0.3), torch.ones(2**19)
    first, second = dropout(ones), dropout(ones)
    assert first.mean() == pytest.approx(1, abs=0.004)
    assert torch.stack([first, second, first.roll(1)]).corrcoef().triu(1).abs().max() < 0.006
    torch.manual_seed(0)
    assert dropout(ones).equal(first)
    assert dropout.eval()(ones).equal(ones)


@pytest.mark.parametrize(("n_times", "n_taps"), [(250, 64), (23, 10), (16, 16)])
def test_convolving_by_spectra_is_convolving(n_times, n_taps):
    shapes = [(17, 3, n_times), (5, 3, n_taps), (5,)]
    inputs = [torch.randn(shape, dtype=torch.float64, requires_grad=True) for shape in shapes]
    torch.testing.assert_close(
        with_gradients(convolve(*inputs), *inputs), with_gradients(F.conv1d(*inputs), *inputs)
    )


@pytest.mark.parametrize("sides", [(16, 16), (7, 5), (1, 1)])
def test_convolving_by_tiles_is_convolving(sides):
    inputs = [torch.randn(shape, requires_grad=True) for shape in [(2, 24, *sides), (8, 24, 3, 3), (8,)]]
    maps, weight, bias = inputs
    ours = convolve_by_tiles(maps, kernels_at_points(weight), bias)
    theirs = F.conv2d(maps, weight, bias, padding=1)
    for our, their in zip(with_gradients(ours, *inputs), with_gradients(theirs, *inputs), strict=True):
        assert (our - their).abs().max() < 1e-5 * their.abs().max()


def test_attention_without_dropout_is_the_same_in_training():
    transformer, eeg = ChannelTransformer(5, 50, dropout=0), torch.randn(3, 5, 50)
    torch.testing.assert_close(transformer.train()(eeg), transformer.eval()(eeg))
