import os
import shutil
import sys
from pathlib import Path

import pytest

from simon.demo.study import write_study
from simon.scaffold import create_workspace
from workspaces import INPUTS, INTER, INTRA, set_params, snakemake

os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
os.environ["DVC_NO_ANALYTICS"] = "1"


@pytest.fixture(scope="session")
def unbuilt_original(tmp_path_factory):
    root = tmp_path_factory.mktemp("unbuilt")
    create_workspace(root, demo=False)
    write_study(root / INPUTS, subjects=2, train_concepts=4, images_per_concept=2, test_concepts=3)
    short = {"epochs": 2, "batch_size": 4}
    set_params(root, matte={"model": "dinov2"}, saliency={"model": "dinov2"}, intra=short, inter=short)
    return root


@pytest.fixture(scope="session")
def built_original(unbuilt_original, tmp_path_factory):
    root = shutil.copytree(unbuilt_original, tmp_path_factory.mktemp("built") / "workspace")
    snakemake(root, INTRA, INTER)
    return root


def _copy(source, tmp_path):
    # Every test thereby also moves a workspace, to an awkward path.
    yield shutil.copytree(source, tmp_path / "the lab's étude")
    shutil.rmtree(tmp_path)


@pytest.fixture
def unbuilt(unbuilt_original, tmp_path):
    """A workspace with two simulated subjects, 8 training images and 3 test images."""
    yield from _copy(unbuilt_original, tmp_path)


@pytest.fixture
def built(built_original, tmp_path):
    """The same, after Snakemake has made both of sub-01's results."""
    yield from _copy(built_original, tmp_path)
