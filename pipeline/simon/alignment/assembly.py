"""Builds the untrained model that some settings describe."""

from collections.abc import Sequence

from simon.alignment.model import Aligner
from simon.errors import SimonError
from simon.networks.encoders import ENCODERS
from simon.settings import Alignment, Training


def assemble(
    training: Training, alignment: Alignment, backbone: str, eeg_shape: Sequence[int], widths: Sequence[int]
) -> Aligner:
    """`eeg_shape` is (n_chans, n_times), and `widths` has that of each view's embedding."""
    options = {"residual_gain": training.residual_gain} if training.residual_gain != 1 else {}
    try:
        encoder = ENCODERS[training.encoder](*eeg_shape, widths[0], **options)
    except RuntimeError as error:
        raise SimonError(
            f"The encoder {training.encoder} cannot take {eeg_shape[0]} channels of {eeg_shape[1]} samples: "
            f"{error}. Widen the window, or choose another encoder."
        ) from None
    return Aligner(encoder, widths, alignment, 1 if backbone.startswith("RN") else widths[0] ** -0.5)
