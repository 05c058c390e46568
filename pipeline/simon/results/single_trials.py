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
    """Return top-1 and top-5 by the number of averaged trials and the gallery's size."""
    read_record(root / run)
    folders = member_folders(root / run)
    members = [read_model(folder) for folder in folders]
    images = members[0].test_images
    gallery = make_gallery(
        [load_aligner(folder, root) for folder in folders],
        images,
        [stored_embeddings(root, saved, images) for saved in members],
    )
    single = read_finished(root / trials, "test").load()
    eeg = [
        single.sel(channel=saved.blueprint.channels, time=saved.blueprint.times).values for saved in members
    ]
    has_signal = np.all([of_member.any(axis=(1, 2)) for of_member in eeg], axis=0)
    columns = np.array([images.index(image) for image in single.image.values[has_signal]])
    return gallery.accuracy([of_member[has_signal] for of_member in eeg], columns)


def stored_embeddings(root: Path, saved: SavedModel, images: list[str]) -> list[torch.Tensor]:
    """Return the workspace's embeddings of these images, for each of a model's views and layers."""
    arrays = embedding_arrays(root, embedding_recipes(saved), saved.layers)
    return [torch.from_numpy(array.sel(image=images).values) for array in arrays]
