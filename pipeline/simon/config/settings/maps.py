"""The sections `matte` and `saliency`. Each chooses the model that makes one map of every image."""

from typing import Annotated, Self

from pydantic import model_validator

from simon.core.plugins.names import is_plugin
from simon.core.schema import Section, or_plugin, setting


class _MapSettings(Section):
    model: str
    weights: str | None

    @model_validator(mode="after")
    def _weights_are_used(self) -> Self:
        if is_plugin(self.model) and self.weights is not None:
            raise ValueError(f"the plug-in {self.model} takes no weights. Let it load its own.")
        return self


class Matte(_MapSettings):
    """The matte is a map from 0 to 1 that separates an image's object from its background."""

    model: Annotated[str, or_plugin(["birefnet", "dinov2"])] = setting(
        "birefnet",
        "Mattes come from `birefnet`, from the lighter `dinov2`, or from your own `module:name`.",
        "See [the two networks](method.md#mattes-and-saliency), and [plug-ins](own-ideas.md).",
    )
    weights: str | None = setting(
        None,
        "This is the path from the workspace to a checkpoint of that network. "
        "`null` downloads the published one.",
        "A plug-in takes none.",
    )
    size: int = setting(
        1024,
        "BiRefNet sees the image at this size in pixels, which is a multiple of 32.",
        ge=64,
        le=2048,
        multiple_of=32,
    )


class Saliency(_MapSettings):
    """The saliency map predicts where people look in an image."""

    model: Annotated[str, or_plugin(["sum", "dinov2"])] = setting(
        "sum",
        "Saliency maps come from `sum`, from the lighter `dinov2`, or from your own `module:name`.",
    )
    weights: str | None = setting(None, "This is a checkpoint of that network, as for `matte.weights`.")
