"""The stage that renders a foveated view at each fixation. The maths is in vision/views.py."""

from pathlib import Path
from typing import TYPE_CHECKING

from simon.artifacts.artifact import Artifact
from simon.stages.common.costs import PIXELS, Cost, total_images
from simon.stages.common.stage import ImageStage
from simon.stages.fixations import fixation_numbers
from simon.stages.stimuli import COLOURS, PIXEL_DIMS

if TYPE_CHECKING:
    from simon.artifacts.jobs.job import Job
    from simon.stages.plan import Plan


class Views(ImageStage):
    name = "views"
    rule = "render_views"
    reads = ("stimuli", "mattes", "fixations")
    shows_photographs = True
    row_depends_on = "pixels"

    def plan(self, plan: "Plan") -> Artifact:
        settings = plan.settings.views.model_dump()
        if plan.settings.fixations.guidance == "none":
            settings["background"] = "none"
        inputs = {"stimuli": plan.stimuli, "mattes": plan.mattes, "fixations": plan.fixations}
        views = self.artifact(settings=settings, inputs=inputs)
        # They take 7.5 GB, so only those of params.yaml's own settings are stored.
        is_variant = plan.method is not None or plan.cell is not None
        if is_variant and views.key != plan.variant().views.key:
            return views.model_copy(update={"stored": False})
        return views

    def build(self, job: "Job") -> None:
        from simon.artifacts.jobs.batches import fill_on_device
        from simon.stages.views.rendering import open_inputs, renderer

        fill_on_device(
            job,
            open_inputs(job.root, job.artifact),
            renderer(job.settings),
            outputs={"views": ("fixation", *PIXEL_DIMS)},
            labels={**fixation_numbers(job.artifact.inputs["fixations"]), **COLOURS},
        )

    def image_cost(self, artifact: Artifact) -> Cost:
        return Cost(gigabytes=0.05, seconds=0.0007) * views_an_image(artifact)

    def disk_bytes(self, root: Path, artifact: Artifact) -> float:
        return 3 * PIXELS * total_images(root, artifact) * views_an_image(artifact)


def views_an_image(views: Artifact) -> int:
    return int(views.inputs["fixations"].settings["count"])


STAGE = Views()
