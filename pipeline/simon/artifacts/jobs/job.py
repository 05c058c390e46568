"""What a stage is handed: its recipe, its inputs and a folder to fill."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from simon.artifacts import store
from simon.artifacts.artifact import Artifact, simulated_mark
from simon.artifacts.receipts import Receipts
from simon.artifacts.sources import Source
from simon.core.files import sha256
from simon.networks.hub_file import HubFile

# Work is saved after each batch or epoch, or after several that together take no longer than this.
CHECKPOINT_SECONDS = 3.0


def open_array(root: Path, artifact: Artifact, name: str | None = None) -> xr.DataArray:
    """One array of a finished artifact. Most have one, named after their stage."""
    return store.read_finished(root / artifact.path, name or artifact.stage)


class Part(NamedTuple):
    """Every `of`th shard of the images, from shard `number`."""

    number: int = 0
    of: int = 1


WHOLE = Part()


class Job:
    def __init__(self, root: Path, artifact: Artifact, part: Part = WHOLE) -> None:
        self.part = part
        self.root, self.artifact, self.settings = root, artifact, artifact.settings
        self.partial = root / artifact.partial_path
        self.output = self.partial / "output"
        # Whatever lets a killed job go on. It is not part of the artifact.
        self.scratch = self.partial / "scratch"
        self.notes: dict[str, Any] = {}

    def title(self, text: str) -> str:
        return text + simulated_mark(self.artifact.simulated)

    def open(self, part: str, name: str | None = None) -> xr.DataArray:
        return open_array(self.root, self.artifact.inputs[part], name)

    def source(self, name: str) -> Source:
        return self.artifact.sources[name]

    def weights(self) -> Path:
        from simon.artifacts.downloads.weights import locate_weights

        assert self.artifact.weights
        path = locate_weights(self.root, self.artifact.weights)
        checksum = sha256(path)
        self.notes["weights_sha256"] = checksum
        origin = self.artifact.weights.origin
        if isinstance(origin, HubFile) and not origin.sha256:
            Receipts(self.root).pin(origin.repository, checksum, path)
        return path

    def ran_on(self, device: object, dtype: object) -> None:
        self.notes |= {"device": str(device), "dtype": str(dtype).removeprefix("torch.")}

    def create(
        self, name: str, dims: Sequence[str], shape: Sequence[int], dtype: Any, labels: store.Labels
    ) -> store.ZarrArray:
        return store.create(self.output / f"{name}.zarr", dims, shape, dtype, labels, self.artifact.simulated)

    def write(self, name: str, dims: Sequence[str], values: np.ndarray, labels: store.Labels) -> None:
        self.create(name, dims, values.shape, values.dtype, labels)[:] = values
