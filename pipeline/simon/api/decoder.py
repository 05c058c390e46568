"""`simon.Decoder` applies a trained model to new EEG and new images."""

import warnings
from collections.abc import Collection, Hashable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import xarray as xr
from threadpoolctl import ThreadpoolController
from torch import Tensor

from simon.alignment.gallery import Gallery, make_gallery
from simon.alignment.saved import DESCRIPTION, SavedEnsemble, SavedModel, member_folders, read_model
from simon.api.gallery import embed_folder, gallery_images, known_ending
from simon.api.locating import locate_model, require_trusted
from simon.api.member import Member
from simon.api.queries import best_images, score_queries
from simon.api.responses import describe_problems, open_eeg, require_usable
from simon.core.errors import SimonError, join_names, suggestion
from simon.core.files import write_json
from simon.datasets.lab.events import session_name

_NUMPY_THREADS = ThreadpoolController().select(user_api="blas")


class BadTrialWarning(UserWarning):
    """Some trials could not be used, and the others were decoded."""


class _PreparedTrials(NamedTuple):
    trials: list[np.ndarray]  # (trial, channel, time) for each member
    problems: np.ndarray  # why each trial cannot be used, or an empty text


class Decoder:
    """A trained model, which ranks images by how well they match a response. It runs on the CPU.

        decoder = simon.Decoder.load("results/intra/anna.json")
        decoder.retrieve("today.vhdr", "photos", onsets=[1.5, 2.75, 4.0])

    Wherever a method takes `eeg`, that can be:

    - an `mne.io.Raw` or a recording's file, with each trial's start in `onsets`, in seconds;
    - an `mne.Epochs`, an `mne.Evoked` or a file of epochs;
    - an array of (trial, channel, time) that is whitened already, such as `Workspace.epochs` returns.

    Give the first two in volts, as they were recorded. They are then cut, cleaned and whitened as the
    training data were.

    Wherever a method takes `gallery`, that is a folder of images, or what `Decoder.gallery` made of one.
    """

    def __init__(self, members: list[Member], workspace: Path) -> None:
        """Use `Decoder.load` or `Workspace.decoder` to make a decoder."""
        self._members = members
        self._workspace = workspace

    @classmethod
    def load(cls, path: str | Path, trust: Collection[str] = ()) -> Self:
        """Load the model of a result's JSON file, of a run's artifact, or of a folder that `save` wrote.

        `trust` names the installed plug-ins, as `module:name`, that the model may call.
        """
        location = locate_model(Path(path).expanduser().absolute())
        if isinstance(trust, str):
            trust = [trust]
        trusted = set(trust)
        folders = member_folders(location.folder)
        for folder in folders:
            require_trusted(read_model(folder), location.workspace, trusted)
        return cls([Member.load(folder, location.workspace) for folder in folders], location.workspace)

    def __repr__(self) -> str:
        mark = ", simulated" if self.simulated else ""
        return f"<Decoder of {self._saved.subject}{mark}>"

    @property
    def simulated(self) -> bool:
        """Whether the model was trained on simulated data."""
        return self._saved.simulated

    @property
    def channels(self) -> list[str]:
        """The names of the channels that the model reads. New EEG must have them all."""
        names = [name for member in self._members for name in member.saved.blueprint.channels]
        return list(dict.fromkeys(names))

    @property
    def times(self) -> list[float]:
        """The times of the samples that the model reads, in seconds from the image's onset."""
        return sorted({time for member in self._members for time in member.saved.blueprint.times})

    @property
    def sessions(self) -> list[str]:
        """The names of the sessions whose whitening the model carries. By default it uses their mean."""
        return self._saved.sessions

    def with_session(self, name: str | int) -> Self:
        """Return a new decoder that whitens as one of `sessions` was whitened, and not by their mean."""
        session = str(name)
        if session not in self.sessions:
            session = session_name(session)
        if session not in self.sessions:
            raise SimonError(f"The model has no session {session!r}. {suggestion(session, self.sessions)}")
        row = self.sessions.index(session)
        members = [
            member.with_preparation(member.session_preparation(row), session) for member in self._members
        ]
        return type(self)(members, self._workspace)

    def calibrate(self, eeg: Any, onsets: Any = None) -> Self:
        """Return a new decoder whose whitening is fitted to a new session's EEG. This needs no labels.

        `eeg` must be as it was recorded. Without `onsets`, a continuous recording is cut into back-to-back
        trials.

            decoder = decoder.calibrate("today.vhdr")
        """
        opened = open_eeg(eeg, self._saved.reader_options)
        members = [
            member.with_preparation(member.preparation.calibrated(opened, onsets), "calibration")
            for member in self._members
        ]
        return type(self)(members, self._workspace)

    def save(self, folder: str | Path) -> None:
        """Write the model, with any calibration, to a new or empty folder that `load` can read."""
        folder = Path(folder)
        if folder.exists() and any(folder.iterdir()):
            raise SimonError(f"{folder} is not empty. Nothing was changed.")
        if len(self._members) == 1:
            self._members[0].save(folder, self._workspace)
            return
        for member in self._members:
            member.save(folder / member.name, self._workspace)
        ensemble = SavedEnsemble(simulated=self.simulated, members=[member.name for member in self._members])
        write_json(folder / DESCRIPTION, ensemble.model_dump())

    def gallery(self, folder: str | Path) -> Gallery:
        """Return the gallery of all images in a folder and its subfolders. Make it once for many queries.

        Only images that neither the cache nor the workspace has embedded take time.
        """
        folder = Path(folder).expanduser()
        names = gallery_images(folder)
        embeddings = embed_folder([member.saved for member in self._members], self._workspace, folder, names)
        return self.gallery_of(names, embeddings)

    def gallery_of(self, images: list[str], embeddings: Sequence[Sequence[Tensor]]) -> Gallery:
        """Return the gallery of images that are embedded already.

        `embeddings` has a list for each member of an ensemble, or else one list. In it, each of the model's
        views and layers has a tensor with a row for each image.
        """
        return make_gallery([member.model for member in self._members], images, embeddings)

    def scores(
        self,
        eeg: Any,
        gallery: Gallery | str | Path,
        onsets: Any = None,
        queries: Sequence[Hashable] | None = None,
    ) -> xr.DataArray:
        """Return how well each image matches each query, as (query, image). Higher is better.

        `queries` has a label for each trial, and trials with the same label are averaged. Without it, each
        trial is a query, numbered from 0.

        A bad trial is left out, with a warning. The coordinate `trials` counts those that each query kept.
        A query that kept none has NaN scores, and the coordinate `problem` says why.

            scores = decoder.scores(raw, "photos", onsets=[1.5, 2.75, 4.0], queries=["a", "a", "b"])
            scores.sel(query="a").idxmax("image")
        """
        gallery = self._as_gallery(gallery)
        trials, problems = self._prepare(eeg, onsets)
        scores = score_queries(gallery, trials, problems, queries)
        scores.attrs["simulated"] = self.simulated
        return scores

    def retrieve(
        self,
        eeg: Any,
        gallery: Gallery | str | Path,
        onsets: Any = None,
        queries: Sequence[Hashable] | None = None,
        top: int | None = 5,
    ) -> pd.DataFrame:
        """Return each query's `top` best images, as a table with the columns query, rank, image and score.

        `top=None` lists every image. `queries` has a label for each trial, and trials with the same label
        are averaged. A query with no usable trial gets one row with no image, and a further column
        `problem` says why.

            ranked = decoder.retrieve(epochs, "photos", queries=epochs.events[:, 2], top=3)
        """
        if top is not None and top < 1:
            raise SimonError(f"top must be at least 1, not {top}.")
        return best_images(self.scores(eeg, gallery, onsets, queries), top)

    def accuracy(
        self, eeg: Any, gallery: Gallery | str | Path, shown: Sequence[str], onsets: Any = None
    ) -> pd.DataFrame:
        """Return a table of top-1 and top-5 in percent, by the number of averaged trials and gallery size.

        `shown` has each trial's image: its path within the gallery's folder, or a path that ends in it.

            decoder.accuracy(raw, "photos", shown=events.image, onsets=events.onset)
        """
        gallery = self._as_gallery(gallery)
        trials, problems = self._prepare(eeg, onsets)
        columns = _gallery_columns(gallery, [str(name) for name in np.asarray(shown)])
        if len(columns) != len(problems):
            raise SimonError(f"There are {len(problems)} trials, but `shown` names {len(columns)} images.")
        require_usable(problems, "The EEG")
        is_usable = problems == ""
        return gallery.accuracy([of_member[is_usable] for of_member in trials], columns[is_usable])

    @property
    def _saved(self) -> SavedModel:
        """The first member's description. All members share the subject, sessions and reader's options."""
        return self._members[0].saved

    def _as_gallery(self, gallery: Gallery | str | Path) -> Gallery:
        if not isinstance(gallery, Gallery):
            return self.gallery(gallery)
        if list(gallery.matrices) != [member.model for member in self._members]:
            raise SimonError("This gallery was made by another decoder.")
        return gallery

    def _prepare(self, eeg: Any, onsets: Any) -> _PreparedTrials:
        """Return what each member's encoder reads. A trial that any member cannot use is used by none."""
        opened = open_eeg(eeg, self._saved.reader_options)
        # NumPy's threads spin on after their work, and torch would wait milliseconds for their cores.
        with _NUMPY_THREADS.limit(limits=1):
            by_member = [member.preparation.prepare(opened, onsets) for member in self._members]
        problems = by_member[0].problems
        for responses in by_member[1:]:
            problems = np.where(problems == "", responses.problems, problems)
        if n_bad := np.count_nonzero(problems):
            message = f"{n_bad:,} of {len(problems):,} trials are left out: {describe_problems(problems)}."
            warnings.warn(message, BadTrialWarning, stacklevel=3)
        return _PreparedTrials([responses.trials for responses in by_member], problems)


def _gallery_columns(gallery: Gallery, shown: list[str]) -> np.ndarray:
    """Return the position in the gallery of each image that was shown."""
    column_by_name = {name: column for column, name in enumerate(gallery.images)}
    column_by_path = {}
    missing = []
    for path in set(shown):
        name = known_ending(path.replace("\\", "/").split("/"), column_by_name)
        if name is None:
            missing.append(path)
        else:
            column_by_path[path] = column_by_name[name]
    if missing:
        raise SimonError(f"The gallery lacks {join_names(sorted(missing))}.")
    return np.array([column_by_path[path] for path in shown])
