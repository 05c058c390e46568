"""The layers that change a token grid's resolution. Grids are (N, H, W, C)."""

import torch
from torch import Tensor, nn


class PatchEmbedding(nn.Module):
    """Makes one token for each 4 x 4 pixels of an (N, 3, H, W) image."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.proj = nn.Conv2d(3, width, 4, stride=4)
        self.norm = nn.LayerNorm(width)

    def forward(self, images: Tensor) -> Tensor:
        grid: Tensor = self.norm(self.proj(images.to(self.proj.weight.dtype)).permute(0, 2, 3, 1))
        return grid


class PatchMerging(nn.Module):
    """Halves a grid's resolution, and doubles its width."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(4 * width)
        self.reduction = nn.Linear(4 * width, 2 * width, bias=False)

    def forward(self, grid: Tensor) -> Tensor:
        if grid.shape[1] % 2:
            grid = nn.functional.pad(grid, (0, 0, 0, 1, 0, 1))
        corners = [grid[:, row::2, column::2] for column in (0, 1) for row in (0, 1)]
        merged: Tensor = self.reduction(self.norm(torch.cat(corners, -1)))
        return merged


class PatchExpansion(nn.Module):
    """Multiplies a grid's resolution by `factor`, and divides its width by the same."""

    def __init__(self, width: int, factor: int) -> None:
        super().__init__()
        self.factor = factor
        self.expand = nn.Linear(width, factor * width, bias=False)
        self.norm = nn.LayerNorm(width // factor)

    def forward(self, grid: Tensor) -> Tensor:
        patches: Tensor = self.norm(self.expand(grid).unflatten(-1, (self.factor, self.factor, -1)))
        # Each token has become factor x factor tokens: (N, H, W, factor, factor, C).
        return patches.transpose(2, 3).flatten(3, 4).flatten(1, 2)
