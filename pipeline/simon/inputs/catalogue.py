"""Where the published weights are."""

from typing import NamedTuple

from simon.inputs.sources import HubFile

NETWORKS = {
    "birefnet": HubFile(
        repository="ZhengPeng7/BiRefNet",
        names=("model.safetensors",),
        revision="e2bf8e4460fc8fa32bba5ea4d94b3233d367b0e4",
        sha256="9ab37426bf4de0567af6b5d21b16151357149139362e6e8992021b8ce356a154",
    ),
    "sum": HubFile(repository="safe-models/SUM", names=("model.safetensors", "pytorch_model.bin")),
    "dinov2": HubFile(
        repository="facebook/dinov2-small",
        names=("model.safetensors",),
        revision="ed25f3a31f01632728cabb09d1542f84ab7b0056",
        sha256="ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
    ),
}


class Backbone(NamedTuple):
    """open_clip's names for a model, and its file."""

    architecture: str
    pretrained: str
    file: HubFile


def _clip(architecture: str, pretrained: str, repository: str, **pins: str) -> Backbone:
    names = ("open_clip_model.safetensors", "open_clip_pytorch_model.bin")
    return Backbone(
        architecture, pretrained, HubFile(repository=repository, names=names[: 1 if pins else 2], **pins)
    )


BACKBONES = {
    "RN50": _clip(
        "RN50",
        "openai",
        "timm/resnet50_clip.openai",
        revision="ec3d92cf63a5f9d591f0d611b736895966c73076",
        sha256="da0baa37fb2211eee5729ab69ed587eb10d48f5b7076ceeed01552fc3d4cb4ee",
    ),
    "RN101": _clip("RN101", "openai", "timm/resnet101_clip.openai"),
    "ViT-B-32-openai": _clip(
        "ViT-B-32",
        "openai",
        "timm/vit_base_patch32_clip_224.openai",
        revision="a6f597a30f7b82c51704746581f9a4e41421e878",
        sha256="e6d1bd7789aa45192b3bf90570a789b478bae1b74ebcce7eddd908e83a2b7c31",
    ),
    "ViT-B-32": _clip("ViT-B-32", "laion2b_s34b_b79k", "laion/CLIP-ViT-B-32-laion2B-s34B-b79K"),
    "ViT-B-16": _clip("ViT-B-16", "laion2b_s34b_b88k", "laion/CLIP-ViT-B-16-laion2B-s34B-b88K"),
    "ViT-L-14": _clip("ViT-L-14", "laion2b_s32b_b82k", "laion/CLIP-ViT-L-14-laion2B-s32B-b82K"),
    "ViT-H-14": _clip("ViT-H-14", "laion2b_s32b_b79k", "laion/CLIP-ViT-H-14-laion2B-s32B-b79K"),
    "ViT-g-14": _clip("ViT-g-14", "laion2b_s34b_b88k", "laion/CLIP-ViT-g-14-laion2B-s34B-b88K"),
    "ViT-bigG-14": _clip("ViT-bigG-14", "laion2b_s39b_b160k", "laion/CLIP-ViT-bigG-14-laion2B-39B-b160k"),
}
