"""Settings, their values and numbers, as a paper spells them."""

from math import isnan

from simon.config.settings import Settings

_SPELLINGS = "SIMON HyFI UBP NeuroBridge NICE NICE-G ATM-S EEGProject TSConv ShallowNet DeepNet EEGNet SAS"
_NAMES = {name.casefold(): name for name in _SPELLINGS.split()} | {
    "intra": "Intra-subject",
    "inter": "Inter-subject",
    "top1": "Top-1",
    "top5": "Top-5",
    "simon-paper": "SIMON as printed",
    "fixations.count": "Fixations",
    "embedding.backbone": "Backbone",
    "minutes": "Calibration (minutes)",
    "window": "Window (s)",
}


def value_name(value: str) -> str:
    return _NAMES.get(value, value)


def axis_name(axis: str) -> str:
    """Return an axis's heading, such as "Extra losses" for alignment.extra_losses."""
    key = axis.split(".")[-1]
    return _NAMES.get(axis, key.replace("_", " ").capitalize())


def map_models(settings: Settings) -> str:
    """Return the models behind the mattes and the saliency, as a caption names them."""
    return f"{settings.matte.model} mattes and {settings.saliency.model} saliency"


def number(value: float, signed: bool = False) -> str:
    """Return a number with one decimal, or no text for NaN."""
    if isnan(value):
        return ""
    rounded = round(value, 1) + 0.0  # Adding zero turns -0.0 into 0.0.
    return f"{rounded:+.1f}" if signed else f"{rounded:.1f}"


def interval_text(low: float, high: float) -> str:
    return "n/a" if isnan(low) else f"{number(low)} to {number(high)}"


def p_text(p: float) -> str:
    if isnan(p):
        return "n/a"
    return "< 0.001" if p < 0.001 else f"{p:.3f}"


def counted(count: int, noun: str) -> str:
    """Return "1 image" or "2 images"."""
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"
