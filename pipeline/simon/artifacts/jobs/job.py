"""What a stage is handed: its recipe, its inputs and a folder to fill."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from simon.artifacts import store
from simon.artifacts.artifact import Artifact, simulated_mark
from simon.artifacts.receipts import Receipts
from simon.artifacts.reuse.choosing import Reuse
from simon.artifacts.sources import Source
from simon.core.files import sha256

# Work is saved after each batch or epoch, or after several that together take no longer than this.
CHECKPOINT_SECONDS = 3.0


def open_array(root: Path, artifact: Artifact, name: str | None = None) -> xr.DataArray:
    """Return one array of a finished artifact. Most have only one, named after their stage."""
    return store.read_finished(root / artifact.path, name or artifact.stage)


class Part(NamedTuple):
    """A share of a job's images. Their shards are dealt in turn to `n_parts` parts, numbered from 0."""

    number: int = 0
    n_parts: int = 1


WHOLE = Part()


class Job:
    """The building of one artifact. A stage writes to `output`, and its `notes` go into the record."""

    def __init__(self, root: Path, artifact: Artifact, part: Part = WHOLE) -> None:
        self.root = root
        self.artifact = artifact
        self.settings = artifact.settings
        self.part = part
        self.partial = root / artifact.partial_path
        self.output = self.partial / "output"
        # This holds whatever lets a killed job go on, and is deleted at the end.
        self.scratch = self.partial / "scratch"
        self.notes: dict[str, Any] = {}
        self.reuse = Reuse()  # It offers nothing, unless the stage says what a row depends on.

    def title(self, text: str) -> str:
        """Return the title of a progress bar, which says if the data are simulated."""
        return text + simulated_mark(self.artifact.simulated)

    def open(self, input_name: str, name: str | None = None) -> xr.DataArray:
        """Return one array of one of the artifact's inputs."""
        return open_array(self.root, self.artifact.inputs[input_name], name)

    def source(self, name: str) -> Source:
        return self.artifact.sources[name]

    def weights(self) -> Path:
        """Return the file of the artifact's weights, and note its hash. It is downloaded if need be."""
        from simon.artifacts.downloads.weights import locate_weights

        assert self.artifact.weights
        path = locate_weights(self.root, self.artifact.weights)
        origin = self.artifact.weights.origin
        if isinstance(origin, Source):
            checksum = sha256(path)
        elif origin.sha256:
            checksum = origin.sha256  # `locate_weights` has just checked the file against it.
        else:
            checksum = sha256(path)
            Receipts(self.root).pin(origin.repository, checksum, path)
        self.notes["weights_sha256"] = checksum
        return path

    def ran_on(self, device: object, dtype: object) -> None:
        """Note the torch device and the number format that the work uses."""
        self.notes |= {"device": str(device), "dtype": str(dtype).removeprefix("torch.")}

    def create(
        self, name: str, dims: Sequence[str], shape: Sequence[int], dtype: Any, labels: store.Labels
    ) -> store.ZarrArray:
        """Return a new array of the artifact, for the stage to fill."""
        return store.create(self.output / f"{name}.zarr", dims, shape, dtype, labels, self.artifact.simulated)

    def write(self, name: str, dims: Sequence[str], values: np.ndarray, labels: store.Labels) -> None:
        self.create(name, dims, values.shape, values.dtype, labels)[:] = values
