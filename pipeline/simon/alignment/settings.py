"""The settings of the model and of its training. Planning reads them, so they import no torch."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, JsonValue, model_validator

from simon.alignment.losses import EXTRA_LOSSES
from simon.core.plugins.names import is_plugin
from simon.core.schema import Section, distinct, in_backticks, or_plugin, setting, spelled
from simon.eeg.channels import GROUPS, in_order, standard_name
from simon.eeg.rate import RATE
from simon.networks.encoders.catalogue import ENCODER_SPECS


def _round_to_samples(seconds: list[float]) -> list[float]:
    """Round the times to whole samples, so that equal windows have equal keys."""
    start, stop = (round(time * RATE) / RATE for time in seconds)
    if not -5 <= start < stop <= 10:
        raise ValueError(f"{seconds} is not a start and a later stop, in seconds from -5 to 10.")
    return [start, stop]


def _auto_in_any_case(typed: Any) -> Any:
    if isinstance(typed, str) and not typed.strip().isdecimal():
        return spelled(typed, ["auto"])
    return typed


def _read_channels(typed: Any) -> str | list[str]:
    """Return a group's name, or a list of electrodes in their standard spelling and order."""
    if not isinstance(typed, list):
        return spelled(typed, GROUPS)
    if not typed:
        raise ValueError("the list is empty.")
    names = [standard_name(str(name)) for name in typed]
    return in_order(distinct(names))


def _read_loss_weights(typed: Any) -> Any:
    """Return the mapping of terms to weights. `none` is an empty one that replaces an earlier layer's."""
    if isinstance(typed, str) and typed.strip().casefold() == "none":
        return {}
    expected = 'expected each term with its weight, such as {"ideas:rsa": 0.1}'
    if not isinstance(typed, dict):
        raise ValueError(f"{expected}, not {typed!r}.")
    for name, weight in typed.items():
        if weight is None or isinstance(weight, bool):
            raise ValueError(f"{expected}, but {name} has no number.")
    return typed


_AUTO_IN_ANY_CASE = BeforeValidator(_auto_in_any_case)

Window = Annotated[list[float], Field(min_length=2, max_length=2), AfterValidator(_round_to_samples)]
CountOrNone = Annotated[Annotated[int, Field(ge=1)] | Literal["auto"] | None, _AUTO_IN_ANY_CASE]
EpochCount = Annotated[Annotated[int, Field(ge=1, le=100_000)] | Literal["auto"], _AUTO_IN_ANY_CASE]
BatchSize = Annotated[Annotated[int, Field(ge=2, le=32_768)] | Literal["auto"], _AUTO_IN_ANY_CASE]
LearningRate = Annotated[float, Field(gt=0)]
Encoder = Annotated[str, or_plugin(ENCODER_SPECS)]
Channels = Annotated[str | list[str], BeforeValidator(_read_channels)]
Selection = Literal["last", "held-out", "held-out-loss", "released"]
LossName = Annotated[str, or_plugin(EXTRA_LOSSES)]
LossWeights = Annotated[dict[LossName, Annotated[float, Field(ge=0)]], BeforeValidator(_read_loss_weights)]


class Alignment(Section):
    """EEG and images are compared in one space, where the loss draws each response to its image."""

    geometry: Literal["lorentz", "lorentz-squared", "cosine", "one-sided"] = setting(
        "lorentz",
        "Distance is measured as `lorentz`, `lorentz-squared`, `cosine` or `one-sided`.",
        "`lorentz` is the hyperbolic distance of the released code, and `lorentz-squared` is the loss that "
        "the paper prints. `cosine` scales both vectors to unit length, and `one-sided` only the image's. "
        "Those two both rank by cosine similarity.",
    )
    combine: Literal["interpolate", "mean", "uncertainty", "mixture", "feature-mixture"] = setting(
        "interpolate",
        "An image's embeddings become one target by `interpolate`, `mean`, `uncertainty`, `mixture` or "
        "`feature-mixture`.",
        "There is one embedding for each layer of each view. `interpolate` learns a point between two. "
        "`mean` averages any number. `uncertainty` chooses among three, as the method UBP does. `mixture` "
        "gives each a projector and a learned weight, and `feature-mixture` learns weights for each feature.",
    )
    projector: Literal["linear", "mlp", "none"] = setting(
        "linear",
        "Image embeddings pass through a trained `linear` layer, a small network (`mlp`), or `none`.",
    )
    width: int | None = setting(
        None,
        "EEG and images are both projected to this many dimensions. `null` keeps the embedding's own.",
        ge=2,
        le=8192,
    )
    shared_layer: bool = setting(False, "`true` adds one linear layer that both EEG and images pass through.")
    mmd_epochs: int = setting(
        0,
        "For this many training epochs at the start, the distributions of EEG and images are matched too.",
        "Their maximum mean discrepancy makes up 0.9 of the loss at first, and 0.5 in the last of these "
        "epochs. Then the shared layer is frozen, and the learning rate is halved.",
        ge=0,
    )
    scale: float = setting(
        100.00295,
        "Similarities are multiplied by this to give the logits of the loss.",
        gt=0,
        le=10_000,
    )
    learn_scale: bool = setting(
        False,
        "`true` learns the scale, starting from that value.",
        "It is learned through a softplus.",
    )
    caption_weight: float = setting(
        0.0,
        "This share of the loss matches the EEG to a sentence that names the image's concept.",
        'The sentence is "This picture is *concept*". It needs a CLIP backbone.',
        ge=0,
        le=1,
    )
    extra_losses: LossWeights = setting(
        {},
        'Further terms are added to the loss, each with its weight, as in `{"ideas:rsa": 0.1}`.',
        "A term can be a [plug-in](own-ideas.md). A method's terms are added to those of `params.yaml`, and "
        "a weight of 0 turns one off. `{}` or `none` turns off all. Where this setting is a table's axis, "
        "each cell has exactly the terms that are listed for it.",
    )

    @property
    def is_hyperbolic(self) -> bool:
        """Whether the two sides are compared on the Lorentz hyperboloid."""
        return self.geometry in ("lorentz", "lorentz-squared")

    def for_recipe(self) -> dict[str, Any]:
        """Return these settings as a run's key covers them. A loss term with no weight changes no key."""
        settings = self.model_dump(exclude={"extra_losses"})
        weighted = {name: weight for name, weight in self.extra_losses.items() if weight}
        if weighted:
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


