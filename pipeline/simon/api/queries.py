"""Averages trials into queries, and lists the best images of each query in a table."""

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd
import torch
import xarray as xr

from simon.alignment.gallery import Gallery
from simon.core.errors import SimonError


def score_queries(
    gallery: Gallery, trials: list[np.ndarray], problems: np.ndarray, queries: Sequence[Hashable] | None
) -> xr.DataArray:
    """Return the scores (query, image) of the mean of each query's usable trials.

    `trials` has (trial, channel, time) for each member. `problems` and `queries` have a value for each trial.
    """
    n_trials = len(problems)
    query_of_trial, labels = pd.factorize(np.arange(n_trials) if queries is None else np.asarray(queries))
    if len(query_of_trial) != n_trials or query_of_trial.min() < 0:  # A missing label is numbered -1.
        raise SimonError(f"Each of the {n_trials} trials needs a label in `queries`.")

    is_usable = problems == ""
    usable_counts = np.bincount(query_of_trial[is_usable], minlength=len(labels))
    scores = np.full((len(labels), len(gallery)), np.nan)
    if is_usable.any():
        means = [_group_means(of_member[is_usable], query_of_trial[is_usable]) for of_member in trials]
        scores[usable_counts > 0] = -gallery.distances(means).numpy()

    _, first_trials = np.unique(query_of_trial, return_index=True)
    coordinates = {
        "query": labels,
        "image": pd.Index(gallery.images, object),
        "trials": ("query", usable_counts),
        "problem": ("query", np.where(usable_counts > 0, "", problems[first_trials])),
    }
    return xr.DataArray(scores, coords=coordinates, dims=("query", "image"), name="score")


def best_images(scores: xr.DataArray, top: int | None) -> pd.DataFrame:
    """Return a row for each of the `top` best images of each query, from the scores (query, image)."""
    n_queries, n_images = scores.shape
    count = n_images if top is None else min(top, n_images)
    best_scores, columns = torch.from_numpy(scores.values).topk(count)
    table = pd.DataFrame(
        {
            "query": np.repeat(scores["query"].values, count),
            "rank": np.tile(np.arange(count) + 1, n_queries),
            "image": scores.image.values[columns.flatten().numpy()],
            "score": best_scores.flatten().numpy(),
        }
    )
    if scores.trials.all():
        return table

    # A query without a usable trial keeps a single row, which says why it has no images.
    table = table.assign(problem=np.repeat(scores.problem.values, count)).astype({"rank": "Int64"})
    table = table[(table.problem == "") | (table["rank"] == 1)].reset_index(drop=True)
    table.loc[table.problem != "", ["rank", "image"]] = None
    return table


def _group_means(trials: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Return the mean trial of each group that has any, in the groups' order."""
    order = np.argsort(groups, kind="stable")
    _, starts, counts = np.unique(groups[order], return_index=True, return_counts=True)
    sums = np.add.reduceat(trials[order], starts)
    return np.asarray(sums / counts[:, None, None].astype(np.float32))
