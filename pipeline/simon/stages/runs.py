"""Trains on some subjects' training split, and only then opens the test subject's test split."""

import time
from typing import Any

import numpy as np
import torch
from safetensors.torch import save_file

from simon import store
from simon.alignment.assembly import assemble
from simon.alignment.retrieval import gallery_distances, ranks, top_k
from simon.alignment.selection import HELD_OUT_SHARE, selection_rule
from simon.alignment.training import Trainer
from simon.artifact import read_record
from simon.errors import SimonError
from simon.files import replacing, write_json
from simon.hardware import compute_dtype
from simon.progress import progress_bar
from simon.settings import Alignment, Training
from simon.stages import job as jobs
from simon.stages.device import claim_device
from simon.stages.job import Job
from simon.stages.pairing import load_pairs


def runs(job: Job) -> None:
    device = claim_device(job.root)
    torch.backends.cudnn.deterministic = True
    job.ran_on(device, compute_dtype(job.settings["precision"], device))
    trainer = _trainer(job, device)
    _train(job, trainer)
    trainer.model.load_state_dict(trainer.selected_weights())
    if job.settings["keeps_weights"]:
        marks = {"simulated": str(job.artifact.simulated).lower()}
        save_file(trainer.model.state_dict(), job.output / "model.safetensors", marks)
    curves = np.array([trainer.losses, [trainer.rule.sign * score for score in trainer.scores]]).T
    labels: store.Labels = {
        "epoch": ("epoch", np.arange(len(curves)) + 1),
        "curve": ("curve", ["loss", "monitored"]),
    }
    job.write("curves", ("epoch", "curve"), curves, labels)
    write_json(job.output / "scores.json", _evaluate(job, trainer, device))


def _trainer(job: Job, device: torch.device) -> Trainer:
    settings = job.settings
    subjects, seed = settings["training_subjects"], settings["seed"]
    rule = selection_rule(settings["selection"], across_subjects=subjects != [settings["subject"]])
    pairs, images = load_pairs(job, subjects, "train", device)
    if settings["shuffle_labels"]:
        pairs = pairs.shuffled_labels(seed)
    monitored = load_pairs(job, subjects, "test", device)[0] if rule.uses_test_images else None
    if rule.holds_out:
        names, concepts = np.unique(images.concept, return_inverse=True)
        pairs, monitored = pairs.hold_out(torch.from_numpy(concepts).to(device), HELD_OUT_SHARE, seed)
        job.notes["held_out_concepts"] = names[np.unique(concepts[monitored.images.cpu()])].tolist()
    if len(pairs.images.unique()) < 2:
        raise SimonError(f"There are too few training images for `selection: {settings['selection']}`.")

    training = Training.model_validate({name: settings[name] for name in Training.model_fields})
    sample = pairs[pairs.rows.new_zeros(1)]
    torch.manual_seed(seed)
    model = assemble(
        training,
        Alignment.model_validate(settings["alignment"]),
        settings["backbone"],
        sample.eeg().shape[1:],
        [view.shape[-1] for view in sample.views()],
    )
    return Trainer(
        model.to(device), pairs, rule, monitored, training, seed, getattr(torch, job.notes["dtype"])
    )


def _train(job: Job, trainer: Trainer) -> None:
    checkpoint = job.scratch / f"checkpoint-{job.notes['dtype']}.pt"
    if checkpoint.exists():
        trainer.restore(torch.load(checkpoint, map_location=job.notes["device"], weights_only=True))
    job.notes["resumed_at_epoch"] = len(trainer.losses)
    size, last_save = len(trainer.pairs), time.monotonic()
    title = job.title(f"{job.settings['subject']} training")
    with progress_bar(title, trainer.settings.epochs * size, "pair", len(trainer.losses) * size) as bar:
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
    pairs, images = load_pairs(job, [job.settings["subject"]], "test", device)
    distances, columns = gallery_distances(trainer.model, pairs)
    labels = {dim: (dim, images.values) for dim in ("image", "candidate")}
    job.write("distances", ("image", "candidate"), distances.cpu().numpy(), labels)
    ranked = ranks(distances, columns)
    fixations = job.artifact.inputs.get("fixations")
    empty = read_record(job.root / fixations.path)["images_without_foreground"] if fixations else None
    return {
        "top1": round(100 * top_k(ranked, 1), 10),
        "top5": round(100 * top_k(ranked, 5), 10),
        "gallery_size": len(images),
        "simulated": job.artifact.simulated,
        "selection": {
            "rule": job.settings["selection"],
            "monitored": trainer.rule.monitors,
            "uses_test_images": trainer.rule.uses_test_images,
            "weights": "best" if trainer.rule.holds_out else "last",
            "evaluated_epoch": trainer.selected_epoch,
            "epochs_trained": len(trainer.losses),
        },
        "images_without_foreground": None if empty is None else len(empty),
        "ranks": dict(zip(images.values.tolist(), ranked.tolist(), strict=True)),
    }
