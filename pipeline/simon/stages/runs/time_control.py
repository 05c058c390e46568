"""The control for a blocked design: can the images be retrieved from the time of their trials alone?

Slow changes in the EEG tell trials apart by their time. Where time also tells what was shown, a model
can score well with no response to any image.
"""

from collections.abc import Sequence
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simon.alignment.verdict import judge
from simon.datasets.common.trial_log import TrialLog

# It is strict, since a sound result is denied as often as this.
_SIGNIFICANT = 0.005
_NEIGHBOURS = 4  # on each side
_HIGHEST_P_VALUE = 0.999  # A p-value of 1 has no finite z-score.

Targets = dict[str, NDArray[np.floating]]  # each image's embedding


def retrieve_by_time(train: TrialLog, test: TrialLog, targets: Targets) -> dict[str, Any] | None:
    """Score a model that answers each test trial with the images of the training trials around it.

    Those are of its own recording or, if that has none, at the same stage of any recording.
    """
    train = _usable_trials(train, targets)
    test = _usable_trials(test, targets)
    gallery = np.unique(test.image)
    if len(gallery) < 2 or not len(train.image):
        return None
    mean_target = np.mean([targets[image] for image in np.unique(train.image)], axis=0)
    answers = np.zeros((len(gallery), len(mean_target)))  # the sum over each test image's trials
    for recording in np.unique(test.recording):
        tested = test.only(test.recording == recording)
        known = train.only(train.recording == recording) if recording in train.recording else train
        rows = np.searchsorted(gallery, tested.image)
        for row, neighbours in zip(rows, _images_around(tested.position, known), strict=True):
            answers[row] += np.mean([targets[image] for image in neighbours], axis=0) - mean_target
    gallery_targets = np.array([targets[image] for image in gallery]) - mean_target
    verdict = judge([-answers @ gallery_targets.T])
    return {"pairwise": verdict["pairwise"], "p_value": verdict["p_value"]}


def _usable_trials(log: TrialLog, targets: Targets) -> TrialLog:
    """Return the trials whose time is known, and whose image the run uses."""
    return log.only(np.isfinite(log.position) & np.isin(log.image, list(targets)))


def _images_around(positions: NDArray[np.float64], log: TrialLog) -> list[NDArray[np.str_]]:
    """Return, for each position, the images of the log's trials just before and after it."""
    order = np.argsort(log.position, kind="stable")
    images = log.image[order]
    places = np.searchsorted(log.position[order], positions)
    return [images[max(0, place - _NEIGHBOURS) : place + _NEIGHBOURS] for place in places]


def pool_time_controls(of_folds: Sequence[dict[str, Any] | None]) -> dict[str, Any] | None:
    """Combine the folds' tests by Stouffer's method, with the variance doubled as in `judge`."""
    controls = [control for control in of_folds if control]
    if not controls:
        return None
    z_scores = [NormalDist().inv_cdf(min(control["p_value"], _HIGHEST_P_VALUE)) for control in controls]
    return {
        "pairwise": float(np.mean([control["pairwise"] for control in controls])),
        "p_value": NormalDist().cdf(sum(z_scores) / (2 * len(controls)) ** 0.5),
    }


def is_confounded(control: dict[str, Any] | None) -> bool:
    return control is not None and bool(control["p_value"] < _SIGNIFICANT)
