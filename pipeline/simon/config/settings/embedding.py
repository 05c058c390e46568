"""The section `embedding`."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, ValidationInfo, field_validator, model_validator

from simon.core.plugins.names import is_plugin
from simon.core.schema import Section, choice_or_plugin, distinct, in_backticks, setting, spelled
from simon.networks.backbones.layer_names import Layer
from simon.networks.catalogue import BACKBONES, is_feature_file
from simon.vision.choices import FILTER_SIZES

_VIEW_NAMES = ("foveated", *FILTER_SIZES)
_KERNEL_VIEWS = ("blur", "radial-blur")  # A kernel has a centre pixel, so its size is odd.
# open_clip names its models `architecture/weights` or `hf-hub:owner/name`.
_OPEN_CLIP_NAME = re.compile(r"(hf-hub:)?[\w.-]+/[\w.-]+")
_MOST_LAYERS = 1000


def _read_view(typed: object) -> str:
    """Return a plug-in's name, or a built-in view in its one spelling, such as `blur 31`."""
    text = str(typed).strip()
    if isinstance(typed, dict) and len(typed) == 1:  # YAML reads `blur: 31` as a mapping.
        [(key, value)] = typed.items()
        text = f"{key}:{value}"
    before_colon, _, after_colon = text.partition(":")
    if after_colon.strip().isdecimal():
        raise ValueError(f"a view's number follows a space, as in `{before_colon} {after_colon.strip()}`.")
    if not text or ":" in text:
        return choice_or_plugin(typed, _VIEW_NAMES)

    first_word, *other_words = text.split()
    name = choice_or_plugin(first_word, _VIEW_NAMES)
    size_text = " ".join(other_words)
    limits = FILTER_SIZES.get(name)
    if limits is None:
        if size_text:
            raise ValueError(f"{name} takes no number.")
        return name
    least, most = limits
    if not size_text.isdecimal() or not least <= int(size_text) <= most:
        raise ValueError(f"{name} takes a whole number from {least} to {most}, as in `{name} 15`.")
    size = int(size_text)
    if name in _KERNEL_VIEWS and size % 2 == 0:
        raise ValueError(f"{size} is not odd.")
    return f"{name} {size}"


def _read_backbone(typed: object) -> str:
    """Return the name of a backbone of the catalogue or of open_clip, a plug-in, or a file of features."""
    name = str(typed).strip()
    if is_feature_file(name) or _OPEN_CLIP_NAME.fullmatch(name):
        return name
    return choice_or_plugin(typed, [*BACKBONES, "FILE.npz"])


def _read_layer(typed: Any) -> Any:
    """Return "output", "auto", a layer's number, a fraction of the depth, or a list of layers."""
    if isinstance(typed, str):
        return spelled(typed, ("output", "auto"))
    if isinstance(typed, list) and typed:
        layers = [_read_layer(layer) for layer in typed]
        if "auto" not in layers:
            return distinct(layers)
    if isinstance(typed, int | float) and not isinstance(typed, bool):
        if 0 < typed < 1:
            return typed
        if 1 <= typed <= _MOST_LAYERS and typed == int(typed):
            return int(typed)
    raise ValueError(
        f"{typed!r} is not output, auto, a number from 1, a fraction of the depth, or a list of layers."
    )


_View = Annotated[str, BeforeValidator(_read_view)]


class Embedding(Section):
    """A pretrained image network, the backbone, turns each view of an image into a vector: its embedding."""

    backbone: Annotated[str, BeforeValidator(_read_backbone)] = setting(
        "RN50",
        "The backbone is a network such as `RN50`, `ViT-H-14` or `dinov2-base`, your own `module:Class`, "
        "or the path of a `.npz` file of features.",
        f"The names are {in_backticks(BACKBONES)}. The ResNets and those that end in `-openai` are OpenAI's "
        "CLIP, and the other `ViT`s are LAION's. You can also name "
        "[any of open_clip's](own-encoder.md#a-backbone), or a [plug-in](own-ideas.md).",
    )
    weights: str | None = setting(
        None,
        "This is a checkpoint of that backbone, as for `matte.weights`.",
        "For a plug-in it is a state dict. A file of features takes none.",
    )
    views: Annotated[list[_View], AfterValidator(distinct)] = setting(
        ["foveated", "blur 31"],
        "The backbone is shown these versions of each image. One can be your own `module:name`.",
        "The table below lists them. Each view is embedded once, for all methods.",
        min_length=1,
        max_length=32,
        validate_default=True,
    )
    layer: Annotated[Layer | list[Layer], BeforeValidator(_read_layer)] = setting(
        "output",
        "Embeddings are read from the backbone's `output`, from a layer's number or a fraction of the depth, "
        "or from a list of these. `auto` chooses one.",
        "Layers are blocks, numbered from 1, and a ResNet has 4. A fraction is a number such as 0.5. `auto` "
        "[chooses on held-out concepts](methods.md#choices-on-held-out-concepts) among the output and up to "
        "six evenly spaced layers.",
    )
    pooling: Literal["mean", "grid"] = setting(
        "mean",
        "A layer has a vector for each patch of the image. `mean` averages them, and `grid` keeps them.",
        "The means of all layers come from one pass, and are stored together. `grid` stores the patches of "
        "the named layers in float16, and trains an adapter on them.",
    )

    @property
    def layers(self) -> list[Layer]:
        """The setting `layer` as a list."""
        return self.layer if isinstance(self.layer, list) else [self.layer]

    @field_validator("views")
    @classmethod
    def _features_are_one_view(cls, views: list[str], info: ValidationInfo) -> list[str]:
        """Let a file of features stand in for whichever built-in views a method asks for."""
        if not is_feature_file(info.data.get("backbone", "")):
            return views
        for view in views:
            if is_plugin(view):
                raise ValueError(f"a file of features is shown no images, so it cannot take the view {view}.")
        return ["sharp"]

    @model_validator(mode="after")
    def _features_are_used_as_they_are(self) -> Self:
        if not is_feature_file(self.backbone):
            return self
        if self.weights is not None:
            raise ValueError("a file of features takes no weights.")
        if self.layer != "output":
            raise ValueError("a file of features has no layers, so it needs `layer: output`.")
        if self.pooling == "grid":
            raise ValueError("a file of features has no patches, so it needs `pooling: mean`.")
        return self

    @model_validator(mode="after")
    def _layers_have_a_grid(self) -> Self:
        if self.pooling == "grid" and "output" in self.layers:
            raise ValueError("the output has no grid, so `pooling: grid` needs another layer.")
        return self
