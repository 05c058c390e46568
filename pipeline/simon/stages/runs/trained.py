"""Plans the run that trains one model: the settings and the inputs that its key covers."""

from typing import TYPE_CHECKING, Any, NamedTuple

from simon.artifacts.artifact import Artifact
from simon.artifacts.code import PluginVersion
from simon.config.settings import Protocol
from simon.core.errors import SimonError, join_names
from simon.core.plugins.names import is_plugin
from simon.datasets.common.layout import RECORDINGS
from simon.stages.embeddings import layers_of
from simon.stages.runs import STAGE, RunKind
from simon.stages.runs.inputs import epochs_name, tested_subjects

if TYPE_CHECKING:
    from simon.stages.plan import Plan


class Request(NamedTuple):
    """Which of a plan's runs is meant."""

    protocol: Protocol
    subject: str
    seed: int
    keeps_weights: bool
    fold: int | None = None  # Under cross-validation, None trains on all trials and tests none.
    is_candidate: bool = False


def plan_trained_run(plan: "Plan", request: Request) -> Artifact:
    """Return the run of one model. A calibrated model is a second run, which tunes the first."""
    plan.settings.check_closed_form(request.protocol)
    settings = _settings(plan, request)
    if not plan.runs.is_calibrated(request.protocol):
        return _run(plan, request, settings)
    pretrained = _run(plan, request, settings | {"keeps_weights": True})
    tuning = {
        **settings,
        **plan.settings.calibration.model_dump(),
        "selection": "last",
        "patience": None,
        "alignment": settings["alignment"] | {"mmd_epochs": 0},
        "training_subjects": [request.subject],
    }
    return _run(plan, request, tuning, pretrained)


def _settings(plan: "Plan", request: Request) -> dict[str, Any]:
    training, backbone = plan.settings.training(request.protocol), plan.settings.embedding.backbone
    settings = plan.runs.training_settings(training) | {
        "window": plan.settings.window(request.protocol),
        "alignment": plan.settings.alignment.for_recipe(),
        "subject": request.subject,
        "training_subjects": plan.runs.training_subjects(request.protocol, request.subject),
        "backbone": backbone,
        "layers": layers_of(plan.settings.embedding),
        "seed": request.seed,
        "precision": plan.settings.precision,
        "keeps_weights": request.keeps_weights,
    }
    # Only hyperbolic space scales the images, so no other run's key says what the backbone is.
    if plan.settings.alignment.is_hyperbolic and plan.inputs.architectures.is_hub_resnet(backbone):
        settings["is_hub_resnet"] = True
    if plan.folds and request.fold is None:
        settings["is_tested"] = False
        if training.selection == "released":
            settings["selection"] = "last"
    if request.is_candidate and training.selection not in ("held-out", "held-out-loss"):
        settings["selection"] = "held-out"
    return settings


def _run(
    plan: "Plan", request: Request, settings: dict[str, Any], pretrained: Artifact | None = None
) -> Artifact:
    inputs = _epochs(plan, request, settings)
    for number, embeddings in enumerate(plan.embeddings):
        inputs[f"embeddings/{number}"] = embeddings
    if plan.is_foveated:
        inputs["fixations"] = plan.fixations
    if plan.settings.alignment.caption_weight:
        inputs["captions"] = plan.captions
    if pretrained:
        inputs["pretrained"] = pretrained
    return STAGE.artifact(
        kind=RunKind.TRAINED, settings=settings, inputs=inputs, plugins=_plugins(plan, settings)
    )


def _epochs(plan: "Plan", request: Request, settings: dict[str, Any]) -> dict[str, Artifact]:
    """Return the EEG that the run is tested and trained on, by its name among the inputs."""
    # The limits and the whitening of a calibration come from its own trials too.
    calibration = None
    if settings.get("share", 1) < 1 and not plan.dataset.is_whitened:
        calibration = {"share": settings["share"], "seed": settings["seed"]}
    protocol, fold = request.protocol, request.fold
    tested = {
        name: plan.epochs(name, protocol, True, fold, calibration) for name in tested_subjects(settings)
    }
    trained_on = {
        name: plan.epochs(name, protocol, settings["average_trials"], fold, calibration)
        for name in settings["training_subjects"]
    }
    _refuse_shared_recordings(request.subject, tested[request.subject], trained_on)
    return {
        **{epochs_name("test", name): epochs for name, epochs in tested.items()},
        **{epochs_name("train", name): epochs for name, epochs in trained_on.items()},
    }


def _refuse_shared_recordings(subject: str, tested: Artifact, trained_on: dict[str, Artifact]) -> None:
    signals = set(tested.sources[RECORDINGS].signal_keys)
    twins = [
        name
        for name, epochs in trained_on.items()
        if name != subject and signals.intersection(epochs.sources[RECORDINGS].signal_keys)
    ]
    if twins:
        raise SimonError(
            f"{join_names(twins)} has the same recordings as {subject}, who would then not be left out. "
            "Remove the copy, or list the others under `subjects` in params.yaml."
        )


def _plugins(plan: "Plan", settings: dict[str, Any]) -> dict[str, PluginVersion]:
    plugins = {}
    if is_plugin(settings["encoder"]):
        plugins["encoder"] = plan.inputs.encoder(settings["encoder"])
    for name in settings["alignment"].get("extra_losses", {}):
        if is_plugin(name):
            plugins[f"loss/{name}"] = plan.inputs.plugin(name)
    return plugins
