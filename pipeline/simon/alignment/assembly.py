"""All that must be known to build a model, which is what model.json holds beside its weights."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pydantic import BaseModel
from torch import nn

from simon.alignment.model import Aligner
from simon.errors import SimonError, listing
from simon.inputs.code import Code, find_code
from simon.networks.encoders import ENCODERS
from simon.networks.own_encoder import own_encoder
from simon.settings import Alignment, Training


class Blueprint(BaseModel, frozen=True):
    training: Training
    alignment: Alignment
    backbone: str
    channels: list[str]
    times: list[float]
    widths: list[int]  # of each embedding
    has_grids: bool

    def assemble(self, code_folder: Path) -> Aligner:
        """The untrained model. A user's own encoder may be in `code_folder`."""
        alignment, width = self.alignment, self.widths[0]
        projects_each = alignment.combine in ("interpolate", "mixture") and alignment.projector != "none"
        if len(set(self.widths)) > 1 and not projects_each:
            raise SimonError(
                f"The layers have the widths {listing(self.widths)}. Only `alignment.combine: mixture` or "
                "`interpolate`, with a projector, can combine them."
            )
        encoder = self._encoder(width, code_folder)
        scale = 1 if self.backbone.startswith("RN") else width**-0.5
        return Aligner(encoder, self.widths, alignment, scale, self.has_grids)

    def _encoder(self, width: int, code_folder: Path) -> nn.Module:
        name, gain = self.training.encoder, self.training.residual_gain
        if name not in ENCODERS:
            with _importing(find_code(code_folder, name)):
                return own_encoder(name, self.channels, len(self.times), width, self.training.encoder_options)
        options = {"residual_gain": gain} if gain != 1 else {}
        return ENCODERS[name](len(self.channels), len(self.times), width, **options)


@contextmanager
def _importing(code: Code) -> Iterator[None]:
    edited = {str(code.home / file) for file in code.files} if code.is_local else set()
    for name, module in list(sys.modules.items()):
        if (
            getattr(module, "__dict__", {}).get("__file__") in edited and name != "__main__"
        ):  # a notebook may hold an earlier one
            del sys.modules[name]
    # Python would take an edit within the same second, and of the same size, for its cached bytecode.
    before, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    sys.path.insert(0, entry := str(code.home))
    try:
        yield
    finally:
        sys.path.remove(entry)
        sys.dont_write_bytecode = before
