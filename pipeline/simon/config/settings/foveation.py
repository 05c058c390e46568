"""The sections `fixations` and `views`, which say where an eye looks and what it then sees."""

from typing import Annotated, Self, get_args

from pydantic import model_validator

from simon.core.schema import Section, in_backticks, or_plugin, setting
from simon.vision.choices import Background, Guidance, Sampler, Start

_SAMPLERS = get_args(Sampler)


class Fixations(Section):
    """Fixations are the points of an image at which a simulated eye looks."""

    count: int = setting(
        3, "Each image gets this many fixations, and one foveated view for each.", ge=1, le=32
    )
    guidance: Guidance = setting(
        "saliency",
        "Fixations are steered by `saliency` within the foreground, by the `foreground` alone, or by `none`.",
        "The last two are [ablations](method.md#ablations).",
    )
    sampler: Annotated[str, or_plugin(_SAMPLERS)] = setting(
        "sas",
        f"Fixations are placed by {in_backticks(_SAMPLERS)}, or your own `module:name`.",
        "`sas` is the paper's saliency-aware sampling. See [the other rules](method.md#ablations), and "
        "[plug-ins](own-ideas.md).",
    )
    start: Start = setting(
        "peak",
        "The first fixation is at the saliency map's `peak`, or at its `centroid`.",
        "The centroid is the paper's equation 1.",
    )
    threshold: float = setting(0.5, "The foreground is where the matte exceeds this value.", ge=0, lt=1)
    saliency_exponent: float = setting(
        0.5,
        "The higher this is, the more saliency counts against distance from the earlier fixations.",
        "A pixel's distance is multiplied by its saliency to this power.",
        ge=0,
        le=8,
    )
    candidate_step: int = setting(
        4,
        "Only one in this many pixels of the foreground can become a fixation.",
        ge=1,
        le=1024,
    )

    @model_validator(mode="after")
    def _has_a_background(self) -> Self:
        if self.sampler == "non-salient" and self.guidance == "none":
            raise ValueError("the sampler non-salient needs a background, so guidance cannot be none.")
        return self


class Views(Section):
    """A foveated view is sharp at its fixation, and blurred further out. Blurs are Gaussian SDs in pixels."""

    background: Background = setting(
        "graded",
        "The background's blur is `graded` as in the released code, or `composite` as the paper prints it.",
        "`composite` is the paper's equation 2, and does not soften the matte's edge.",
    )
    background_blur: float = setting(
        0.5, "The background is blurred by this much. 0 is no blur.", ge=0, le=50
    )
    feather: float = setting(4.0, "The matte's edge is softened by this much.", ge=0, le=50)
    periphery_blur: float = setting(
        2.0,
        "Far from the fixation, the image is blurred by this much. 0 is no blur.",
        ge=0,
        le=50,
    )
    falloff: float = setting(
        1.2,
        "The blur grows with the distance from the fixation, raised to this power.",
        gt=0,
        le=10,
    )
