"""The control for a blocked design: can the images be retrieved from the time of their trials alone?

Slow changes in the EEG tell trials apart by their time. Where time also tells what was shown, a model
can score well with no response to any image.
"""

from collections.abc import Mapping, Sequence
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simon.alignment.verdict import judge
from simon.datasets.trial_log import TrialLog

# It is strict, since a sound result is denied as often as this.
_SIGNIFICANT = 0.005
_NEIGHBOURS = 4  # on each side

Targets = Mapping[str, NDArray[np.floating]]  # each image's embedding


def retrieve_by_time(train: TrialLog, test: TrialLog, targets: Targets) -> dict[str, Any] | None:
    """Score a model that answers each test trial with the images of the training trials around it.

    Those are of its own recording or, if that has none, at the same stage of any recording.
    """
    train, test = (
        log.only(np.isfinite(log.position) & np.isin(log.image, list(targets))) for log in (train, test)
    )
    gallery = np.unique(test.image)
    if len(gallery) < 2 or not len(train.image):
        return None
    mean = np.mean([targets[image] for image in np.unique(train.image)], axis=0)
    answers = np.zeros((len(gallery), len(mean)))
    for recording in np.unique(test.recording):
        near = train.only(train.recording == recording) if recording in train.recording else train
        order = np.argsort(near.position, kind="stable")
        tested = test.only(test.recording == recording)
        places = np.searchsorted(near.position[order], tested.position)
        for row, place in zip(np.searchsorted(gallery, tested.image), places, strict=True):
            around = near.image[order[max(0, place - _NEIGHBOURS) : place + _NEIGHBOURS]]
            answers[row] += np.mean([targets[image] for image in around], axis=0) - mean
    verdict = judge([-answers @ (np.array([targets[image] for image in gallery]) - mean).T])
    return {name: verdict[name] for name in ("pairwise", "p_value")}


def pool_time_controls(of_folds: Sequence[dict[str, Any] | None]) -> dict[str, Any] | None:
    """Combine the folds' tests by Stouffer's method, with the variance doubled as in `judge`."""
    if not (controls := [control for control in of_folds if control]):
        return None
    deviates = [NormalDist().inv_cdf(min(control["p_value"], 0.999)) for control in controls]
    return {
        "pairwise": float(np.mean([control["pairwise"] for control in controls])),
        "p_value": NormalDist().cdf(sum(deviates) / (2 * len(controls)) ** 0.5),
    }


def is_confounded(control: dict[str, Any] | None) -> bool:
    return control is not None and bool(control["p_value"] < _SIGNIFICANT)
