"""Ends a process with the one that started it, so that a stopped command leaves no work running."""

import os
import signal
import threading
import time
from contextlib import suppress
from pathlib import Path

import psutil

WORKER_MODULE = "simon.workflow.worker"
POLL_SECONDS = 0.2
_SHELLS = ("sh", "ash", "bash", "csh", "dash", "fish", "ksh", "tcsh", "zsh")


def end_with_starter() -> None:
    """Send this process SIGTERM once the program that started it has ended, however that ends."""
    if starter := _starter():
        threading.Thread(target=_watch, args=[starter], daemon=True).start()


def stop_workers(ancestor: int) -> None:
    """Send SIGTERM to the workers below a process. Their work is saved as it is for any kill."""
    with suppress(psutil.Error):
        for process in psutil.Process(ancestor).children(recursive=True):
            with suppress(psutil.Error):
                if WORKER_MODULE in process.cmdline():
                    process.terminate()


def _starter() -> psutil.Process | None:
    """Return the program that started this one. DVC and Snakemake put a shell between, which is skipped."""
    try:
        parent = psutil.Process().parent()
        if parent and _is_shell_running_a_command(parent):
            return parent.parent()
    except psutil.Error:
        return None
    return parent


def _is_shell_running_a_command(process: psutil.Process) -> bool:
    words = process.cmdline()
    return "-c" in words and Path(words[0]).name in _SHELLS


def _watch(starter: psutil.Process) -> None:
    with suppress(psutil.NoSuchProcess):
        while starter.is_running() and starter.status() != psutil.STATUS_ZOMBIE:
            time.sleep(POLL_SECONDS)
    os.kill(os.getpid(), signal.SIGTERM)
