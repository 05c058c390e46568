"""Workspaces with inputs of real size. Their content is simulated, and says nothing of real accuracy."""

from functools import partial
from pathlib import Path

import numpy as np
import open_clip
import torch
from PIL import Image
from safetensors.torch import save_file
from skimage import data

from simon.artifacts.jobs.job import Job
from simon.datasets.common.layout import SIMULATED_MARK
from simon.datasets.demo.recordings import Brain, schedule
from simon.datasets.things_eeg2.layout import IMAGE_FOLDERS, PUBLISHED_IMAGES, RAW_FILES
from simon.eeg.channels import ORDER
from simon.eeg.epoching import times
from simon.networks.backbones.dinov2 import DINOv2
from simon.networks.backbones.layer_names import array_name
from simon.networks.catalogue import find_backbone
from simon.stages.common.build import build
from simon.stages.plan import Plan
from simon.workflow.scaffold import create_workspace
from support.reference import FOLDER, inputs
from support.workspaces import INPUTS, set_params

SESSION_IMAGES = {"train": 8270, "test": 200}
_N_LATENTS = 32


def _workspace(root: Path) -> None:
    create_workspace(root, demo=False)
    (root / INPUTS).mkdir()
    (root / INPUTS / SIMULATED_MARK).touch()


def _image_path(root: Path, split: str, number: int) -> Path:
    path = root / INPUTS / IMAGE_FOLDERS[split][0] / f"{number // 10 + 1:05}_concept" / f"{number:05}.jpg"
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def photographs(root: Path, count: int) -> None:
    """JPEG files of 500 pixels, as in THINGS-EEG2: crops of scikit-image's samples."""
    _workspace(root)
    rng = np.random.default_rng(0)
    samples = [
        Image.fromarray(getattr(data, name)()) for name in ("astronaut", "chelsea", "coffee", "rocket")
    ]
    for number in range(count):
        # No test image may be a copy of a training image, so the one that there is has a sample to itself.
        path = _image_path(root, "train" if number else "test", number)
        sample = samples[1 + number % (len(samples) - 1)] if number else samples[0]
        side = round(min(sample.size) * rng.uniform(0.6, 1))
        left, top = (rng.integers(size - side + 1) for size in sample.size)
        sample.crop((left, top, left + side, top + side)).resize((500, 500)).save(path, quality=85)


def stand_in_weights(folder: Path, network: str) -> str:
    """A file of seeded weights under the published names. Time does not depend on their values."""
    path = folder / f"{network}.safetensors"
    if not path.exists():
        torch.manual_seed(0)
        if network == "RN50":
            tensors = open_clip.create_model("RN50").state_dict()
        elif network == "dinov2":
            tensors = {name: 0.05 * torch.randn(own.shape) for name, own in DINOv2().state_dict().items()}
        else:
            arrays = inputs.checkpoint(FOLDER / f"{network}-tensors.json")
            tensors = {name: torch.from_numpy(array) for name, array in arrays.items()}
        save_file(tensors, path)
    return str(path)


def raw_session(root: Path) -> None:
    """One of a subject's four sessions, with as many trials as a real one keeps."""
    _workspace(root)
    rng, brain = np.random.default_rng(0), Brain(1, 4, noise=3)
    (folder := root / INPUTS / "sub-01/ses-01").mkdir(parents=True)
    for (split, count), repetitions in zip(SESSION_IMAGES.items(), (2, 20), strict=True):
        for number in range(count):
            _image_path(root, split, number).touch()
        events = schedule(range(1, count + 1), repetitions, rng)
        np.save(
            folder / RAW_FILES[split][0], np.array(brain.record(rng.normal(size=(count, 4)), *events, rng))
        )


def features(
    root: Path,
    n_subjects: int,
    precision: str = "auto",
    n_train: int = PUBLISHED_IMAGES["train"],
    method: str | None = None,
) -> None:
    """Epochs and embeddings, written in place of their stages."""
    if not root.exists():
        _workspace(root)
    set_params(root, precision=precision)
    plan = Plan(root, method)
    names = {
        split: [f"{split}/{n // 10}/{n}" for n in range(count)]
        for split, count in (PUBLISHED_IMAGES | {"train": n_train}).items()
    }
    latents = {split: _noise(len(ids), len(ids), _N_LATENTS) for split, ids in names.items()}
    for subject in plan.subjects[:n_subjects]:
        for average in {True, plan.settings.intra.average_trials}:
            stage = partial(_epochs, seed=int(subject[4:]), names=names, latents=latents)
            build(root, plan.epochs(subject, average=average), stage)
    everything = [*names["train"], *names["test"]], torch.cat(list(latents.values()))
    for seed, artifact in enumerate([*plan.stage("embeddings"), plan.captions], 100):
        build(root, artifact, partial(_embeddings, seed=seed, images=everything[0], latents=everything[1]))
    build(root, plan.fixations, lambda job: job.notes.update(images_without_foreground=[]))


def _noise(seed: int, *shape: int) -> torch.Tensor:
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


def _epochs(job: Job, seed: int, names: dict[str, list[str]], latents: dict[str, torch.Tensor]) -> None:
    coarse = _noise(0, _N_LATENTS, len(ORDER), 10) + 0.5 * _noise(seed, _N_LATENTS, len(ORDER), 10)
    patterns = torch.nn.functional.interpolate(coarse, len(times()), mode="linear").flatten(1)
    # A test image has more trials. This noise keeps top-1 well below its ceiling.
    for (split, ids), noise in zip(names.items(), (0.5, 0.25), strict=True):
        eeg = _noise(1000 * seed + len(ids), len(ids), patterns.shape[1]).mul_(noise)
        eeg.addmm_(latents[split], patterns, alpha=0.004)
        if job.artifact.stage == "trials":
            eeg, ids = eeg.repeat(4, 1), ids * 4
        labels = {
            "image": ("image", ids),
            "concept": ("image", [image.split("/")[1] for image in ids]),
            "channel": ("channel", ORDER),
            "time": ("time", times()),
        }
        job.write(split, ("image", "channel", "time"), eeg.view(len(ids), len(ORDER), -1).numpy(), labels)


def _embeddings(job: Job, seed: int, images: list[str], latents: torch.Tensor) -> None:
    backbone, layers = find_backbone(job.settings["backbone"]), job.settings.get("layers")
    job.notes["depth"] = backbone.sizes.depth
    labels = {"image": ("image", images), "concept": ("image", [image.split("/")[1] for image in images])}
    if isinstance(layers, list):  # ViT-H-14's grid
        dims, shape = ("image", "patch_y", "patch_x", "feature"), (len(images), 16, 16, 1280)
        array, block = (
            job.create(array_name(layers[0]), dims, shape, np.float16, labels),
            _noise(seed, 256, *shape[1:]),
        )
        for start in range(0, len(images), 256):
            array[start : start + 256] = block[: len(images) - start].half().numpy()
        return
    widths = {job.artifact.stage: backbone.sizes.width}
    for layer in range(1, 1 + backbone.sizes.depth * bool(layers)):
        widths[array_name(layer)] = 128 * 2**layer if backbone.architecture.startswith("RN") else 768
    for name, width in widths.items():
        vectors = latents @ _noise(seed, _N_LATENTS, width) + 8 * _noise(seed + 2, len(images), width)
        job.write(name, ("image", "feature"), torch.nn.functional.normalize(vectors).numpy(), labels)
