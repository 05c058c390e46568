"""Trains on some subjects' training split, and only then opens the test subject's test split."""

import time
from typing import Any

import numpy as np
import torch
import xarray as xr
from safetensors.torch import save_file

from simon import store
from simon.alignment.model import Aligner
from simon.alignment.pairs import Pairs, Responses, allocate_responses
from simon.alignment.retrieval import gallery_distances, ranks, top_k
from simon.alignment.selection import HELD_OUT, HELD_OUT_SHARE, selection_rule
from simon.alignment.training import Trainer
from simon.artifact import read_record
from simon.eeg.epoching import TIMES
from simon.errors import SimonError
from simon.files import replacing, write_json
from simon.hardware import compute_dtype
from simon.networks.encoders import ENCODERS
from simon.progress import progress_bar
from simon.stages import job as jobs
from simon.stages.device import claim_device
from simon.stages.job import Job
from simon.stages.rows import read_ahead

_READ_ROWS = 4 * store.SHARD_ROWS
# The training EEG of the last run, which the next in this process is likely to need.
_loaded: dict[tuple[object, ...], Responses] = {}


def runs(job: Job) -> None:
    device = claim_device(job.root)
    torch.backends.cudnn.deterministic = True
    job.ran_on(device, compute_dtype(job.settings["precision"], device))
    trainer = _trainer(job, device)
    _train(job, trainer)
    trainer.model.load_state_dict(trainer.selected_weights())
    save_file(
        trainer.model.state_dict(),
        job.output / "model.safetensors",
        {"simulated": str(job.artifact.simulated).lower()},
    )
    sign = 1 if trainer.rule.score else -1
    curves = np.array([trainer.losses, [sign * score for score in trainer.scores]]).T
    labels: store.Labels = {
        "epoch": ("epoch", np.arange(len(curves)) + 1),
        "curve": ("curve", ["loss", "monitored"]),
    }
    job.write("curves", ("epoch", "curve"), curves, labels)
    write_json(job.output / "scores.json", _evaluate(job, trainer, device))


def _pairs(job: Job, subjects: list[str], split: str, device: torch.device) -> tuple[Pairs, xr.DataArray]:
    """The subjects' responses with their images' vectors, joined by image id; and those images."""
    arrays = [job.open(f"epochs/{name}", split) for name in subjects]
    images = xr.align(*arrays, join="exact", copy=False)[0].image
    dtype = torch.float16 if job.settings["precision"] == "auto" else torch.float32
    if split == "train":
        paths = [job.root / job.artifact.inputs[f"epochs/{name}"].path for name in subjects]
        if (what := (*paths, *job.settings["channels"], dtype)) not in _loaded:
            _loaded.clear()
            _loaded[what] = _load(job, arrays, dtype, device)
        responses = _loaded[what]
    else:
        responses = _load(job, arrays, dtype, device)
    semantic, perceptual = (
        torch.from_numpy(job.open(part).load().sel(image=images.values).values).to(device)
        for part in ("embeddings", "perceptual")
    )
    rows = torch.arange(len(subjects) * len(images), device=device)
    return Pairs(responses, rows, rows % len(images), semantic, perceptual), images


def _load(job: Job, arrays: list[xr.DataArray], dtype: torch.dtype, device: torch.device) -> Responses:
    count, channels = len(arrays[0]), job.settings["channels"]
    responses = allocate_responses(
        (len(arrays) * count, len(channels), len(TIMES)), dtype, device, str(job.scratch)
    )

    def read(span: tuple[int, int]) -> np.ndarray:
        # Channels are picked in memory, because Zarr is several times slower at it.
        block = arrays[span[0]][span[1] : span[1] + _READ_ROWS].load()
        return (
            block.values if block.channel.values.tolist() == channels else block.sel(channel=channels).values
        )

    spans = [(number, start) for number in range(len(arrays)) for start in range(0, count, _READ_ROWS)]
    for (number, start), block in read_ahead(read, spans):
        first = number * count + start
        responses[first : first + len(block)] = torch.from_numpy(block)
    return responses


