"""The schema of params.yaml. Its defaults are SIMON as released, less its leak."""

import math
import re
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, field_validator, model_validator

from simon.alignment.settings import (
    Alignment,
    CountOrNone,
    InterTraining,
    Training,
    Window,
)
from simon.core.errors import SimonError
from simon.core.plugins.names import is_plugin
from simon.core.schema import Name, Section, Text, as_list, choice_or_plugin, distinct, odd, spelled
from simon.eeg.rate import RATE
from simon.eeg.reader_options import ReaderOptions
from simon.networks.backbones.layer_names import Layer, resolve_layers
from simon.networks.catalogue import BACKBONES, find_backbone, is_feature_file

Protocol = Literal["intra", "inter"]
PROTOCOLS: tuple[Protocol, ...] = get_args(Protocol)
_LOWEST_EDGE = 0.01  # of a filter, in Hz; it then reaches almost three minutes
_LEAST_SAMPLES = dict.fromkeys(("tsconv", "shallownet", "tsconv-1x1", "nice", "nice-g", "atm-s"), 75)
_LEAST_SAMPLES |= {"eegnet": 95, "deepnet": 151}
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


EVENT_COLUMNS = ("subject", "session", "recording", "onset", "image", "split", "concept", "category")


class DatasetSettings(Section):
    # Only the data sets know their names, and which settings apply to them.
    name: Annotated[Text, AfterValidator(lambda typed: typed.strip().casefold())] = "things-eeg2"
    folds: int = Field(default=5, ge=2, le=100)
    columns: dict[Annotated[str, BeforeValidator(lambda typed: spelled(typed, EVENT_COLUMNS))], Text] = {}
    select: dict[Text, Annotated[list[Text], BeforeValidator(as_list), Field(min_length=1)]] = {}
    montage: str | None = None
    ignore_channels: Annotated[list[Text], BeforeValidator(as_list), AfterValidator(sorted)] = []
    reader_options: ReaderOptions = {}


def _number_or_auto(typed: Any) -> Any:
    """Read a number that was typed in quotation marks, and `auto` in any letter case."""
    if not isinstance(typed, str):
        return typed
    try:
        return float(typed)
    except ValueError:
        return "auto" if typed.strip().casefold() == "auto" else typed


def _filter(typed: Any) -> Any:
    if _number_or_auto(typed) in (None, "auto"):
        return _number_or_auto(typed)
    edges = [_number_or_auto(edge) for edge in typed] if isinstance(typed, list) else []
    if len(edges) == 2 and all(edge is None or type(edge) in (int, float) for edge in edges):
        low, high = (float(edge) if edge else None for edge in edges)
        if (low or high) and _LOWEST_EDGE <= (low or _LOWEST_EDGE) < (high or math.inf):
            return [low, high]
    raise ValueError(
        f"{typed!r} is not auto, null, or a lower and a higher edge from {_LOWEST_EDGE} Hz, such as [1, 30]. "
        "One edge may be null."
    )


def _limit(typed: Any) -> Any:
    if (limit := _number_or_auto(typed)) in (None, "auto"):
        return limit
    if type(limit) not in (int, float) or not 1 <= limit < math.inf:
        raise ValueError(f"{typed!r} is not auto, null, or a limit in microvolts, such as 100.")
    return float(limit)


class Epochs(Section):
    train_repetitions: CountOrNone = "auto"
    test_repetitions: CountOrNone = "auto"
    window: Window = [0.0, 1.0]
    select_channels_first: bool = False
    filter: Annotated[list[float | None] | Literal["auto"] | None, BeforeValidator(_filter)] = "auto"
    reject: Annotated[float | Literal["auto"] | None, BeforeValidator(_limit)] = "auto"
    overlapping: Literal["drop", "keep"] = "drop"

    def cleaning(self, is_automatic: bool) -> dict[str, Any]:
        """Return the steps that are on. `is_automatic` says whether the data set turns `auto` on."""
        steps = {"filter": self.filter, "reject": self.reject}
        return {name: value for name, value in steps.items() if value and (is_automatic or value != "auto")}

    @property
    def changes_the_eeg(self) -> bool:
        """Whether they ask for other than a benchmark's usual epochs."""
        changed = self.model_dump(exclude={"filter", "reject", "overlapping"}, exclude_defaults=True)
        return bool(changed or self.cleaning(is_automatic=False))

    def repetitions(self, usual_train: int | None, usual_test: int | None) -> dict[str, int | None]:
        """Return the most trials to keep of an image in each split, given what `auto` stands for."""
        return {
            "train": usual_train if self.train_repetitions == "auto" else self.train_repetitions,
            "test": usual_test if self.test_repetitions == "auto" else self.test_repetitions,
        }


def _or_plugin(*choices: str) -> BeforeValidator:
    return BeforeValidator(lambda typed: choice_or_plugin(typed, choices))


def _refuse_weights_of_plugin(model: str, weights: str | None) -> None:
    if is_plugin(model) and weights is not None:
        raise ValueError(f"the plug-in {model} takes no weights. Let it load its own.")


