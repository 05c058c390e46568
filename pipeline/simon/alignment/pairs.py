"""EEG responses, each paired with the image that evoked it."""

import tempfile
from collections.abc import Iterator, Sequence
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
    """An array that is read by an index tensor, and filled by slices."""

    def __setitem__(self, rows: slice, values: Tensor, /) -> None: ...


class StreamedRows:
    """Keeps an array's rows in a nameless file, which vanishes with the process however it ends."""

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
    free, _total = torch.cuda.mem_get_info(device)
    return n_bytes <= (free + cached) // 2


def allocate_rows(
    shape: tuple[int, ...], dtype: torch.dtype, device: torch.device, spill_folder: str
) -> Rows:
    """Return room for an array: on the device if it fits easily, or else streamed from disk."""
    if fits_on_device(torch.Size(shape).numel() * dtype.itemsize, device):
        return torch.empty(shape, dtype=dtype, device=device)
    return StreamedRows(shape[1:], dtype, device, spill_folder)


@dataclass(frozen=True)
class Pairs:
    """Pair i is `responses[rows[i]]` and the image whose vectors are at `images[i]`."""

    responses: Rows  # (response, channel, time)
    rows: Tensor  # (pair,)
    images: Tensor  # (pair,)
    embeddings: Sequence[Readable]  # Each view and layer has an array (image, ..., width).
    captions: Readable | None = None  # (image, width)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, selection: Tensor) -> Self:
        return replace(self, rows=self.rows[selection], images=self.images[selection])

    @property
    def n_rows(self) -> int:
        """The length of an array that `rows` can index."""
        return int(self.rows.max()) + 1

    def batches(self, size: int) -> Iterator[Self]:
        """Yield the pairs in order, `size` at a time."""
        for selection in torch.arange(len(self), device=self.rows.device).split(size):
            yield self[selection]

    def eeg(self) -> Tensor:
        """Return the responses, as (pair, channel, time) float32."""
        return self.responses[self.rows].float()

    def views(self, images: Tensor | None = None) -> list[Tensor]:
        """Return each view's embeddings of these images, or else of each pair's image."""
        if images is None:
            images = self.images
        return [view[images] for view in self.embeddings]

    def shuffled_labels(self, seed: int) -> Self:
        """Return the control in which a response says nothing of the image that it is paired with."""
        return replace(self, images=self.images[seeded_order(len(self), seed)])

    def share_of_images(self, share: float, seed: int) -> Self:
        """Return the pairs of a random share of the images, two at least. A larger share holds a smaller."""
        present = self.images.unique()
        count = max(2, round(share * len(present)))
        chosen = present[seeded_order(len(present), seed)[:count]]
        return self[torch.isin(self.images, chosen)]

    def shuffled(self, together: int) -> Tensor:
        """Return a random order of the pairs, in which up to `together` of one image follow each other."""
        order = torch.randperm(len(self))
        if together > 1:
            # The pairs are sorted by image and cut into groups, and then whole groups are shuffled.
            sorted_images, by_image = self.images.cpu()[order].sort(stable=True)
            number_within_image = torch.arange(len(self)) - torch.searchsorted(sorted_images, sorted_images)
            group_of_pair = (number_within_image % together == 0).cumsum(0)
            place_of_group = torch.randperm(int(group_of_pair[-1]) + 1)
            order = order[by_image][place_of_group[group_of_pair].argsort(stable=True)]
        return order.to(self.rows.device)

    def hold_out(self, concepts: Tensor, share: float, seed: int) -> tuple[Self, Self]:
        """Return the pairs to fit, and those of a random share of the concepts.

        `concepts` has a number for each image. At least two concepts are held out, if that leaves one to fit.
        """
        concept_of_pair = concepts[self.images]
        present = concept_of_pair.unique()
        count = min(len(present) - 1, max(2, round(share * len(present))))
        is_held_out = torch.isin(concept_of_pair, present[seeded_order(len(present), seed)[:count]])
        return self[~is_held_out], self[is_held_out]


def seeded_order(count: int, seed: int) -> Tensor:
    """Return a permutation of `count` numbers on the CPU, without drawing from torch's global generator."""
    return torch.randperm(count, generator=torch.Generator().manual_seed(seed))
