"""The stage that finds each image's foreground, as a matte from 0 to 1."""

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


_SLOW_ON_A_CPU = (
    "BiRefNet will run on the CPU, since no GPU is in use. The full set of 16,740 images will take days. "
    "With `matte: {model: dinov2}` and `saliency: {model: dinov2}` in params.yaml it will not: "
    "the whole image side then takes about two hours on two cores. A stopped run goes on where it was."
)


class Mattes(ImageStage):
    """Only an artifact of BiRefNet has weights of its own. Those of `dinov2` belong to its patches."""

    name = "mattes"
    rule = "predict_mattes"
    reads = ("stimuli", "patches")
    can_be_split = True
    row_depends_on = "pixels"
    image_bytes = 4 * PIXELS

    def plan(self, plan: "Plan") -> Artifact:
        matte = plan.settings.matte
        if is_plugin(matte.model):
            return self.artifact(
                inputs={"stimuli": plan.stimuli}, plugins={"model": plan.inputs.plugin(matte.model)}
            )
        if matte.model == patches.MODEL:
            dinov2 = patches.STAGE.plan(plan, "matte", matte.weights)
            return self.artifact(inputs={"patches": dinov2, "stimuli": plan.stimuli})
        return self.artifact(
            settings={"precision": plan.settings.precision, "size": matte.size},
            inputs={"stimuli": plan.stimuli},
            weights=plan.inputs.published_weights(
                matte.model, NETWORKS[matte.model], "matte", matte.weights, patches.LIGHT_ALTERNATIVE
            ),
        )

    def build(self, job: "Job") -> None:
        from simon.datasets.common.photographs import SIDE
        from simon.networks.birefnet.network import BiRefNet
        from simon.stages.common import maps
        from simon.vision.patches import matte_from_patches

        if job.artifact.plugins:
            maps.predict_with_plugin(job, "matte model")
        elif job.artifact.weights:
            maps.predict_with_network(job, BiRefNet, cpu_batch=1)
        else:
            inputs = [job.open("patches"), job.open("stimuli")]
            maps.write_maps(job, inputs, lambda dinov2, images: matte_from_patches(dinov2, SIDE, images))

    def check_weights(self, weights: Weights, path: Path) -> None:
        from simon.networks.birefnet.network import BiRefNet

        BiRefNet.check_file(path)

    def warning_without_gpu(self, artifact: Artifact) -> str | None:
        return _SLOW_ON_A_CPU if artifact.weights else None

    def seconds_an_image(self, artifact: Artifact) -> Seconds:
        return Seconds(cpu=15.4, gpu=0.015) if artifact.weights else self.image_seconds

    def memory_mb(self, root: Path, artifact: Artifact) -> int:
        return 4500 if artifact.weights else super().memory_mb(root, artifact)


STAGE = Mattes()
