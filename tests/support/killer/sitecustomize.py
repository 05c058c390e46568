"""Kills a whole workflow at a chosen write of one of its processes. test_kills.py puts it on PYTHONPATH."""

import atexit
import json
import os
import re
import signal
import sys

WRITES = {"os.rename", "os.remove", "os.rmdir", "os.mkdir", "os.truncate"}
command = " ".join(sys.orig_argv)
stage = re.search(r"--log logs/(\w+)", command) or re.search(r"bin/(snakemake)", command)
writes = 0


def log(**entry):
    with open(os.environ["KILL_LOG"], "a") as file:  # noqa: PTH123
        print(json.dumps({"stage": stage[1], **entry}), file=file)


def count(event, arguments):
    global writes
    is_write = event in WRITES or (event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR))
    if not is_write or not re.search(r"(^|/)(data|results)/", str(arguments[0])):
        return
    if job := sys.modules.get("simon.artifacts.jobs.job"):
        job.CHECKPOINT_SECONDS = 0  # as if each batch and epoch took as long as real ones do
    writes += 1
    if writes == kill_at:
        log(killed_at=writes)
        os.killpg(0, signal.SIGKILL)


if stage:
    kill_at = json.loads(os.environ["KILL_AT"]).get(stage[1])
    sys.addaudithook(count)
    atexit.register(lambda: log(writes=writes))
