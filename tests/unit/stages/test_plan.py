import os
import shutil
import sys

import pytest

from simon.config.settings import Settings
from simon.core.errors import SimonError
from simon.stages.plan import Plan
from support import lab
from support.workspaces import INPUTS, run, set_params

VIEWS = {"views", "embeddings", "intra", "inter"}
FIXATIONS = {"fixations", *VIEWS}
TRAINING = {
    "encoder": "deepnet",
    "channels": "O",
    "selection": "released",
    "epochs": 7,
    "batch_size": 7,
    "learning_rate": 0.1,
    "weight_decay": 0.1,
    "shuffle_labels": True,
    "residual_gain": 0.5,
    "window": [0.1, 0.9],
    "smoothing": 0.5,
    "patience": None,
    "momentum": 0.5,
    "mixing": 0.5,
    "positives": 2,
}
ALIGNMENT = {
    "geometry": "cosine",
    "combine": "mean",
    "projector": "none",
    "width": 64,
    "scale": 3,
    "shared_layer": True,
    "mmd_epochs": 2,
    "learn_scale": True,
    "caption_weight": 0.1,
    "extra_losses": {"json:loads": 0.1},
}
EVERYTHING = {"epochs", "stimuli", "mattes", "saliency", "plain-embeddings", *FIXATIONS}
EEG = {"epochs", "intra", "inter"}
# Another value of each setting, and what it must rebuild.
CHANGES = {
    ("dataset", "name"): ("things-eeg2-preprocessed", EVERYTHING),
    ("dataset", "folds"): (3, EEG),
    ("dataset", "columns"): ({"session": "subject"}, EEG),
    ("dataset", "select"): ({"subject": ["sub-01", "sub-02"]}, {"inter"}),
    ("dataset", "montage"): ("biosemi64", EEG),
    ("dataset", "ignore_channels"): (["Fz"], EEG),
    ("dataset", "reader_options"): ({"allow_maxshield": True}, EEG),
    ("epochs", "filter"): ([1, 30], EEG),
    ("epochs", "reject"): (100, EEG),
    ("epochs", "overlapping"): ("keep", EEG),
    ("subjects",): (["sub-01", "sub-02"], {"inter"}),
    ("epochs", "train_repetitions"): (None, {"epochs", "intra", "inter"}),
    ("epochs", "test_repetitions"): (5, {"epochs", "intra", "inter"}),
    ("epochs", "select_channels_first"): (True, {"epochs", "intra"}),
    ("epochs", "window"): ([0, 0.5], {"epochs", "intra", "inter"}),
    ("matte", "model"): ("dinov2", {"mattes", *FIXATIONS}),
    ("matte", "weights"): ("own.pt", {"mattes", *FIXATIONS}),
    ("matte", "size"): (512, {"mattes", *FIXATIONS}),
    ("saliency", "model"): ("dinov2", {"saliency", *FIXATIONS}),
    ("saliency", "weights"): ("own.pt", {"saliency", *FIXATIONS}),
    ("fixations", "count"): (5, FIXATIONS),
    ("fixations", "threshold"): (0.4, FIXATIONS),
    ("fixations", "saliency_exponent"): (1, FIXATIONS),
    ("fixations", "candidate_step"): (1, FIXATIONS),
    ("fixations", "guidance"): ("foreground", FIXATIONS),
    ("fixations", "sampler"): ("ring", FIXATIONS),
    ("fixations", "start"): ("centroid", FIXATIONS),
    ("views", "background"): ("composite", VIEWS),
    **{("views", name): (3, VIEWS) for name in ("background_blur", "feather", "periphery_blur", "falloff")},
    ("embedding", "backbone"): ("RN101", {"embeddings", "plain-embeddings", "intra", "inter"}),
    ("embedding", "weights"): ("own.pt", {"embeddings", "plain-embeddings", "intra", "inter"}),
    ("embedding", "views"): (["foveated", "blur 15"], {"plain-embeddings", "intra", "inter"}),
    **{
        (protocol, name): (value, {protocol})
        for protocol in ("intra", "inter")
        for name, value in TRAINING.items()
    },
    **{(protocol, "average_trials"): (False, {protocol}) for protocol in ("intra", "inter")},
    **{("alignment", name): (value, {"intra", "inter"}) for name, value in ALIGNMENT.items()},
    ("embedding", "layer"): (2, {"embeddings", "plain-embeddings", "intra", "inter"}),
    ("embedding", "pooling"): ("grid", {"embeddings", "plain-embeddings", "intra", "inter"}),
    **{(protocol, "encoder_options"): ({"bias": False}, {protocol}) for protocol in ("intra", "inter")},
    ("calibration", "share"): (0.5, {"inter"}),
    ("calibration", "epochs"): (3, {"inter"}),
    ("calibration", "learning_rate"): (0.1, {"inter"}),
    ("candidates",): ({"momentum": [0.5, 0.9]}, {"intra", "inter"}),
    ("ensemble",): (["simon", "simon-released"], {"intra", "inter"}),
    ("whole_paper",): (True, set()),
    ("seeds",): (3, set()),
    ("leave_out",): (["paper"], set()),
    ("seed",): (1, {"intra", "inter"}),
    ("precision",): ("float32", EVERYTHING - {"epochs", "stimuli"}),
}
# What must be set before another setting counts.
PRECONDITIONS = {
    "residual_gain": {protocol: {"encoder": "gated-eegproject"} for protocol in ("intra", "inter")},
    "encoder_options": {protocol: {"encoder": "json:Encoder"} for protocol in ("intra", "inter")},
    "mmd_epochs": {"alignment": {"combine": "mean"}},
    "pooling": {"embedding": {"layer": 3}},
    "calibration": {"calibration": {"share": 0.1}},
}
OF_A_LABS_DATA = ("folds", "columns", "select", "montage", "ignore_channels", "reader_options", "overlapping")