class Matte(Section):
    model: Annotated[str, _or_plugin("birefnet", "dinov2")] = "birefnet"
    weights: str | None = None
    size: int = Field(default=1024, ge=64, le=2048, multiple_of=32)

    @model_validator(mode="after")
    def _weights_are_used(self) -> Self:
        _refuse_weights_of_plugin(self.model, self.weights)
        return self


class Saliency(Section):
    model: Annotated[str, _or_plugin("sum", "dinov2")] = "sum"
    weights: str | None = None

    @model_validator(mode="after")
    def _weights_are_used(self) -> Self:
        _refuse_weights_of_plugin(self.model, self.weights)
        return self


class Fixations(Section):
    count: int = Field(default=3, ge=1, le=32)
    guidance: Literal["none", "foreground", "saliency"] = "saliency"
    sampler: Annotated[str, _or_plugin("sas", "random", "ring", "centre", "non-salient")] = "sas"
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
    if isinstance(typed, dict):
        return choice_or_plugin(typed, VIEW_SIZES)
    name, *size = str(typed).split() or [""]
    name = choice_or_plugin(name, VIEW_SIZES)
    if not (limits := VIEW_SIZES.get(name)):
        if size:
            raise ValueError(f"{name} takes no number.")
        return name
    if len(size) != 1 or not size[0].isdecimal() or not limits[0] <= int(size[0]) <= limits[1]:
        raise ValueError(f"{name} takes a whole number from {limits[0]} to {limits[1]}, as in `{name} 15`.")
    return f"{name} {odd(int(size[0])) if name.endswith('blur') else int(size[0])}"


def _backbone(typed: object) -> str:
    """One of the catalogue's, or any of open_clip's as `architecture/weights` or `hf-hub:owner/name`."""
    name = str(typed).strip()
    if is_feature_file(name) or re.fullmatch(r"(hf-hub:)?[\w.-]+/[\w.-]+", name):
        return name
    return choice_or_plugin(typed, [*BACKBONES, "FILE.npz"])


def _layer(typed: Any) -> Any:
    if isinstance(typed, list) and typed and "auto" not in (layers := [_layer(each) for each in typed]):
        return distinct(layers)
    if isinstance(typed, str):
        return spelled(typed, ("output", "auto"))
    if type(typed) in (int, float) and (0 < typed < 1 or (1 <= typed <= 1000 and typed == int(typed))):
        return typed if typed < 1 else int(typed)
    raise ValueError(
        f"{typed!r} is not output, auto, a number from 1, a fraction of the depth, or a list of layers."
    )


class Embedding(Section):
    backbone: Annotated[str, BeforeValidator(_backbone)] = "RN50"
    weights: str | None = None
    views: Annotated[
        list[Annotated[str, BeforeValidator(_view)]],
        Field(min_length=1, max_length=32, validate_default=True),
        AfterValidator(distinct),
    ] = ["foveated", "blur 31"]
    layer: Annotated[Layer | list[Layer], BeforeValidator(_layer)] = "output"
    pooling: Literal["mean", "grid"] = "mean"

    @property
    def layers(self) -> list[Layer]:
        return self.layer if isinstance(self.layer, list) else [self.layer]

    @field_validator("views")
    @classmethod
    def _features_are_one_view(cls, views: list[str], info: ValidationInfo) -> list[str]:
        if not is_feature_file(info.data.get("backbone", "")):
            return views
        for view in views:
            if is_plugin(view):
                raise ValueError(f"a file of features is shown no images, so it cannot take the view {view}.")
        return ["sharp"]

    @model_validator(mode="after")
    def _features_are_used_as_they_are(self) -> Self:
        if not is_feature_file(self.backbone):
            return self
        if self.weights is not None:
            raise ValueError("a file of features takes no weights.")
        if self.layer != "output":
            raise ValueError("a file of features has no layers, so it needs `layer: output`.")
        if self.pooling == "grid":
            raise ValueError("a file of features has no patches, so it needs `pooling: mean`.")
        return self

    @model_validator(mode="after")
    def _layers_have_a_grid(self) -> Self:
        if self.pooling == "grid" and "output" in self.layers:
            raise ValueError("the output has no grid, so `pooling: grid` needs another layer.")
        return self


class Calibration(Section):
    share: float = Field(default=0.0, ge=0, le=1)
    epochs: int = Field(default=20, ge=1, le=100_000)
    learning_rate: float = Field(default=1e-4, gt=0)


Seed = Annotated[int, Field(ge=0, lt=2**32)]
# How many, counted up from `seed`, or else the seeds themselves.
Seeds = (
    Annotated[int, Field(ge=1, le=100)]
    | Annotated[list[Seed], Field(min_length=1, max_length=100), AfterValidator(distinct)]
)
# These say what to run, and change no run.
STUDY_KEYS = {"subjects", "seeds", "whole_paper", "leave_out", "force", "methods", "experiments"}


Grid = dict[str, Annotated[list[Any], Field(min_length=1), AfterValidator(distinct)]]


def axes() -> list[str]:
    """The settings that a grid can vary. A training key stands for that of both protocols."""
    sections = Settings().model_dump(exclude=STUDY_KEYS | {"dataset", *PROTOCOLS})
    dotted = [f"{name}.{key}" for name, keys in sections.items() if isinstance(keys, dict) for key in keys]
    return ["precision", *Training.model_fields, *dotted]


