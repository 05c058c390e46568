"""Where the published weights are."""

from typing import Literal, NamedTuple

from simon.core.plugins.names import is_plugin
from simon.networks.hub_file import HubFile

OPEN_CLIP = "open_clip:"
HF_HUB = "hf-hub:"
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


NETWORK_MEGABYTES = {"birefnet": 444, "sum": 230, "dinov2": 88}


class Sizes(NamedTuple):
    """The figures of a backbone that plans are estimated from."""

    width: int
    gigaflop: int  # for one image
    megabytes: int
    depth: int  # the number of its layers, or 0 if that is not known


_GUESSED_SIZES = Sizes(width=768, gigaflop=160, megabytes=1700, depth=0)


class Backbone(NamedTuple):
    """What turns an image into an embedding: a published network, a plug-in, or a file of features."""

    family: Literal["clip", "dinov2", "plugin", "features"]
    sizes: Sizes
    file: HubFile | None = None  # its published weights
    architecture: str = ""  # as open_clip names it
    pretrained: str = ""  # open_clip's name for the weights, or DINOv2's size

    @property
    def is_resnet(self) -> bool:
        """Whether it is one of CLIP's ResNets. An `hf-hub:` name does not say, and counts as none."""
        return self.architecture.startswith("RN")


def _clip(
    architecture: str,
    pretrained: str,
    repository: str,
    sizes: Sizes,
    revision: str = "main",
    sha256: str = "",
) -> Backbone:
    names: tuple[str, ...] = ("open_clip_model.safetensors",)
    if not sha256:  # Without a checksum, it is not known which of the two files the repository has.
        names += ("open_clip_pytorch_model.bin",)
    file = HubFile(repository=repository, names=names, revision=revision, sha256=sha256 or None)
    return Backbone("clip", sizes, file, architecture, pretrained)


def _dinov2(size: str, sizes: Sizes) -> Backbone:
    file = HubFile(repository=f"facebook/dinov2-{size}", names=("model.safetensors",))
    return Backbone("dinov2", sizes, file, pretrained=size)


BACKBONES = {
    "RN50": _clip(
        "RN50",
        "openai",
        "timm/resnet50_clip.openai",
        Sizes(1024, 12, 408, 4),
        revision="ec3d92cf63a5f9d591f0d611b736895966c73076",
        sha256="da0baa37fb2211eee5729ab69ed587eb10d48f5b7076ceeed01552fc3d4cb4ee",
    ),
    "RN101": _clip("RN101", "openai", "timm/resnet101_clip.openai", Sizes(512, 20, 479, 4)),
    "ViT-B-32-openai": _clip(
        "ViT-B-32",
        "openai",
        "timm/vit_base_patch32_clip_224.openai",
        Sizes(512, 9, 605, 12),
        revision="a6f597a30f7b82c51704746581f9a4e41421e878",
        sha256="e6d1bd7789aa45192b3bf90570a789b478bae1b74ebcce7eddd908e83a2b7c31",
    ),
    "ViT-L-14-openai": _clip(
        "ViT-L-14",
        "openai",
        "timm/vit_large_patch14_clip_224.openai",
        Sizes(768, 162, 1711, 24),
        revision="18d0535469bb561bf468d76c1d73aa35156c922b",
        sha256="9ce2e8a8ebfff3793d7d375ad6d3c35cb9aebf3de7ace0fc7308accab7cd207e",
    ),
    "ViT-B-32": _clip(
        "ViT-B-32", "laion2b_s34b_b79k", "laion/CLIP-ViT-B-32-laion2B-s34B-b79K", Sizes(512, 9, 605, 12)
    ),
    "ViT-B-16": _clip(
        "ViT-B-16", "laion2b_s34b_b88k", "laion/CLIP-ViT-B-16-laion2B-s34B-b88K", Sizes(512, 35, 599, 12)
    ),
    "ViT-L-14": _clip(
        "ViT-L-14", "laion2b_s32b_b82k", "laion/CLIP-ViT-L-14-laion2B-s32B-b82K", Sizes(768, 162, 1711, 24)
    ),
    "ViT-H-14": _clip(
        "ViT-H-14", "laion2b_s32b_b79k", "laion/CLIP-ViT-H-14-laion2B-s32B-b79K", Sizes(1024, 335, 3944, 32)
    ),
    "ViT-g-14": _clip(
        "ViT-g-14", "laion2b_s34b_b88k", "laion/CLIP-ViT-g-14-laion2B-s34B-b88K", Sizes(1024, 534, 5467, 40)
    ),
    "ViT-bigG-14": _clip(
        "ViT-bigG-14",
        "laion2b_s39b_b160k",
        "laion/CLIP-ViT-bigG-14-laion2B-39B-b160k",
        Sizes(1280, 968, 10158, 48),
    ),
    "dinov2-small": Backbone("dinov2", Sizes(384, 12, 88, 12), NETWORKS["dinov2"], pretrained="small"),
    "dinov2-base": _dinov2("base", Sizes(768, 46, 346, 12)),
    "dinov2-large": _dinov2("large", Sizes(1024, 162, 1218, 24)),
}


def find_backbone(name: str) -> Backbone:
    """Return the backbone that `embedding.backbone` names. Outside the catalogue, its sizes are a guess."""
    if name in BACKBONES:
        return BACKBONES[name]
    if is_feature_file(name):
        return Backbone("features", _GUESSED_SIZES._replace(gigaflop=0))
    if is_plugin(name):
        return Backbone("plugin", _GUESSED_SIZES)
    if name.startswith(HF_HUB):
        return _clip(name, "", name.removeprefix(HF_HUB), _GUESSED_SIZES)
    architecture, pretrained = name.split("/")
    # Only open_clip knows its repository, so that is looked up when the weights are needed.
    return _clip(architecture, pretrained, f"{OPEN_CLIP}{name}", _GUESSED_SIZES)


def is_feature_file(backbone: str) -> bool:
    return backbone.lower().endswith(".npz")
