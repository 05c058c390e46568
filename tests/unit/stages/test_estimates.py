"""Estimates follow the machine's speed, and the times of like work that it has done."""

import platform
import shutil

import pytest

from simon.artifacts.records import DONE, DONE_COPY
from simon.core.files import write_json
from simon.stages import STAGES
from simon.stages.common.costs import TWO_CORES, Cost
from simon.stages.common.timing import Estimator
from simon.stages.plan import Plan
from simon.workflow.scaffold import create_workspace
from support import lab
from support.workspaces import build_here, command, read, set_params

WITH_BFLOAT16 = TWO_CORES._replace(auto_gigaflop=4 * TWO_CORES.auto_gigaflop)
IDEAS = """\
import torch

def model():
    return torch.nn.Sequential(torch.nn.Conv2d(3, 4, 112, 112), torch.nn.Flatten())
"""


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    root = tmp_path_factory.mktemp("estimates")
    lab.write_lab_with_ideas(
        root,
        IDEAS,
        embedding={"backbone": "ideas:model", "views": ["sharp"]},
        alignment={"combine": "mean"},
        intra={"epochs": 1},
    )
    build_here(root, Plan(root).run("intra", "anna"))
    return root


@pytest.fixture
def root(original, tmp_path):
    return shutil.copytree(original, tmp_path / "study")


def pretend_it_took(root, artifact, seconds):
    record = read(root / artifact.done)
    record["timing"]["seconds"] = seconds
    for name in (DONE, DONE_COPY):
        write_json(root / artifact.path / name, record)


def estimate(root, artifact):
    estimator = Estimator(root, TWO_CORES)
    estimator.learn_from(STAGES)
    return estimator.seconds(artifact)


def test_bfloat16_shortens_only_what_runs_in_it(tmp_path):
    create_workspace(tmp_path, demo=False)

    def gain(artifact):
        slow, fast = (Estimator(tmp_path, speed).seconds(artifact) for speed in (TWO_CORES, WITH_BFLOAT16))
        return slow / fast

    assert 2.5 < gain(Plan(tmp_path).mattes) < 4
    assert gain(Plan(tmp_path).saliency) == 1
    set_params(tmp_path, precision="float32")
    assert gain(Plan(tmp_path).mattes) == 1


def test_a_record_has_the_cost_of_what_was_computed(root):
    (embeddings,) = Plan(root).embeddings
    record = read(root / embeddings.done)
    assert Cost(**record["timing"]["cost"]) == STAGES["embeddings"].cost(root, embeddings)
    assert record["timing"]["seconds"] == record["seconds_computing"]


def test_a_measured_time_corrects_like_work_on_the_same_machine_alone(root, monkeypatch):
    pretend_it_took(root, Plan(root).embeddings[0], 10_000)
    set_params(root, embedding={"views": ["blur 5"]})
    (like,) = Plan(root).embeddings
    assert estimate(root, like) == pytest.approx(10_000, rel=0.25)

    set_params(root, embedding={"backbone": "ViT-L-14"})
    (unlike,) = Plan(root).embeddings
    assert estimate(root, unlike) == Estimator(root, TWO_CORES).seconds(unlike)

    monkeypatch.setattr(platform, "node", lambda: "another machine")
    assert estimate(root, like) == Estimator(root, TWO_CORES).seconds(like)


def test_a_run_corrects_those_of_its_own_encoder(root):
    pretend_it_took(root, Plan(root).run("intra", "anna"), 1000)
    set_params(root, seed=5)
    assert estimate(root, Plan(root).run("intra", "anna")) > 100
    set_params(root, intra={"encoder": "tsconv"})
    assert estimate(root, Plan(root).run("intra", "anna")) < 10


def test_the_plan_counts_only_the_images_that_cannot_be_copied(root, capsys):
    pretend_it_took(root, Plan(root).embeddings[0], 10**7)
    first = "images/train/t0.png"
    lab.edit_table(root, lambda rows: rows.assign(split=rows.split.mask(rows.image == first, "test")))
    lines = command(capsys, root, "plan", "results/intra/anna.json").splitlines()
    (row,) = [line.split() for line in lines if line.startswith("embeddings")]
    assert row[2] == "1"
    assert row[-3] == "s"
