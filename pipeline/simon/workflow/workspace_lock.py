"""Lets only one command at a time build in a workspace."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from simon.core.files import lock_path, locked


@contextmanager
def workspace_lock(root: Path) -> Iterator[None]:
    """Wait for the workspace, and hold it. Unlike Snakemake's own lock, this one cannot outlive a kill."""
    with ExitStack() as stack:
        try:
            stack.enter_context(locked(lock_path(root, "workspace"), wait=False))
        except BlockingIOError:
            print("Waiting for another run in this workspace to end.", file=sys.stderr, flush=True)
            stack.enter_context(locked(lock_path(root, "workspace")))
        yield
