"""Makes the empty arrays that are filled image by image."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from simon.artifacts import store
from simon.artifacts.jobs.job import Job
from simon.core.files import locked


class ArrayForm(NamedTuple):
    """What one image's row of an array is like."""

    dims: Sequence[str]
    shape: Sequence[int]
    dtype: np.dtype[Any]
    labels: store.Labels


def create_once(job: Job, forms: Mapping[str, ArrayForm], image_labels: store.Labels) -> None:
    """Make an array of each name, unless this job or an earlier one has made them."""
    mark = job.scratch / "created"
    with locked(job.partial / "creating"):  # The jobs of other parts write to the same arrays.
        if mark.exists():
            return
        for name, form in forms.items():
            shape = (count_images(image_labels), *form.shape)
            job.create(name, ["image", *form.dims], shape, form.dtype, {**image_labels, **form.labels})
        mark.touch()


def count_images(image_labels: store.Labels) -> int:
    _, ids = image_labels["image"]
    return int(np.size(ids))
