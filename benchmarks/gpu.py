"""Runs the CUDA tests, the demo's main job and the GPU benchmarks, within a time limit and without a network.

It needs only the standard library, since its first step installs the wheels that gpu_wheels.py gathered.
"""

import argparse
import os
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

REPOSITORY = Path(__file__).resolve().parents[1]
WHEELS = REPOSITORY / "wheels"
TEST_FOLDERS = ("tests/parity", "tests/unit/alignment", "tests/unit/networks")
# These parts of tests' names mark those that download published weights.
NEEDS_NETWORK = "test_rn50 or test_dinov2.py"
# A step that is interrupted has this long to say where it was, before it is killed.
SECONDS_TO_STOP = 5
LINES_IN_SUMMARY = 15
DESCRIBE_GPU = "import torch; print(f'{torch.cuda.get_device_name()}, torch {torch.__version__}')"


class Step(NamedTuple):
    name: str
    share: int  # of the time limit, relative to the other steps
    arguments: list[str]  # of Python


def plan_steps(libraries: Path, is_rehearsal: bool) -> list[Step]:
    """Return the steps, with those first that show the most about whether the code works."""
    steps = []
    if wheels := sorted(map(str, WHEELS.glob("*.whl"))):
        # A folder of their own, and no dependencies, leave the machine's packages as they are.
        install = ["-m", "pip", "install", "--quiet", "--no-index", "--no-deps", "--no-compile"]
        steps.append(Step("install", 5, [*install, f"--target={libraries}", *wheels]))
    pytest = ["-m", "pytest", "--verbose", "--tb=short", *TEST_FOLDERS]
    benchmark = ["benchmarks/run.py", "--offline", "--only"]
    if is_rehearsal:
        # These are the CUDA tests' cases for a CPU, without BiRefNet's full size.
        selection = f"cpu and not (1024 or bfloat16 or {NEEDS_NETWORK})"
        return [
            *steps,
            Step("tests", 35, [*pytest, "-k", selection]),
            Step("demo", 30, ["benchmarks/gpu_demo.py", "--tiny"]),
            Step("images", 30, [*benchmark, "images", "--images", "2"]),
        ]
    selection = f"(cuda or gpu) and not ({NEEDS_NETWORK})"
    return [
        *steps,
        Step("tests", 15, [*pytest, "-k", selection, "--numprocesses=4", "--dist=loadgroup"]),
        Step("demo", 15, ["benchmarks/gpu_demo.py"]),
        Step("networks", 15, [*benchmark, "networks"]),
        Step("images", 15, [*benchmark, "images", "--images", "2048"]),
        Step("intra", 15, [*benchmark, "intra"]),
        Step("inter", 20, [*benchmark, "inter"]),
    ]


def describe_gpu() -> str:
    """Return the names of the GPU and of torch's build, or exit if there is no GPU to use."""
    probe = subprocess.run([sys.executable, "-c", DESCRIBE_GPU], capture_output=True, text=True)
    if probe.returncode != 0:
        cause = probe.stderr.strip().rpartition("\n")[2]
        sys.exit(
            f"{sys.executable} finds no GPU that torch can use: {cause}\n"
            "To try the steps on a CPU, at tiny sizes, add --rehearse."
        )
    return probe.stdout.strip()


def environment_for(libraries: Path, scratch: Path, is_rehearsal: bool) -> dict[str, str]:
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join(map(str, [REPOSITORY / "pipeline", REPOSITORY / "tests", libraries])),
        "PYTHONUNBUFFERED": "1",  # A step that is killed still leaves its log.
        "TMPDIR": str(scratch),  # Its workspaces, which can be many gigabytes, are still deleted.
        "HF_HUB_OFFLINE": "1",
    }
    # Each job would otherwise compile the libraries again, and that would count towards its time.
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    if is_rehearsal:
        environment["CUDA_VISIBLE_DEVICES"] = ""
    return environment


def run_step(step: Step, seconds: float, log: Path, environment: dict[str, str]) -> str:
    """Run a step for at most this long, and return how it ended."""
    with log.open("w") as file:
        process = subprocess.Popen(
            [sys.executable, *step.arguments],
            cwd=REPOSITORY,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=file,
            stderr=subprocess.STDOUT,
            process_group=0,
        )
    try:
        return "passed" if process.wait(seconds) == 0 else "failed"
    except subprocess.TimeoutExpired:
        return "ran out of time"
    finally:
        stop(process)


def stop(process: subprocess.Popen) -> None:
    """End a step and all its jobs, so that none of them shares the GPU with the next step."""
    with suppress(ProcessLookupError, subprocess.TimeoutExpired):
        os.killpg(process.pid, signal.SIGINT)
        process.wait(SECONDS_TO_STOP)
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def run_steps(steps: list[Step], deadline: float, output: Path, environment: dict[str, str]) -> list[str]:
    """Run every step, add each to the summary as it ends, and return the names of those that did not pass."""
    failed = []
    for number, step in enumerate(steps):
        start = time.monotonic()
        # The time that earlier steps did not use goes to those that remain.
        seconds = (deadline - start) * step.share / sum(later.share for later in steps[number:])
        log = output / f"{step.name}.log"
        outcome = run_step(step, seconds, log, environment)
        last_lines = log.read_text(errors="replace").splitlines()[-LINES_IN_SUMMARY:]
        heading = f"\n== {step.name}: {outcome} after {time.monotonic() - start:.0f} s of {seconds:.0f} s"
        report(output, "\n".join([heading, *last_lines]))
        if outcome != "passed":
            failed.append(step.name)
    return failed


def report(output: Path, text: str) -> None:
    print(text, flush=True)
    with (output / "summary.txt").open("a") as summary:
        print(text, file=summary)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, default=REPOSITORY / "logs/gpu", help="the folder for logs")
    parser.add_argument("--seconds", type=int, default=580, help="the time limit for all steps together")
    parser.add_argument("--rehearse", action="store_true", help="try the steps on a CPU, at tiny sizes")
    options = parser.parse_args()
    if options.seconds < 60:
        parser.error("--seconds must be at least 60.")
    deadline = time.monotonic() + options.seconds - SECONDS_TO_STOP
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Like Ctrl-C, this ends the current step too.
    title = "A rehearsal on a CPU. Nothing here was run on a GPU." if options.rehearse else describe_gpu()

    options.output.mkdir(parents=True, exist_ok=True)
    (options.output / "summary.txt").unlink(missing_ok=True)
    report(options.output, f"{title}\nThe weights are seeded, so no accuracy here means anything.")
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        libraries = scratch / "libraries"
        steps = plan_steps(libraries, options.rehearse)
        environment = environment_for(libraries, scratch, options.rehearse)
        failed = run_steps(steps, deadline, options.output, environment)
    verdict = f"These steps did not pass: {', '.join(failed)}." if failed else "Every step passed."
    report(options.output, f"\n{verdict} The logs are in {options.output}.")
    sys.exit(1 if failed else 0)


if __name__ == "__main__":
    main()
