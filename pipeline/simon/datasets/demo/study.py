"""Writes the simulated study, and the settings that suit its size."""

from pathlib import Path

import numpy as np
from ruamel.yaml import YAML

from simon.core.progress import progress_bar
from simon.datasets.demo.drawings import CONCEPTS, draw
from simon.datasets.demo.recordings import Brain, pixel_features, schedule
from simon.datasets.layout import SIMULATED_MARK, Split
from simon.datasets.things_eeg2.layout import IMAGE_FOLDERS, RAW_FILES

_NOTICE = "This study is simulated: the images are drawn, and the EEG is computed from their pixels.\n"


def make_demo(root: Path) -> None:
    write_study(root / "data/inputs/things-eeg2")
    yaml = YAML()  # keeps the comments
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
    """THINGS-EEG2 in small: four sessions, each with half of the training images and all test images."""
    rng = np.random.default_rng(0)
    folder.mkdir(parents=True)
    (folder / SIMULATED_MARK).write_text(_NOTICE)
    concepts = rng.permutation(CONCEPTS).tolist()
    train = _draw_split(folder, "train", concepts[:train_concepts], images_per_concept, rng)
    test = _draw_split(folder, "test", concepts[train_concepts:][:test_concepts], 1, rng)
    features = np.split(pixel_features(train + test), [len(train)])
    with progress_bar("simulating EEG", 4 * subjects, "session") as bar:
        for subject in range(1, subjects + 1):
            brain = Brain(subject, features[0].shape[1], noise)
            halves = [half for _ in range(2) for half in np.array_split(rng.permutation(len(train)) + 1, 2)]
            for number, half in enumerate(halves, 1):
                session = folder / f"sub-{subject:02}/ses-{number:02}"
                session.mkdir(parents=True)
                schedules = (schedule(half.tolist(), 2, rng), schedule(range(1, len(test) + 1), 4, rng))
                for names, shown, events in zip(RAW_FILES.values(), features, schedules, strict=True):
                    np.save(session / names[0], np.array(brain.record(shown, *events, rng)))
                bar.update()


def _draw_split(
    folder: Path, split: Split, concepts: list[str], each: int, rng: np.random.Generator
) -> list[Path]:
    paths = []
    for number, concept in enumerate(sorted(concepts), 1):
        for copy in range(1, each + 1):
            path = folder / IMAGE_FOLDERS[split][0] / f"{number:05}_{concept}" / f"{concept}_{copy:02}s.jpg"
            path.parent.mkdir(parents=True, exist_ok=True)
            draw(concept, rng).save(path, quality=92)
            paths.append(path)
    return paths
