"""The stage that predicts where people look in each image, as a map from 0 to 1."""

from pathlib import Path
from typing import TYPE_CHECKING

from simon.artifacts.artifact import Artifact
from simon.artifacts.sources import Weights
from simon.stages.common.costs import Cost
from simon.stages.common.map_stage import MapStage

if TYPE_CHECKING:
    from simon.artifacts.jobs.job import Job


class Saliency(MapStage):
    name = "saliency"
    rule = "predict_saliency"
    section = "saliency"

    def build_with_network(self, job: "Job") -> None:
        from simon.networks.sum.network import SUM
        from simon.stages.common.maps import predict_with_network

        predict_with_network(job, SUM, cpu_batch=4)

    def build_from_patches(self, job: "Job") -> None:
        from simon.datasets.common.photographs import SIDE
        from simon.stages.common.maps import write_maps
        from simon.vision.patches import saliency_from_patches

        write_maps(job, [job.open("patches")], lambda dinov2: saliency_from_patches(dinov2, SIDE))

    def check_weights(self, weights: Weights, path: Path) -> None:
        from simon.networks.sum.network import SUM

        SUM.check_file(path)

    def image_cost(self, artifact: Artifact) -> Cost:
        if not artifact.weights:
            return Cost(gigabytes=0.02, seconds=0.001)
        return Cost(float32_gigaflop=25, gigabytes=7.5)


STAGE = Saliency()
