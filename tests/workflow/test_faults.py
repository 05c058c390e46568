"""Faults that a night on a shared machine brings. docs/reliability.md has what is promised."""

import os
import re
import resource
import shutil
import subprocess

import numpy as np
import pytest
import torch
from threadpoolctl import threadpool_limits

import simon
from simon.artifacts.downloads import weights
from simon.artifacts.records import DONE
from simon.core.errors import SimonError
from simon.core.files import sha256
from simon.stages import epochs
from simon.stages.common.build import build
from simon.stages.plan import Plan
from simon.workflow.workspace_lock import workspace_lock
from support.workspaces import (
    INPUTS,
    INTER,
    INTRA,
    artifacts,
    build_here,
    command,
    editing,
    read,
    rules_run,
    set_params,
    snakemake,
)


def flip_a_bit(path, rng):
    content = bytearray(path.read_bytes())
    content[rng.integers(len(content))] ^= 1 << rng.integers(8)
    path.write_bytes(content)


DAMAGE = {
    "deleted": lambda path, _: path.unlink(),
    "truncated": lambda path, rng: os.truncate(path, rng.integers(path.stat().st_size)),
    "flipped": flip_a_bit,
}


def read_everything(root):
    workspace = simon.open(root)
    for array in (
        workspace.stimuli,
        workspace.patches,
        workspace.mattes,
        workspace.saliency,
        workspace.fixations,
    ):
        array().load()
    workspace.views().load(), workspace.embeddings().load()
    for split in ("train", "test"):
        workspace.epochs("sub-01", split).load()
    workspace.result("intra", "sub-01"), workspace.decoder("intra", "sub-01")
    workspace.distances("intra", "sub-01").load(), workspace.curves("intra", "sub-01").load()


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_file_is_never_read_as_data_and_verify_finds_it(built, capsys, damage):
    """In each artifact: its largest shard or weights, and one other file of any kind."""
    rng = np.random.default_rng(list(damage.encode()))
    for artifact in Plan(built).run("intra", "sub-01").lineage():
        files = sorted(path for path in (built / artifact.path).rglob("*") if path.is_file())
        files = [path for path in files if "covariance" not in str(path) and path.name != DONE]
        for path in (max(files, key=lambda path: path.stat().st_size), rng.choice(files)):
            sound = path.read_bytes()
            DAMAGE[damage](path, rng)
            with pytest.raises(SimonError, match=f"{artifact.path} is damaged"):
                read_everything(built)
            assert f"{artifact.path}: " in command(capsys, built, "verify", status=1)
            if damage != "flipped":
                assert "1 damaged" in command(capsys, built, "status", artifact.stage)
            path.write_bytes(sound)
    assert "0 of 12 artifacts" in command(capsys, built, "verify")


def test_a_job_refuses_a_damaged_input_and_repair_builds_it_again(built, capfd):
    plan = Plan(built)
    before = simon.open(built).embeddings().load(), read(built / INTER)["ranks"]
    (built / "data/tracked/embeddings").mkdir(parents=True)
    linked = built / "data/tracked/embeddings" / plan.embeddings[1].key
    shutil.copytree(built / plan.embeddings[1].path, linked, copy_function=os.link)
    flip_a_bit(linked / "embeddings.zarr/embeddings/c/0/0", np.random.default_rng(0))
    flip_a_bit(built / plan.run("inter", "sub-01").path / "scores.json", np.random.default_rng(0))
    set_params(built, intra={"epochs": 1})
    assert f"{plan.embeddings[1].path} is damaged" in snakemake(built, INTRA, succeeds=False)
    assert not (built / INTRA).exists()  # the result of the earlier settings

    assert "2 of 12 artifacts" in command(capfd, built, "verify", "--repair")
    assert "0 of 12 artifacts" in command(capfd, built, "verify")
    assert simon.open(built).embeddings().equals(before[0])
    assert simon.open(built).result("inter", "sub-01")["ranks"] == before[1]


def test_an_artifact_that_is_removed_while_open_is_not_read_as_zeros(built):
    mattes = simon.open(built).mattes()
    shutil.rmtree(built / "data/mattes")
    with pytest.raises(SimonError, match="removed after it was opened"):
        mattes.load()


