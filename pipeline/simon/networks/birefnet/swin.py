"""Swin-L with 12 x 12 windows (Liu et al., 2021), BiRefNet's backbone.

Swin's shifted, masked windows amount to cutting the grid half a window further on, which leaves smaller
windows along the edges. So nothing here is rolled or masked: windows are gathered by index, one size at
a time. Padding is one spare token after the last, so the linear layers never work on it.
"""

from collections import OrderedDict
from functools import lru_cache
from itertools import product

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from simon.networks.dense import Foldable
from simon.networks.patches import PatchEmbedding, PatchMerging

WINDOW = 12
HEAD_WIDTH = 32
WIDTHS = (192, 384, 768, 1536)
DEPTHS = (2, 2, 18, 2)


@lru_cache(maxsize=64)
def cut_windows(count: int, side: int, shifted: bool, device: torch.device) -> list[Tensor]:
    """Return the token numbers of `count` square grids, as (window, row, column) for each window size."""
    spare = count * side * side
    padding = -side % WINDOW
    numbers = torch.arange(spare, device=device).view(count, side, side)
    numbers = F.pad(numbers, (0, padding, 0, padding), value=spare)
    lines = torch.arange(side + padding, device=device)
    # Each of the spans is (window, line), and lists the rows, or equally the columns, of windows of one size.
    if shifted:
        halves = lines.view(-1, WINDOW // 2)
        edges = [0]
        if padding < WINDOW // 2:  # Otherwise the last half window is all padding.
            edges.append(-1)
        spans = [halves[1:-1].view(-1, WINDOW), halves[edges]]
    else:
        spans = [lines.view(-1, WINDOW)]
    windows = [
        numbers[:, rows[:, None, :, None], columns[:, None]].flatten(0, 2)
        for rows, columns in product(spans, spans)
    ]
    return [group for group in windows if len(group)]


class WindowAttention(Foldable):
    relative_position_index: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.heads = width // HEAD_WIDTH
        self.qkv = nn.Linear(width, 3 * width)
        self.proj = nn.Linear(width, width)
        self.relative_position_bias_table = nn.Parameter(torch.empty((2 * WINDOW - 1) ** 2, self.heads))
        self.relative_position_index = nn.Buffer(torch.empty(WINDOW**2, WINDOW**2, dtype=torch.int64))

    def fold(self) -> None:
        bias = self.relative_position_bias_table.T[:, self.relative_position_index]
        self.position_bias = nn.Parameter(bias.reshape(-1, WINDOW, WINDOW, WINDOW, WINDOW).contiguous())

    def forward(self, tokens: Tensor, windows: list[Tensor]) -> Tensor:
        """Attend within each window. This overwrites `tokens` (token, C), whose last row is the padding."""
        tokens[-1] = 0
        qkv = self.qkv(tokens)
        for group in windows:
            _, rows, columns = group.shape
            area = rows * columns
            bias = self.position_bias[:, :rows, :columns, :rows, :columns].reshape(1, -1, area, area)
            for piece in torch.split(group, _tokens_at_once(tokens) // area):
                numbers = piece.flatten()
                gathered = qkv.index_select(0, numbers).view(-1, area, 3, self.heads, HEAD_WIDTH)
                query, key, value = gathered.permute(2, 0, 3, 1, 4)
                attended = F.scaled_dot_product_attention(query, key, value, bias)
                attended = attended.transpose(1, 2).reshape(len(numbers), -1)
                # Torch scatters an element at a time, so wider elements go faster.
                tokens.view(torch.int64)[numbers] = attended.view(torch.int64)
        projected: Tensor = self.proj(tokens)
        return projected


def _tokens_at_once(tokens: Tensor) -> int:
    """Return the size of a piece. A CPU is fastest on what stays in its cache, and a GPU on the whole."""
    return 2**20 // tokens.shape[1] if tokens.is_cpu else 2**24


class Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm1 = nn.LayerNorm(width)
        self.attn = WindowAttention(width)
        self.norm2 = nn.LayerNorm(width)
        self.mlp = nn.Sequential(
            OrderedDict(fc1=nn.Linear(width, 4 * width), gelu=nn.GELU(), fc2=nn.Linear(4 * width, width))
        )

    def forward(self, tokens: Tensor, windows: list[Tensor]) -> None:
        """Update `tokens` in place."""
        tokens += self.attn(self.norm1(tokens), windows)
        for piece in tokens.tensor_split(max(1, len(tokens) // _tokens_at_once(tokens))):
            piece += self.mlp(self.norm2(piece))


class Stage(nn.Module):
    def __init__(self, width: int, depth: int) -> None:
        super().__init__()
        self.blocks = nn.ModuleList(Block(width) for _ in range(depth))
        self.downsample = PatchMerging(width) if width < WIDTHS[-1] else nn.Identity()

    def forward(self, grid: Tensor) -> tuple[Tensor, Tensor]:
        """Return this stage's output and the next one's input, each as a grid (N, H, W, C)."""
        count, side, _, width = grid.shape
        tokens = torch.cat([grid.reshape(-1, width), grid.new_zeros(1, width)])
        for number, block in enumerate(self.blocks):
            is_shifted = number % 2 == 1
            block(tokens, cut_windows(count, side, is_shifted, grid.device))
        grid = tokens[:-1].view(grid.shape)
        return grid, self.downsample(grid)


class Swin(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.patch_embed = PatchEmbedding(WIDTHS[0])
        self.layers = nn.ModuleList(map(Stage, WIDTHS, DEPTHS))
        self.norm0, self.norm1, self.norm2, self.norm3 = map(nn.LayerNorm, WIDTHS)

    def forward(self, images: Tensor) -> list[Tensor]:
        """Return the features (N, C, h, w) of square images (N, 3, H, W), at strides 4, 8, 16 and 32."""
        grid = self.patch_embed(images)
        features = []
        for stage, norm in zip(self.layers, (self.norm0, self.norm1, self.norm2, self.norm3), strict=True):
            output, grid = stage(grid)
            features.append(norm(output).permute(0, 3, 1, 2))
        return features
