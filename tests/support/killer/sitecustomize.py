"""Kills a whole workflow at a chosen write of one of its processes. test_kills.py puts it on PYTHONPATH."""

import atexit
import json
import os
import re
import signal
import sys

WRITES = {"os.rename", "os.remove", "os.rmdir", "os.mkdir", "os.truncate"}
writes = 0


def stage():
    """A job that a warm process forks gets its arguments only then."""
    command = " ".join(sys.argv)
    match = re.search(r"--log logs/(\w+)", command) or re.search(r"bin/(snakemake)", command)
    return match and match[1]


def log(**entry):
    with open(os.environ["KILL_LOG"], "a") as file:  # noqa: PTH123
        print(json.dumps({"stage": stage(), **entry}), file=file)


def count(event, arguments):
    global writes
    is_write = event in WRITES or (event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR))
    if not is_write or not re.search(r"(^|/)(data|results)/", str(arguments[0])) or not stage():
        return
    if job := sys.modules.get("simon.artifacts.jobs.job"):
        job.CHECKPOINT_SECONDS = 0  # as if each batch and epoch took as long as real ones do
    writes += 1
    if writes == kill_at.get(stage()):
        log(killed_at=writes)
        os.killpg(0, signal.SIGKILL)


@atexit.register
def log_writes():
    if stage() and writes:
        log(writes=writes)


kill_at = json.loads(os.environ["KILL_AT"])
sys.addaudithook(count)
