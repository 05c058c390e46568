"""Writes the simulated study, and the settings that suit its size."""

from pathlib import Path

import numpy as np
from ruamel.yaml import YAML

from simon.core.progress import progress_bar
from simon.datasets.common.layout import INPUTS, SIMULATED_MARK, Split
from simon.datasets.demo.drawings import CONCEPTS, draw
from simon.datasets.demo.recordings import Brain, pixel_features, schedule
from simon.datasets.things_eeg2.layout import IMAGE_FOLDERS, RAW_FILES

_SESSIONS = 4
_NOTICE = "This study is simulated: the images are drawn, and the EEG is computed from their pixels.\n"


def make_demo(root: Path) -> None:
    """Write the simulated study into a workspace, and change its params.yaml to suit."""
    write_study(root / INPUTS / "things-eeg2")
    yaml = YAML()  # This reader keeps the comments.
    params = yaml.load(root / "params.yaml")
    for section, values in yaml.load(Path(__file__).with_name("params.yaml")).items():
        if params[section]:
            params[section].update(values)
        else:
            params[section] = values
    params.yaml_set_start_comment(
        "A simulated study. The lighter networks, shorter training and smaller grids suit its size."
    )
    yaml.dump(params, root / "params.yaml")


def write_study(
    folder: Path,
    subjects: int = 3,
    train_concepts: int = 60,
    images_per_concept: int = 4,
    test_concepts: int = 30,
    noise: float = 3.0,
) -> None:
    """Write a small THINGS-EEG2: four sessions, each with half of the training images and all test images."""
    rng = np.random.default_rng(0)
    folder.mkdir(parents=True)
    (folder / SIMULATED_MARK).write_text(_NOTICE)
    concepts = rng.permutation(CONCEPTS).tolist()
    train = _draw_split(folder, "train", concepts[:train_concepts], images_per_concept, rng)
    test = _draw_split(folder, "test", concepts[train_concepts : train_concepts + test_concepts], 1, rng)
    all_features = pixel_features(train + test)
    features = {"train": all_features[: len(train)], "test": all_features[len(train) :]}
    test_codes = range(1, len(test) + 1)
    with progress_bar("simulating EEG", _SESSIONS * subjects, "session") as bar:
        for subject in range(1, subjects + 1):
            brain = Brain(subject, n_features=all_features.shape[1], noise=noise)
            for number, training_codes in enumerate(_training_codes(len(train), rng), start=1):
                session = folder / f"sub-{subject:02}/ses-{number:02}"
                session.mkdir(parents=True)
                schedules = {
                    "train": schedule(training_codes, repetitions=2, rng=rng),
                    "test": schedule(test_codes, repetitions=4, rng=rng),
                }
                for split, (onsets, codes) in schedules.items():
                    recording = brain.record(features[split], onsets, codes, rng)
                    np.save(session / RAW_FILES[split][0], np.array(recording))
                bar.update()


def _training_codes(n_images: int, rng: np.random.Generator) -> list[list[int]]:
    """Return the codes, from 1, of each session's training images. Each pair of sessions shows them all."""
    sessions = []
    for _pair in range(_SESSIONS // 2):
        codes = rng.permutation(n_images) + 1
        sessions += [half.tolist() for half in np.array_split(codes, 2)]
    return sessions


def _draw_split(
    folder: Path, split: Split, concepts: list[str], images_per_concept: int, rng: np.random.Generator
) -> list[Path]:
    """Draw a split's images, named as THINGS-EEG2's are, and return their paths in order."""
    paths = []
    for concept_number, concept in enumerate(sorted(concepts), start=1):
        concept_folder = folder / IMAGE_FOLDERS[split][0] / f"{concept_number:05}_{concept}"
        concept_folder.mkdir(parents=True)
        for image_number in range(1, images_per_concept + 1):
            path = concept_folder / f"{concept}_{image_number:02}s.jpg"
            draw(concept, rng).save(path, quality=92)
            paths.append(path)
    return paths
