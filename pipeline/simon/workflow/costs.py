"""Rough figures for an artifact's time and size, known before it is built and without importing torch."""

from functools import cache
from pathlib import Path
from typing import Any

from simon.alignment.schedule import Schedule, schedule_for
from simon.alignment.settings import Training
from simon.artifacts.artifact import Artifact
from simon.artifacts.sources import Source
from simon.datasets.layout import SPLITS
from simon.datasets.things_eeg2.layout import PUBLISHED_IMAGES
from simon.eeg.channels import GROUPS
from simon.networks.catalogue import find_backbone

# Each pair is for two CPU cores, and for an H100.
_START_SECONDS = 8
_IMAGE_SECONDS = {"birefnet": (15.4, 0.015), "sum": (0.5, 0.003), "dinov2": (0.092, 0.001)}
_OTHER_IMAGE_SECONDS = (0.004, 0.002)
_GIGAFLOP_SECONDS = (1 / 170, 1 / 200_000)
_VIEW_SECONDS = (0.002, 0.0005)
# Of one pair in one epoch, at a batch of 1,024 and with 63 channels.
_PAIR_SECONDS = {
    "eegproject": (7e-4, 3e-6),
    "gated-eegproject": (7e-4, 3e-6),
    "shallownet": (7e-4, 5e-6),
    "deepnet": (5e-4, 6e-6),
    "spatial-mlp": (4e-4, 3e-6),
    "eegnet": (4e-3, 2e-5),
    "nice-g": (1.5e-3, 8e-6),
    "atm-s": (5e-3, 1.5e-5),
}
_OTHER_PAIR_SECONDS = (1e-3, 6e-6)
_ADAPTER_SECONDS = (0.02, 3e-5)
_STEP_SECONDS = (0.02, 0.004)  # whatever the batch
_SESSION_IMAGE_SECONDS = 0.004
_RIDGE_SECONDS = 90  # with 63 channels, and more images than features

_PIXELS = 224 * 224
_IMAGE_BYTES = {"stimuli": 3 * _PIXELS, "mattes": 4 * _PIXELS, "saliency": 4 * _PIXELS, "patches": 2048}
_TRIALS_AN_IMAGE = {"train": 4, "test": 80}


@cache
def _count(root: Path, images: Source) -> int:
    return len(images.files(root))


def _image_counts(root: Path, artifact: Artifact) -> dict[str, int]:
    while artifact.inputs:
        artifact = next(iter(artifact.inputs.values()))
    if (recordings := artifact.sources.get("recordings")) and "train" not in artifact.sources:
        return dict(zip(SPLITS, recordings.image_counts or (0, 0), strict=True))
    images = {label: source for label, source in artifact.sources.items() if label != "recordings"}
    return {label: _count(root, source) or PUBLISHED_IMAGES.get(label, 0) for label, source in images.items()}


def _fixations(artifact: Artifact) -> int:
    views = artifact if artifact.stage == "views" else artifact.inputs.get("views")
    return int(views.inputs["fixations"].settings["count"]) if views else 1


def _samples(settings: dict[str, Any]) -> float:
    channels = GROUPS[settings["channels"]] if isinstance(settings["channels"], str) else settings["channels"]
    return float(len(channels) * 250 * (settings["window"][1] - settings["window"][0]))


def seconds(root: Path, artifact: Artifact, on_gpu: bool) -> float:
    counts, settings = _image_counts(root, artifact), artifact.settings
    if artifact.stage == "runs" and "encoder" not in settings:
        return 1
    if artifact.stage == "runs" and settings["encoder"] == "ridge":
        return _RIDGE_SECONDS * (_samples(settings) / (63 * 250)) ** 2 * min(1, counts["train"] / 3000) + 1
    if artifact.stage == "runs":
        repeats = 1 if settings["average_trials"] else _TRIALS_AN_IMAGE["train"]
        pairs = max(1, counts["train"] * repeats * len(settings["training_subjects"]))
        sizes = {name: settings[name] for name in Schedule._fields}
        schedule = schedule_for(Training.model_construct(**sizes), pairs)
        pairs *= schedule.epochs
        each = _PAIR_SECONDS.get(settings["encoder"], _OTHER_PAIR_SECONDS)[on_gpu]
        each *= 0.2 + 0.8 * _samples(settings) / (63 * 250)
        pairs *= settings.get("share", 1)
        each += _ADAPTER_SECONDS[on_gpu] * isinstance(
            artifact.inputs["embeddings/0"].settings.get("layers"), list
        )
        return float(pairs * (each + _STEP_SECONDS[on_gpu] / schedule.batch_size))
    if artifact.stage == "embeddings":
        view = (
            find_backbone(settings["backbone"]).sizes.gigaflop * _GIGAFLOP_SECONDS[on_gpu]
            + _VIEW_SECONDS[on_gpu]
        )
        each = _fixations(artifact) * view
    elif "recordings" in artifact.sources:
        each = _SESSION_IMAGE_SECONDS
    else:
        each = _IMAGE_SECONDS.get(artifact.weights.network if artifact.weights else "", _OTHER_IMAGE_SECONDS)[
            on_gpu
        ]
    return _START_SECONDS + sum(counts.values()) * each


def disk_bytes(root: Path, artifact: Artifact) -> float:
    counts, settings = _image_counts(root, artifact), artifact.settings
    if calibration := settings.get("calibration"):
        counts["train"] = round(counts["train"] * calibration["share"])
    images = sum(counts.values())
    match artifact.stage:
        case "epochs":
            return 4 * images * _samples(settings)
        case "trials":
            return (
                4
                * sum(count * _TRIALS_AN_IMAGE[split] for split, count in counts.items())
                * _samples(settings)
            )
        case "views":
            return 3 * _PIXELS * images * _fixations(artifact)
        case "embeddings" | "captions":
            backbone, layers = find_backbone(settings["backbone"]), settings.get("layers")
            inner = 1.3 * backbone.sizes.width  # of a layer
            if isinstance(layers, list):
                return 2 * images * 256 * inner * len(layers)
            return 4 * images * (backbone.sizes.width + bool(layers) * (backbone.sizes.depth or 24) * inner)
        case "runs" if "encoder" not in settings:
            sizes = [disk_bytes(root, part) for part in artifact.inputs.values()]
            return sum(sizes) if "ensemble" in settings else max(sizes)
        case "runs":
            width = find_backbone(settings["backbone"]).sizes.width
            features = _samples(settings) if settings["encoder"].endswith("eegproject") else 2000
            return float(
                8 * counts["test"] ** 2 + 1e5 + settings["keeps_weights"] * 4 * width * (features + 3 * width)
            )
    return images * _IMAGE_BYTES.get(artifact.stage, 100)
