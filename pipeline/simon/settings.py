"""The schema of params.yaml. Its defaults are SIMON as released, less its leak."""

from typing import Annotated, Any, Literal, Self, get_args

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from simon.eeg.channels import GROUPS, ORDER
from simon.schema import Name, Section, distinct, odd, spelled

Protocol = Literal["intra", "inter"]
PROTOCOLS: tuple[Protocol, ...] = get_args(Protocol)
EncoderName = Literal[
    "eegproject",
    "gated-eegproject",
    "tsconv",
    "shallownet",
    "deepnet",
    "eegnet",
    "tsconv-1x1",
    "nice",
    "nice-g",
    "atm-s",
]
BackboneName = Literal[
    "RN50",
    "RN101",
    "ViT-B-32",
    "ViT-B-32-openai",
    "ViT-B-16",
    "ViT-L-14",
    "ViT-L-14-openai",
    "ViT-H-14",
    "ViT-g-14",
    "ViT-bigG-14",
]
# What a backbone can be shown of an image, and the range of the number that follows the name, if one does.
VIEW_SIZES = {
    "foveated": None,
    "sharp": None,
    "blur": (1, 223),
    "radial-blur": (1, 223),
    "noise": (1, 255),
    "shrink": (2, 112),
    "mosaic": (2, 112),
}


def _window(seconds: list[float]) -> list[float]:
    """On the grid of 250 Hz, so that equal windows have equal keys."""
    start, stop = (round(time * 250) / 250 for time in seconds)
    if not -5 <= start < stop <= 10:
        raise ValueError(f"{seconds} is not a start and a later stop, in seconds from -5 to 10.")
    return [start, stop]


Window = Annotated[list[float], Field(min_length=2, max_length=2), AfterValidator(_window)]


class Dataset(Section):
    name: Literal["things-eeg2", "things-eeg2-preprocessed"] = "things-eeg2"


class Epochs(Section):
    train_repetitions: int | None = Field(default=2, ge=1)
    test_repetitions: int | None = Field(default=20, ge=1)
    window: Window = [0.0, 1.0]
    select_channels_first: bool = False


class Matte(Section):
    model: Literal["birefnet", "dinov2"] = "birefnet"
    weights: str | None = None
    size: int = Field(default=1024, ge=64, le=2048, multiple_of=32)


class Saliency(Section):
    model: Literal["sum", "dinov2"] = "sum"
    weights: str | None = None


class Fixations(Section):
    count: int = Field(default=3, ge=1, le=32)
    guidance: Literal["none", "foreground", "saliency"] = "saliency"
    sampler: Literal["sas", "random", "ring", "centre", "non-salient"] = "sas"
    start: Literal["peak", "centroid"] = "peak"
    threshold: float = Field(default=0.5, ge=0, lt=1)
    saliency_exponent: float = Field(default=0.5, ge=0, le=8)
    candidate_step: int = Field(default=4, ge=1, le=1024)

    @model_validator(mode="after")
    def _has_a_background(self) -> Self:
        if self.sampler == "non-salient" and self.guidance == "none":
            raise ValueError("the sampler non-salient needs a background, so guidance cannot be none.")
        return self


class Views(Section):
    background: Literal["graded", "composite"] = "graded"
    background_blur: float = Field(default=0.5, ge=0, le=50)
    feather: float = Field(default=4.0, ge=0, le=50)
    periphery_blur: float = Field(default=2.0, ge=0, le=50)
    falloff: float = Field(default=1.2, gt=0, le=10)


def _view(typed: object) -> str:
    name, *size = str(typed).split() or [""]
    if not (limits := VIEW_SIZES[name := spelled(name, VIEW_SIZES)]):
        if size:
            raise ValueError(f"{name} takes no number.")
        return name
    if len(size) != 1 or not size[0].isdecimal() or not limits[0] <= int(size[0]) <= limits[1]:
        raise ValueError(f"{name} takes a whole number from {limits[0]} to {limits[1]}, as in `{name} 15`.")
    return f"{name} {odd(int(size[0])) if name.endswith('blur') else int(size[0])}"


class Embedding(Section):
    backbone: BackboneName = "RN50"
    weights: str | None = None
    views: Annotated[
        list[Annotated[str, BeforeValidator(_view)]],
        Field(min_length=1, max_length=32),
        AfterValidator(distinct),
    ] = ["foveated", "blur 31"]