def test_a_disk_without_room_harms_nothing(built, capsys):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (10**6, 10**6))

    before = artifacts(built)
    set_params(built, seed=1)
    assert "Error: [Errno 27] File too large" in snakemake(
        built, INTRA, succeeds=False, preexec_fn=limit_files
    )
    assert artifacts(built) == before
    command(capsys, built, "verify")
    assert rules_run(snakemake(built, INTRA)) == {"train_and_evaluate", "result"}


def test_nothing_is_written_among_the_inputs(unbuilt):
    def state():
        return {path: path.stat().st_ctime_ns for path in [inputs, *inputs.rglob("*")]}

    inputs = unbuilt / "data/inputs"
    subprocess.run(["chmod", "-R", "a-w", inputs], check=True)
    before = state()
    snakemake(unbuilt, "epochs", "stimuli")
    assert state() == before
    subprocess.run(["chmod", "-R", "u+w", inputs], check=True)


def test_a_second_run_waits_its_turn(built):
    set_params(built, seed=1)
    options = {"cwd": built, "stderr": subprocess.PIPE, "text": True}
    with workspace_lock(built):
        both = [subprocess.Popen(["snakemake", INTRA, "--cores", "1"], **options) for _ in range(2)]
        for process in both:
            assert any("Waiting for another run" in line for line in process.stderr)
    outputs = [process.communicate()[1] for process in both]
    assert [process.returncode for process in both] == [0, 0]
    assert sorted(len(rules_run(output)) for output in outputs) == [0, 2]
    assert read(built / INTRA)["settings"]["seed"] == 1


def first(root, pattern):
    return min(root.glob(f"{INPUTS}/{pattern}"))


def add_a_byte(path):
    path.write_bytes(path.read_bytes() + b"\0")


