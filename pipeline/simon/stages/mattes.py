"""The stage that finds each image's foreground, as a matte from 0 to 1."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from simon.artifacts.artifact import Artifact
from simon.artifacts.sources import Weights
from simon.stages.common.costs import Cost, products
from simon.stages.common.map_stage import MapStage

if TYPE_CHECKING:
    from simon.artifacts.jobs.job import Job
    from simon.stages.plan import Plan


_SLOW_ON_A_CPU = (
    "BiRefNet will run on the CPU, since no GPU is in use. The full set of 16,740 images will take days. "
    "With `matte: {model: dinov2}` and `saliency: {model: dinov2}` in params.yaml it will not: "
    "the whole image side then takes about two hours on two cores. A stopped run goes on where it was."
)


class Mattes(MapStage):
    name = "mattes"
    rule = "predict_mattes"
    section = "matte"

    def inputs_beside_patches(self, plan: "Plan") -> dict[str, Artifact]:
        return {"stimuli": plan.stimuli}

    def network_settings(self, plan: "Plan") -> dict[str, Any]:
        return {"size": plan.settings.matte.size}

    def build_with_network(self, job: "Job") -> None:
        from simon.networks.birefnet.network import BiRefNet
        from simon.stages.common.maps import predict_with_network

        predict_with_network(job, BiRefNet, cpu_batch=1)

    def build_from_patches(self, job: "Job") -> None:
        from simon.datasets.common.photographs import SIDE
        from simon.stages.common.maps import write_maps
        from simon.vision.patches import matte_from_patches

        inputs = [job.open("patches"), job.open("stimuli")]
        write_maps(job, inputs, lambda dinov2, images: matte_from_patches(dinov2, SIDE, images))

    def check_weights(self, weights: Weights, path: Path) -> None:
        from simon.networks.birefnet.network import BiRefNet

        BiRefNet.check_file(path)

    def warning_without_gpu(self, artifact: Artifact) -> str | None:
        return _SLOW_ON_A_CPU if artifact.weights else None

    def image_cost(self, artifact: Artifact) -> Cost:
        if not artifact.weights:
            return Cost(gigabytes=0.17, seconds=0.001)
        at_1024 = products(2400, artifact) + Cost(gigabytes=60)
        size: int = artifact.settings["size"]
        return at_1024 * (size / 1024) ** 2

    def memory_mb(self, root: Path, artifact: Artifact) -> int:
        return 4500 if artifact.weights else super().memory_mb(root, artifact)


STAGE = Mattes()
