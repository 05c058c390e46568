"""A job that a warm process forks behaves as one that was started afresh, and leaves nothing running."""

import json
import os
import signal
import subprocess
import sys
import uuid

import psutil
import pytest

from simon.workflow.lifetime import WORKER_MODULE
from simon.workflow.resources import processors
from simon.workflow.warm import client, starting
from simon.workflow.warm.sockets import COMMAND_VARIABLE
from simon.workflow.warm.starting import warm_process
from support.processes import has_ended, wait_until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has warm processes")

THREADS = min(2, processors())
# A warm process that imports this runs the code on a job's standard input, in place of the job's task.
STAND_IN = """
import sys
from simon.workflow import worker

worker._work = lambda root, arguments: exec(sys.stdin.read(), {}) or "Done."
"""
# This comes before the libraries, and notes what they do as they load.
SPY = """
import torch

calls_of_cuda = []
torch._C._cuda_getDeviceCount = torch._C._cuda_init = lambda: calls_of_cuda.append(1) or 0
"""
DESCRIBE_THREADS = """
import json, scipy.linalg, threadpoolctl, torch
info = torch.__config__.parallel_info()
print(json.dumps([info, sorted(pool["num_threads"] for pool in threadpoolctl.threadpool_info())]))
"""
ENDLESS = "import os, time; print(os.getpid(), flush=True); time.sleep(3600)"


@pytest.fixture(autouse=True)
def _command(tmp_path, monkeypatch):
    (tmp_path / "stand_in.py").write_text(STAND_IN)
    (tmp_path / "spy.py").write_text(SPY)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv(COMMAND_VARIABLE, uuid.uuid4().hex)
    for library in ("OMP", "MKL", "OPENBLAS"):
        monkeypatch.setenv(f"{library}_NUM_THREADS", str(THREADS))


@pytest.fixture
def warm():
    with warm_process("warm", ["stand_in", "a_module_that_is_absent"], threads=1):
        yield


def start_job(code, **options):
    streams = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    command = [sys.executable, "-m", WORKER_MODULE, "build", "absent/order.json", "--warm", "warm"]
    job = subprocess.Popen([*command, "--log", "log"], text=True, **streams, **options)
    job.stdin.write(code)
    job.stdin.close()
    return job


def run_job(code, **options):
    with start_job(code, **options) as job:
        output, errors = job.stdout.read(), job.stderr.read()
    return job.returncode, output, errors


def test_a_job_has_its_own_streams_environment_and_folder(warm, tmp_path):
    folder = tmp_path / "l'étude"
    folder.mkdir()
    code = (
        "import atexit, os, sys, tempfile; atexit.register(print, 'at exit', file=sys.stderr);"
        "print(os.getcwd(), tempfile.gettempdir(), 'PYTORCH_NVML_BASED_CUDA_CHECK' in os.environ)"
    )
    outcome = run_job(code, cwd=folder, env=os.environ | {"TMPDIR": str(folder)})
    assert outcome == (0, f"{folder} {folder} False\n", "at exit\n")
    assert (folder / "log").read_text() == "Done.\n"


def test_the_client_ends_as_its_job_does(warm):
    assert run_job("raise OSError('No such thing.')") == (1, "", "Error: No such thing.\n")
    assert run_job("raise SystemExit(3)")[0] == 3
    for kind in (signal.SIGKILL, signal.SIGTERM):
        assert run_job(f"import signal; signal.raise_signal({int(kind)})")[0] == -kind


def test_a_job_ends_with_its_client(warm):
    with start_job(ENDLESS) as job:
        forked = psutil.Process(int(job.stdout.readline()))
        assert forked.pid != job.pid
        job.kill()
    wait_until(lambda: has_ended(forked))


def test_an_interrupted_job_says_so_before_its_client_ends(warm):
    with start_job(ENDLESS) as job:
        forked = psutil.Process(int(job.stdout.readline()))
        forked.send_signal(signal.SIGINT)
        assert job.wait() == 1
        assert has_ended(forked)
        assert job.stderr.read() == "Stopped. The same command goes on from here.\n"


def test_a_warm_process_ends_when_its_command_is_killed():
    code = (
        "import time; from simon.workflow.warm.starting import warm_process\n"
        "with warm_process('warm', ['stand_in'], 1): print(flush=True); time.sleep(3600)"
    )
    with psutil.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE) as command:
        command.stdout.readline()
        (server,) = command.children()
        command.kill()
    wait_until(lambda: has_ended(server))


def test_without_its_warm_process_a_job_does_its_own_work():
    status, _, errors = run_job("")
    assert status == 1
    assert "No target has planned an artifact absent" in errors


def test_no_job_is_forked_once_a_library_has_started_a_thread(tmp_path):
    (tmp_path / "pool.py").write_text("import threading; threading.Timer(3600, print).start()")
    with warm_process("warm", ["stand_in", "pool"], threads=1):
        assert "No target has planned" in run_job("")[2]


def test_no_job_is_handed_to_another_user(warm, monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
    monkeypatch.setattr(client, "_send_job", lambda _: pytest.fail("The job was sent."))
    assert client.hand_over("warm") is None


def test_no_job_is_taken_from_another_user(tmp_path):
    (tmp_path / "other_user.py").write_text("import os; os.geteuid = lambda: os.getuid() + 1")
    with warm_process("warm", ["stand_in", "other_user"], threads=1):
        assert "No target has planned" in run_job("")[2]


@pytest.mark.slow
def test_the_libraries_start_nothing_before_the_fork_and_get_the_jobs_threads():
    modules = ["stand_in", "spy", *starting._FOR_DEVICES, "scipy.linalg", *starting._FOR_CLIP]
    with warm_process("warm", modules, THREADS):
        code = "import psutil, spy; print(spy.calls_of_cuda, psutil.Process().parents()[1].num_threads())"
        assert run_job(code)[1] == "[] 1\n"
        forked = json.loads(run_job(DESCRIBE_THREADS)[1])
    assert forked == json.loads(subprocess.check_output([sys.executable, "-c", DESCRIBE_THREADS]))


def test_the_modules_for_jobs_without_torch_exist_and_bring_none():
    modules = [*starting._FOR_ARTIFACTS, *starting._FOR_EPOCHS, *starting._FOR_EXHIBITS]
    code = f"import sys, {', '.join(modules)}; print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
