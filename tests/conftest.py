import os
import shutil
import signal
import sys
from pathlib import Path

import pytest
import torch
from threadpoolctl import threadpool_limits

from simon.artifacts.downloads.weights import cache_folder
from simon.core.files import locked
from simon.datasets.demo.study import write_study
from simon.workflow.scaffold import create_workspace
from support.servers import serving
from support.workspaces import INPUTS, INTER, INTRA, copied, set_params, snakemake

os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
os.environ["DVC_NO_ANALYTICS"] = "1"
# The tests start hundreds of jobs, and each would compile the package again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
# A shell's background job ignores Ctrl-C, and the processes that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


# These take minutes. Started last, they would leave the other process idle.
LONGEST_FILES = ("test_demo.py", "test_kills.py", "test_paper.py")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "built_original" in item.fixturenames:  # It runs the whole pipeline, which takes a minute.
            item.add_marker(pytest.mark.slow)
    items.sort(key=lambda item: item.path.name not in LONGEST_FILES)


@pytest.fixture(scope="session", autouse=True)
def _isolated_dvc_and_git(tmp_path_factory):
    os.environ["DVC_SITE_CACHE_DIR"] = str(tmp_path_factory.mktemp("site-cache"))
    for role in ("AUTHOR", "COMMITTER"):
        os.environ |= {f"GIT_{role}_NAME": "test", f"GIT_{role}_EMAIL": "test@example.org"}


@pytest.fixture(scope="session", autouse=True)
def _own_processors(worker_id):
    """Torch processes that share cores slow each other severalfold."""
    if worker_id != "master" and hasattr(os, "sched_setaffinity"):
        cores, workers = sorted(os.sched_getaffinity(0)), int(os.environ["PYTEST_XDIST_WORKER_COUNT"])
        share = cores[int(worker_id.removeprefix("gw")) % len(cores) :: workers]
        os.sched_setaffinity(0, share)
        torch.set_num_threads(len(share))
        threadpool_limits(len(share))


@pytest.fixture(scope="session")
def unbuilt_original(tmp_path_factory):
    root = tmp_path_factory.mktemp("unbuilt")
    create_workspace(root, demo=False)
    write_study(root / INPUTS, subjects=2, train_concepts=4, images_per_concept=2, test_concepts=3)
    short = {"epochs": 2, "batch_size": 4}
    set_params(root, matte={"model": "dinov2"}, saliency={"model": "dinov2"}, intra=short, inter=short)
    return root


@pytest.fixture(scope="session")
def built_original(unbuilt_original, tmp_path_factory, worker_id):
    """Whichever of pytest's processes needs it first builds it for all. Tests get copies."""
    folder = tmp_path_factory.getbasetemp()
    if worker_id != "master":
        folder = folder.parent
    root = folder / "built"
    with locked(folder / "built.lock"):
        if not root.exists():
            unfinished = shutil.copytree(unbuilt_original, tmp_path_factory.mktemp("building") / "workspace")
            snakemake(unfinished, INTRA, INTER)
            unfinished.rename(root)
    return root


@pytest.fixture
def unbuilt(unbuilt_original, tmp_path):
    """A workspace with two simulated subjects, 8 training images and 3 test images."""
    yield from copied(unbuilt_original, tmp_path)


@pytest.fixture
def built(built_original, tmp_path):
    """The same, after Snakemake has made both of sub-01's results."""
    yield from copied(built_original, tmp_path)


@pytest.fixture(scope="module")
def own_galleries(tmp_path_factory):
    """A cache of embedded images that starts empty, beside the weights that are already there."""
    cache = tmp_path_factory.mktemp("cache")
    for weights in cache_folder().glob("[0-9a-f]" * 16):
        (cache / weights.name).symlink_to(weights)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SIMON_CACHE", str(cache))
        yield


@pytest.fixture
def server():
    with serving() as server:
        yield server
