"""The photographs, as one array."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from simon.datasets.layout import concept_of, image_id
from simon.datasets.photographs import read_stimulus
from simon.stages.job import Job
from simon.stages.rows import fill_by_image

PIXEL_DIMS = ("y", "x", "colour")
COLOURS = {"colour": ("colour", ["red", "green", "blue"])}


def stimuli(job: Job) -> None:
    table: list[tuple[str, ...]] = []
    for split, source in job.artifact.sources.items():
        files, listed = source.files(job.root), source.listed(job.root) if source.listing else {}
        ids = listed.get("ids", files) if source.listing else [image_id(split, name) for name in files]
        concepts = listed["concepts"].values() if source.listing else map(concept_of, ids)
        table += zip(ids, [split] * len(files), concepts, files.values(), strict=True)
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
