"""Scores a finished run on its subject's single test trials."""

from pathlib import Path

import numpy as np
import pandas as pd
import torch

from simon.alignment.gallery import make_gallery
from simon.alignment.saved import SavedModel, load_aligner, member_folders, read_model
from simon.artifacts.records import read_record
from simon.artifacts.store import read_finished
from simon.stages.runs.pairing import embedding_arrays
from simon.stages.runs.saved_inputs import embedding_recipes


def accuracy_by_trials(root: Path, run: str, trials: str) -> pd.DataFrame:
    """Return top-1 and top-5 by the number of averaged trials and the gallery's size.

    `run` and `trials` are the paths of artifacts. The run may be one model, or an ensemble of several.
    """
    read_record(root / run)  # This raises if the run is damaged.
    folders = member_folders(root / run)
    members = [read_model(folder) for folder in folders]
    images = members[0].test_images
    gallery = make_gallery(
        [load_aligner(folder, root) for folder in folders],
        images,
        [stored_embeddings(root, saved, images) for saved in members],
    )
    test_trials = read_finished(root / trials, "test").load()
    # Each member reads its own channels and times, as (trial, channel, time).
    eeg_by_member = [
        test_trials.sel(channel=saved.blueprint.channels, time=saved.blueprint.times).values
        for saved in members
    ]
    has_signal = np.all([eeg.any(axis=(1, 2)) for eeg in eeg_by_member], axis=0)
    seen = np.array([images.index(image) for image in test_trials.image.values[has_signal]])
    return gallery.accuracy([eeg[has_signal] for eeg in eeg_by_member], seen)


def stored_embeddings(root: Path, saved: SavedModel, images: list[str]) -> list[torch.Tensor]:
    """Return the workspace's embeddings of these images, for each of a model's views and layers."""
    arrays = embedding_arrays(root, embedding_recipes(saved), saved.layers)
    return [torch.from_numpy(array.sel(image=images).values) for array in arrays]
