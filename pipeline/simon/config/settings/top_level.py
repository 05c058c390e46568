"""The top level of params.yaml, and the rules that hold between its sections."""

from typing import Annotated, Any, Literal, Self, get_args

from pydantic import AfterValidator, Field, ValidationInfo, field_validator, model_validator

from simon.alignment.settings import Alignment, InterTraining, LearningRate, Training
from simon.config.settings.dataset import DatasetSettings
from simon.config.settings.embedding import Embedding
from simon.config.settings.epochs import Epochs
from simon.config.settings.foveation import Fixations, Views
from simon.config.settings.maps import Matte, Saliency
from simon.core.errors import SimonError
from simon.core.plugins.names import is_plugin
from simon.core.schema import Name, Section, distinct, setting, spelled
from simon.eeg.rate import RATE
from simon.networks.backbones.layer_names import resolve_layers
from simon.networks.catalogue import find_backbone, is_feature_file
from simon.networks.encoders.catalogue import ENCODER_SPECS

Protocol = Literal["intra", "inter"]
PROTOCOLS: tuple[Protocol, ...] = get_args(Protocol)
# These say what to run, and change no run.
STUDY_KEYS = {"subjects", "seeds", "whole_paper", "leave_out", "force", "methods", "experiments"}

Seed = Annotated[int, Field(ge=0, lt=2**32)]
_SeedCount = Annotated[int, Field(ge=1, le=100)]
_SeedList = Annotated[list[Seed], Field(min_length=1, max_length=100), AfterValidator(distinct)]
Seeds = _SeedCount | _SeedList
# The values of each axis.
Grid = dict[str, Annotated[list[Any], Field(min_length=1), AfterValidator(distinct)]]
_Subjects = Annotated[list[Name], Field(min_length=1), AfterValidator(distinct), AfterValidator(sorted)]

# The ways to combine an image's embeddings that take a fixed number of them.
_EMBEDDINGS_NEEDED = {"interpolate": 2, "uncertainty": 3}


class Calibration(Section):
    """Calibration tunes a model trained on other subjects, with some of the new subject's own EEG."""

    share: float = setting(
        0.0,
        "The model is tuned on this share of the new subject's training images. 0 turns calibration off.",
        "See [Calibration](methods.md#calibration).",
        ge=0,
        le=1,
    )
    epochs: int = setting(20, "The tuning makes this many passes over those images.", ge=1, le=100_000)
    learning_rate: LearningRate = setting(1e-4, "This is the optimiser's step size during the tuning.")


def axes() -> list[str]:
    """Return the settings that a grid can vary. A training key stands for that of both protocols."""
    names = ["precision", *Training.model_fields]
    for name, field in Settings.model_fields.items():
        if isinstance(field.default, Section) and name not in ("dataset", *PROTOCOLS):
            names += [f"{name}.{key}" for key in type(field.default).model_fields]
    return names


# These would change what is held out, or act only after a candidate is chosen.
_NEVER_CANDIDATES = {
    "selection",
    "shuffle_labels",
    "average_trials",
    "epochs.train_repetitions",
    "epochs.test_repetitions",
    "epochs.reject",
    "epochs.overlapping",
    *(f"calibration.{key}" for key in Calibration.model_fields),
}


def _spell_candidates(grid: Grid) -> Grid:
    """Return the grid with its axes spelled as the settings are, if held-out concepts can judge them."""
    if not grid:
        return grid
    allowed = [axis for axis in axes() if axis not in _NEVER_CANDIDATES]
    return {spelled(axis, allowed): values for axis, values in grid.items()}


