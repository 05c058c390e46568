"""What the stages that run `embedding.backbone` have in common."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from simon.artifacts.artifact import Artifact
from simon.artifacts.sources import Weights
from simon.networks.catalogue import find_backbone
from simon.stages.common.stage import Stage

if TYPE_CHECKING:
    from simon.stages.plan import Plan


_MEMORY_MB = {
    "ViT-L-14": 5000,
    "ViT-L-14-openai": 5000,
    "ViT-H-14": 8000,
    "ViT-g-14": 11000,
    "ViT-bigG-14": 18000,
}


class BackboneStage(Stage):
    can_be_split = True

    def with_backbone(self, plan: "Plan", shown: Artifact, settings: dict[str, Any]) -> Artifact:
        """Return the artifact in which the plan's backbone is shown these stimuli or views."""
        name = plan.settings.embedding.backbone
        return self.artifact(
            settings={"backbone": name, "precision": plan.settings.precision, **settings},
            inputs={shown.stage: shown},
            weights=_weights(plan),
        )

    def check_weights(self, weights: Weights, path: Path) -> None:
        from simon.networks.backbones.clip import CLIP
        from simon.networks.backbones.dinov2 import DINOv2

        backbone = find_backbone(weights.network)
        if backbone.family == "dinov2":
            DINOv2.check_file(path, backbone.pretrained)
        else:
            CLIP.check_file(path, backbone.architecture, backbone.pretrained)

    def memory_mb(self, root: Path, artifact: Artifact) -> int:
        return _MEMORY_MB.get(artifact.settings["backbone"], super().memory_mb(root, artifact))


def _weights(plan: "Plan") -> Weights | None:
    name, local_file = plan.settings.embedding.backbone, plan.settings.embedding.weights
    published = find_backbone(name).file
    assert published
    alternative = (
        "Or choose another `embedding.backbone`. "
        f"To build the paper without it, add it to `leave_out`, as in `leave_out: [{name}]`."
    )
    return plan.inputs.published_weights(name, published, "embedding", local_file, alternative)