def _trainer(job: Job, device: torch.device) -> Trainer:
    settings = job.settings
    subjects, seed = settings["training_subjects"], settings["seed"]
    rule = selection_rule(settings["selection"], across_subjects=subjects != [settings["subject"]])
    pairs, images = _pairs(job, subjects, "train", device)
    if settings["shuffle_labels"]:
        pairs = pairs.shuffled_labels(seed)
    monitored = _pairs(job, subjects, "test", device)[0] if rule.uses_test_images else None
    if rule is HELD_OUT:
        names, concepts = np.unique(images.concept, return_inverse=True)
        pairs, monitored = pairs.hold_out(torch.from_numpy(concepts).to(device), HELD_OUT_SHARE, seed)
        job.notes["held_out_concepts"] = names[np.unique(concepts[monitored.images.cpu()])].tolist()
    if len(pairs.images.unique()) < 2:
        raise SimonError(f"There are too few training images for `selection: {settings['selection']}`.")

    width = pairs.semantic.shape[1]
    options = {"residual_gain": settings["residual_gain"]} if settings["residual_gain"] != 1 else {}
    torch.manual_seed(seed)
    encoder = ENCODERS[settings["encoder"]](len(settings["channels"]), len(TIMES), width, **options)
    model = Aligner(encoder, width, image_scale=1 if settings["backbone"].startswith("RN") else width**-0.5)
    schedule = {
        name: settings[name] for name in ("epochs", "batch_size", "learning_rate", "weight_decay", "seed")
    }
    return Trainer(
        model.to(device), pairs, rule, monitored, dtype=getattr(torch, job.notes["dtype"]), **schedule
    )


def _train(job: Job, trainer: Trainer) -> None:
    checkpoint = job.scratch / f"checkpoint-{job.notes['dtype']}.pt"
    if checkpoint.exists():
        trainer.restore(torch.load(checkpoint, map_location=job.notes["device"], weights_only=True))
    job.notes["resumed_at_epoch"] = len(trainer.losses)
    size, last_save = len(trainer.pairs), time.monotonic()
    title = job.title(f"{job.settings['subject']} training")
    with progress_bar(title, trainer.epochs * size, "pair", len(trainer.losses) * size) as bar:
        while not trainer.finished:
            trainer.train_epoch(bar.update)
            bar.set_postfix(epoch=len(trainer.losses), loss=f"{trainer.losses[-1]:.3f}", refresh=False)
            if time.monotonic() - last_save > jobs.CHECKPOINT_SECONDS:
                with replacing(checkpoint) as aside:
                    torch.save(trainer.state(), aside)
                last_save = time.monotonic()
        bar.total = bar.n  # an early stop is still the end
        job.notes["seconds_computing"] = round(bar.format_dict["elapsed"], 3)


def _evaluate(job: Job, trainer: Trainer, device: torch.device) -> dict[str, Any]:
    pairs, images = _pairs(job, [job.settings["subject"]], "test", device)
    distances, columns = gallery_distances(trainer.model, pairs)
    labels = {dim: (dim, images.values) for dim in ("image", "candidate")}
    job.write("distances", ("image", "candidate"), distances.cpu().numpy(), labels)
    ranked = ranks(distances, columns)
    fixations = read_record(job.root / job.artifact.inputs["fixations"].path)
    return {
        "top1": round(100 * top_k(ranked, 1), 10),
        "top5": round(100 * top_k(ranked, 5), 10),
        "gallery_size": len(images),
        "simulated": job.artifact.simulated,
        "selection": {
            "rule": job.settings["selection"],
            "monitored": trainer.rule.monitors,
            "uses_test_images": trainer.rule.uses_test_images,
            "weights": "best" if trainer.rule.restores_best else "last",
            "evaluated_epoch": trainer.selected_epoch,
            "epochs_trained": len(trainer.losses),
        },
        "images_without_foreground": len(fixations["images_without_foreground"]),
        "ranks": dict(zip(images.values.tolist(), ranked.tolist(), strict=True)),
    }
