"""EEG responses, each paired with the image that evoked it."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol, Self

import torch
from torch import Tensor

# Reading a batch from disk costs far less than a CPU's training step, so little need stay in memory.
RESIDENT_BYTES_ON_CPU = 2**30


class Rows(Protocol):
    """An array that is filled by slices, and read by an index tensor. A tensor is one."""

    def __getitem__(self, rows: Tensor, /) -> Tensor: ...
    def __setitem__(self, rows: slice, values: Tensor, /) -> None: ...


class StreamedRows:
    """Rows in a nameless file, which vanishes with the process however it ends."""

    def __init__(self, row_shape: tuple[int, ...], dtype: torch.dtype, device: torch.device, folder: str):
        self._row = torch.empty(row_shape, dtype=dtype)
        self._device = device
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115 - lives as long as the object

    def __setitem__(self, rows: slice, values: Tensor) -> None:
        self._file.seek(rows.start * self._row.nbytes)
        self._file.write(values.to(self._row.dtype).contiguous().numpy().data)

    def __getitem__(self, rows: Tensor) -> Tensor:
        batch = self._row.new_empty(len(rows), *self._row.shape)
        for row, values in zip(rows.tolist(), batch.numpy(), strict=True):
            self._file.seek(row * self._row.nbytes)
            self._file.readinto(values)
        return batch.to(self._device)


def allocate_rows(
    shape: tuple[int, ...], dtype: torch.dtype, device: torch.device, spill_folder: str
) -> Rows:
    """Room for an array: on the device if it fits easily, or else streamed from disk."""
    room = torch.cuda.mem_get_info(device)[0] // 2 if device.type == "cuda" else RESIDENT_BYTES_ON_CPU
    if torch.Size(shape).numel() * dtype.itemsize <= room:
        return torch.empty(shape, dtype=dtype, device=device)
    return StreamedRows(shape[1:], dtype, device, spill_folder)


@dataclass(frozen=True)
class Pairs:
    """Pair i is `responses[rows[i]]` and the image whose vectors are at `images[i]`."""

    responses: Rows
    rows: Tensor
    images: Tensor
    embeddings: Sequence[Rows]  # of each view
    captions: Tensor | None = None

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, selection: Tensor) -> Self:
        return replace(self, rows=self.rows[selection], images=self.images[selection])

    def eeg(self) -> Tensor:
        return self.responses[self.rows].float()

    def views(self, images: Tensor | None = None) -> list[Tensor]:
        """Each view's embeddings of these images, or else of each pair's."""
        return [view[self.images if images is None else images].float() for view in self.embeddings]

    def shuffled_labels(self, seed: int) -> Self:
        """The control in which a response says nothing of its image."""
        order = torch.randperm(len(self), generator=torch.Generator().manual_seed(seed))
        return replace(self, images=self.images[order])

    def hold_out(self, concepts: Tensor, share: float, seed: int) -> tuple[Self, Self]:
        """The pairs to fit, and those of a random share of the concepts. `concepts` has one an image."""
        present = concepts[self.images].unique()
        order = torch.randperm(len(present), generator=torch.Generator().manual_seed(seed))
        held = torch.isin(concepts[self.images], present[order[: max(1, round(share * len(present)))]])
        return self[~held], self[held]
