"""The schema of params.yaml. Its defaults are SIMON as released, less its leak."""

from typing import Annotated, Any, Literal, Self, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    field_validator,
    model_validator,
)

from simon.eeg.channels import GROUPS, ORDER
from simon.errors import listing, suggestion

Protocol = Literal["intra", "inter"]
PROTOCOLS: tuple[Protocol, ...] = get_args(Protocol)
EncoderName = Literal["eegproject", "gated-eegproject", "tsconv", "shallownet", "deepnet", "eegnet"]
BackboneName = Literal[
    "RN50",
    "RN101",
    "ViT-B-32",
    "ViT-B-32-openai",
    "ViT-B-16",
    "ViT-L-14",
    "ViT-H-14",
    "ViT-g-14",
    "ViT-bigG-14",
]
NAME_PATTERN = r"[A-Za-z0-9][A-Za-z0-9_.+-]*"
Name = Annotated[str, Field(pattern=f"^{NAME_PATTERN}$")]


def _spelled(typed: object, choices: list[str] | tuple[str, ...]) -> str:
    for choice in choices:
        if choice.casefold() == str(typed).strip().casefold():
            return choice
    raise ValueError(f"{typed!r} is not a choice. {suggestion(str(typed), choices)}")


def _distinct_and_sorted(names: list[str]) -> list[str]:
    if repeated := sorted({name for name in names if names.count(name) > 1}):
        raise ValueError(f"{listing(repeated)} is listed twice.")
    return sorted(names)


def _odd(size: int) -> int:
    if size % 2 == 0:
        raise ValueError(f"{size} is not odd.")
    return size


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _check_as_typed(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            raise ValueError(
                f"expected settings such as `{next(iter(cls.model_fields))}: ...`, not {given!r}."
            )
        for key, value in given.items():
            if key not in cls.model_fields:
                raise ValueError(f"unknown setting {key!r}. {suggestion(str(key), cls.model_fields)}")
            if isinstance(value, bool) and cls.model_fields[key].annotation is not bool:
                raise ValueError(f"{key} cannot be {str(value).lower()}.")
        return given

    @field_validator("*", mode="before")
    @classmethod
    def _choices_in_any_case(cls, value: Any, info: Any) -> Any:
        choices = get_args(cls.model_fields[info.field_name].annotation)
        return _spelled(value, choices) if choices and all(type(c) is str for c in choices) else value


class Dataset(Section):
    name: Literal["things-eeg2", "things-eeg2-preprocessed"] = "things-eeg2"


class Epochs(Section):
    train_repetitions: int | None = Field(default=2, ge=1)
    test_repetitions: int | None = Field(default=20, ge=1)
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
    threshold: float = Field(default=0.5, ge=0, lt=1)
    saliency_exponent: float = Field(default=0.5, ge=0, le=8)
    candidate_step: int = Field(default=4, ge=1, le=1024)


class Views(Section):
    background_blur: float = Field(default=0.5, ge=0, le=50)
    feather: float = Field(default=4.0, ge=0, le=50)
    periphery_blur: float = Field(default=2.0, ge=0, le=50)
    falloff: float = Field(default=1.2, gt=0, le=10)


class Embedding(Section):
    backbone: BackboneName = "RN50"
    weights: str | None = None
    perceptual_kernel: Annotated[int, AfterValidator(_odd)] = Field(default=31, ge=1, le=223)


def _channels(typed: Any) -> str | list[str]:
    if not isinstance(typed, list):
        return _spelled(typed, list(GROUPS))
    if not typed:
        raise ValueError("the list is empty.")
    return sorted(_distinct_and_sorted([_spelled(name, ORDER) for name in typed]), key=ORDER.index)


Channels = Annotated[str | list[str], BeforeValidator(_channels)]
Selection = Literal["last", "held-out", "released"]


class Training(Section):
    encoder: EncoderName = "eegproject"
    residual_gain: float = 1.0
    channels: Channels = "OP"
    selection: Selection = "last"
    epochs: int = Field(default=50, ge=1, le=100_000)
    batch_size: int = Field(default=1024, ge=2, le=32_768)
    learning_rate: float = Field(default=3e-4, gt=0)
    weight_decay: float = Field(default=1e-4, ge=0)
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


class Settings(Section):
    dataset: Dataset = Dataset()
    subjects: Annotated[list[Name], Field(min_length=1), AfterValidator(_distinct_and_sorted)] | None = None
    epochs: Epochs = Epochs()
    matte: Matte = Matte()
    saliency: Saliency = Saliency()
    fixations: Fixations = Fixations()
    views: Views = Views()
    embedding: Embedding = Embedding()
    intra: Training = Training()
    inter: InterTraining = InterTraining()
    seed: int = Field(default=42, ge=0, lt=2**32)
    precision: Literal["auto", "float32"] = "auto"
    force: dict[str, Any] = {}
    methods: dict[Name, dict[str, Any]] = {}

    def training(self, protocol: Protocol) -> Training:
        return self.intra if protocol == "intra" else self.inter

    @model_validator(mode="after")
    def _epochs_can_be_cut(self) -> Self:
        if self.dataset.name != "things-eeg2" and self.epochs != Epochs():
            raise ValueError(f"{self.dataset.name} is already cut and whitened, so `epochs` cannot change.")
        return self
