"""GPU kernels for contiguous tensors. Call them through `run_kernel`, since Triton may be absent."""

import torch
import triton
import triton.language as tl
from torch import Tensor

# A program of the scan has this many channels. Each gets a thread, whose registers hold its states.
CHANNELS = 32
# A program of the blend makes this many rows of the output.
ROWS = 32


def scan(signal: Tensor, steps: Tensor, rates: Tensor, write: Tensor, read: Tensor, orders: Tensor) -> Tensor:
    """Run the selective scan. Its shapes and its recurrence are in sum/scan.py."""
    directions, tokens, channels = steps.shape
    states = rates.shape[1]
    length = orders.shape[1]
    output = torch.empty_like(steps)
    programs = triton.cdiv(channels, CHANNELS), tokens // length, directions
    with torch.cuda.device(signal.get_device()):
        _scan[programs](
            signal, steps, rates, write, read, orders, output, length, channels, states, CHANNELS, num_warps=1
        )
    return output


@triton.jit  # type: ignore[untyped-decorator]
def _scan(
    signal: tl.tensor,
    steps: tl.tensor,
    rates: tl.tensor,
    write: tl.tensor,
    read: tl.tensor,
    orders: tl.tensor,
    output: tl.tensor,
    length: tl.constexpr,
    channels: tl.constexpr,
    states: tl.constexpr,
    block: tl.constexpr,
) -> None:
    sequence = tl.program_id(1).to(tl.int64)
    direction = tl.program_id(2).to(tl.int64)
    c = tl.program_id(0) * block + tl.arange(0, block)  # These number the program's channels.
    s = tl.arange(0, states)  # These number the states.
    inside = c < channels
    rate = tl.load(rates + (direction * states + s[:, None]) * channels + c[None, :], inside[None, :], 0.0)
    state = tl.zeros((states, block), tl.float32)
    for time in tl.range(length, num_stages=4):
        token = sequence * length + tl.load(orders + direction * length + time)
        row = direction * tl.num_programs(1) * length + token
        step = tl.load(steps + row * channels + c, inside, 0.0)
        drive = step * tl.load(signal + token * channels + c, inside, 0.0)
        write_gain = tl.load(write + row * states + s)
        read_gain = tl.load(read + row * states + s)
        state = tl.exp(step[None, :] * rate) * state + drive[None, :] * write_gain[:, None]
        tl.store(output + row * channels + c, tl.sum(state * read_gain[:, None], 0), inside)


def blend_rows(table: Tensor, rows: Tensor, weights: Tensor) -> Tensor:
    """Return `(table[rows] * weights[..., None]).sum(1)`, for a table whose width is a power of two."""
    count, terms = rows.shape
    width = table.shape[1]
    output = table.new_empty(count, width)
    with torch.cuda.device(table.get_device()):
        _blend_rows[(triton.cdiv(count, ROWS),)](table, rows, weights, output, count, terms, width, ROWS)
    return output


@triton.jit  # type: ignore[untyped-decorator]
def _blend_rows(
    table: tl.tensor,
    rows: tl.tensor,
    weights: tl.tensor,
    output: tl.tensor,
    count: tl.tensor,
    terms: tl.constexpr,
    width: tl.constexpr,
    block: tl.constexpr,
) -> None:
    output_rows = tl.program_id(0).to(tl.int64) * block + tl.arange(0, block)[:, None]
    columns = tl.arange(0, width)[None, :]
    inside = output_rows < count
    total = tl.zeros((block, width), tl.float32)
    for term in tl.static_range(terms):
        row = tl.load(rows + output_rows * terms + term, inside, 0)
        weight = tl.load(weights + output_rows * terms + term, inside, 0.0).to(tl.float32)
        total += weight * tl.load(table + row * width + columns).to(tl.float32)
    tl.store(output + output_rows * width + columns, total, inside)
