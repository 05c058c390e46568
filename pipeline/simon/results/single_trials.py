"""Scores a finished run on its subject's single test trials."""

from pathlib import Path

import pandas as pd
import torch

from simon.alignment.saved import member_folders, read_model
from simon.api.decoder import Decoder, Gallery
from simon.artifacts.store import read_finished
from simon.stages.runs.pairing import embedding_arrays
from simon.stages.runs.saved_inputs import embedding_recipes


def stored_gallery(root: Path, run: str, decoder: Decoder) -> Gallery:
    """A run's test images, from the workspace's own embeddings."""
    members = [read_model(folder) for folder in member_folders(root / run)]
    images = members[0].test_images
    embeddings = [
        [
            torch.from_numpy(array.sel(image=images).values)
            for array in embedding_arrays(root, embedding_recipes(saved), saved.layers)
        ]
        for saved in members
    ]
    return decoder.gallery_of(images, embeddings)


def accuracy_by_trials(root: Path, run: str, trials: str) -> pd.DataFrame:
    decoder, single = Decoder.load(root / run), read_finished(root / trials, "test")
    return decoder.accuracy(single, stored_gallery(root, run, decoder), single.image.values.tolist())
