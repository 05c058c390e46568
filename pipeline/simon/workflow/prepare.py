"""What must be known before a long job starts: that its weights can be had, and how long it will be."""

import sys
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from simon.artifacts.artifact import Artifact
from simon.artifacts.downloads.weights import check_obtainable, locate_weights, needs_download
from simon.artifacts.sources import Weights
from simon.core.errors import SimonError
from simon.networks.catalogue import find_backbone
from simon.networks.hub_file import HubFile

# The networks that users most often cannot get come first.
_STAGE_ORDER = ("mattes", "saliency", "patches", "embeddings", "captions")
_SLOW_ON_A_CPU = (
    "BiRefNet will run on the CPU, since no GPU is in use. The full set of 16,740 images will take days. "
    "With `matte: {model: dinov2}` and `saliency: {model: dinov2}` in params.yaml it will not: "
    "the whole image side then takes about two hours on two cores. A stopped run goes on where it was."
)


def prepare(root: Path, artifacts: Iterable[Artifact], runs_here: bool = True) -> None:
    """Get and check the artifacts' weights. Without `runs_here`, this machine says nothing of their jobs."""
    by_stage = sorted((a for a in artifacts if a.weights), key=lambda a: _STAGE_ORDER.index(a.stage))
    needed = list(dict.fromkeys(artifact.weights for artifact in by_stage if artifact.weights))
    if runs_here and any(weights.network == "birefnet" for weights in needed):
        from simon.core.gpu_check import count_gpus

        if not count_gpus():
            print(_SLOW_ON_A_CPU, file=sys.stderr, flush=True)
    # All are asked for first, so that no large download comes before a refusal.
    _for_each(
        needed,
        lambda weights: check_obtainable(weights) if needs_download(weights) else _check(root, weights),
    )
    _for_each([weights for weights in needed if needs_download(weights)], partial(_check, root))


def _for_each(needed: list[Weights], step: Callable[[Weights], None]) -> None:
    failures = []
    for weights in needed:
        try:
            step(weights)
        except SimonError as error:
            cause = str(error).rstrip(".")
            failures.append(f"The weights of {weights.network} cannot be had. {cause}.\n{weights.choices}")
    if failures:
        raise SimonError("\n\n".join(failures))


def _check(root: Path, weights: Weights) -> None:
    path = locate_weights(root, weights)
    if isinstance(weights.origin, HubFile) and weights.origin.sha256:
        return
    from simon.networks.backbones.clip import CLIP
    from simon.networks.backbones.dinov2 import DINOv2
    from simon.networks.birefnet.network import BiRefNet
    from simon.networks.sum.network import SUM

    checks = {"birefnet": BiRefNet.check_file, "sum": SUM.check_file, "dinov2": DINOv2.check_file}
    if weights.network in checks:
        checks[weights.network](path)
    elif (backbone := find_backbone(weights.network)).family == "dinov2":
        DINOv2.check_file(path, backbone.pretrained)
    else:
        CLIP.check_file(path, backbone.architecture, backbone.pretrained)