IMAGE, SESSION = "training_images/*/*", "sub-02/ses-04"
CHANGES = {
    "an image edited": (lambda root: add_a_byte(first(root, IMAGE)), "stimuli"),
    "an image renamed": (lambda root: (path := first(root, IMAGE)).rename(path.with_stem("z")), "stimuli"),
    "an image added": (lambda root: shutil.copy(path := first(root, IMAGE), path.with_stem("z")), "stimuli"),
    "an image removed": (lambda root: first(root, IMAGE).unlink(), "stimuli"),
    "a recording edited": (lambda root: add_a_byte(first(root, f"{SESSION}/*")), "epochs"),
    "a session renamed": (
        lambda root: (path := first(root, SESSION)).rename(path.with_name("ses-09")),
        "epochs",
    ),
    "a session added": (
        lambda root: shutil.copytree(path := first(root, SESSION), path.with_name("ses-09")),
        "epochs",
    ),
    "a session removed": (lambda root: shutil.rmtree(first(root, SESSION)), "epochs"),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_changed_input_is_noticed_by_every_reader(built, capsys, change):
    workspace, (make, stage) = simon.open(built), CHANGES[change]
    workspace.result("inter", "sub-01")
    make(built)
    with pytest.raises(SimonError, match="not built"):
        workspace.result("inter", "sub-01")
    with pytest.raises(SimonError, match="other settings or inputs"):
        simon.Decoder.load(built / INTER)
    output = command(capsys, built, "status", INTER)
    assert re.search(rf"{stage} .*stale\n.*differs in the files of {INPUTS}", output)
    assert re.search(f"stale +{INTER}", output)


def test_a_file_of_weights_is_known_by_its_content(tmp_path):
    def key(name):
        set_params(tmp_path, matte={"weights": name})
        return Plan(tmp_path).mattes.key

    (tmp_path / "a.pt").write_text("weights")
    before = key("a.pt")
    (tmp_path / "a.pt").rename(tmp_path / "b.pt")
    assert key("a.pt") == key("b.pt") == before
    add_a_byte(tmp_path / "b.pt")
    assert key("b.pt") != before


def test_published_weights_without_a_checksum_cannot_change_unseen(tmp_path, monkeypatch):
    monkeypatch.setattr(weights, "locate_weights", lambda *_: tmp_path / "cached")
    (tmp_path / "cached").write_text("first")
    set_params(tmp_path)
    build(tmp_path, Plan(tmp_path).saliency, lambda job: job.weights())
    (tmp_path / "cached").write_text("second")
    set_params(tmp_path, precision="float32")
    with pytest.raises(SimonError, match="not the file that this workspace's artifacts were made with"):
        build(tmp_path, Plan(tmp_path).saliency, lambda job: job.weights())


def test_an_input_that_changes_during_its_job_is_not_mixed_in(unbuilt):
    def stage(job):
        epochs.STAGE.build(job)
        add_a_byte(first(unbuilt, f"{SESSION}/*"))

    with pytest.raises(SimonError, match="changed during the run"):
        build(unbuilt, Plan(unbuilt).epochs("sub-02"), stage)
    assert not artifacts(unbuilt)


def test_results_of_other_settings_are_never_current(built, capsys):
    workspace = simon.open(built)
    assert re.search(f"current +{INTRA}", command(capsys, built, "status"))
    set_params(built, fixations={"count": 5})
    for reader in (workspace.fixations, lambda: workspace.result("intra", "sub-01")):
        with pytest.raises(SimonError, match="not built"):
            reader()
    output = command(capsys, built, "status")
    assert f"{INTRA}: it differs in fixations.count (3 before, 5 now)" in output
    assert re.search(r"mattes +1 built\n.*\n  fixations +1 stale\n.*count \(3 before, 5 now\)", output)
    assert re.search("missing +results/intra/sub-02.json", output)


def test_a_workspace_that_moves_recomputes_nothing(built):
    moved = built.rename(built.with_name('a "new" $HOME; {café} `x`'))
    assert "Nothing to be done" in snakemake(moved, INTRA, INTER)
    (moved / INTRA).unlink()
    assert rules_run(snakemake(moved, INTRA)) == {"result"}


def test_a_run_whose_channels_are_all_flat_is_an_error(built):
    for path in built.glob(f"{INPUTS}/sub-01/*/*"):
        with editing(path) as recording:
            recording["raw_eeg_data"][recording["ch_names"].index("Oz")] = 0
    set_params(built, intra={"channels": ["Oz"]})
    with pytest.raises(SimonError, match="Oz are all flat"):
        build_here(built, Plan(built).run("intra", "sub-01"))


def test_a_loss_that_explodes_but_stays_finite_is_an_error(built):
    set_params(built, alignment={"geometry": "one-sided"}, intra={"learning_rate": 30})
    with pytest.raises(SimonError, match=r"diverged in epoch \d: the loss is \d"):
        build_here(built, Plan(built).run("intra", "sub-01"))


def rebuilt(root, threads):
    """The maps keep their first values, since one pixel can move a fixation."""
    run, before = Plan(root).run("inter", "sub-01"), torch.get_num_threads()
    for stage in ("epochs", "embeddings", "runs"):
        shutil.rmtree(root / "data" / stage)
    torch.set_num_threads(threads)
    try:
        with threadpool_limits(threads):
            build_here(root, run)
    finally:
        torch.set_num_threads(before)
    workspace = simon.open(root)
    arrays = (
        workspace.epochs("sub-01", "test"),
        workspace.embeddings(),
        workspace.distances("inter", "sub-01"),
    )
    return [array.values for array in arrays], sha256(root / run.path / "model.safetensors")


def test_the_same_seed_gives_the_same_bytes_and_other_threads_nearly_the_same(built):
    (once, weights_once), (again, weights_again), (other, _) = (
        rebuilt(built, threads) for threads in (1, 1, 2)
    )
    assert weights_once == weights_again
    for ours, same, near, bound in zip(once, again, other, (1e-5, 1e-5, 1e-3), strict=True):
        np.testing.assert_array_equal(ours, same)
        assert np.abs(ours - near).max() <= bound * np.abs(ours).max()


def test_another_batch_of_images_gives_nearly_the_same_embeddings(built):
    workspace, plan = simon.open(built), Plan(built)
    clip = simon.networks.CLIP.from_file(
        weights.locate_weights(built, plan.embeddings[1].weights), precision="float32"
    )
    images = workspace.stimuli()[:4].values
    together, alone = clip.embed(images), torch.cat([clip.embed(image[None]) for image in images])
    assert (together - alone).abs().max() <= 1e-5 * together.abs().max()