def keys(root):
    plan = Plan(root)
    intra = plan.run("intra", "sub-01")
    return {
        part.stage: part.key
        for part in (*intra.lineage(), plan.epochs("sub-01", fold=min(plan.folds, default=None)))
        if part.stage != "runs"
    } | {
        "embeddings": plan.embeddings[0].key,
        "plain-embeddings": plan.embeddings[1].key,
        "intra": intra.key,
        "inter": plan.run("inter", "sub-01").key,
    }


def changed(root, before):
    return {stage for stage, key in keys(root).items() if before.get(stage, key) != key}


def test_every_setting_has_a_change_below():
    sections = Settings().model_dump(exclude={"force", "methods", "experiments"}).items()
    assert CHANGES.keys() == {
        (section, *name)
        for section, value in sections
        for name in (zip(value) if value and isinstance(value, dict) else [()])
    }


@pytest.mark.parametrize("setting", CHANGES, ids=".".join)
def test_a_setting_rebuilds_exactly_the_stages_that_read_it(tmp_path, setting):
    set_params(tmp_path, **PRECONDITIONS.get(setting[-1], PRECONDITIONS.get(setting[0], {})))
    if setting[-1] in OF_A_LABS_DATA:
        lab.write_lab(tmp_path, subjects=("sub-01", "sub-02", "sub-03"))
        lab.edit_table(tmp_path, lambda table: table.drop(columns="split"))
        set_params(tmp_path, dataset={"folds": 2})
    (tmp_path / "own.pt").write_text("weights")
    before, (value, stages) = keys(tmp_path), CHANGES[setting]
    set_params(tmp_path, **{setting[0]: {setting[1]: value} if setting[1:] else value})
    assert changed(tmp_path, before) == stages


def test_an_edited_image_leaves_the_epochs_alone(unbuilt):
    before = keys(unbuilt)
    path = next(unbuilt.glob(f"{INPUTS}/test_images/*/*"))
    content, times = path.read_bytes(), path.stat()
    path.write_bytes(content[:-9] + bytes(9))
    os.utime(path, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert changed(unbuilt, before) == before.keys() - {"epochs"}
    path.write_bytes(content)
    assert keys(unbuilt) == before


def test_adding_a_subject_changes_no_other_subjects_keys(unbuilt):
    before = keys(unbuilt)
    shutil.copytree(unbuilt / INPUTS / "sub-02", unbuilt / INPUTS / "sub-03")
    assert Plan(unbuilt).subjects == ["sub-01", "sub-02", "sub-03"]
    assert changed(unbuilt, before) == {"inter"}


def test_absent_inputs_keep_their_keys_and_are_not_replaced(unbuilt):
    before = keys(unbuilt)
    shutil.rmtree(unbuilt / "data/inputs")
    assert keys(unbuilt) == before
    plan = Plan(unbuilt)
    assert plan.stimuli.simulated
    with pytest.raises(SimonError, match=r"test_images is missing\. Put those files back"):
        plan.dataset.needs_download(plan.stimuli.sources["test"])


def test_published_recordings_are_not_mixed_with_other_images(unbuilt):
    (unbuilt / INPUTS / "SIMULATED.txt").unlink()
    set_params(unbuilt, subjects=["sub-01", "sub-03"])
    plan = Plan(unbuilt)
    with pytest.raises(SimonError, match="sub-03 is missing"):
        plan.dataset.needs_download(plan.epochs("sub-03").sources["recordings"])


def test_a_copy_of_the_left_out_subject_is_refused(unbuilt):
    shutil.copytree(unbuilt / INPUTS / "sub-01", unbuilt / INPUTS / "sub-01.bak")
    with pytest.raises(SimonError, match=r"sub-01\.bak has the same recordings as sub-01"):
        keys(unbuilt)


def test_a_clone_keeps_its_subjects_when_given_one_of_them(unbuilt):
    before = keys(unbuilt)
    (unbuilt / "data/tracked/plan").mkdir(parents=True)
    (unbuilt / "data/inputs.json").rename(unbuilt / "data/tracked/plan/inputs.json")
    shutil.rmtree(unbuilt / INPUTS / "sub-02")
    assert keys(unbuilt) == before


@pytest.mark.parametrize(
    "stray", ["THINGS/sub-01", "things-eeg2/Raw_data/sub-01", "things-eeg2/sub-01.zip", None]
)
def test_misplaced_files_are_not_downloaded_again(tmp_path, stray):
    set_params(tmp_path, subjects=["sub-01"])
    (tmp_path / "data/inputs" / (stray or "")).mkdir(parents=True)
    if not stray:
        (tmp_path / INPUTS).symlink_to("unmounted")
    plan = Plan(tmp_path)
    with pytest.raises(SimonError, match=stray or "links to unmounted"):
        plan.dataset.needs_download(plan.epochs("sub-01").sources["recordings"])


def test_planning_imports_nothing_heavy(unbuilt):
    script = (
        "import pathlib, sys; from simon.workflow import rules;"
        "rules.Targets(rules.Plan(pathlib.Path())).needs('paper');"
        "print({'torch', 'numpy', 'mne', 'zarr'} & set(sys.modules))"
    )
    assert run(unbuilt, sys.executable, "-c", script) == "set()\n"


def test_the_maths_imports_no_workflow_library(tmp_path):
    script = (
        "import sys, simon.vision, simon.networks, simon.alignment.training;"
        "print({'snakemake', 'dvc', 'mne', 'zarr'} & set(sys.modules))"
    )
    assert run(tmp_path, sys.executable, "-c", script) == "set()\n"
