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
    has_grids: bool  # whether an embedding has a vector for each patch
    # The first release took every `hf-hub:` backbone for a ViT, and its saved models keep that scale.
    is_hub_resnet: bool = False

    def assemble(self, code: Code | None) -> Aligner:
        """Return the untrained model. A user's own encoder is imported from `code`."""
        alignment = self.alignment
        projects_each = alignment.combine in ("interpolate", "mixture") and alignment.projector != "none"
        if len(set(self.widths)) > 1 and not projects_each:
            raise SimonError(
                f"The layers have the widths {join_names(self.widths)}. Only `alignment.combine: mixture` or "
                "`interpolate`, with a projector, can combine them."
            )
        encoder = self._encoder(code)
        return Aligner(encoder, self.widths, alignment, self.image_scale, self.has_grids)

    @property
    def image_scale(self) -> float:
        """The factor on image vectors before they enter hyperbolic space."""
        if self.is_hub_resnet or find_backbone(self.backbone).is_resnet:
            return 1.0
        return float(self.widths[0] ** -0.5)

    def _encoder(self, code: Code | None) -> nn.Module:
        training = self.training
        n_times = len(self.times)
        width = self.widths[0]
        if code:
            # The first release let an encoder import anything, and its saved models must go on loading.
            plugin = Plugin("encoder", training.encoder, code, is_strict=False)
            return plugin_encoder(plugin, self.channels, n_times, width, training.encoder_options)
        options = {}
        if training.residual_gain != 1:  # Only some encoders take one.
            options["residual_gain"] = training.residual_gain
        return ENCODERS[training.encoder](len(self.channels), n_times, width, **options)
