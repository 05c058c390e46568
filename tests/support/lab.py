"""A lab's own study, in the formats that labs have."""

import csv
from collections import namedtuple

import mne
import numpy as np
import pandas as pd
from PIL import Image

import simon
from simon.artifacts.artifact import unbuilt
from simon.artifacts.store import labels_along
from simon.cli import main
from simon.stages.common.build import build
from simon.stages.plan import Plan
from support.galleries import stored_gallery
from support.workspaces import build_here, read, set_params

FOLDER = "data/inputs/recordings"
CHANNELS = ["Fz", "Cz", "Pz", "P3", "P4", "O1", "Oz", "O2"]
IMAGES = {
    "train": [f"images/train/t{n}.png" for n in range(6)],
    "test": [f"images/test/q{n}.png" for n in range(3)],
}
Keys = namedtuple("Keys", "subjects epochs stimuli")


def shown(seed=0):
    """Return each event's onset, image and split: four of each image."""
    labelled = [(image, split) for split, images in IMAGES.items() for image in images] * 4
    order = np.random.default_rng(seed).permutation(len(labelled))
    return [(1.5 + 1.25 * place, *labelled[number]) for place, number in enumerate(order)]


def recording(seed=0, rate=500, names=CHANNELS):
    """Return noise, and for each image a bump with its own topography."""
    times = np.arange(round(49 * rate)) / rate
    data = np.random.default_rng(seed).normal(size=(len(names), len(times)))
    for onset, image, _ in shown(seed):
        topography = np.random.default_rng(list(image.encode())).normal(size=(len(names), 1))
        data += 4 * topography * np.exp(-0.5 * ((times - onset - 0.2) / 0.03) ** 2)
    return mne.io.RawArray(1e-5 * data, mne.create_info(names, rate, "eeg"), verbose="error")


def save(raw, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".fif":
        raw.save(path, fmt="double", overwrite=True, verbose="error")
    else:
        raw.export(path, overwrite=True, verbose="error")


def write_images(folder):
    for number, image in enumerate([*IMAGES["train"], *IMAGES["test"]]):
        (folder / image).parent.mkdir(parents=True, exist_ok=True)
        pixels = np.random.default_rng(number).integers(256, size=(3, 4, 3), dtype=np.uint8)
        Image.fromarray(pixels).resize((80, 60)).save(folder / image)


def write_table(root, rows):
    with (root / FOLDER / "events.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("subject", "session", "recording", "onset", "image", "split"), *rows])


def edit_table(root, change):
    path = root / FOLDER / "events.csv"
    change(pd.read_csv(path)).to_csv(path, index=False)


def write_lab(root, subjects=("anna",), suffix=".fif", change=lambda raw: raw, **options):
    """Write a study of one recording for each subject, and return its table's rows."""
    write_images(root / FOLDER)
    rows = []
    for seed, subject in enumerate(subjects):
        name = f"eeg/{subject}_raw{suffix}"
        save(change(recording(seed, **options)), root / FOLDER / name)
        rows += [[subject, "1", name, *event] for event in shown(seed)]
    write_table(root, rows)
    set_params(root, dataset={"name": "recordings"})
    return rows


def epochs(root, split="train", subject="anna"):
    build_here(root, Plan(root).epochs(subject))
    return simon.open(root).epochs(subject, split)


def notes(root, session="1"):
    return read(root / Plan(root).epochs("anna").done)["sessions"][session]


def keys(root):
    plan = Plan(root)
    return Keys(plan.subjects, plan.epochs(plan.subjects[0]).key, plan.stimuli.key)


def validated(root, capsys, status):
    assert main(["validate", "-w", str(root)]) == status
    return capsys.readouterr().out


def embed_colours(job):
    """Stands in for the image side. An embedding is the colour of the image's four quarters."""
    job.notes["images_without_foreground"] = []
    if job.artifact.stage == "embeddings":
        stimuli = simon.open(job.root).stimuli()
        colours = stimuli.values[:, 56::112, 56::112].reshape(len(stimuli), -1).astype(np.float32) / 128 - 1
        job.write("embeddings", ("image", "feature"), colours, labels_along(stimuli, "image"))


def build_without_networks(root, artifacts):
    for artifact in unbuilt(root, artifacts).values():
        is_real = artifact.stage in ("stimuli", "epochs", "trials", "runs")
        build(root, artifact, None if is_real else embed_colours)


def result(root, method=None, protocol="intra", subject="anna"):
    build_without_networks(root, [Plan(root, method).run(protocol, subject)])
    return simon.open(root, method).result(protocol, subject)


def decoder(root, method=None):
    """Return the model of anna's result, and the gallery of its test images."""
    run = Plan(root, method).run("intra", "anna").path
    loaded = simon.Decoder.load(root / run)
    return loaded, stored_gallery(root, run, loaded)


def write_lab_with_ideas(root, ideas, **sections):
    """Write the lab's study, with this code as its ideas.py and these sections in its params.yaml."""
    write_lab(root)
    (root / "ideas.py").write_text(ideas)
    set_params(root, **sections)
