"""The stage that embeds one view of each image with a backbone."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from simon.artifacts.artifact import Artifact, of_stage
from simon.config.settings import Embedding
from simon.core.plugins.names import is_plugin
from simon.networks.backbones.layer_names import Layer, automatic_layers, resolve_layers
from simon.networks.catalogue import find_backbone, is_feature_file
from simon.stages.common.backbone import BackboneStage
from simon.stages.common.costs import Cost, products, total_images
from simon.stages.views import views_an_image
from simon.vision.choices import draws_at_random

if TYPE_CHECKING:
    from simon.artifacts.jobs.job import Job
    from simon.stages.plan import Plan


FOVEATED = "foveated"  # the view that the stage `views` renders; all others are made from the stimuli

_PATCHES_AN_IMAGE = 256
_USUAL_DEPTH = 24
_LAYER_WIDTH = 1.3  # of a layer, as a multiple of the output's


class Embeddings(BackboneStage):
    name = "embeddings"
    rule = "embed_views"
    reads = ("stimuli", "views")
    row_depends_on = "pixels"

    def plan(self, plan: "Plan", view: str) -> Artifact:
        settings: dict[str, Any] = {"view": view}
        layers = layers_of(plan.settings.embedding)
        if plan.settings.embedding.pooling == "grid":
            settings["layers"] = layers
        elif layers != ["output"]:
            # The means of all layers are small, so any choice among them reads one artifact.
            settings["layers"] = "all"
        shown = plan.views if view == FOVEATED else plan.stimuli
        plugins = {"view": plan.inputs.plugin(view)} if is_plugin(view) else {}
        return self.with_backbone(plan, shown, settings, plugins)

    def wanted(self, plan: "Plan") -> list[Artifact]:
        return of_stage(self.name, plan.runs.embeddings())

    def build(self, job: "Job") -> None:
        from simon.stages.embeddings.embedding import embed_view
        from simon.stages.embeddings.features import write_features

        if is_feature_file(job.settings["backbone"]):
            write_features(job)
        else:
            embed_view(job)

    def finish(self, job: "Job") -> None:
        from simon.stages.embeddings.features import join_features

        # Whether a name in the file could mean several images depends on which are used together.
        if is_feature_file(job.settings["backbone"]) and job.notes["images_reused"]:
            join_features(job)

    def image_cost(self, artifact: Artifact) -> Cost:
        gigaflop = find_backbone(artifact.settings["backbone"]).sizes.gigaflop
        view = products(gigaflop, artifact) + Cost(gigabytes=0.04 * gigaflop, seconds=0.0005)
        if artifact.settings["view"] == FOVEATED:
            return view * views_an_image(artifact.inputs["views"])
        return view

    def disk_bytes(self, root: Path, artifact: Artifact) -> float:
        sizes = find_backbone(artifact.settings["backbone"]).sizes
        layers = artifact.settings.get("layers")
        layer_width = _LAYER_WIDTH * sizes.width
        if has_grids(artifact):
            image_bytes = 2 * _PATCHES_AN_IMAGE * layer_width * len(artifact.settings["layers"])
        elif layers:
            image_bytes = 4 * (sizes.width + (sizes.depth or _USUAL_DEPTH) * layer_width)
        else:
            image_bytes = 4 * sizes.width
        return total_images(root, artifact) * image_bytes

    def depends_on_image_ids(self, artifact: Artifact) -> bool:
        if is_feature_file(artifact.settings["backbone"]):
            return True
        return "view" in artifact.plugins or draws_at_random(artifact.settings["view"])


def layers_of(embedding: Embedding) -> list[Layer]:
    """Return the layers that are trained on or, for `layer: auto`, that are chosen among."""
    depth = find_backbone(embedding.backbone).sizes.depth
    if embedding.layer == "auto":
        return automatic_layers(depth, embedding.pooling)
    return resolve_layers(embedding.layers, depth)


def has_grids(embeddings: Artifact) -> bool:
    """Return whether the artifact keeps each patch of some layers, and not one vector for each."""
    return isinstance(embeddings.settings.get("layers"), list)


STAGE = Embeddings()