class Alignment(Section):
    geometry: Literal["lorentz", "lorentz-squared", "cosine", "one-sided"] = "lorentz"
    combine: Literal["interpolate", "mean", "uncertainty"] = "interpolate"
    projector: Literal["linear", "none"] = "linear"
    width: int | None = Field(default=None, ge=2, le=8192)
    scale: float = Field(default=100.00295, gt=0, le=10_000)
    learn_scale: bool = False
    caption_weight: float = Field(default=0.0, ge=0, le=1)

    @model_validator(mode="after")
    def _sides_can_meet(self) -> Self:
        if self.width and self.projector == "none":
            raise ValueError("a width needs a projector.")
        return self


def _channels(typed: Any) -> str | list[str]:
    if not isinstance(typed, list):
        return spelled(typed, GROUPS)
    if not typed:
        raise ValueError("the list is empty.")
    return sorted(distinct([spelled(name, ORDER) for name in typed]), key=ORDER.index)


Channels = Annotated[str | list[str], BeforeValidator(_channels)]
Selection = Literal["last", "held-out", "held-out-loss", "released"]


class Training(Section):
    encoder: EncoderName = "eegproject"
    residual_gain: float = 1.0
    channels: Channels = "OP"
    window: Window | None = None
    average_trials: bool = True
    smoothing: float = Field(default=0.0, ge=0, le=1)
    selection: Selection = "last"
    patience: int | None = Field(default=5, ge=1)
    epochs: int = Field(default=50, ge=1, le=100_000)
    batch_size: int = Field(default=1024, ge=2, le=32_768)
    learning_rate: float = Field(default=3e-4, gt=0)
    weight_decay: float = Field(default=1e-4, ge=0)
    momentum: float = Field(default=0.9, ge=0, lt=1)
    shuffle_labels: bool = False

    @property
    def channel_names(self) -> list[str]:
        return GROUPS[self.channels] if isinstance(self.channels, str) else self.channels

    @model_validator(mode="after")
    def _gain_is_used(self) -> Self:
        if self.residual_gain != 1 and self.encoder != "gated-eegproject":
            raise ValueError(f"residual_gain is for the encoder gated-eegproject, not {self.encoder}.")
        return self


class InterTraining(Training):
    encoder: EncoderName = "tsconv"
    channels: Channels = "ALL"
    selection: Selection = "held-out"
    learning_rate: float = Field(default=3e-5, gt=0)


Seed = Annotated[int, Field(ge=0, lt=2**32)]
# How many, counted up from `seed`, or else the seeds themselves.
Seeds = (
    Annotated[int, Field(ge=1, le=100)]
    | Annotated[list[Seed], Field(min_length=1, max_length=100), AfterValidator(distinct)]
)
# These say what to run, and change no run.
STUDY_KEYS = {"subjects", "seeds", "leave_out", "force", "methods", "experiments"}


class Settings(Section):
    dataset: Dataset = Dataset()
    subjects: (
        Annotated[list[Name], Field(min_length=1), AfterValidator(distinct), AfterValidator(sorted)] | None
    ) = None
    epochs: Epochs = Epochs()
    matte: Matte = Matte()
    saliency: Saliency = Saliency()
    fixations: Fixations = Fixations()
    views: Views = Views()
    embedding: Embedding = Embedding()
    alignment: Alignment = Alignment()
    intra: Training = Training()
    inter: InterTraining = InterTraining()
    seed: Seed = 42
    precision: Literal["auto", "float32"] = "auto"
    seeds: Seeds = 1
    leave_out: list[str] = []
    force: dict[str, Any] = {}
    methods: dict[Name, dict[str, Any]] = {}
    experiments: dict[Name, dict[str, Any]] = {}

    def training(self, protocol: Protocol) -> Training:
        return self.intra if protocol == "intra" else self.inter

    @model_validator(mode="after")
    def _epochs_can_be_cut(self) -> Self:
        if self.dataset.name != "things-eeg2" and self.epochs != Epochs():
            raise ValueError(f"{self.dataset.name} is already cut and whitened, so `epochs` cannot change.")
        return self

    @model_validator(mode="after")
    def _views_can_be_combined(self) -> Self:
        combine, given = self.alignment.combine, len(self.embedding.views)
        if given != (needed := {"interpolate": 2, "uncertainty": 3}.get(combine, given)):
            raise ValueError(
                f"`alignment.combine: {combine}` takes {needed} of embedding.views, not {given}. "
                "`mean` takes any number."
            )
        return self
