"""The photographs, as one array."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from simon.datasets.layout import SPLITS, concept_of, image_id
from simon.datasets.photographs import read_stimulus
from simon.stages.job import Job
from simon.stages.rows import fill_by_image

PIXEL_DIMS = ("y", "x", "colour")
COLOURS = {"colour": ("colour", ["red", "green", "blue"])}


def stimuli(job: Job) -> None:
    table = [
        (image_id(split, name), split, path)
        for split in SPLITS
        for name, path in job.source(split).files(job.root).items()
    ]
    ids, splits, paths = zip(*table, strict=True)
    labels = {"image": ids, "split": splits, "concept": [concept_of(image) for image in ids]}
    with ThreadPoolExecutor(int(os.environ.get("OMP_NUM_THREADS", 0)) or None) as pool:
        fill_by_image(
            job,
            {"stimuli": PIXEL_DIMS},
            {name: ("image", values) for name, values in labels.items()},
            lambda rows: (np.stack(list(pool.map(read_stimulus, paths[rows]))),),
            lambda pixels: [pixels],
            labels=COLOURS,
        )
