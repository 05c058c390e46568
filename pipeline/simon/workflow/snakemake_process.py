"""Runs Snakemake from another command, and passes a stop on to its jobs."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from simon.workflow.lifetime import POLL_SECONDS, stop_workers
from simon.workflow.resources import processors


def run_snakemake(root: Path, *targets: str) -> None:
    """Run Snakemake. Ctrl-C or SIGTERM stops its jobs, and raises KeyboardInterrupt once they have ended."""
    cores = os.environ.get("SIMON_CORES") or str(processors())
    command = [sys.executable, "-m", "simon.workflow.snakemake_main", *targets, "--cores", cores]
    with _deferring_stops() as signals:
        snakemake = subprocess.Popen(command, cwd=root)
        while not signals and snakemake.poll() is None:
            time.sleep(POLL_SECONDS)
        # After SIGTERM, Snakemake would let its jobs finish. After SIGINT it cancels those on a cluster,
        # and waits for the local ones. Ctrl-C has sent it that already.
        if signal.SIGTERM in signals:
            snakemake.send_signal(signal.SIGINT)
        while snakemake.poll() is None:
            stop_workers(snakemake.pid)
            time.sleep(POLL_SECONDS)
    if signals:
        raise KeyboardInterrupt
    if snakemake.returncode:
        raise SystemExit(1)


@contextmanager
def _deferring_stops() -> Iterator[list[int]]:
    """Yield a list that collects SIGINT and SIGTERM, which meanwhile do nothing else."""
    received: list[int] = []
    handlers_before = {
        kind: signal.signal(kind, lambda number, _: received.append(number))
        for kind in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield received
    finally:
        for kind, handler in handlers_before.items():
            signal.signal(kind, handler)
