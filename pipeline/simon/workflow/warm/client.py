"""Hands a job to a warm process, and stands in for it towards Snakemake."""

import json
import os
import signal
import socket
import sys
from contextlib import suppress
from pathlib import Path

from simon.core.errors import SimonError
from simon.workflow.warm.sockets import COMMAND_VARIABLE, STANDARD_STREAMS, address_of, is_same_user


def hand_over(name: str) -> None:
    """Have the warm process of this name do this process's job, and exit as the job did.

    This returns only if there is no such warm process, and the caller must then do the work.
    """
    if COMMAND_VARIABLE not in os.environ:
        return
    with socket.socket(socket.AF_UNIX) as connection, connection.makefile() as replies:
        try:
            connection.connect(address_of(name))
            if not is_same_user(connection):
                return
            _send_job(connection)
            has_started = bool(replies.readline())
        except ConnectionError:
            return
        if not has_started:
            return
        # Ctrl-C reaches the job too, and Snakemake must wait until that has tidied up.
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        status = replies.readline()
    if not status:
        raise SimonError("The process that watched this job was killed. Run the command again.")
    _exit_with(int(status))


def _send_job(connection: socket.socket) -> None:
    job = {"arguments": sys.argv, "environment": dict(os.environ), "folder": str(Path.cwd())}
    socket.send_fds(connection, [b"\n"], STANDARD_STREAMS)  # They can only travel with some byte.
    connection.sendall(json.dumps(job).encode() + b"\n")


def _exit_with(status: int) -> None:
    """Exit with the status or, if it is negative, die of that signal."""
    if status < 0:
        with suppress(OSError):  # SIGKILL has no handler to reset.
            signal.signal(-status, signal.SIG_DFL)
        signal.raise_signal(-status)
    sys.exit(status)
