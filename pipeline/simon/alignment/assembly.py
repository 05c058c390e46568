"""All that must be known to build a model, which is what model.json holds beside its weights."""

from pydantic import BaseModel
from torch import nn

from simon.alignment.model import Aligner
from simon.alignment.settings import Alignment, Training
from simon.core.errors import SimonError, join_names
from simon.core.plugins.plugin import Plugin
from simon.core.plugins.source import Code
from simon.networks.catalogue import find_backbone
from simon.networks.encoders.built_in import ENCODERS
from simon.networks.encoders.plugin import plugin_encoder


class Blueprint(BaseModel, frozen=True):
    training: Training
    alignment: Alignment
    backbone: str
    channels: list[str]
    times: list[float]
    widths: list[int]  # of each embedding
    has_grids: bool
    # The first release took every `hf-hub:` backbone for a ViT, and its saved models keep that scale.
    is_hub_resnet: bool = False

    def assemble(self, code: Code | None) -> Aligner:
        """Return the untrained model. A user's own encoder is imported from `code`."""
        alignment, width = self.alignment, self.widths[0]
        projects_each = alignment.combine in ("interpolate", "mixture") and alignment.projector != "none"
        if len(set(self.widths)) > 1 and not projects_each:
            raise SimonError(
                f"The layers have the widths {join_names(self.widths)}. Only `alignment.combine: mixture` or "
                "`interpolate`, with a projector, can combine them."
            )
        encoder = self._encoder(width, code)
        return Aligner(encoder, self.widths, alignment, self.image_scale, self.has_grids)

    @property
    def image_scale(self) -> float:
        """The factor on image vectors before they enter hyperbolic space."""
        if self.is_hub_resnet or find_backbone(self.backbone).is_resnet:
            return 1.0
        return float(self.widths[0] ** -0.5)

    def _encoder(self, width: int, code: Code | None) -> nn.Module:
        name, gain = self.training.encoder, self.training.residual_gain
        if code:
            plugin = Plugin("encoder", name, code)
            return plugin_encoder(
                plugin, self.channels, len(self.times), width, self.training.encoder_options
            )
        options = {"residual_gain": gain} if gain != 1 else {}
        return ENCODERS[name](len(self.channels), len(self.times), width, **options)
