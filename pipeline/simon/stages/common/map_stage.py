"""What the stages `mattes` and `saliency` say alike. Their work is in maps.py."""

from abc import abstractmethod
from typing import TYPE_CHECKING, Any

from simon.artifacts.artifact import Artifact
from simon.config.settings.maps import Matte, Saliency
from simon.core.plugins.names import is_plugin
from simon.networks.catalogue import NETWORKS
from simon.stages import patches
from simon.stages.common.costs import PIXELS
from simon.stages.common.stage import ImageStage

if TYPE_CHECKING:
    from simon.artifacts.jobs.job import Job
    from simon.stages.plan import Plan


class MapStage(ImageStage):
    """Makes one map of each image, with a plug-in, with a published network or from DINOv2's patches.

    Only an artifact of the published network has weights. Those of `dinov2` belong to its patches.
    """

    reads = ("stimuli", "patches")
    can_be_split = True
    row_depends_on = "pixels"
    image_bytes = 4 * PIXELS
    section: str  # of params.yaml

    def plan(self, plan: "Plan") -> Artifact:
        chosen: Matte | Saliency = getattr(plan.settings, self.section)
        if is_plugin(chosen.model):
            return self.artifact(
                inputs={"stimuli": plan.stimuli}, plugins={"model": plan.inputs.plugin(chosen.model)}
            )
        if chosen.model == patches.MODEL:
            dinov2 = patches.STAGE.plan(plan, self.section, chosen.weights)
            return self.artifact(inputs={"patches": dinov2, **self.inputs_beside_patches(plan)})
        return self.artifact(
            settings={"precision": plan.settings.precision, **self.network_settings(plan)},
            inputs={"stimuli": plan.stimuli},
            weights=plan.inputs.published_weights(
                chosen.model, NETWORKS[chosen.model], self.section, chosen.weights, patches.LIGHT_ALTERNATIVE
            ),
        )

    def build(self, job: "Job") -> None:
        from simon.stages.common.maps import predict_with_plugin

        if job.artifact.plugins:
            predict_with_plugin(job, f"{self.section} model")
        elif job.artifact.weights:
            self.build_with_network(job)
        else:
            self.build_from_patches(job)

    def inputs_beside_patches(self, plan: "Plan") -> dict[str, Artifact]:
        """Return what `build_from_patches` reads besides the patches."""
        return {}

    def network_settings(self, plan: "Plan") -> dict[str, Any]:
        """Return what the published network takes besides the precision."""
        return {}

    @abstractmethod
    def build_with_network(self, job: "Job") -> None:
        """Write the maps of the published network."""

    @abstractmethod
    def build_from_patches(self, job: "Job") -> None:
        """Write the maps of the model `dinov2`."""
