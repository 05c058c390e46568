"""The settings of the model and of its training. Planning reads them, so they import no torch."""

from typing import Annotated, Any, Literal, Self, get_args

from pydantic import AfterValidator, BeforeValidator, Field, JsonValue, model_validator

from simon.alignment.losses import EXTRA_LOSSES
from simon.core.plugins.names import is_plugin
from simon.core.schema import Section, choice_or_plugin, distinct, spelled
from simon.eeg.channels import GROUPS, in_order, standard_name
from simon.eeg.rate import RATE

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
    "spatial-mlp",
    "ridge",
]


def _window(seconds: list[float]) -> list[float]:
    """Round the times to whole samples, so that equal windows have equal keys."""
    start, stop = (round(time * RATE) / RATE for time in seconds)
    if not -5 <= start < stop <= 10:
        raise ValueError(f"{seconds} is not a start and a later stop, in seconds from -5 to 10.")
    return [start, stop]


Window = Annotated[list[float], Field(min_length=2, max_length=2), AfterValidator(_window)]


def _auto_in_any_case(typed: Any) -> Any:
    return spelled(typed, ["auto"]) if isinstance(typed, str) and not typed.strip().isdecimal() else typed


_AUTO = BeforeValidator(_auto_in_any_case)
CountOrNone = Annotated[Annotated[int, Field(ge=1)] | Literal["auto"] | None, _AUTO]


def _loss_name(typed: object) -> str:
    return choice_or_plugin(typed, EXTRA_LOSSES)


class Alignment(Section):
    geometry: Literal["lorentz", "lorentz-squared", "cosine", "one-sided"] = "lorentz"
    combine: Literal["interpolate", "mean", "uncertainty", "mixture", "feature-mixture"] = "interpolate"
    projector: Literal["linear", "mlp", "none"] = "linear"
    width: int | None = Field(default=None, ge=2, le=8192)
    shared_layer: bool = False
    mmd_epochs: int = Field(default=0, ge=0)
    scale: float = Field(default=100.00295, gt=0, le=10_000)
    learn_scale: bool = False
    caption_weight: float = Field(default=0.0, ge=0, le=1)
    extra_losses: dict[Annotated[str, BeforeValidator(_loss_name)], Annotated[float, Field(ge=0)]] = {}

    @property
    def is_hyperbolic(self) -> bool:
        """Whether the two sides are compared on the Lorentz hyperboloid."""
        return self.geometry in ("lorentz", "lorentz-squared")

    def for_recipe(self) -> dict[str, Any]:
        """Return these settings as a run's key covers them. A loss term with no weight changes no key."""
        settings = self.model_dump(exclude={"extra_losses"})
        if weighted := {name: weight for name, weight in self.extra_losses.items() if weight}:
            settings["extra_losses"] = weighted
        return settings

    @model_validator(mode="after")
    def _sides_can_meet(self) -> Self:
        if self.width and self.projector == "none":
            raise ValueError("a width needs a projector.")
        if self.mmd_epochs and self.combine == "interpolate":
            raise ValueError(
                "mmd_epochs needs one vector for an image, which `combine: interpolate` does not give."
            )
        return self


def _channels(typed: Any) -> str | list[str]:
    if not isinstance(typed, list):
        return spelled(typed, GROUPS)
    if not typed:
        raise ValueError("the list is empty.")
    return in_order(distinct([standard_name(str(name)) for name in typed]))


def _encoder(typed: object) -> str:
    return choice_or_plugin(typed, get_args(EncoderName))


Encoder = Annotated[str, BeforeValidator(_encoder)]
Channels = Annotated[str | list[str], BeforeValidator(_channels)]
Selection = Literal["last", "held-out", "held-out-loss", "released"]


class Training(Section):
    encoder: Encoder = "eegproject"
    encoder_options: dict[str, JsonValue] = {}
    residual_gain: float = 1.0
    channels: Channels = "OP"
    window: Window | None = None
    average_trials: bool = True
    smoothing: float = Field(default=0.0, ge=0, le=1)
    mixing: float = Field(default=0.0, ge=0, le=1)
    positives: int = Field(default=1, ge=1, le=1024)
    selection: Selection = "last"
    patience: CountOrNone = "auto"
    epochs: Annotated[Annotated[int, Field(ge=1, le=100_000)] | Literal["auto"], _AUTO] = "auto"
    batch_size: Annotated[Annotated[int, Field(ge=2, le=32_768)] | Literal["auto"], _AUTO] = "auto"
    learning_rate: float = Field(default=3e-4, gt=0)
    weight_decay: float = Field(default=1e-4, ge=0)
    momentum: float = Field(default=0.9, ge=0, lt=1)
    shuffle_labels: bool = False

    @property
    def is_closed_form(self) -> bool:
        return self.encoder == "ridge"

    @model_validator(mode="after")
    def _gain_is_used(self) -> Self:
        if self.residual_gain != 1 and self.encoder != "gated-eegproject":
            raise ValueError(f"residual_gain is for the encoder gated-eegproject, not {self.encoder}.")
        if self.encoder_options and not is_plugin(self.encoder):
            raise ValueError(f"encoder_options is for an encoder of your own, not {self.encoder}.")
        return self


class InterTraining(Training):
    encoder: Encoder = "tsconv"
    channels: Channels = "ALL"
    selection: Selection = "held-out"
    learning_rate: float = Field(default=3e-5, gt=0)
