"""Commands that delete or overwrite must never take what is needed, or what cannot be made again."""

import os
import shutil

import pytest

from simon.artifacts.records import DONE, DONE_COPY
from simon.core.files import sha256
from simon.results.result_files import plan_result
from simon.stages.plan import Plan
from simon.workflow.targets import Targets
from support.workspaces import (
    INPUTS,
    INTER,
    INTRA,
    artifacts,
    build_here,
    command,
    read,
    set_params,
    snakemake,
)

ENCODER = "import torch\nclass Net(torch.nn.Flatten):\n    pass\n"


def pruned(capsys, root, status=0):
    before = artifacts(root)
    command(capsys, root, "prune", "--delete", status=status)
    return before - artifacts(root)


def publish(root, method):
    result = plan_result(Plan(root, method), "intra", "sub-01")
    build_here(root, *result.needs)
    result.publish(root)


def remove_the_recordings(root):
    set_params(root, subjects=["sub-01", "sub-02"])
    for folder in root.glob(f"{INPUTS}/sub-*"):
        shutil.rmtree(folder)


def test_prune_lists_what_nothing_needs_and_deletes_only_when_told(built, capsys):
    def inputs():
        return {path: sha256(path) for path in (built / INPUTS).rglob("*.*")}

    assert command(capsys, built, "prune").startswith("0 folders")
    before, spare, own = artifacts(built), Plan(built).run("intra", "sub-01").path, inputs()
    set_params(built, intra={"epochs": 7})
    (built / "data/runs/0123456789abcdef").symlink_to(built / INPUTS)
    assert command(capsys, built, "prune").startswith("0 folders")  # its result is still on disk
    (built / INTRA).unlink()
    assert command(capsys, built, "prune").startswith(f"{spare}  ")
    assert artifacts(built) == before
    assert pruned(capsys, built) == {spare.removeprefix("data/")}
    assert inputs() == own


@pytest.mark.parametrize(
    "change",
    [
        lambda root: set_params(root, subjects=["sub-02"]),
        lambda root: (root / "params.yaml").write_text(""),
        lambda root: set_params(root, dataset={"name": "things-eeg2-preprocessed"}),
    ],
    ids=["fewer subjects", "empty settings", "another data set"],
)
def test_prune_keeps_what_a_result_was_made_from_under_any_name(built, capsys, change):
    (built / INTER).rename(built / "results/for the thesis.json")
    change(built)
    assert not pruned(capsys, built)


def test_prune_keeps_the_only_epochs_and_deletes_what_they_can_rebuild(built, capsys):
    shutil.rmtree(built / "results")
    remove_the_recordings(built)
    set_params(built, epochs={"test_repetitions": 2})
    assert {name.partition("/")[0] for name in pruned(capsys, built)} == {"runs"}
    assert "cannot rebuild them:\n  data/epochs/" in command(capsys, built, "prune")


def test_prune_refuses_while_an_encoder_cannot_be_read(built, capsys):
    (built / "mine.py").write_text(ENCODER)
    set_params(built, methods={"mine": {"intra": {"encoder": "mine:Net"}}}, leave_out=["paper"])
    publish(built, "mine")
    (built / "mine.py").write_text("def broken(:")
    assert not pruned(capsys, built, status=1)
    (built / "mine.py").write_text(ENCODER + "# Edited.")
    (built / "results/mine/intra/sub-01.json").unlink()
    assert not pruned(capsys, built)  # the code that it was trained with is gone


def test_prune_keeps_a_table_by_its_record_and_refuses_without_one(built, capsys):
    own = {"mine": {"grid": {"protocol": ["intra"], "momentum": [0.5]}, "settings": {"intra": {"epochs": 1}}}}
    set_params(built, subjects=["sub-01"], leave_out=["paper"], experiments=own)
    exhibit = Targets(Plan(built)).paper.exhibit("mine")
    build_here(built, *exhibit.needs)
    assert exhibit.needs[0].path in command(capsys, built, "prune")
    exhibit.publish(built)
    set_params(built, seed=1)
    assert not pruned(capsys, built)
    shutil.rmtree(built / "data/.published")
    assert "mine.csv is not current, and has no record" in command(capsys, built, "prune", status=1)


@pytest.mark.parametrize("name", [DONE, DONE_COPY])
def test_a_damaged_record_is_restored_without_the_inputs(built, capsys, name):
    remove_the_recordings(built)
    record = built / Plan(built).epochs("sub-01").path / name
    sound = record.read_bytes()
    os.truncate(record, 100)
    assert "its record is restored" in command(capsys, built, "verify", "--repair")
    assert record.read_bytes() == sound
    assert "0 of 12 artifacts" in command(capsys, built, "verify")


def test_arrays_that_were_set_aside_for_their_record_come_back(built, capsys):
    remove_the_recordings(built)
    folder = built / Plan(built).epochs("sub-01").path
    os.truncate(folder / DONE, 100)
    (built / "data/.damaged").mkdir()
    aside = folder.rename(built / f"data/.damaged/epochs-{folder.name}-abcdef")
    assert "nothing has taken its place" in command(capsys, built, "verify")
    command(capsys, built, "prune", "--delete")
    assert aside.exists()
    command(capsys, built, "verify", "--repair")
    assert "0 of 12 artifacts" in command(capsys, built, "verify")


def test_repair_leaves_what_it_cannot_rebuild(built, capsys):
    remove_the_recordings(built)
    folder = built / Plan(built).epochs("sub-01").path
    os.truncate(folder / "test.zarr/test/c/0/0/0", 100)
    assert "is left as it is" in command(capsys, built, "verify", "--repair", status=1)
    assert (folder / "train.zarr").exists()
    command(capsys, built, "verify", status=1)


@pytest.mark.parametrize("flag", ["--touch", "--forceall"])
def test_flags_that_cannot_work_change_nothing(built, flag):
    before = read(built / INTRA)
    set_params(built, seed=1 if flag == "--touch" else 42)
    output = snakemake(built, INTRA, flag, succeeds=False)
    assert "Nothing was changed" in output
    assert "top-1" not in output
    assert read(built / INTRA) == before
