"""Runs the demo's main job without a network. With seeded weights, its accuracy means nothing."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import studies
from simon.datasets.demo.study import write_study
from simon.workflow.resources import processors
from simon.workflow.scaffold import create_workspace
from support.workspaces import INPUTS, INTER, INTRA, set_params


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tiny", action="store_true", help="use 11 images, and train for two epochs")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        root = folder / "demo"
        create_workspace(root, demo=not options.tiny)
        if options.tiny:
            write_study(root / INPUTS, subjects=2, train_concepts=4, images_per_concept=2, test_concepts=3)
            short = {"epochs": 2, "batch_size": 4}
            set_params(root, intra=short, inter=short)
        dinov2 = {"model": "dinov2", "weights": studies.stand_in_weights(folder, "dinov2")}
        clip = {"weights": studies.stand_in_weights(folder, "RN50")}
        set_params(root, matte=dinov2, saliency=dinov2, embedding=clip)
        command = [sys.executable, "-m", "snakemake", INTRA, INTER, "--cores", str(processors())]
        sys.exit(subprocess.run(command, cwd=root).returncode)


if __name__ == "__main__":
    main()
