"""The photographs, as one array."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from simon.datasets.photographs import read_stimulus
from simon.datasets.registry import DATASETS
from simon.stages.job import Job
from simon.stages.rows import fill_by_image

PIXEL_DIMS = ("y", "x", "colour")
COLOURS = {"colour": ("colour", ["red", "green", "blue"])}


def stimuli(job: Job) -> None:
    table = [
        stimulus
        for split, source in job.artifact.sources.items()
        for stimulus in DATASETS[source.dataset].list_stimuli(job.root, split, source)
    ]
    *columns, paths = zip(*table, strict=True)
    labels = dict(zip(("image", "split", "concept"), columns, strict=True))
    with ThreadPoolExecutor(int(os.environ.get("OMP_NUM_THREADS", 0)) or None) as pool:
        fill_by_image(
            job,
            {"stimuli": PIXEL_DIMS},
            {name: ("image", values) for name, values in labels.items()},
            lambda rows: (np.stack(list(pool.map(read_stimulus, paths[rows]))),),
            lambda pixels: [pixels],
            labels=COLOURS,
        )
