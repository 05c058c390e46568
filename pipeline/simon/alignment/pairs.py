"""EEG responses, each paired with the image that evoked it."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol, Self

import torch
from torch import Tensor

# Reading a batch from disk costs far less than a CPU's training step, so little need stay in memory.
RESIDENT_BYTES_ON_CPU = 2**30


class Readable(Protocol):
    """An array that is read by an index tensor. A tensor is one."""

    def __getitem__(self, rows: Tensor, /) -> Tensor: ...


class Rows(Readable, Protocol):
    """One that is also filled by slices."""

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


def fits_on_device(n_bytes: int, device: torch.device) -> bool:
    """Return whether an array leaves room to train: on a GPU, half of the memory that is not in use."""
    if device.type != "cuda":
        return n_bytes <= RESIDENT_BYTES_ON_CPU
    # Torch keeps what an earlier run has freed, and the driver counts that as used.
    cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return n_bytes <= (torch.cuda.mem_get_info(device)[0] + cached) // 2


def allocate_rows(
    shape: tuple[int, ...], dtype: torch.dtype, device: torch.device, spill_folder: str
) -> Rows:
    """Room for an array: on the device if it fits easily, or else streamed from disk."""
    if fits_on_device(torch.Size(shape).numel() * dtype.itemsize, device):
        return torch.empty(shape, dtype=dtype, device=device)
    return StreamedRows(shape[1:], dtype, device, spill_folder)


@dataclass(frozen=True)
class Pairs:
    """Pair i is `responses[rows[i]]` and the image whose vectors are at `images[i]`."""

    responses: Rows
    rows: Tensor
    images: Tensor
    embeddings: Sequence[Readable]  # of each view and layer
    captions: Readable | None = None

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, selection: Tensor) -> Self:
        return replace(self, rows=self.rows[selection], images=self.images[selection])

    def eeg(self) -> Tensor:
        return self.responses[self.rows].float()

    def views(self, images: Tensor | None = None) -> list[Tensor]:
        """Each view's embeddings of these images, or else of each pair's."""
        return [view[self.images if images is None else images] for view in self.embeddings]

    def shuffled_labels(self, seed: int) -> Self:
        """The control in which a response says nothing of its image."""
        order = torch.randperm(len(self), generator=torch.Generator().manual_seed(seed))
        return replace(self, images=self.images[order])

    def share_of_images(self, share: float, seed: int) -> Self:
        """The pairs of a random share of the images, two at least. A larger share holds a smaller one."""
        present = self.images.unique()
        order = torch.randperm(len(present), generator=torch.Generator().manual_seed(seed))
        return self[torch.isin(self.images, present[order[: max(2, round(share * len(present)))]])]

    def shuffled(self, together: int) -> Tensor:
        """A random order of the pairs, in which up to `together` of one image follow each other."""
        order = torch.randperm(len(self))
        if together > 1:
            images, by_image = self.images.cpu()[order].sort(stable=True)
            within = torch.arange(len(self)) - torch.searchsorted(images, images)
            groups = (within % together == 0).cumsum(0)
            order = order[by_image][torch.randperm(int(groups[-1]) + 1)[groups].argsort(stable=True)]
        return order.to(self.rows.device)

    def hold_out(self, concepts: Tensor, share: float, seed: int) -> tuple[Self, Self]:
        """The pairs to fit, and those of a random share of the concepts. `concepts` has one an image."""
        present = concepts[self.images].unique()
        order = torch.randperm(len(present), generator=torch.Generator().manual_seed(seed))
        held = torch.isin(
            concepts[self.images],
            present[order[: min(len(present) - 1, max(2, round(share * len(present))))]],
        )
        return self[~held], self[held]
