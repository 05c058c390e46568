"""Drives workspaces as users do."""

import json
import re
import shutil
import subprocess
from contextlib import contextmanager

import numpy as np
from PIL import Image
from ruamel.yaml import YAML

from simon.artifacts.artifact import unbuilt
from simon.cli import main
from simon.stages.common.build import build
from support.reference import inputs

INPUTS = "data/inputs/things-eeg2"
INTRA, INTER = "results/intra/sub-01.json", "results/inter/sub-01.json"


def set_params(root, **sections):
    yaml = YAML()
    params = yaml.load(root / "params.yaml") if (root / "params.yaml").exists() else {}
    for name, value in sections.items():
        params[name] = {**params.get(name, {}), **value} if isinstance(value, dict) else value
    yaml.dump(params, root / "params.yaml")


def run(root, *command, succeeds=True, **options):
    """A command's output, with both streams in order."""
    process = subprocess.run(
        command, cwd=root, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options
    )
    assert (process.returncode == 0) == succeeds, process.stdout
    assert "Traceback" not in process.stdout, process.stdout
    return process.stdout


def snakemake(root, *targets, **options):
    return run(root, "snakemake", *targets, "--cores", "8", **options)


def rules_run(output):
    return set(re.findall(r"Finished jobid: \d+ \(Rule: (\w+)\)", output))


def command(capsys, root, *words, status=0):
    """What `simon` prints, when it is run in this process."""
    assert main([*words, "-w", str(root)]) == status
    return "".join(capsys.readouterr())


def build_here(root, artifact):
    """Run the stages in this process, which saves importing torch for each."""
    for part in unbuilt(root, [artifact]).values():
        build(root, part)
    return root / artifact.path


def copied(source, tmp_path):
    """For fixtures. Every test thereby also moves a workspace, to an awkward path."""
    yield shutil.copytree(source, tmp_path / "the lab's étude")
    shutil.rmtree(tmp_path)


def read(path):
    return json.loads(path.read_text())


def artifacts(root):
    return {str(done.parent.relative_to(root / "data")) for done in root.glob("data/*/*/done.json")}


@contextmanager
def editing(path):
    """The content of a raw recording, saved again afterwards."""
    recording = np.load(path, allow_pickle=True).item()
    yield recording
    np.save(path, recording)


def write_reference_study(root, seed=0):
    """The recordings behind reference/eeg.npz, with a photograph for each of their codes."""
    folder = root / INPUTS
    for split, count in (("training", 8), ("test", 3)):
        for code in range(1, count + 1):
            path = folder / f"{split}_images/{code:05}_{split}{code}/image_{code}.png"
            path.parent.mkdir(parents=True)
            photo = inputs.photo(("astronaut", "chelsea", "coffee")[code % 3])
            Image.fromarray(np.roll(photo, 3 * code + count, axis=1)).save(path)
        for session in range(1, 5):
            path = folder / f"sub-01/ses-{session:02}/raw_eeg_{split}.npy"
            path.parent.mkdir(parents=True, exist_ok=True)
            np.save(path, inputs.raw_recording(split, session, seed))
    (root / "params.yaml").write_text("precision: float32\n")
