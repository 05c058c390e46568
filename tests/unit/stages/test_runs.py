"""A run trains on what it should and nothing else, and goes on after an interruption."""

import shutil

import numpy as np
import pytest
import torch

import simon
from simon.alignment.training import Trainer
from simon.artifacts.jobs import job
from simon.core.hardware import compute_dtype
from simon.stages.plan import Plan
from support.workspaces import INPUTS, build_here, editing, read, set_params


def weights(root, protocol):
    return (build_here(root, Plan(root).run(protocol, "sub-01")) / "model.safetensors").read_bytes()


def replace_with_noise(root, pattern):
    for path in (root / INPUTS).glob(pattern):
        with editing(path) as recording:
            eeg = recording["raw_eeg_data"][:-1]
            eeg[:] = 1e-4 * np.random.default_rng(0).normal(size=eeg.shape)


@pytest.mark.parametrize("protocol", ["intra", "inter"])
def test_the_test_eeg_cannot_reach_the_weights(built, protocol):
    set_params(built, **{protocol: {"epochs": 12}})
    shutil.rmtree(built / "data/epochs")  # They are cut again here, since threads affect rounding.
    before = weights(built, protocol)
    distances = simon.open(built).distances(protocol, "sub-01").values
    replace_with_noise(built, "*/*/raw_eeg_test.npy")
    assert weights(built, protocol) == before
    assert not np.allclose(simon.open(built).distances(protocol, "sub-01"), distances)


@pytest.mark.parametrize(("subject", "matters"), [("sub-01", False), ("sub-02", True)])
def test_only_other_subjects_train_an_inter_subject_model(built, subject, matters):
    set_params(built, seed=1)
    before = weights(built, "inter")
    replace_with_noise(built, f"{subject}/*/*.npy")
    assert (weights(built, "inter") != before) == matters


@pytest.mark.parametrize(
    ("protocol", "encoder", "channels", "selection", "leaks"),
    [
        ("intra", "gated-eegproject", "O", "held-out", False),
        ("intra", "shallownet", ["Oz", "Cz"], "released", False),
        ("inter", "deepnet", "OPCT", "last", False),
        ("inter", "eegnet", "F", "released", True),
    ],
)
def test_encoders_channels_and_selection_rules(built, protocol, encoder, channels, selection, leaks):
    set_params(built, **{protocol: {"encoder": encoder, "channels": channels, "selection": selection}})
    weights(built, protocol)
    result = simon.open(built).result(protocol, "sub-01")
    assert result["selection"]["rule"] == selection
    assert result["selection"]["uses_test_images"] == leaks
    assert result["selection"]["weights"] == ("best" if selection == "held-out" else "last")
    distances = simon.open(built).distances(protocol, "sub-01")
    assert result["ranks"] == {
        row.image.item(): int((row <= row.sel(candidate=row.image)).sum()) for row in distances
    }


def test_an_interrupted_run_goes_on_to_the_same_weights(built, monkeypatch):
    set_params(built, inter={"epochs": 4})
    unbroken = weights(built, "inter")
    run = Plan(built).run("inter", "sub-01")
    (built / run.path).rename(built / "elsewhere")
    train_epoch = Trainer.train_epoch

    def interrupted(trainer, advance):
        if len(trainer.losses) == 2:
            raise KeyboardInterrupt
        train_epoch(trainer, advance)

    with monkeypatch.context() as patch:
        patch.setattr(job, "CHECKPOINT_SECONDS", 0)
        patch.setattr(Trainer, "train_epoch", interrupted)
        with pytest.raises(KeyboardInterrupt):
            weights(built, "inter")
    assert weights(built, "inter") == unbroken
    assert read(built / run.done)["resumed_at_epoch"] == 2


@pytest.mark.parametrize("has_instructions", [False, True])
def test_auto_precision_follows_the_processor(monkeypatch, has_instructions):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: has_instructions)
    assert compute_dtype("auto", torch.device("cpu")) == (
        torch.bfloat16 if has_instructions else torch.float32
    )
    assert compute_dtype("float32", torch.device("cpu")) == torch.float32
