"""One trained model within a Decoder. An ensemble has several members, and any other model has one."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from simon.alignment.model import Aligner
from simon.alignment.saved import WHITENING, SavedModel, load_aligner, read_model, write_model
from simon.api.responses import Preparation
from simon.artifacts.artifact import recipes_to_json
from simon.eeg.rejection import limits_as_json, pooled_limits
from simon.eeg.whitening import pooled
from simon.networks.checkpoint import read_tensors
from simon.stages.runs.saved_inputs import embedding_recipes


@dataclass(frozen=True)
class Member:
    name: str  # In a saved ensemble, this is the name of the member's folder.
    saved: SavedModel
    model: Aligner
    covariances: np.ndarray | None  # (session, channel, channel), or None if the EEG came preprocessed
    preparation: Preparation

    @classmethod
    def load(cls, folder: Path, workspace: Path) -> Self:
        """Read a model, which starts with the whitening and amplitude limits of all its sessions pooled."""
        saved = read_model(folder)
        model = load_aligner(folder, workspace)
        covariances, pooled_covariance = None, None
        if saved.sessions:
            covariances = read_tensors(folder / WHITENING)["covariances"].numpy()
            pooled_covariance = pooled(covariances)
        limits = pooled_limits(saved.session_limits) if saved.limits else None
        return cls(folder.name, saved, model, covariances, Preparation(saved, pooled_covariance, limits))

    def save(self, folder: Path, workspace: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        image_side = recipes_to_json(embedding_recipes(self.saved), workspace)
        saved = self.saved.model_copy(update={"image_side": image_side})
        write_model(folder, saved, self.model.state_dict(), self.covariances)

    def session_preparation(self, row: int) -> Preparation:
        """Return the whitening and the amplitude limits of one training session."""
        covariance = np.asarray(self.covariances)[row]
        limits = self.saved.session_limits
        return Preparation(self.saved, covariance, limits[row] if limits else None)

    def with_preparation(self, preparation: Preparation, session: str) -> Self:
        """Return a copy whose only session has this name, and this whitening and these limits."""
        limits = [] if preparation.limits is None else [limits_as_json(preparation.limits)]
        return replace(
            self,
            saved=self.saved.model_copy(update={"sessions": [session], "limits": limits}),
            covariances=np.array([preparation.covariance]),
            preparation=preparation,
        )
