"""The stage that runs DINOv2, from whose patches the light `dinov2` mattes and saliency are made."""

from pathlib import Path
from typing import TYPE_CHECKING

from simon.artifacts.artifact import Artifact, of_stage
from simon.artifacts.sources import Weights
from simon.networks.catalogue import NETWORKS
from simon.stages.common.costs import Cost, products, total_images
from simon.stages.common.stage import Stage

if TYPE_CHECKING:
    from simon.artifacts.jobs.job import Job
    from simon.stages.plan import Plan


MODEL = "dinov2"
LIGHT_ALTERNATIVE = (
    "Or use the light alternative: `matte: {model: dinov2}` and `saliency: {model: dinov2}`, "
    "which is not the paper's method."
)


class Patches(Stage):
    name = "patches"
    rule = "predict_patches"
    reads = ("stimuli",)
    can_be_split = True
    row_depends_on = "pixels"

    def plan(self, plan: "Plan", section: str, local_weights: str | None) -> Artifact:
        """Return the patches for the section `matte` or `saliency`. Both get one artifact, by default."""
        return self.artifact(
            settings={"precision": plan.settings.precision},
            inputs={"stimuli": plan.stimuli},
            weights=plan.inputs.published_weights(MODEL, NETWORKS[MODEL], section, local_weights),
        )

    def wanted(self, plan: "Plan") -> list[Artifact]:
        return of_stage(self.name, [plan.mattes, plan.saliency, *plan.runs.embeddings()])

    def build(self, job: "Job") -> None:
        from simon.artifacts.jobs.batches import fill_on_device
        from simon.artifacts.jobs.device import claim_device
        from simon.networks.backbones.dinov2 import DINOv2

        network = DINOv2.from_file(job.weights(), job.settings["precision"], claim_device(job.root))
        job.ran_on(network.device, network.dtype)
        outputs = {"patches": ("map", "patch_y", "patch_x")}
        fill_on_device(job, [job.open("stimuli")], network.predict, outputs, {"map": ("map", DINOv2.maps)})

    def check_weights(self, weights: Weights, path: Path) -> None:
        from simon.networks.backbones.dinov2 import DINOv2

        DINOv2.check_file(path)

    def image_cost(self, artifact: Artifact) -> Cost:
        return products(12.3, artifact) + Cost(gigabytes=1, seconds=0.0005)

    def disk_bytes(self, root: Path, artifact: Artifact) -> float:
        return total_images(root, artifact) * 2048


STAGE = Patches()
