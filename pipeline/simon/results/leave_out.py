"""The setting `leave_out`, and the error that takes a cell or an exhibit out of the paper."""

from collections.abc import Iterable

from simon.config.settings import Protocol, Settings
from simon.core.errors import SimonError, suggestion
from simon.core.plugins.names import is_plugin
from simon.networks.catalogue import BACKBONES, is_feature_file
from simon.networks.encoders.catalogue import ENCODER_SPECS


class LeftOutError(SimonError):
    """The paper does without a cell, or a whole exhibit. The message is a clause that says why."""


class LeaveOut:
    """The names that a user has listed, in any letter case."""

    def __init__(self, names: Iterable[str], experiments: Iterable[str], methods: Iterable[str]) -> None:
        self._names = {name.strip().casefold() for name in names}
        choices = ["paper", *experiments, *methods, *BACKBONES, *ENCODER_SPECS]
        known = {choice.casefold() for choice in choices}
        for name in sorted(self._names):
            if name not in known and not _is_in_no_catalogue(name):
                raise SimonError(f"params.yaml: leave_out: there is no {name!r}. {suggestion(name, choices)}")

    def check(self, *names: str) -> None:
        """Raise a LeftOutError if any of these names is listed."""
        for name in names:
            if name.casefold() in self._names:
                raise LeftOutError(f"{name} is in leave_out")

    def check_model(self, settings: Settings, protocol: Protocol) -> None:
        """Raise a LeftOutError if a model with these settings would use a listed network or plug-in."""
        self.check(settings.embedding.backbone, settings.training(protocol).encoder)
        used = list(settings.embedding.views)
        used += [name for name, weight in settings.alignment.extra_losses.items() if weight]
        if "foveated" in settings.embedding.views:
            used += [settings.matte.model, settings.saliency.model, settings.fixations.sampler]
        self.check(*filter(is_plugin, used))


def _is_in_no_catalogue(name: str) -> bool:
    """Return whether a name is a plug-in, a file of features, or open_clip's `architecture/weights`."""
    return is_plugin(name) or is_feature_file(name) or "/" in name
