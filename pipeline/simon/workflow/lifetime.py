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
    """DVC and Snakemake run a command through a shell, which may stay between them and it."""
    try:
        parent = psutil.Process().parent()
        if parent and "-c" in (words := parent.cmdline()) and Path(words[0]).name in _SHELLS:
            return parent.parent()
    except psutil.Error:
        return None
    return parent


def _watch(starter: psutil.Process) -> None:
    with suppress(psutil.NoSuchProcess):
        while starter.is_running() and starter.status() != psutil.STATUS_ZOMBIE:
            time.sleep(POLL_SECONDS)
    os.kill(os.getpid(), signal.SIGTERM)