class Settings(Section):
    """Every setting, after the layers have been combined."""

    dataset: DatasetSettings = DatasetSettings()
    subjects: _Subjects | None = setting(
        None,
        "These subjects are used, as in `[sub-01, sub-02]`. `null` means those that you put in "
        "`data/inputs/`, or all ten of THINGS-EEG2 if you put none.",
        "An inter-subject run trains on all of them but the one that it tests.",
    )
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
    candidates: Annotated[Grid, AfterValidator(_spell_candidates)] = setting(
        {},
        "A model is trained for each of these values, and the best on held-out concepts is tested, "
        "as in `{learning_rate: [1.0e-4, 3.0e-4]}`.",
        "See [Choices on held-out concepts](methods.md#choices-on-held-out-concepts).",
    )
    ensemble: Annotated[list[Name], AfterValidator(distinct)] = setting(
        [],
        "These methods are each trained, and their standardised scores are averaged.",
        "See [Ensembles](methods.md#ensembles).",
    )
    seed: Seed = setting(
        42, "This seeds the initial weights, the batches, dropout and the held-out concepts."
    )
    precision: Literal["auto", "float32"] = setting(
        "auto",
        "`auto` computes in the faster bfloat16 where the hardware has it, and `float32` never does.",
        "`auto` uses float32 on a GPU or CPU without those instructions, and holds the training EEG in "
        "float16. `float32` uses nothing less exact, apart from cuDNN's TF32 in an encoder's convolutions.",
    )
    seeds: Seeds = setting(
        1,
        "Each run in a table or figure is repeated with this many seeds, counted up from `seed`, "
        "or with a list of seeds.",
    )
    whole_paper: bool = setting(
        False,
        "`true` makes `dvc repro` build the paper's tables and figures on your own recordings too.",
        "On THINGS-EEG2 it always does.",
    )
    leave_out: list[str] = setting(
        [],
        "These tables, figures, methods, backbones or encoders are left out of the paper's experiments. "
        "`[paper]` leaves out all.",
    )
    force: dict[str, Any] = setting(
        {},
        "These settings are applied last, so that they hold for every method, as in `{intra: {epochs: 5}}`.",
    )
    methods: dict[Name, dict[str, Any]] = setting(
        {},
        "These are your own methods, and changes to the built-in ones, "
        "as in `{one-fixation: {fixations: {count: 1}}}`.",
        "A [method](methods.md) is a name for a few changed settings.",
    )
    experiments: dict[Name, dict[str, Any]] = setting(
        {},
        "These are your own tables and figures, and changes to the paper's.",
        "See [Change or add a table](paper.md#change-or-add-a-table).",
    )

    def training(self, protocol: Protocol) -> Training:
        return self.intra if protocol == "intra" else self.inter

    def window(self, protocol: Protocol) -> list[float]:
        """Return the seconds that the protocol's encoder reads, or raise if they are too few for it.

        This is no validator, since a window that is too short for one protocol may still serve the other.
        """
        training = self.training(protocol)
        window = training.window or self.epochs.window
        start, stop = window
        least_samples = 1 if is_plugin(training.encoder) else ENCODER_SPECS[training.encoder].least_samples
        if round((stop - start) * RATE) < least_samples:
            raise SimonError(
                f"The {protocol} encoder {training.encoder} needs a window of at least "
                f"{least_samples / RATE:g} s."
            )
        return window

    def check_closed_form(self, protocol: Protocol) -> None:
        """Raise if the protocol's encoder is fitted in closed form, and anything else needs gradients."""
        if not self.training(protocol).is_closed_form:
            return
        if any(self.alignment.extra_losses.values()):
            raise SimonError(
                "The encoder ridge is fitted in closed form, so it takes no alignment.extra_losses. "
                "Ask for results/ridge/, which leaves them out."
            )
        loss_keys = {"scale", "learn_scale", "extra_losses"}  # A regression does not read them.
        untrained = Alignment(geometry="cosine", combine="mean", projector="none")
        is_untrained = self.alignment.model_dump(exclude=loss_keys) == untrained.model_dump(exclude=loss_keys)
        if not is_untrained or self.embedding.pooling == "grid":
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
        combine = alignment.get("combine", Alignment.model_fields["combine"].default)
        if str(combine).strip().casefold() in _EMBEDDINGS_NEEDED:
            return alignment | {"combine": "mean"}
        return alignment

    @model_validator(mode="after")
    def _embeddings_can_be_combined(self) -> Self:
        layers = self.embedding.layers
        if self.embedding.layer != "auto":
            layers = resolve_layers(layers, find_backbone(self.embedding.backbone).sizes.depth)
        combine = self.alignment.combine
        count = len(self.embedding.views) * len(layers)
        if combine in _EMBEDDINGS_NEEDED and count != _EMBEDDINGS_NEEDED[combine]:
            raise ValueError(
                f"`alignment.combine: {combine}` takes {_EMBEDDINGS_NEEDED[combine]} of embedding.views, "
                f"not {count}. Each layer of each view counts. `mean` and the mixtures take any number."
            )
        if combine == "uncertainty" and self.embedding.pooling == "grid":
            raise ValueError("`alignment.combine: uncertainty` needs `embedding.pooling: mean`.")
        return self

    @model_validator(mode="after")
    def _captions_can_be_embedded(self) -> Self:
        if not self.alignment.caption_weight:
            return self
        if find_backbone(self.embedding.backbone).family != "clip" or self.embedding.layer != "output":
            raise ValueError("alignment.caption_weight needs a CLIP backbone, and `embedding.layer: output`.")
        return self

    @model_validator(mode="after")
    def _force_adds_no_runs(self) -> Self:
        if "ensemble" in self.force or "candidates" in self.force:
            raise ValueError("force cannot set ensemble or candidates. Put them in a method.")
        return self
