"""`simon.Decoder`: a trained model, for new EEG and new images."""

import warnings
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import torch
import xarray as xr
from threadpoolctl import ThreadpoolController
from torch import Tensor

from simon.alignment.gallery import Gallery, make_gallery
from simon.alignment.model import Aligner
from simon.alignment.saved import (
    DESCRIPTION,
    WHITENING,
    SavedEnsemble,
    SavedModel,
    load_aligner,
    member_folders,
    read_model,
    write_model,
)
from simon.api.gallery import embed_folder, gallery_images, known_ending
from simon.api.locating import locate_model, require_trusted
from simon.api.responses import Preparation, describe_problems, open_eeg, require_usable
from simon.artifacts.artifact import recipes_to_json
from simon.core.errors import SimonError, join_names, suggestion
from simon.core.files import write_json
from simon.datasets.lab.events import session_name
from simon.eeg.rejection import limits_as_json, pooled_limits
from simon.eeg.whitening import pooled
from simon.networks.checkpoint import read_tensors
from simon.stages.runs.saved_inputs import embedding_recipes

_NUMPY_THREADS = ThreadpoolController().select(user_api="blas")


class BadTrialWarning(UserWarning):
    """Some trials could not be used, and the others were decoded."""


@dataclass(frozen=True)
class _Member:
    name: str
    saved: SavedModel
    model: Aligner
    covariances: np.ndarray | None  # of each session
    preparation: Preparation

    def preparation_of_session(self, row: int) -> Preparation:
        limits = self.saved.session_limits
        return Preparation(self.saved, np.asarray(self.covariances)[row], limits[row] if limits else None)


class _Prepared(NamedTuple):
    trials: list[np.ndarray]  # of each member, as (trial, channel, time)
    problems: np.ndarray  # why each trial cannot be used, or an empty text


