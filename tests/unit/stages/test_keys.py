"""The keys of the first release. A change to any of them makes users build that artifact again.

Planning only hashes the inputs, so their content here is a few bytes of text.
"""

import json
import shutil

import pytest

from simon.artifacts.artifact import with_ancestors
from simon.stages import STAGES
from simon.stages.plan import Plan
from simon.workflow.targets import Targets
from support import DATA
from support.workspaces import set_params

STORED = DATA / "stored"
SUBJECTS = ("sub-01", "sub-02")
# The first release did not clean a lab's recordings.
UNCLEANED = {"filter": None, "reject": None}
IMAGES = {"train": ("ant", "bee", "cow", "dog"), "test": ("eel", "fox")}


def write_file(root, name, text=None):
    (root / name).parent.mkdir(parents=True, exist_ok=True)
    (root / name).write_text(text or name)


def downloads(root):
    """Nothing is there yet, and no setting is given."""
    (root / "params.yaml").write_text("")


def downloads_with_every_setting(root):
    """`simon init` wrote out every setting."""


def preprocessed_downloads(root):
    (root / "params.yaml").write_text("dataset: {name: things-eeg2-preprocessed}")


def own_files_and_parts(root):
    for folder, split in (("training", "train"), ("test", "test")):
        for number, name in enumerate(IMAGES[split], 1):
            write_file(root, f"data/inputs/things-eeg2/{folder}_images/{number:05}_{name}/{name}_01.jpg")
        for subject in SUBJECTS:
            write_file(root, f"data/inputs/things-eeg2/{subject}/ses-01/raw_eeg_{folder}.npy")
    write_file(root, "mine.py", "class Encoder: ...")
    write_file(root, "clip.pt")
    set_params(
        root,
        matte={"model": "dinov2"},
        saliency={"model": "dinov2"},
        embedding={"weights": "clip.pt"},
        intra={"encoder": "mine:Encoder"},
    )


def shown(folder):
    """The onset, image and split of each event."""
    images = [(f"{split}/{name}.png", split) for split, names in IMAGES.items() for name in names]
    for image, _ in images:
        write_file(folder, image)
    return [(str(2 * number + 0.5), *labelled) for number, labelled in enumerate(images)]


def table_of_events(root):
    folder, lines = root / "data/inputs/recordings", ["subject,session,recording,onset,image,split"]
    for subject in SUBJECTS:
        write_file(folder, f"{subject}.edf")
        lines += [",".join([subject, "01", f"{subject}.edf", *event]) for event in shown(folder)]
    write_file(folder, "events.csv", "\n".join(lines))
    set_params(root, dataset={"name": "recordings"}, epochs=UNCLEANED)


def bids(root):
    folder = root / "data/inputs/bids"
    lines = ["onset\tstim_file\ttrial_type", *("\t".join(event) for event in shown(folder / "stimuli"))]
    write_file(folder, "task-view_eeg.json")
    for subject in SUBJECTS:
        write_file(folder, f"{subject}/eeg/{subject}_task-view_eeg.edf", subject * 1000)
        write_file(folder, f"{subject}/eeg/{subject}_task-view_events.tsv", "\n".join(lines))
    set_params(root, dataset={"name": "bids"}, epochs=UNCLEANED)


# Each way to fill a workspace, and the name of its keys in the stored file.
WORKSPACES = {
    downloads: "things-eeg2",
    downloads_with_every_setting: "things-eeg2",
    preprocessed_downloads: "things-eeg2-preprocessed",
    own_files_and_parts: "own files",
    table_of_events: "recordings",
    bids: "bids",
}


def planned_keys(root, fill):
    shutil.copy(STORED / "params-1.yaml", root / "params.yaml")
    fill(root)
    targets = Targets(Plan(root))
    wanted = [artifact for name in ("paper", *STAGES) for artifact in targets.needs(name)]
    keys = {stage: set() for stage in STAGES}
    for key, artifact in with_ancestors(wanted).items():
        keys[artifact.stage].add(key)
    return keys


@pytest.mark.parametrize("fill", WORKSPACES, ids=lambda fill: fill.__name__)
def test_every_released_key_is_still_planned(tmp_path, fill):
    planned = planned_keys(tmp_path, fill)
    released = json.loads((STORED / "keys-1.json").read_text())[WORKSPACES[fill]]
    lost = {stage: len(set(keys.split()) - planned[stage]) for stage, keys in released.items()}
    # A calibration on five of its shares is now whitened by that share alone, which gives other runs.
    n_subjects = 10 if WORKSPACES[fill].startswith("things-eeg2") else len(SUBJECTS)
    recalibrated = 0 if fill is preprocessed_downloads else 5 * n_subjects
    assert lost == dict.fromkeys(released, 0) | {"runs": recalibrated}
