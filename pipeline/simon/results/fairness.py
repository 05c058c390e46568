"""Which methods can be ranked against each other."""

from simon.config.params import Params
from simon.config.settings import PROTOCOLS, Protocol, Settings


def unfairness(settings: Settings, protocol: Protocol) -> str | None:
    """Return why runs with these settings cannot be ranked, as the end of "some runs ...", or None."""
    if settings.training(protocol).shuffle_labels:
        return "shuffle their labels"
    if protocol == "inter" and settings.inter.selection == "released":
        return "stop on the test images"
    if protocol == "inter" and settings.calibration.share > 0:
        return "are calibrated on the new subject"
    return None


def fair_methods(params: Params) -> list[str]:
    """Return the methods that `method: [all]` stands for in a grid."""
    methods = []
    for method in params.methods:
        as_defined = params.published(method)
        if not any(unfairness(as_defined, protocol) for protocol in PROTOCOLS):
            methods.append(method)
    return methods
