"""The stage that predicts where people look in each image, as a map from 0 to 1."""

from pathlib import Path
from typing import TYPE_CHECKING

from simon.artifacts.artifact import Artifact
from simon.artifacts.sources import Weights
from simon.core.plugins.names import is_plugin
from simon.networks.catalogue import NETWORKS
from simon.stages import patches
from simon.stages.common.costs import PIXELS, Seconds
from simon.stages.common.stage import ImageStage

if TYPE_CHECKING:
    from simon.artifacts.jobs.job import Job
    from simon.stages.plan import Plan


class Saliency(ImageStage):
    """Only an artifact of SUM has weights of its own. Those of `dinov2` belong to its patches."""

    name = "saliency"
    rule = "predict_saliency"
    reads = ("stimuli", "patches")
    can_be_split = True
    row_depends_on = "pixels"
    image_bytes = 4 * PIXELS

    def plan(self, plan: "Plan") -> Artifact:
        saliency = plan.settings.saliency
        if is_plugin(saliency.model):
            return self.artifact(
                inputs={"stimuli": plan.stimuli}, plugins={"model": plan.inputs.plugin(saliency.model)}
            )
        if saliency.model == patches.MODEL:
            return self.artifact(inputs={"patches": patches.STAGE.plan(plan, "saliency", saliency.weights)})
        return self.artifact(
            settings={"precision": plan.settings.precision},
            inputs={"stimuli": plan.stimuli},
            weights=plan.inputs.published_weights(
                saliency.model,
                NETWORKS[saliency.model],
                "saliency",
                saliency.weights,
                patches.LIGHT_ALTERNATIVE,
            ),
        )

    def build(self, job: "Job") -> None:
        from simon.datasets.common.photographs import SIDE
        from simon.stages.common import maps
        from simon.vision.patches import saliency_from_patches

        if job.artifact.plugins:
            maps.predict_with_plugin(job, "saliency model")
        elif job.artifact.weights:
            from simon.networks.sum.network import SUM  # It imports Numba, which the others do without.

            maps.predict_with_network(job, SUM, cpu_batch=4)
        else:
            maps.write_maps(job, [job.open("patches")], lambda dinov2: saliency_from_patches(dinov2, SIDE))

    def check_weights(self, weights: Weights, path: Path) -> None:
        from simon.networks.sum.network import SUM

        SUM.check_file(path)

    def seconds_an_image(self, artifact: Artifact) -> Seconds:
        return Seconds(cpu=0.5, gpu=0.003) if artifact.weights else self.image_seconds


STAGE = Saliency()
