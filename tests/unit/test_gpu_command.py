"""The scripts behind `make check-gpu` and `make gpu-wheels`."""

import os
import time

import pytest
from benchmarks import gpu, gpu_wheels

LOCKED = gpu_wheels.read_versions(gpu_wheels.REPOSITORY / "envs/lock.txt")


def test_a_failed_step_is_reported_and_the_next_one_runs(tmp_path):
    steps = [gpu.Step("first", 1, ["-c", "exit('broken')"]), gpu.Step("second", 1, ["-c", "print('fine')"])]
    assert gpu.run_steps(steps, time.monotonic() + 600, tmp_path, os.environ) == ["first"]
    assert (tmp_path / "second.log").read_text() == "fine\n"
    summary = (tmp_path / "summary.txt").read_text()
    assert all(text in summary for text in ("first: failed", "broken", "second: passed"))


def test_a_step_is_ended_when_its_time_is_up(tmp_path):
    step = gpu.Step("endless", 1, ["-c", "import signal; signal.pause()"])
    assert gpu.run_step(step, 0, tmp_path / "log", os.environ) == "ran out of time"


def test_only_missing_or_unsuitable_packages_are_gathered():
    assert gpu_wheels.missing_packages(LOCKED, "3.12") == set()
    installed = LOCKED | {"zarr": "2.18.0"}
    del installed["numcodecs"], installed["dvc"]
    assert gpu_wheels.missing_packages(installed, "3.12") == {"zarr", "numcodecs"}


def test_the_machines_torch_is_never_replaced():
    with pytest.raises(SystemExit, match=r"needs torch>=.* of its own, and has 2\.1\.0"):
        gpu_wheels.missing_packages(LOCKED | {"torch": "2.1.0"}, "3.12")
