"""The stage that embeds the name of each image's concept with CLIP's text tower."""

from pathlib import Path
from typing import TYPE_CHECKING

from simon.artifacts.artifact import Artifact
from simon.core.errors import SimonError
from simon.networks.catalogue import find_backbone
from simon.stages.common.backbone import BackboneStage
from simon.stages.common.costs import total_images
from simon.stages.common.stage import ImageStage

if TYPE_CHECKING:
    from simon.artifacts.jobs.job import Job
    from simon.stages.plan import Plan


_CAPTION = "This picture is {}"


class Captions(BackboneStage, ImageStage):
    name = "captions"
    rule = "embed_captions"
    reads = ("stimuli",)
    row_depends_on = "concepts"

    def plan(self, plan: "Plan") -> Artifact:
        return self.with_backbone(plan, plan.stimuli, settings={}, plugins={})

    def build(self, job: "Job") -> None:
        import numpy as np

        from simon.artifacts import store
        from simon.artifacts.jobs.device import claim_device
        from simon.artifacts.jobs.rows import fill_by_image
        from simon.networks.backbones.clip_text import embed_texts

        backbone = find_backbone(job.settings["backbone"])
        if backbone.family != "clip":
            raise SimonError(f"Captions need a CLIP backbone, and {job.settings['backbone']} is none.")
        stimuli = job.open("stimuli")
        concepts = stimuli.concept.values
        path, device = job.weights(), claim_device(job.root)
        job.ran_on(device, "float32")

        vectors: dict[str, np.ndarray] = {}

        def embed(batch: np.ndarray) -> list[np.ndarray]:
            # A part embeds every new concept at once, which is quick, so that a caption's batch and
            # padding do not depend on the number of parts.
            if not vectors.keys() >= set(batch):
                new_concepts = np.unique(np.delete(concepts, list(job.reuse.origins(job.notes))))
                texts = [_CAPTION.format(concept) for concept in new_concepts]
                embedded = embed_texts(texts, path, backbone.architecture, backbone.pretrained, device)
                vectors.update(zip(new_concepts, embedded.numpy(), strict=True))
            return [np.stack([vectors[concept] for concept in batch])]

        fill_by_image(
            job,
            {"captions": ("feature",)},
            store.labels_along(stimuli, "image"),
            read=lambda rows: (concepts[rows],),
            compute=embed,
        )

    def disk_bytes(self, root: Path, artifact: Artifact) -> float:
        return 4 * total_images(root, artifact) * find_backbone(artifact.settings["backbone"]).sizes.width


STAGE = Captions()
