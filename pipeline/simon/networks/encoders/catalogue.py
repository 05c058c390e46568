"""The built-in EEG encoders, and what is known of each without building it. This file imports no torch."""

from dataclasses import dataclass

# For an encoder that has not been timed, such as a user's own.
DEFAULT_PAIR_SECONDS = (1e-3, 6e-6)


@dataclass(frozen=True)
class EncoderSpec:
    # The module of this package that defines the encoder.
    module: str
    # The class or function in that module. It is called with `n_chans`, `n_times` and `width`.
    builder: str
    # The length of the shortest window that its filters and pools can read.
    least_samples: int = 1
    # The time to train on one pair once, on two CPU cores and on an H100.
    # It was measured with 63 channels, in batches of 1,024.
    pair_seconds: tuple[float, float] = DEFAULT_PAIR_SECONDS
    # Whether it is fitted by solving a regression, and not by gradient descent.
    is_closed_form: bool = False
    # Whether its first layer has a weight for every channel and sample, so that its size grows with both.
    flattens_input: bool = False


ENCODER_SPECS = {
    "eegproject": EncoderSpec("mlp", "eegproject", pair_seconds=(7e-4, 3e-6), flattens_input=True),
    "gated-eegproject": EncoderSpec("mlp", "eegproject", pair_seconds=(7e-4, 3e-6), flattens_input=True),
    "tsconv": EncoderSpec("tsconv", "tsconv", least_samples=75),
    "shallownet": EncoderSpec("convnets", "shallownet", least_samples=75, pair_seconds=(7e-4, 5e-6)),
    "deepnet": EncoderSpec("convnets", "deepnet", least_samples=151, pair_seconds=(5e-4, 6e-6)),
    "eegnet": EncoderSpec("convnets", "eegnet", least_samples=95, pair_seconds=(4e-3, 2e-5)),
    "tsconv-1x1": EncoderSpec("tsconv", "tsconv_1x1", least_samples=75),
    "nice": EncoderSpec("tsconv", "nice", least_samples=75),
    "nice-g": EncoderSpec("tsconv", "nice_g", least_samples=75, pair_seconds=(1.5e-3, 8e-6)),
    "atm-s": EncoderSpec("tsconv", "atm_s", least_samples=75, pair_seconds=(5e-3, 1.5e-5)),
    "spatial-mlp": EncoderSpec("mlp", "spatial_mlp", pair_seconds=(4e-4, 3e-6)),
    "ridge": EncoderSpec("linear", "BinnedLinear", is_closed_form=True),
}
