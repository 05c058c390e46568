"""What the stages that run `embedding.backbone` have in common."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from simon.artifacts.artifact import Artifact
from simon.artifacts.code import PluginVersion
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
    start_seconds = 4.0

    def with_backbone(
        self, plan: "Plan", shown: Artifact, settings: dict[str, Any], plugins: dict[str, PluginVersion]
    ) -> Artifact:
        """Return the artifact in which the plan's backbone is shown these stimuli or views."""
        name = plan.settings.embedding.backbone
        if find_backbone(name).family == "plugin":
            plugins = plugins | {"backbone": plan.inputs.plugin(name)}
        return self.artifact(
            settings={"backbone": name, "precision": plan.settings.precision, **settings},
            inputs={shown.stage: shown},
            weights=_weights(plan),
            plugins=plugins,
        )

    def check_weights(self, weights: Weights, path: Path) -> None:
        backbone = find_backbone(weights.network)
        # Each family imports only its own reader, since some take seconds to import.
        match backbone.family:
            case "clip":
                from simon.networks.backbones.clip import CLIP

                CLIP.check_file(path, backbone.architecture, backbone.pretrained)
            case "dinov2":
                from simon.networks.backbones.dinov2 import DINOv2

                DINOv2.check_file(path, backbone.pretrained)
            case "plugin":
                from simon.networks.checkpoint import read_tensors

                read_tensors(path)
            case "features":
                from simon.stages.embeddings.features import read_features

                read_features(path)

    def memory_mb(self, root: Path, artifact: Artifact) -> int:
        return _MEMORY_MB.get(artifact.settings["backbone"], super().memory_mb(root, artifact))


def _weights(plan: "Plan") -> Weights | None:
    name, local_file = plan.settings.embedding.backbone, plan.settings.embedding.weights
    backbone = find_backbone(name)
    if backbone.family == "features":
        return plan.inputs.local_weights(name, name, "Mend the file, or choose another `embedding.backbone`.")
    if backbone.file is None:  # A plug-in may well load its weights itself.
        choices = "Mend the file, or set `embedding.weights` to null."
        return plan.inputs.local_weights(name, local_file, choices) if local_file else None
    alternative = (
        "Or choose another `embedding.backbone`. "
        f"To build the paper without it, add it to `leave_out`, as in `leave_out: [{name}]`."
    )
    return plan.inputs.published_weights(name, backbone.file, "embedding", local_file, alternative)
