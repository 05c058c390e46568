"""The stage that samples each image's fixations. The maths is in vision/fixations.py."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from simon.artifacts.artifact import Artifact
from simon.artifacts.code import load_plugin
from simon.core.plugins.names import is_plugin
from simon.stages.common.costs import Cost
from simon.stages.common.stage import ImageStage
from simon.vision.choices import draws_at_random

if TYPE_CHECKING:
    from torch import Tensor

    from simon.artifacts.jobs.job import Job
    from simon.stages.plan import Plan


# It takes a batch of mattes, of saliency maps and of seeds, and returns (image, fixation, 2), x then y.
Sampler = Callable[["Tensor", "Tensor", "Tensor"], "Tensor"]


class Fixations(ImageStage):
    name = "fixations"
    rule = "sample_fixations"
    reads = ("mattes", "saliency")
    row_depends_on = "pixels"

    def plan(self, plan: "Plan") -> Artifact:
        fixations = plan.settings.fixations
        inputs = {"mattes": plan.mattes, "saliency": plan.saliency}
        if not is_plugin(fixations.sampler):
            return self.artifact(settings=fixations.model_dump(), inputs=inputs)
        return self.artifact(
            # The other settings are the built-in samplers'. The threshold gives the foreground's area.
            settings=fixations.model_dump(include={"sampler", "count", "threshold"}),
            inputs=inputs,
            plugins={"sampler": plan.inputs.plugin(fixations.sampler)},
        )

    def build(self, job: "Job") -> None:
        from simon.artifacts.jobs.batches import fill_on_device, image_seeds

        sample = load_sampler(job.root, job.artifact)

        def sample_and_measure(mattes: "Tensor", saliency: "Tensor", seeds: "Tensor") -> list["Tensor"]:
            foreground_area = (mattes > job.settings["threshold"]).sum((1, 2))
            return [sample(mattes, saliency, seeds), foreground_area]

        mattes = job.open("mattes")
        fill_on_device(
            job,
            [mattes, job.open("saliency"), image_seeds(mattes)],
            sample_and_measure,
            outputs={"fixations": ("fixation", "axis"), "foreground_area": ()},
            labels={**fixation_numbers(job.artifact), "axis": ("axis", ["x", "y"])},
            cpu_batch=128,
        )

    def finish(self, job: "Job") -> None:
        from simon.artifacts import store

        area = store.read(job.output / "foreground_area.zarr")
        empty = area.image.values[area.values == 0].tolist()
        job.notes["images_without_foreground"] = empty
        if empty:
            print(f"{len(empty):,} of {len(area):,} images have no foreground.")

    def image_cost(self, artifact: Artifact) -> Cost:
        return Cost(gigabytes=0.02, seconds=0.0007)

    def depends_on_image_ids(self, artifact: Artifact) -> bool:
        return super().depends_on_image_ids(artifact) or draws_at_random(artifact.settings["sampler"])


def load_sampler(root: Path, fixations: Artifact) -> Sampler:
    """Return the function that samples this artifact's fixations."""
    import numpy as np

    from simon.datasets.common.photographs import SIDE
    from simon.stages.common.plugins import Output, image_by_image
    from simon.vision.fixations import sample_fixations

    if fixations.plugins:
        plugin, count = (
            load_plugin(root, "sampler", fixations.plugins["sampler"]),
            fixations.settings["count"],
        )
        return image_by_image(plugin, Output((count, 2), np.float32, highest=SIDE - 1), count)
    return lambda mattes, saliency, seeds: sample_fixations(
        mattes, saliency, **fixations.settings, seeds=seeds
    )


def fixation_numbers(fixations: Artifact) -> dict[str, tuple[str, list[int]]]:
    """Return the labels of the dimension `fixation`, which count from 1."""
    return {"fixation": ("fixation", list(range(1, fixations.settings["count"] + 1)))}


STAGE = Fixations()
