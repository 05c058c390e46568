"""Settings and their values, as a paper spells them."""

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
    return _NAMES.get(axis, axis.rpartition(".")[2].replace("_", " ").capitalize())


def p_text(p: float) -> str:
    return "n/a" if p != p else "< 0.001" if p < 0.001 else f"{p:.3f}"
