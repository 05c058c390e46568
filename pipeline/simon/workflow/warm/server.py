"""A warm process. It imports modules, and then forks a watcher for each job, which forks the job.

It only imports, and never computes. Neither a pool of threads nor a CUDA context would survive a fork.
"""

import argparse
import gc
import json
import os
import signal
import socket
import sys
import tempfile
import threading
from contextlib import suppress
from importlib import import_module
from typing import Any, NoReturn

import psutil
from threadpoolctl import threadpool_limits

from simon.core.environment import set_environment
from simon.workflow import worker
from simon.workflow.lifetime import POLL_SECONDS
from simon.workflow.resources import processors
from simon.workflow.warm.sockets import STANDARD_STREAMS, is_same_user

_WHILE_IMPORTING = {
    "OPENBLAS_NUM_THREADS": "1",  # Otherwise it starts its threads as it loads.
    "PYTORCH_NVML_BASED_CUDA_CHECK": "1",  # A library can then ask for a GPU without starting CUDA.
}


def _import(modules: list[str]) -> None:
    set_environment()
    os.environ.update(_WHILE_IMPORTING)
    gc.disable()
    for module in modules:
        with suppress(Exception):  # A job that needs the module will meet the same error, and report it.
            import_module(module)
    gc.freeze()  # A job's search for garbage would otherwise copy every page that it shares.
    gc.enable()
    sys.stdout.flush()


def _fork_watchers(listener: socket.socket, command: int) -> socket.socket:
    """Fork a watcher for each connection, until the command ends. Only in a watcher does this return."""
    listener.settimeout(POLL_SECONDS)
    while os.getppid() == command:
        with suppress(ChildProcessError):
            os.waitpid(-1, os.WNOHANG)  # This clears away a watcher that has ended.
        try:
            connection, _ = listener.accept()
        except TimeoutError:
            continue
        if is_same_user(connection) and os.fork() == 0:
            listener.close()
            return connection
        connection.close()
    sys.exit(0)


def _take_over(connection: socket.socket) -> None:
    """Take on the client's streams, arguments, environment and working directory."""
    _, streams, _, _ = socket.recv_fds(connection, 1, len(STANDARD_STREAMS))
    with connection.makefile() as lines:
        line = lines.readline()
    if not line.endswith("\n"):
        os._exit(1)  # The client was stopped before it had said all.
    job = json.loads(line)
    for stream, number in zip(streams, STANDARD_STREAMS, strict=True):
        os.dup2(stream, number)
        os.close(stream)
    sys.argv = job["arguments"]
    os.environ.clear()
    os.environ.update(job["environment"])
    tempfile.tempdir = None  # It is looked up again, in the job's environment.
    os.chdir(job["folder"])


def _watch(job: int, connection: socket.socket) -> NoReturn:
    """Tell the client that its job has started, and later how it ended."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the job itself.
    threading.Thread(target=_kill_with_client, args=[job, connection], daemon=True).start()
    with suppress(ConnectionError):
        connection.sendall(b"started\n")
    _, status = os.waitpid(job, 0)
    with suppress(ConnectionError):
        connection.sendall(f"{os.waitstatus_to_exitcode(status)}\n".encode())
    os._exit(0)


def _kill_with_client(job: int, connection: socket.socket) -> None:
    with suppress(ConnectionError):
        connection.recv(1)  # The client sends no more, so this returns when it ends.
    with suppress(ProcessLookupError):
        os.kill(job, signal.SIGKILL)


def _run_job(on_ctrl_c: Any) -> NoReturn:
    threads = min(int(os.environ["OPENBLAS_NUM_THREADS"]), processors())  # as OpenBLAS itself reads it
    threadpool_limits(threads, user_api="blas")
    signal.signal(signal.SIGINT, on_ctrl_c)
    worker.main(is_forked=True)


def main() -> NoReturn:
    parser = argparse.ArgumentParser()
    parser.add_argument("command", type=int, help="the id of the process that this one ends with")
    parser.add_argument("listener", type=int, help="the descriptor of the socket that jobs connect to")
    parser.add_argument("modules", nargs="+")
    arguments = parser.parse_args()
    # Ctrl-C then ends this process at once, and without a traceback.
    on_ctrl_c = signal.signal(signal.SIGINT, signal.SIG_DFL)
    _import(arguments.modules)
    if psutil.Process().num_threads() > 1:
        # Some library has started threads, as CUDA does too. Forking is unsafe, so the jobs start afresh.
        os._exit(0)
    connection = _fork_watchers(socket.socket(fileno=arguments.listener), arguments.command)
    _take_over(connection)
    if job := os.fork():
        _watch(job, connection)
    connection.close()
    _run_job(on_ctrl_c)


if __name__ == "__main__":
    main()
