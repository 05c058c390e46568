"""The built-in EEG encoders, and what is known of each without building it. This file imports no torch."""

from dataclasses import dataclass


@dataclass(frozen=True)
class EncoderSpec:
    # The module of this package that defines the encoder.
    module: str
    # The class or function in that module. It is called with `n_chans`, `n_times` and `width`.
    builder: str
    # The length of the shortest window that its filters and pools can read.
    least_samples: int = 1
    # What the layers before its head take to train on one trial of 63 channels and a second: their matrix
    # products, and the traffic to memory that lasts as long as all else. The defaults are TSConv's.
    gigaflop: float = 0.033
    gigabytes: float = 0.005
    # Whether it is fitted by solving a regression, and not by gradient descent.
    is_closed_form: bool = False
    # Whether its first layer has a weight for every channel and sample, so that its size grows with both.
    flattens_input: bool = False


ENCODER_SPECS = {
    "eegproject": EncoderSpec("mlp", "eegproject", gigaflop=0, gigabytes=0, flattens_input=True),
    "gated-eegproject": EncoderSpec("mlp", "eegproject", gigaflop=0, gigabytes=0, flattens_input=True),
    "tsconv": EncoderSpec("tsconv", "tsconv", least_samples=75),
    "shallownet": EncoderSpec("convnets", "shallownet", least_samples=75, gigaflop=0.005, gigabytes=0.012),
    "deepnet": EncoderSpec("convnets", "deepnet", least_samples=151, gigaflop=0.027, gigabytes=0.009),
    "eegnet": EncoderSpec("convnets", "eegnet", least_samples=95, gigaflop=0.007, gigabytes=0.005),
    "tsconv-1x1": EncoderSpec("tsconv", "tsconv_1x1", least_samples=75),
    "nice": EncoderSpec("tsconv", "nice", least_samples=75),
    "nice-g": EncoderSpec("tsconv", "nice_g", least_samples=75, gigaflop=0.063, gigabytes=0.017),
    "atm-s": EncoderSpec("tsconv", "atm_s", least_samples=75, gigaflop=0.21, gigabytes=0.035),
    "spatial-mlp": EncoderSpec("mlp", "spatial_mlp", gigaflop=0.038, gigabytes=0.003),
    "ridge": EncoderSpec("linear", "BinnedLinear", is_closed_form=True),
}
