"""Where and when each of a lab's trials was recorded, and a fingerprint of its signal."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from simon.core.errors import SimonError, join_names
from simon.datasets.subject import Trials
from simon.eeg.fingerprints import Fingerprints, fingerprints, recordings_within


class TrialLog(NamedTuple):
    """The facts of a subject's trials. Each field has one row for each trial."""

    fingerprint: Fingerprints
    image: NDArray[np.str_]
    split: NDArray[np.str_]
    recording: NDArray[np.str_]
    position: NDArray[np.float64]  # from 0 to 1 through its recording, or NaN if that is not known

    @classmethod
    def of(cls, trials: Trials, images: Sequence[str], split: str) -> Self:
        """Return the log of single trials that have origins. `images` are those of their split."""
        assert trials.origins is not None
        shown = np.array(images)[trials.images]
        return cls(fingerprints(trials.sums), shown, np.full(len(shown), split), *trials.origins)

    @classmethod
    def joined(cls, logs: Sequence[Self]) -> Self:
        """Return one log with the trials of all these."""
        return cls._make(np.concatenate(columns) for columns in zip(*logs, strict=True))

    def only(self, is_kept: NDArray[np.bool_]) -> Self:
        """Return the log of the trials that are kept."""
        return type(self)._make(column[is_kept] for column in self)


def refuse_shared_trials(name: str, log: TrialLog, other_name: str, other: TrialLog) -> None:
    """Raise if two subjects have trials of one recording."""
    shared = recordings_within(log.fingerprint, log.recording, other.fingerprint)
    shared += recordings_within(other.fingerprint, other.recording, log.fingerprint)
    if shared:
        raise SimonError(
            f"{name} and {other_name} have the same signal, in {join_names(shared)}. "
            "A model of one would be tested on its own training data in the other. "
            "Remove the copy from the events."
        )
