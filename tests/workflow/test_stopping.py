"""A run that fails costs no other, and a command that is stopped leaves no process behind."""

import os
import signal
import subprocess
from contextlib import suppress

import psutil
import pytest

from simon.stages.plan import Plan
from support.processes import has_ended, wait_until
from support.workspaces import artifacts, set_params

SNAKEMAKE = "simon.workflow.snakemake_main"
ENCODERS = """
import os, signal, sys, time
from pathlib import Path
import torch

class Faulty(torch.nn.Module):
    def __init__(self, n_chans, n_times, n_outputs, fault):
        super().__init__()
        self.linear, self.fault = torch.nn.Linear(n_chans * n_times, n_outputs), fault

    def forward(self, eeg):
        match self.fault if torch.is_grad_enabled() else None:
            case "bug":
                raise KeyError("a bug of mine")
            case "exit":
                sys.exit(0)
            case "killed":
                os.kill(os.getpid(), signal.SIGKILL)
            case "full":
                raise torch.OutOfMemoryError("CUDA out of memory.")
            case "endless":
                Path("training").touch()
                time.sleep(3600)
        return self.linear(eeg.flatten(1))
"""


def training(fault):
    return {"encoder": "faulty:Faulty", "encoder_options": {"fault": fault}}


def test_no_kind_of_failure_costs_the_other_runs_of_a_job(built):
    (built / "faulty.py").write_text(ENCODERS)
    # A job's runs are in the order of their windows, so the one that works comes last.
    faults = ["bug", "exit", "killed", "full", "none"]
    methods = {
        fault: {"intra": training(fault) | {"window": [0, tenths / 10]}}
        for tenths, fault in enumerate(faults, 2)
    }
    set_params(built, methods=methods)
    before, targets = artifacts(built), [f"results/{fault}/intra/sub-01.json" for fault in faults]
    process = subprocess.run(
        ["snakemake", *targets, "--cores", "1"], cwd=built, capture_output=True, text=True
    )
    assert process.returncode == 1
    assert process.stderr.count("localrule train_and_evaluate") == 1
    assert artifacts(built) - before == {f"runs/{Plan(built, 'none').run('intra', 'sub-01').key}"}
    ending = process.stderr.rsplit("Error in rule", 1)[1]
    for cause in ("4 of this job's 5", "a bug of mine", "exited with", "was killed", "lower batch_size"):
        assert cause in ending


@pytest.mark.parametrize("stop", ["Ctrl-C", "SIGTERM to DVC", "SIGTERM to all", "SIGKILL to Snakemake"])
def test_stopping_dvc_ends_every_process_without_a_traceback(built, tmp_path, stop):
    (built / "faulty.py").write_text(ENCODERS)
    set_params(built, subjects=["sub-01"], leave_out=["paper"], intra=training("endless"))
    with (tmp_path / "output").open("w") as output:
        command = ["dvc", "repro", "runs"]
        dvc = psutil.Popen(command, cwd=built, stdout=output, stderr=output, start_new_session=True)
    try:
        wait_until(lambda: (built / "training").exists() or dvc.poll() is not None)
        assert dvc.poll() is None, (tmp_path / "output").read_text()
        processes = dvc.children(recursive=True)
        match stop:
            case "Ctrl-C":
                os.killpg(dvc.pid, signal.SIGINT)
            case "SIGTERM to DVC":
                dvc.terminate()
            case "SIGTERM to all":
                os.killpg(dvc.pid, signal.SIGTERM)
            case "SIGKILL to Snakemake":
                next(process for process in processes if SNAKEMAKE in process.cmdline()).kill()
        wait_until(lambda: all(map(has_ended, [dvc, *processes])))
    finally:
        with suppress(ProcessLookupError):
            os.killpg(dvc.pid, signal.SIGKILL)
    assert dvc.wait() != 0
    assert "Traceback" not in (tmp_path / "output").read_text()
