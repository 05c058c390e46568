"""Attention among EEG channels, which NICE-G and ATM-S put before their convolutions.

Both map (batch, n_chans, n_times) to the same shape.
"""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from simon.networks.cpu_layers import Dropout


class GraphAttention(nn.Module):
    """One residual graph-attention layer of one head, in which every channel is every other's neighbour."""

    def __init__(self, n_times: int) -> None:
        super().__init__()
        self.project = nn.Linear(n_times, n_times, bias=False)
        self.source_and_target = nn.Parameter(torch.empty(n_times, 2))
        nn.init.xavier_uniform_(self.source_and_target)
        self.bias = nn.Parameter(torch.zeros(n_times))
        self.dropout = Dropout(0.3)

    def forward(self, eeg: Tensor) -> Tensor:
        messages = self.project(eeg)
        source, target = (messages @ self.source_and_target).unbind(2)
        weights = F.leaky_relu(source[:, None] + target[:, :, None], 0.2).softmax(2)
        output: Tensor = eeg + self.dropout(weights @ messages + self.bias)
        return output


class ChannelTransformer(nn.Module):
    """One post-norm transformer layer whose tokens are the channels, after one learned token."""

    def __init__(self, n_chans: int, n_times: int, heads: int = 4, hidden: int = 256, dropout: float = 0.25):
        super().__init__()
        self.embed = nn.Linear(n_times, n_times)
        self.token = nn.Parameter(torch.randn(1, 1, n_times))
        self.positions = nn.Buffer(_sinusoidal_positions(n_chans, n_times), persistent=False)
        # Torch's own layer needs a width that the heads divide, and 250 is not one.
        self.heads = heads
        inner = n_times - n_times % heads
        self.query_key_value = nn.Linear(n_times, 3 * inner)
        self.merge = nn.Linear(inner, n_times)
        self.dropout = Dropout(dropout)
        self.feed_forward = nn.Sequential(
            nn.Linear(n_times, hidden), nn.GELU(), self.dropout, nn.Linear(hidden, n_times), self.dropout
        )
        self.norms = nn.ModuleList(nn.LayerNorm(n_times) for _ in range(3))

    def forward(self, eeg: Tensor) -> Tensor:
        tokens = torch.cat([self.token.expand(len(eeg), -1, -1), self.embed(eeg) + self.positions], dim=1)
        tokens = self.dropout(tokens)
        projected = self.query_key_value(tokens).unflatten(2, (3, self.heads, -1))
        query, key, value = projected.permute(2, 0, 3, 1, 4)  # Each is (batch, head, token, feature).
        answers = self._attend(query, key, value)
        attention_norm, feed_forward_norm, final_norm = self.norms
        tokens = attention_norm(tokens + self.dropout(self.merge(answers.transpose(1, 2).flatten(2))))
        # As in its authors' code, the learned token stays and the last channel's goes.
        tokens = tokens[:, :-1]
        output: Tensor = final_norm(feed_forward_norm(tokens + self.feed_forward(tokens)))
        return output

    def _attend(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        if self.training and query.is_cpu:  # Torch would take these same steps, but with its slow dropout.
            weights: Tensor = self.dropout((query @ key.mT).mul_(query.shape[-1] ** -0.5).softmax(-1))
            return weights @ value
        dropout = self.dropout.p if self.training else 0.0
        return F.scaled_dot_product_attention(query, key, value, dropout_p=dropout)


def _sinusoidal_positions(n_tokens: int, width: int) -> Tensor:
    """Return the original transformer's position codes (n_tokens, width), with sines in the even columns."""
    columns = torch.arange(width)
    frequencies = (columns // 2 * 2 * (-math.log(1e4) / width)).exp()
    angles = torch.arange(n_tokens)[:, None] * frequencies
    return torch.where(columns % 2 == 0, angles.sin(), angles.cos())
