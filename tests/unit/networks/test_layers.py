import torch
from torch import nn

from simon.networks.backbones.layers import layer_outputs


class Counting:
    def __init__(self):
        self.blocks, self.n_embedded = [nn.Identity()], 0

    def embed(self, images):
        self.n_embedded += len(images)
        return self.blocks[0](images.float()).mean((1, 2))


def test_a_view_that_repeats_the_one_before_is_embedded_once():
    images = torch.tensor([1, 1, 1, 2, 2, 1], dtype=torch.uint8)[:, None, None, None].repeat(1, 2, 2, 3)
    images[4, 1, 1, 2] = 6
    network = Counting()
    layer, output = layer_outputs(network, images, [1], pooled=True)
    assert network.n_embedded == 4
    assert torch.equal(layer, images.float().mean((1, 2)))
    assert torch.equal(output, layer)
    assert torch.equal(layer_outputs(network, images, [1], pooled=False)[0], images.float())
