"""Starts a command's warm processes, with the modules that its jobs will need.

There are two. Jobs that need no torch then neither wait for its import nor count it in their memory.
"""

import os
import socket
import subprocess
import sys
import uuid
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager

from simon.artifacts.artifact import Artifact
from simon.networks.catalogue import find_backbone
from simon.stages import STAGES
from simon.stages.common.backbone import BackboneStage
from simon.stages.common.stage import Stage
from simon.stages.epochs import Epochs
from simon.stages.runs import Runs
from simon.workflow.warm.sockets import COMMAND_VARIABLE, address_of

WITHOUT_TORCH = "numpy"
_SERVER_MODULE = "simon.workflow.warm.server"

# A job imports for itself whatever these leave out, so they affect only its speed. None may compute
# as it loads, since that could start threads.
_FOR_ARTIFACTS = ("simon.stages.common.build",)
_FOR_DEVICES = ("simon.artifacts.jobs.batches", "numba")
_FOR_RUNS = ("torch._dynamo",)  # Making an optimiser imports it.
_FOR_CLIP = ("open_clip",)
_FOR_EPOCHS = ("simon.stages.epochs.writing", "mne.cov", "scipy.signal")
_FOR_EXHIBITS = ("simon.workflow.targets", "simon.results.report.page", "scipy.stats", "matplotlib.figure")


def warm_process_for(stage: Stage, threads: int) -> str:
    """Return the name of the warm process that a job of this stage asks for."""
    return _with_torch(threads) if stage.uses_device else WITHOUT_TORCH


@contextmanager
def warm_processes(artifacts: Collection[Artifact], has_exhibits: bool, threads: int) -> Iterator[None]:
    """Keep warm processes for the jobs that build these artifacts, and for those that draw any exhibits."""
    modules_without_torch: list[str] = []
    modules_with_torch: list[str] = []
    for artifact in artifacts:
        if STAGES[artifact.stage].uses_device:
            modules_with_torch += _modules_for(artifact)
        else:
            modules_without_torch += _modules_for(artifact)
    if has_exhibits:
        modules_without_torch += _FOR_EXHIBITS

    os.environ[COMMAND_VARIABLE] = uuid.uuid4().hex
    with ExitStack() as stack:
        if modules_without_torch:
            stack.enter_context(warm_process(WITHOUT_TORCH, modules_without_torch, threads=1))
        if modules_with_torch:
            stack.enter_context(warm_process(_with_torch(threads), modules_with_torch, threads))
        yield


@contextmanager
def warm_process(name: str, modules: list[str], threads: int) -> Iterator[None]:
    """Keep one warm process. Jobs can connect at once, and wait there until it has imported the modules."""
    environment = os.environ | {"OMP_NUM_THREADS": str(threads), "MKL_NUM_THREADS": str(threads)}
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(address_of(name))
        listener.listen()
        arguments = [str(os.getpid()), str(listener.fileno()), *dict.fromkeys(modules)]
        command = [sys.executable, "-m", _SERVER_MODULE, *arguments]
        process = subprocess.Popen(command, env=environment, pass_fds=[listener.fileno()])
    try:
        yield
    finally:
        process.kill()
        process.wait()


def _with_torch(threads: int) -> str:
    """Torch fixes its number of threads as it loads, so a job with another number must find no such name."""
    return f"torch-{threads}"


def _modules_for(artifact: Artifact) -> list[str]:
    stage = STAGES[artifact.stage]
    modules = list(_FOR_ARTIFACTS)
    if isinstance(stage, Epochs):
        modules += _FOR_EPOCHS
    if stage.uses_device:
        modules += _FOR_DEVICES
    if isinstance(stage, Runs):
        modules += _FOR_RUNS
    if isinstance(stage, BackboneStage) and find_backbone(artifact.settings["backbone"]).family == "clip":
        modules += _FOR_CLIP
    return modules
