import pytest
import torch
from torch import nn

from simon.networks.winograd import WinogradConv2d


@pytest.mark.parametrize("size", [(1, 1), (7, 7), (8, 8), (14, 5)])
@torch.no_grad()
def test_it_gives_the_direct_convolution(size):
    torch.manual_seed(0)
    convolution, maps = nn.Conv2d(128, 24, 3, padding=1), torch.randn(2, 128, *size)
    assert WinogradConv2d.suits(convolution)
    found = WinogradConv2d(convolution)(maps)
    wanted = convolution.double()(maps.double())
    assert found.shape == wanted.shape
    assert (found - wanted).abs().max() <= 1e-5 * wanted.abs().max()


@pytest.mark.parametrize(
    "change",
    [
        {"kernel_size": 1},
        {"stride": 2},
        {"padding": 0},
        {"padding_mode": "reflect"},
        {"dilation": 2},
        {"groups": 2},
        {"bias": False},
    ],
)
def test_it_stands_in_for_no_other_kind(change):
    assert not WinogradConv2d.suits(nn.Conv2d(128, 128, **{"kernel_size": 3, "padding": 1} | change))