class Training(Section):
    """These settings train a model on one subject's EEG, to test it on that subject."""

    encoder: Encoder = setting(
        "eegproject",
        f"The network that reads the EEG is {in_backticks(ENCODER_SPECS)}, or your own as `module:Class`.",
        "See [their layers](method.md#eeg-encoders), [the linear baseline](methods.md#the-linear-baseline) "
        "`ridge`, and [how to write one](own-encoder.md).",
    )
    encoder_options: dict[str, JsonValue] = setting(
        {}, "These arguments are passed to an encoder of your own."
    )
    residual_gain: float = setting(1.0, "This scales the residual branch of the encoder `gated-eegproject`.")
    channels: Channels = setting(
        "OP",
        f"The encoder reads a list of electrodes, or one of the groups {in_backticks(GROUPS)}.",
        "`OP` is occipital and parietal. See [each group's electrodes](method.md#channel-groups).",
    )
    window: Window | None = setting(
        None,
        "The encoder reads these seconds of an epoch, as in `[0, 0.7]`. `null` is all of `epochs.window`.",
        "A window that reaches outside `epochs.window` is cut and whitened separately.",
    )
    average_trials: bool = setting(
        True,
        "An image's trials are averaged before training. `false` trains on single trials.",
        "Test trials are always averaged.",
    )
    smoothing: float = setting(
        0.0,
        "Each channel of each training response is smoothed in time with this probability.",
        "It is smoothed over 5 samples. The choice is drawn once, for the whole training.",
        ge=0,
        le=1,
    )
    mixing: float = setting(
        0.0,
        "A training response is mixed with another response to its image with this probability.",
        "It moves up to half way towards the other. Under `inter`, that is another subject's.",
        ge=0,
        le=1,
    )
    positives: int = setting(
        1,
        "This many responses to one image follow each other in a batch.",
        "Above 1, all responses to an image count as its matches.",
        ge=1,
        le=1024,
    )
    selection: Selection = setting(
        "last",
        "The weights that are tested are the `last`, or the best by `held-out` rank or `held-out-loss`. "
        "`released` leaks the test images under `inter`, and is for reproduction only.",
        "See [which epoch is evaluated](method.md#which-epoch-is-evaluated).",
    )
    patience: CountOrNone = setting(
        "auto",
        "Training stops after this many epochs without a gain. `null` never stops early. "
        "`auto` is 5 for THINGS-EEG2.",
    )
    epochs: EpochCount = setting(
        "auto",
        "Training makes at most this many passes over the data. `auto` is 50 for THINGS-EEG2.",
    )
    batch_size: BatchSize = setting(
        "auto",
        "One step trains on this many pairs of a response and its image. `auto` is 1024 for THINGS-EEG2.",
    )
    learning_rate: LearningRate = setting(3e-4, "This is the step size of the optimiser, AdamW.")
    weight_decay: float = setting(1e-4, "AdamW shrinks the weights towards zero with this strength.", ge=0)
    momentum: float = setting(0.9, "This is AdamW's first beta, which smooths the gradients.", ge=0, lt=1)
    shuffle_labels: bool = setting(
        False,
        "`true` pairs the training responses with random images, as a control that should score at chance.",
    )

    @property
    def is_closed_form(self) -> bool:
        """Whether the encoder is fitted by solving a regression, and not by gradient descent."""
        return not is_plugin(self.encoder) and ENCODER_SPECS[self.encoder].is_closed_form

    @model_validator(mode="after")
    def _encoder_takes_its_settings(self) -> Self:
        if self.residual_gain != 1 and self.encoder != "gated-eegproject":
            raise ValueError(f"residual_gain is for the encoder gated-eegproject, not {self.encoder}.")
        if self.encoder_options and not is_plugin(self.encoder):
            raise ValueError(f"encoder_options is for an encoder of your own, not {self.encoder}.")
        return self


class InterTraining(Training):
    """These train a model on all other subjects. The keys are as in `intra`, but no value is inherited."""

    encoder: Encoder = "tsconv"
    channels: Channels = "ALL"
    selection: Selection = "held-out"
    learning_rate: LearningRate = 3e-5
