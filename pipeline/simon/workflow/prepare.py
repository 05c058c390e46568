"""What must be known before a long job starts: that its weights can be had, and how long it will be."""

import sys
from collections.abc import Iterable
from pathlib import Path

from simon.artifact import Artifact
from simon.errors import SimonError
from simon.inputs.catalogue import BACKBONES
from simon.inputs.sources import HubFile, Weights
from simon.inputs.weights import locate_weights

# The networks that users most often cannot get come first.
_STAGE_ORDER = ("mattes", "saliency", "patches", "embeddings", "perceptual")
_SLOW_ON_A_CPU = (
    "BiRefNet will run on the CPU, since there is no CUDA GPU. The full set of 16,740 images will take days. "
    "With `matte: {model: dinov2}` and `saliency: {model: dinov2}` in params.yaml it will not: "
    "the whole image side then takes about two hours on two cores. A stopped run goes on where it was."
)


def prepare(root: Path, artifacts: Iterable[Artifact]) -> None:
    by_stage = sorted((a for a in artifacts if a.weights), key=lambda a: _STAGE_ORDER.index(a.stage))
    needed = list(dict.fromkeys(artifact.weights for artifact in by_stage if artifact.weights))
    if any(weights.network == "birefnet" for weights in needed):
        from simon.hardware import best_device

        if best_device().type == "cpu":
            print(_SLOW_ON_A_CPU, file=sys.stderr, flush=True)
    for weights in needed:
        try:
            path = locate_weights(root, weights)
            if not (isinstance(weights.origin, HubFile) and weights.origin.sha256):
                _check(weights, path)
        except SimonError as error:
            cause = str(error).rstrip(".")
            raise SimonError(
                f"The weights of {weights.network} cannot be had. {cause}.\n{weights.choices}"
            ) from None


def _check(weights: Weights, path: Path) -> None:
    from simon.networks import CLIP, SUM, BiRefNet, DINOv2

    if weights.network in BACKBONES:
        CLIP.check_file(path, BACKBONES[weights.network].architecture)
    else:
        checks = {"birefnet": BiRefNet.check_file, "sum": SUM.check_file, "dinov2": DINOv2.check_file}
        checks[weights.network](path)