def _searchable(grid: dict[str, list[Any]]) -> dict[str, list[Any]]:
    # The others would change what is held out, or act after the choice is made.
    unfair = (
        "selection",
        "shuffle_labels",
        "average_trials",
        "epochs.train_r",
        "epochs.test_r",
        "epochs.reject",
        "epochs.overlapping",
        "calibration.",
    )
    return {
        spelled(name, [axis for axis in axes() if not axis.startswith(unfair)]): v for name, v in grid.items()
    }


class Settings(Section):
    dataset: DatasetSettings = DatasetSettings()
    subjects: (
        Annotated[list[Name], Field(min_length=1), AfterValidator(distinct), AfterValidator(sorted)] | None
    ) = None
    epochs: Epochs = Epochs()
    matte: Matte = Matte()
    saliency: Saliency = Saliency()
    fixations: Fixations = Fixations()
    views: Views = Views()
    embedding: Embedding = Embedding()
    alignment: Alignment = Field(default=Alignment(), validate_default=True)
    intra: Training = Training()
    inter: InterTraining = InterTraining()
    calibration: Calibration = Calibration()
    candidates: Annotated[Grid, AfterValidator(_searchable)] = {}
    ensemble: Annotated[list[Name], AfterValidator(distinct)] = []
    seed: Seed = 42
    precision: Literal["auto", "float32"] = "auto"
    seeds: Seeds = 1
    whole_paper: bool = False
    leave_out: list[str] = []
    force: dict[str, Any] = {}
    methods: dict[Name, dict[str, Any]] = {}
    experiments: dict[Name, dict[str, Any]] = {}

    def training(self, protocol: Protocol) -> Training:
        return self.intra if protocol == "intra" else self.inter

    def window(self, protocol: Protocol) -> list[float]:
        """What the encoder reads. Asked for one protocol, since a window may be too short for the other's."""
        training = self.training(protocol)
        start, stop = window = training.window or self.epochs.window
        if stop - start < (least := _LEAST_SAMPLES.get(training.encoder, 1) / RATE) - 1e-9:
            raise SimonError(
                f"The {protocol} encoder {training.encoder} needs a window of at least {least:g} s."
            )
        return window

    def check_closed_form(self, protocol: Protocol) -> None:
        """Raise if the protocol's encoder is fitted in closed form, and another part needs gradients."""
        if not self.training(protocol).is_closed_form:
            return
        plain = Alignment(geometry="cosine", combine="mean", projector="none")
        of_the_loss = {"scale", "learn_scale"}
        is_plain = self.alignment.model_dump(exclude=of_the_loss) == plain.model_dump(exclude=of_the_loss)
        if not is_plain or self.embedding.pooling == "grid":
            raise SimonError(
                "The encoder ridge is fitted in closed form, so nothing on the image side can be trained. "
                "Ask for results/ridge/, or set "
                "`alignment: {geometry: cosine, combine: mean, projector: none}`."
            )
        if protocol == "inter" and self.calibration.share:
            raise SimonError("The encoder ridge is fitted in closed form, so calibration cannot tune it.")

    @field_validator("alignment", mode="before")
    @classmethod
    def _features_need_no_combining(cls, alignment: Any, info: ValidationInfo) -> Any:
        """Take the mean of a file's one vector, where a method would combine two or three."""
        embedding = info.data.get("embedding")
        if embedding is None or not is_feature_file(embedding.backbone):
            return alignment
        if isinstance(alignment, Alignment):
            alignment = alignment.model_dump()
        if not isinstance(alignment, dict):
            return alignment
        combine = str(alignment.get("combine", Alignment().combine)).strip().casefold()
        if combine in ("interpolate", "uncertainty"):
            return alignment | {"combine": "mean"}
        return alignment

    @model_validator(mode="after")
    def _views_can_be_combined(self) -> Self:
        layers = self.embedding.layers
        if self.embedding.layer != "auto":
            layers = resolve_layers(layers, find_backbone(self.embedding.backbone).sizes.depth)
        combine, given = self.alignment.combine, len(self.embedding.views) * len(layers)
        if given != (needed := {"interpolate": 2, "uncertainty": 3}.get(combine, given)):
            raise ValueError(
                f"`alignment.combine: {combine}` takes {needed} of embedding.views, not {given}. "
                "Each layer of each view counts. "
                "`mean` and the mixtures take any number."
            )
        is_clip = find_backbone(self.embedding.backbone).family == "clip"
        if self.alignment.caption_weight and not (is_clip and self.embedding.layer == "output"):
            raise ValueError("alignment.caption_weight needs a CLIP backbone, and `embedding.layer: output`.")
        if combine == "uncertainty" and self.embedding.pooling == "grid":
            raise ValueError("`alignment.combine: uncertainty` needs `embedding.pooling: mean`.")
        if "ensemble" in self.force or "candidates" in self.force:
            raise ValueError("force cannot set ensemble or candidates. Put them in a method.")
        return self