class Decoder:
    """Runs on the CPU. Make one with `load`.

    EEG is a file, `mne.Epochs`, or `mne.io.Raw` with `onsets` in seconds, all as they were recorded; or an
    array that is whitened already, as `Workspace.epochs` returns.
    """

    def __init__(self, members: list[_Member], workspace: Path) -> None:
        self._members, self._workspace = members, workspace

    @classmethod
    def load(cls, path: str | Path, trust: Collection[str] = ()) -> Self:
        """Load the model of a result's JSON file, of a run's artifact, or of a folder that `save` wrote.

        `trust` names the installed plug-ins, as `module:name`, that the model may call.
        """
        folder, workspace, chosen_plugins = locate_model(Path(path).expanduser().absolute())
        trusted = chosen_plugins | ({trust} if isinstance(trust, str) else set(trust))
        folders = member_folders(folder)
        for member_folder in folders:
            require_trusted(read_model(member_folder), workspace, trusted)
        return cls([_load_member(member_folder, workspace) for member_folder in folders], workspace)

    def __repr__(self) -> str:
        return f"<Decoder of {self._members[0].saved.subject}{', simulated' * self.simulated}>"

    @property
    def simulated(self) -> bool:
        return self._members[0].saved.simulated

    @property
    def channels(self) -> list[str]:
        """Those that the encoder reads, which new EEG must have."""
        return list(dict.fromkeys(name for each in self._members for name in each.saved.blueprint.channels))

    @property
    def times(self) -> list[float]:
        return sorted({time for each in self._members for time in each.saved.blueprint.times})

    @property
    def sessions(self) -> list[str]:
        """Those whose whitening it carries. By default it uses their mean."""
        return self._members[0].saved.sessions

    def with_session(self, name: str | int) -> Self:
        name = str(name) if str(name) in self.sessions else session_name(str(name))
        if name not in self.sessions:
            raise SimonError(f"The model has no session {name!r}. {suggestion(name, self.sessions)}")
        row = self.sessions.index(name)
        return self._whitened_by([each.preparation_of_session(row) for each in self._members], name)

    def calibrate(self, eeg: Any, onsets: Any = None) -> Self:
        """A decoder that is whitened by a new session's own EEG, which needs no labels."""
        opened = open_eeg(eeg, self._members[0].saved.reader_options)
        return self._whitened_by(
            [each.preparation.calibrated(opened, onsets) for each in self._members], "calibration"
        )

    def _whitened_by(self, preparations: list[Preparation], session: str) -> Self:
        members = [
            replace(
                each,
                saved=each.saved.model_copy(
                    update={
                        "sessions": [session],
                        "limits": [] if own.limits is None else [limits_as_json(own.limits)],
                    }
                ),
                covariances=np.array([own.covariance]),
                preparation=own,
            )
            for each, own in zip(self._members, preparations, strict=True)
        ]
        return type(self)(members, self._workspace)

    def save(self, folder: str | Path) -> None:
        """With any calibration. The folder must be new or empty."""
        if (folder := Path(folder)).exists() and any(folder.iterdir()):
            raise SimonError(f"{folder} is not empty. Nothing was changed.")
        for each in self._members:
            (own := folder / each.name if self._members[1:] else folder).mkdir(parents=True, exist_ok=True)
            image_side = recipes_to_json(embedding_recipes(each.saved), self._workspace)
            saved = each.saved.model_copy(update={"image_side": image_side})
            write_model(own, saved, each.model.state_dict(), each.covariances)
        if self._members[1:]:
            ensemble = SavedEnsemble(simulated=self.simulated, members=[each.name for each in self._members])
            write_json(folder / DESCRIPTION, ensemble.model_dump())

    def gallery(self, folder: str | Path) -> Gallery:
        """Every image under a folder. Embeddings are cached, so only new or changed images take time."""
        names = gallery_images(folder := Path(folder).expanduser())
        return self.gallery_of(
            names, [embed_folder(m.saved, self._workspace, folder, names) for m in self._members]
        )

    def gallery_of(self, images: list[str], embeddings: Sequence[Sequence[Tensor]]) -> Gallery:
        """Return the gallery of images that are embedded already, by each member, view and layer."""
        return make_gallery([member.model for member in self._members], images, embeddings)

    def scores(
        self,
        eeg: Any,
        gallery: Gallery | str | Path,
        onsets: Any = None,
        queries: Sequence[Hashable] | None = None,
    ) -> xr.DataArray:
        """(query, image), where higher is better. Trials with one label in `queries` are averaged.

        A bad trial is left out, with a warning. The label `trials` counts those that each query kept. A
        query that kept none has NaN scores, and its label `problem` says why.
        """
        gallery, (trials, problems) = self._gallery(gallery), self._prepare(eeg, onsets)
        groups, labels = pd.factorize(np.arange(len(problems)) if queries is None else np.asarray(queries))
        if len(groups) != len(problems) or groups.min() < 0:
            raise SimonError(f"Each of the {len(problems)} trials needs a label in `queries`.")
        is_usable = problems == ""
        counts = np.bincount(groups[is_usable], minlength=len(labels))
        answered = np.flatnonzero(counts)
        scores = np.full((len(labels), len(gallery)), np.nan)
        if len(answered):
            means = [_group_means(own[is_usable], groups[is_usable]) for own in trials]
            scores[answered] = -gallery.distances(means).numpy()
        first_problems = problems[np.unique(groups, return_index=True)[1]]
        coordinates = {
            "query": labels,
            "image": pd.Index(gallery.images, object),
            "trials": ("query", counts),
            "problem": ("query", np.where(counts > 0, "", first_problems)),
        }
        return xr.DataArray(scores, coordinates, ("query", "image"), "score", {"simulated": self.simulated})

    def retrieve(
        self,
        eeg: Any,
        gallery: Gallery | str | Path,
        onsets: Any = None,
        queries: Sequence[Hashable] | None = None,
        top: int | None = 5,
    ) -> pd.DataFrame:
        """Rows of query, rank, image and score: each query's `top` images, or with None all.

        A query with no usable trial gets one row with no image, and a further column `problem` says why.
        """
        if top is not None and top < 1:
            raise SimonError(f"top must be at least 1, not {top}.")
        scores = self.scores(eeg, gallery, onsets, queries)
        count = min(top or scores.shape[1], scores.shape[1])
        best, columns = torch.from_numpy(scores.values).topk(count)
        table = pd.DataFrame(
            {
                "query": np.repeat(scores["query"].values, count),
                "rank": np.tile(np.arange(count) + 1, len(scores)),
                "image": scores.image.values[columns.flatten().numpy()],
                "score": best.flatten().numpy(),
            }
        )
        if scores.trials.all():
            return table
        table = table.assign(problem=np.repeat(scores.problem.values, count)).astype({"rank": "Int64"})
        table = table[(table.problem == "") | (table["rank"] == 1)].reset_index(drop=True)
        table.loc[table.problem != "", ["rank", "image"]] = None
        return table

    def accuracy(
        self, eeg: Any, gallery: Gallery | str | Path, shown: Sequence[str], onsets: Any = None
    ) -> pd.DataFrame:
        """Top-1 and top-5 by the number of averaged trials and the gallery's size.

        `shown` has each trial's image: its path within the gallery's folder, or a path that ends in it.
        """
        gallery, (trials, problems) = self._gallery(gallery), self._prepare(eeg, onsets)
        columns = _columns(gallery, [str(name) for name in np.asarray(shown)])
        if len(columns) != len(trials[0]):
            raise SimonError(f"There are {len(trials[0])} trials, but `shown` names {len(columns)} images.")
        is_usable = problems == ""
        require_usable(problems, "The EEG")
        return gallery.accuracy([of_member[is_usable] for of_member in trials], columns[is_usable])

    def _gallery(self, gallery: Gallery | str | Path) -> Gallery:
        if not isinstance(gallery, Gallery):
            return self.gallery(gallery)
        if list(gallery.matrices) != [each.model for each in self._members]:
            raise SimonError("This gallery was made by another decoder.")
        return gallery

    def _prepare(self, eeg: Any, onsets: Any) -> _Prepared:
        """A trial that any member of an ensemble cannot use is used by none."""
        opened = open_eeg(eeg, self._members[0].saved.reader_options)
        # NumPy's threads spin on after their work, and torch would wait milliseconds for their cores.
        with _NUMPY_THREADS.limit(limits=1):
            responses = [each.preparation.prepare(opened, onsets) for each in self._members]
        problems = responses[0].problems
        for other in responses[1:]:
            problems = np.where(problems == "", other.problems, problems)
        if n_bad := np.count_nonzero(problems):
            message = f"{n_bad:,} of {len(problems):,} trials are left out: {describe_problems(problems)}."
            warnings.warn(message, BadTrialWarning, stacklevel=3)
        return _Prepared([own.trials for own in responses], problems)


def _group_means(trials: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Return the mean trial of each group that has any, in the groups' order."""
    order = np.argsort(groups, kind="stable")
    _, starts, counts = np.unique(groups[order], return_index=True, return_counts=True)
    return np.asarray(np.add.reduceat(trials[order], starts) / counts[:, None, None].astype(np.float32))


def _columns(gallery: Gallery, shown: list[str]) -> np.ndarray:
    position = {name: column for column, name in enumerate(gallery.images)}
    found = {name: known_ending(name.replace("\\", "/").split("/"), position) for name in set(shown)}
    columns = {name: position[end] for name, end in found.items() if end is not None}
    if missing := sorted(found.keys() - columns.keys()):
        raise SimonError(f"The gallery lacks {join_names(missing)}.")
    return np.array([columns[name] for name in shown])


def _load_member(folder: Path, workspace: Path) -> _Member:
    saved, model = read_model(folder), load_aligner(folder, workspace)
    covariances = read_tensors(folder / WHITENING)["covariances"].numpy() if saved.sessions else None
    limits = pooled_limits(saved.session_limits) if saved.limits else None
    preparation = Preparation(saved, None if covariances is None else pooled(covariances), limits)
    return _Member(folder.name, saved, model, covariances, preparation)
